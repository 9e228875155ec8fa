/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The command line of metaroce conform. */
#ifndef MROCE_CONFORM_OPTIONS_H
#define MROCE_CONFORM_OPTIONS_H

#include "tool/conform/audit.h"
#include "tool/conform/rig.h"

struct mroce_conform_options {
	const char *command;
	const char *pcap;
	const char *junit;
	bool ready;
	bool list;
	bool list_rules;
	bool json;
	bool strict;
	bool help;
	bool ignored[MROCE_RULE_COUNT];
	/* Patterns for the names of cases. */
	char **patterns;
	int pattern_count;
	struct mroce_audit audit;
	struct mroce_rig rig;
};

extern const char mroce_conform_usage[];

/* Fills in zeroed options, or complains. */
bool mroce_conform_parse(struct mroce_conform_options *options, int argc, char **argv);

#endif
