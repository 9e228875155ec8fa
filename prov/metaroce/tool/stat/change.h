/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Draining or restoring a plane in each device that has it. */
#ifndef MROCE_STAT_CHANGE_H
#define MROCE_STAT_CHANGE_H

#include <stdbool.h>
#include <sys/types.h>

struct mroce_stat_change {
	/* 0 for every process that this user may read. */
	pid_t pid;
	const char *interface;
	bool drain;
	/* Drain even if that leaves a peer no plane. */
	bool force;
	bool json;
};

/* Makes the change and reports it; returns the command's exit status. */
int mroce_stat_change(const struct mroce_stat_change *change);

#endif
