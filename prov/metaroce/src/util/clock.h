/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The system's clocks, in nanoseconds. Not for the engine, which is handed the time. */
#ifndef MROCE_CLOCK_H
#define MROCE_CLOCK_H

#include <time.h>

#include "util/base.h"

static inline uint64_t mroce_read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * MROCE_S + (uint64_t)time.tv_nsec;
}

static inline uint64_t mroce_monotonic(void)
{
	return mroce_read_clock(CLOCK_MONOTONIC);
}

static inline struct timespec mroce_timespec(uint64_t time)
{
	return (struct timespec){(time_t)(time / MROCE_S), (long)(time % MROCE_S)};
}

#endif
