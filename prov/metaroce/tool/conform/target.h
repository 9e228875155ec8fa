/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Starts and stops the implementation under test. */
#ifndef MROCE_TARGET_H
#define MROCE_TARGET_H

#include <sys/types.h>

#include "tool/conform/rig/rig.h"

struct mroce_conform_target {
	/* Also its process group; 0 once it is stopped. */
	pid_t pid;
	/* Holds what it prints. */
	int output;
	bool ended;
	int status;
};

/* Finds addr, rkey and length in the line that a target prints when it is ready. */
bool mroce_conform_target_parse_ready(const char *line, struct mroce_rig_region *region);
/*
 * Runs a shell command for the far end of the rig's link, and sets the rig's region. On failure,
 * says why in rig->detail. Stop it in either case.
 */
bool mroce_conform_target_start(struct mroce_conform_target *target, const char *command,
				struct mroce_rig *rig);
/* Whether it has ended by itself; if so, says how in rig->detail. */
bool mroce_conform_target_died(struct mroce_conform_target *target, struct mroce_rig *rig);
void mroce_conform_target_stop(struct mroce_conform_target *target, const struct mroce_rig *rig);

#endif
