/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A device's time: CLOCK_MONOTONIC, less the time in which the device should have run and could
 * not, as when its process is stopped. So no timer takes our own absence for a peer's silence.
 *
 * A reading is due at once while the device works, and when its timer fires while it sleeps. Of
 * any delay beyond that, only MROCE_CLOCK_MAX_LATE counts. An idle device has no timer and loses
 * no time; one that is always late still reaches every deadline.
 */
#ifndef MROCE_DEVICE_CLOCK_H
#define MROCE_DEVICE_CLOCK_H

#include "util/base.h"

#define MROCE_CLOCK_MAX_LATE (50 * MROCE_MS)

struct mroce_clock {
	/* When the next reading is due; MROCE_NEVER before the first. */
	uint64_t due;
	/* Add it to a time of the device's to get CLOCK_MONOTONIC's. */
	uint64_t stalled;
};

/* The device's time, given the system's. */
uint64_t mroce_clock_read(struct mroce_clock *clock, uint64_t monotonic);
/* No reading is due until then, which may be MROCE_NEVER. */
void mroce_clock_sleep(struct mroce_clock *clock, uint64_t until);

#endif
