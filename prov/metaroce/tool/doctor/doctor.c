/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/doctor/doctor.h"

#include <stdarg.h>

#include "tool/cli.h"
#include "tool/commands.h"
#include "util/quantity.h"

struct options {
	struct mroce_doctor doctor;
	const char *interfaces;
};

static const char usage[] =
	"usage: metaroce doctor [OPTION...] [HOST[:PORT]...]\n"
	"\n"
	"Checks this host with the FI_METAROCE_* settings in the environment, and says how to\n"
	"mend what it finds. It checks the way to a peer too: give one address of a peer that "
	"runs\n"
	"metaroce ping --listen, or the address on each plane of one that runs a job.\n"
	"\n"
	"  -r, --ranks N          endpoints that each host will run, a UDP port each (64)\n"
	"  -W, --timeout TIME     after which a probe is lost (500ms)\n"
	"  -I, --interface LIST   the local interface for each address, in order\n"
	"  -j, --json             print one JSON object\n"
	"\n"
	"The exit status is 1 if a check fails; warnings do not count.\n";

static const struct option table[] = {
	{"ranks", required_argument, NULL, 'r'},
	{"timeout", required_argument, NULL, 'W'},
	{"interface", required_argument, NULL, 'I'},
	{"json", no_argument, NULL, 'j'},
	{"help", no_argument, NULL, 'h'},
	{0},
};

static const char *take_option(void *context, int option, const char *value)
{
	struct options *options = context;
	struct mroce_doctor *doctor = &options->doctor;

	if (option == 'r' && !mroce_cli_number(value, 1, 4096, &doctor->ranks))
		return "1 to 4096";
	if (option == 'W' && (!mroce_parse_time(value, &doctor->timeout) || !doctor->timeout ||
			      doctor->timeout > 60 * MROCE_S))
		return "a time up to a minute, such as 2s or 50ms";
	if (option == 'I')
		options->interfaces = value;
	doctor->as_json |= option == 'j';
	return NULL;
}

void mroce_doctor_say(struct mroce_doctor *doctor, enum mroce_verdict verdict, const char *check,
		      const char *remedy, const char *format, ...)
{
	static const char *const words[] = {"ok", "warn", "fail"};
	char finding[2 * MROCE_REASON_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(finding, sizeof(finding), format, args);
	va_end(args);
	doctor->counts[verdict]++;
	if (doctor->as_json) {
		mroce_json_object(&doctor->json, NULL);
		mroce_json_string(&doctor->json, "check", check);
		mroce_json_string(&doctor->json, "verdict", words[verdict]);
		mroce_json_string(&doctor->json, "finding", finding);
		mroce_json_string(&doctor->json, "remedy", remedy);
		mroce_json_end(&doctor->json);
		return;
	}
	mroce_cli_tame(finding);
	printf("%-5s %-9s %s\n", words[verdict], check, finding);
	if (remedy) {
		snprintf(finding, sizeof(finding), "%s", remedy);
		printf("%15s %s\n", "->", mroce_cli_tame(finding));
	}
	fflush(stdout);
}

const char *mroce_doctor_remedy(const char *format, ...)
{
	static char remedy[2 * MROCE_REASON_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(remedy, sizeof(remedy), format, args);
	va_end(args);
	return remedy;
}

static void conclude(struct mroce_doctor *doctor)
{
	if (!doctor->as_json) {
		printf("\nfailures: %u, warnings: %u\n", doctor->counts[MROCE_VERDICT_FAIL],
		       doctor->counts[MROCE_VERDICT_WARN]);
		return;
	}
	mroce_json_end(&doctor->json);
	mroce_json_integer(&doctor->json, "failures", doctor->counts[MROCE_VERDICT_FAIL]);
	mroce_json_integer(&doctor->json, "warnings", doctor->counts[MROCE_VERDICT_WARN]);
	mroce_json_end(&doctor->json);
}

static void examine_peer(struct options *options, char **words, int count)
{
	static const unsigned int versions[] = {[MROCE_IP_V4] = 4, [MROCE_IP_V6] = 6};
	struct mroce_doctor *doctor = &options->doctor;
	char reason[MROCE_REASON_SIZE];
	struct mroce_targets targets;

	if (mroce_targets_find(&targets, words, count, options->interfaces,
			       versions[doctor->settings.ip_version], reason))
		mroce_doctor_check_peer(doctor, &targets);
	else
		mroce_doctor_say(doctor, MROCE_VERDICT_FAIL, "peer",
				 "give the peer's address on each plane, in the planes' order",
				 "%s", reason);
}

int mroce_doctor_main(int argc, char **argv)
{
	static const struct mroce_cli cli = {usage, ":r:W:I:jh", table, take_option};
	struct options options = {
		.doctor = {.ranks = 64, .timeout = 500 * MROCE_MS, .json.to = stdout}};
	struct mroce_doctor *doctor = &options.doctor;
	int status;

	if (!mroce_cli_parse(&cli, &options, argc, argv, &status))
		return status;
	if (doctor->as_json) {
		mroce_json_object(&doctor->json, NULL);
		mroce_json_array(&doctor->json, "checks");
	}
	mroce_doctor_check_settings(doctor);
	mroce_doctor_check_provider(doctor);
	mroce_doctor_check_host(doctor);
	if (optind < argc)
		examine_peer(&options, argv + optind, argc - optind);
	conclude(doctor);
	return doctor->counts[MROCE_VERDICT_FAIL] ? MROCE_EXIT_FAILED : MROCE_EXIT_OK;
}
