/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The command line of metaroce conform. */
#ifndef MROCE_CONFORM_OPTIONS_H
#define MROCE_CONFORM_OPTIONS_H

#include "tool/conform/audit.h"
#include "tool/conform/rig/rig.h"

struct mroce_conform_options {
	const char *command;
	const char *pcap;
	const char *junit;
	bool ready;
	bool list;
	bool list_rules;
	bool json;
	bool strict;
	/* One that only a capture takes was given. */
	bool capture_option;
	bool ignored[MROCE_RULE_COUNT];
	/* Patterns for the names of cases. */
	char **patterns;
	int pattern_count;
	struct mroce_audit audit;
	struct mroce_rig rig;
};

/* Fills in zeroed options; or returns false, and the status to exit with. */
bool mroce_conform_parse(struct mroce_conform_options *options, int argc, char **argv, int *status);

#endif
