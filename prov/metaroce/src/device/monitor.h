/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Serves a device's counters to `metaroce stat`. */
#ifndef MROCE_MONITOR_H
#define MROCE_MONITOR_H

struct mroce_device;

/* Before the thread starts. A device works on without a monitor. */
void mroce_monitor_open(struct mroce_device *device);
/* Polls readable when serve has work; -1 without a monitor. */
int mroce_monitor_fd(const struct mroce_device *device);
/* Accepts one client or answers one request. Call without the lock. */
void mroce_monitor_serve(struct mroce_device *device);
/* After the thread has stopped, or in a forked child; also if open never ran. */
void mroce_monitor_close(struct mroce_device *device);

#endif
