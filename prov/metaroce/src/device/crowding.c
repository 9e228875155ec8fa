/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "device/crowding.h"

#include <sys/resource.h>

struct sample {
	uint64_t at;
	uint64_t cpu;
	long sleeps;
	long preemptions;
};

static uint64_t nanoseconds(struct timeval time)
{
	return (uint64_t)time.tv_sec * MROCE_S + (uint64_t)time.tv_usec * MROCE_US;
}

bool mroce_crowded_out(uint64_t now)
{
	static _Thread_local struct sample last;
	struct sample before = last;
	struct rusage usage = {0};

	getrusage(RUSAGE_THREAD, &usage);
	last = (struct sample){now, nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime),
			       usage.ru_nvcsw, usage.ru_nivcsw};
	/* The kernel counts a yield as a preemption. */
	return before.at && 2 * (last.cpu - before.cpu) < last.at - before.at &&
	       last.preemptions - before.preemptions > last.sleeps - before.sleeps;
}
