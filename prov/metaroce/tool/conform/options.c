/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/conform/options.h"

#include <string.h>

#include "tool/commands.h"
#include "tool/conform/target.h"
#include "util/quantity.h"

#define COMMAND "conform"

static const char usage[] =
	"usage: metaroce conform --exec COMMAND [OPTION...] [CASE...]\n"
	"       metaroce conform --ready LINE --bind IP:PORT --peer IP:PORT --qp N --peer-qp N\n"
	"                        [OPTION...] [CASE...]\n"
	"       metaroce conform --pcap FILE [OPTION...]\n"
	"\n"
	"Plays a scripted peer against a target that offers the service of metaroce serve, or\n"
	"checks a capture against section 9.2 of MetaRoCE 1.0. CASE is a name or a pattern.\n"
	"\n"
	"  --exec COMMAND   start a fresh target for each case, as in --exec 'metaroce serve';\n"
	"                   its options are appended, unless it has any of {bind} {peer} {qp}\n"
	"                   {peer-qp} {psn} {peer-psn} {mtu}\n"
	"  --ready LINE     use a target that has just started, and printed this line\n"
	"  --bind IP:PORT   our address (127.0.0.1 and a free port with --exec)\n"
	"  --peer IP:PORT   the target's (127.0.0.2 and the same port with --exec)\n"
	"  --qp N, --psn N  our QP number, and the PSN that we send with\n"
	"  --peer-qp N, --peer-psn N   the target's\n"
	"  --mtu N          payload of a full packet (4096; any, for a capture)\n"
	"  --without LIST   optional operations that the target lacks, of send-last,\n"
	"                   send-immediate, read, read-immediate, atomics\n"
	"  --timeout TIME   how long to wait for what must come (5s)\n"
	"  --quiet TIME     how long to watch for what must not (30ms)\n"
	"  --strict         fail on what the specification only recommends\n"
	"  --verbose        show each packet, and the target's output, on standard error\n"
	"\n"
	"  --pcap FILE      a pcap or pcapng capture; - is standard input\n"
	"  --port N         check only this destination port; may be repeated\n"
	"  --partial        the capture may lack packets\n"
	"  --gbps N         the link's capacity, which bounds the desired rate\n"
	"  --ignore RULE    do not apply this rule; may be repeated\n"
	"\n"
	"  --list, --rules  list the cases, or the rules\n"
	"  --json           print the results as JSON\n"
	"  --junit FILE     also write them as JUnit XML\n"
	"  --help           show this text\n";

static const char *take_time(const char *text, uint64_t *time)
{
	if (mroce_parse_time(text, time) && *time >= MROCE_MS && *time <= 3600 * MROCE_S)
		return NULL;
	return "a time from 1ms to 3600s";
}

static const char *take_without(struct mroce_rig *rig, const char *text)
{
	static const char words[] = "send-last|send-immediate|read|read-immediate|atomics";
	static const uint8_t opcodes[] = {MROCE_SEND_LAST, MROCE_SEND_IMM_PRESENT, MROCE_READ,
					  MROCE_READ_IMM_PRESENT, MROCE_FETCH_ADD};

	do {
		int length = (int)strcspn(text, ",");
		char word[sizeof(words)];
		uint32_t index;

		snprintf(word, sizeof(word), "%.*s", length, text);
		if (!mroce_parse_choice(word, words, &index))
			return "a list of send-last, send-immediate, read, read-immediate and "
			       "atomics";
		rig->lacks[opcodes[index]] = true;
		text += length;
	} while (*text++);
	rig->lacks[MROCE_CMP_SWAP] = rig->lacks[MROCE_FETCH_ADD];
	rig->lacks[MROCE_READ_IMM_PRESENT] |= rig->lacks[MROCE_READ];
	return NULL;
}

static const char *take_ignore(struct mroce_conform_options *options, const char *name)
{
	for (size_t rule = 0; rule < MROCE_RULE_COUNT; rule++) {
		if (!strcmp(name, mroce_rule_texts[rule].name)) {
			options->ignored[rule] = true;
			return NULL;
		}
	}
	return "a name that --rules lists";
}

static const char *take_for_capture(struct mroce_conform_options *options, int option,
				    const char *value)
{
	uint32_t port;

	options->capture_option = true;
	switch (option) {
	case 'i':
		return take_ignore(options, value);
	case 'p':
		if (!mroce_cli_number(value, 1, UINT16_MAX, &port))
			return "a number from 1 to 65535";
		mroce_audit_add_port(&options->audit, (uint16_t)port);
		return NULL;
	case 'g':
		return mroce_cli_number(value, 1, UINT16_MAX, &options->audit.attr.link_gbps)
			       ? NULL
			       : "a number from 1 to 65535";
	default:
		options->audit.attr.partial = true;
		return NULL;
	}
}

/* A capture may have any MTU; check_mode holds a target to the standard ones. */
static const char *take_mtu(struct mroce_conform_options *options, const char *text)
{
	uint32_t mtu;

	if (!mroce_cli_number(text, MROCE_MTU_MIN, MROCE_MTU_MAX, &mtu) || !mroce_mtu_valid(mtu))
		return "1024, 2048, 4096 or 8192; with --pcap, a multiple of 4 from 1024 to 8916";
	options->rig.link.mtu = options->audit.attr.mtu = mtu;
	return NULL;
}

static const char *take(void *context, int option, const char *value)
{
	struct mroce_conform_options *options = context;

	if (option == MROCE_OPTION_MTU)
		return take_mtu(options, value);
	if (option >= MROCE_OPTION_BIND)
		return mroce_static_link_take(&options->rig.link, option, value);
	switch (option) {
	case 'e':
		options->command = value;
		break;
	case 'c':
		options->pcap = value;
		break;
	case 'u':
		options->junit = value;
		break;
	case 's':
		options->strict = true;
		break;
	case 'v':
		options->rig.verbose = true;
		break;
	case 'l':
		options->list = true;
		break;
	case 'L':
		options->list_rules = true;
		break;
	case 'j':
		options->json = true;
		break;
	case 'r':
		options->ready = mroce_conform_target_parse_ready(value, &options->rig.region);
		return options->ready ? NULL : "{\"addr\":N,\"rkey\":N,\"length\":N}";
	case 'w':
		return take_without(&options->rig, value);
	case 't':
		return take_time(value, &options->rig.patience);
	case 'q':
		return take_time(value, &options->rig.quiet);
	default:
		return take_for_capture(options, option, value);
	}
	return NULL;
}

static bool check_mode(const struct mroce_conform_options *options)
{
	int modes = !!options->command + options->ready + !!options->pcap;

	if (options->list || options->list_rules)
		return true;
	if (modes != 1)
		return mroce_complain(COMMAND,
				      "give one of --exec, --ready and --pcap; see --help");
	if (options->pcap && options->pattern_count)
		return mroce_complain(COMMAND, "--pcap runs no cases, so \"%s\" is out of place",
				      options->patterns[0]);
	if (!options->pcap && options->capture_option)
		return mroce_complain(COMMAND,
				      "--port, --partial, --gbps and --ignore need --pcap");
	if (!options->pcap && !mroce_mtu_is_standard(options->rig.link.mtu))
		return mroce_complain(COMMAND,
				      "--mtu takes 1024, 2048, 4096 or 8192 without --pcap");
	return true;
}

bool mroce_conform_parse(struct mroce_conform_options *options, int argc, char **argv, int *status)
{
	static const struct option known[] = {
		MROCE_LINK_OPTIONS,
		{"exec", required_argument, NULL, 'e'},
		{"ready", required_argument, NULL, 'r'},
		{"without", required_argument, NULL, 'w'},
		{"timeout", required_argument, NULL, 't'},
		{"quiet", required_argument, NULL, 'q'},
		{"pcap", required_argument, NULL, 'c'},
		{"port", required_argument, NULL, 'p'},
		{"gbps", required_argument, NULL, 'g'},
		{"ignore", required_argument, NULL, 'i'},
		{"junit", required_argument, NULL, 'u'},
		{"partial", no_argument, NULL, 'P'},
		{"strict", no_argument, NULL, 's'},
		{"verbose", no_argument, NULL, 'v'},
		{"list", no_argument, NULL, 'l'},
		{"rules", no_argument, NULL, 'L'},
		{"json", no_argument, NULL, 'j'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	static const struct mroce_cli cli = {
		.usage = usage, .letters = ":h", .table = known, .take = take};

	options->rig.link.mtu = MROCE_LINK_DEFAULT_MTU;
	options->rig.patience = 5 * MROCE_S;
	options->rig.quiet = 30 * MROCE_MS;
	if (!mroce_cli_parse(&cli, options, argc, argv, status))
		return false;
	options->patterns = argv + optind;
	options->pattern_count = argc - optind;
	*status = MROCE_EXIT_USAGE;
	return check_mode(options);
}
