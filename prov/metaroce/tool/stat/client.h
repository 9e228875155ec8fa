/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the monitors of running devices, and talks to them. Errors are negative errno values. */
#ifndef MROCE_STAT_CLIENT_H
#define MROCE_STAT_CLIENT_H

#include <sys/types.h>

#include "device/monitor_protocol.h"

struct mroce_stat_client {
	int fd;
	pid_t pid;
	struct mroce_monitor_reply reply;
};

/*
 * Moves this process to the network namespace of pid, where its monitors are, if that is another.
 */
int mroce_stat_follow(pid_t pid);
/*
 * Calls visit for each device of the process, or of all that this user may read if pid is 0. It
 * reports those that fail, unless they have just closed, and returns how many; or an error.
 * visit returns 0, an error, or 1 for a failure that it has reported itself.
 */
int mroce_stat_visit(pid_t pid, int (*visit)(void *context, struct mroce_stat_client *client),
		     void *context);
/*
 * Fills client->reply, whose texts are then terminated and whose rows are of the command's kind.
 * It does so with -EBUSY too.
 */
int mroce_stat_ask(struct mroce_stat_client *client, enum mroce_monitor_command command,
		   uint32_t qp, uint32_t index);

#endif
