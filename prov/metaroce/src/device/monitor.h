/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Serves a device's counters to `metaroce stat`. */
#ifndef MROCE_MONITOR_H
#define MROCE_MONITOR_H

struct mroce_device;

/* Before the thread starts, with its loop ready. A device works on without a monitor. */
void mroce_monitor_open(struct mroce_device *device);
/* After the thread has stopped, or in a forked child; also if open never ran. */
void mroce_monitor_close(struct mroce_device *device);

#endif
