/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "device/clock.h"

uint64_t mroce_clock_read(struct mroce_clock *clock, uint64_t monotonic)
{
	uint64_t now = monotonic - clock->stalled;

	if (now > clock->due && now - clock->due > MROCE_CLOCK_MAX_LATE)
		clock->stalled += now - clock->due - MROCE_CLOCK_MAX_LATE;
	clock->due = monotonic - clock->stalled;
	/* Even, since release 0.1.0 delays the ACK of a packet whose timestamp is odd. */
	return clock->due & ~1ULL;
}

void mroce_clock_sleep(struct mroce_clock *clock, uint64_t until)
{
	clock->due = MROCE_MAX(clock->due, until);
}
