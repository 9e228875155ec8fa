/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/conform/options.h"

#include <string.h>

#include "tool/conform/target.h"
#include "util/quantity.h"

#define COMMAND "conform"

const char mroce_conform_usage[] =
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

static bool take_time(const char *name, uint64_t *time)
{
	if (mroce_parse_time(optarg, time) && *time >= MROCE_MS && *time <= 3600 * MROCE_S)
		return true;
	return mroce_complain(COMMAND, "--%s takes a time from 1ms to 3600s, not \"%s\"", name,
			      optarg);
}

static bool take_without(struct mroce_rig *rig)
{
	static const uint8_t opcodes[] = {MROCE_SEND_LAST, MROCE_SEND_IMM_PRESENT, MROCE_READ,
					  MROCE_READ_IMM_PRESENT, MROCE_FETCH_ADD};
	char *rest = optarg;
	const char *word;

	while ((word = strsep(&rest, ","))) {
		uint32_t index;

		if (!mroce_parse_choice(
			    word, "send-last|send-immediate|read|read-immediate|atomics", &index))
			return mroce_complain(COMMAND, "--without does not know \"%s\"; see --help",
					      word);
		rig->lacks[opcodes[index]] = true;
	}
	rig->lacks[MROCE_CMP_SWAP] = rig->lacks[MROCE_FETCH_ADD];
	rig->lacks[MROCE_READ_IMM_PRESENT] |= rig->lacks[MROCE_READ];
	return true;
}

static bool take_ignore(struct mroce_conform_options *options)
{
	for (size_t rule = 0; rule < MROCE_RULE_COUNT; rule++) {
		if (!strcmp(optarg, mroce_rule_texts[rule].name)) {
			options->ignored[rule] = true;
			return true;
		}
	}
	return mroce_complain(COMMAND, "\"%s\" is not a rule; see --rules", optarg);
}

static bool take_ready(struct mroce_conform_options *options)
{
	options->ready = true;
	return mroce_target_parse_ready(optarg, &options->rig.region) ||
	       mroce_complain(COMMAND,
			      "--ready takes {\"addr\":N,\"rkey\":N,\"length\":N}, not \"%s\"",
			      optarg);
}

static bool take(struct mroce_conform_options *options, int option, char **argv)
{
	uint64_t value;

	switch (option) {
	case 'e':
		options->command = optarg;
		return true;
	case 'c':
		options->pcap = optarg;
		return true;
	case 'u':
		options->junit = optarg;
		return true;
	case 'r':
		return take_ready(options);
	case 'w':
		return take_without(&options->rig);
	case 't':
		return take_time("timeout", &options->rig.patience);
	case 'q':
		return take_time("quiet", &options->rig.quiet);
	case 'i':
		return take_ignore(options);
	case 'p':
		if (!mroce_option_in_range(COMMAND, "port", optarg, 1, UINT16_MAX, &value))
			return false;
		mroce_audit_add_port(&options->audit, (uint16_t)value);
		return true;
	case 'g':
		if (!mroce_option_in_range(COMMAND, "gbps", optarg, 1, UINT32_MAX, &value))
			return false;
		options->audit.attr.link_gbps = (uint32_t)value;
		return true;
	default:
		return mroce_static_link_option(&options->rig.link, option, argv);
	}
}

static bool check_mode(const struct mroce_conform_options *options, bool capture_option)
{
	int modes = !!options->command + options->ready + !!options->pcap;

	if (options->help || options->list || options->list_rules)
		return true;
	if (modes != 1)
		return mroce_complain(COMMAND,
				      "give one of --exec, --ready and --pcap; see --help");
	if (options->pcap && options->pattern_count)
		return mroce_complain(COMMAND, "--pcap runs no cases, so \"%s\" is out of place",
				      options->patterns[0]);
	if (!options->pcap && capture_option)
		return mroce_complain(COMMAND,
				      "--port, --partial, --gbps and --ignore need --pcap");
	return true;
}

bool mroce_conform_parse(struct mroce_conform_options *options, int argc, char **argv)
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
	static const char switch_letters[] = "PsvlLjh";
	bool *const switches[] = {&options->audit.attr.partial,
				  &options->strict,
				  &options->rig.verbose,
				  &options->list,
				  &options->list_rules,
				  &options->json,
				  &options->help};
	bool capture_option = false;
	int option;

	options->rig.link.mtu = MROCE_LINK_DEFAULT_MTU;
	options->rig.patience = 5 * MROCE_S;
	options->rig.quiet = 30 * MROCE_MS;
	while ((option = getopt_long(argc, argv, ":h", known, NULL)) != -1) {
		bool letter = option < MROCE_OPTION_BIND;
		const char *found = letter ? strchr(switch_letters, option) : NULL;

		capture_option |= letter && strchr("pgiP", option);
		if (found)
			*switches[found - switch_letters] = true;
		else if (!take(options, option, argv))
			return false;
	}
	options->patterns = argv + optind;
	options->pattern_count = argc - optind;
	if (options->rig.link.given & MROCE_OPTION_MTU)
		options->audit.attr.mtu = options->rig.link.mtu;
	return check_mode(options, capture_option);
}
