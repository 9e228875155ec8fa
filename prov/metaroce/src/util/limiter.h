/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A rate limit: one event per interval, in bursts of up to burst. Zeroed memory is a full one. */
#ifndef MROCE_LIMITER_H
#define MROCE_LIMITER_H

#include "util/base.h"

struct mroce_limiter {
	uint64_t full_at;
};

static inline bool mroce_limiter_take(struct mroce_limiter *limiter, uint64_t interval,
				      uint32_t burst, uint64_t now)
{
	if (limiter->full_at > now + interval * (burst - 1))
		return false;
	limiter->full_at = MROCE_MAX(limiter->full_at, now) + interval;
	return true;
}

#endif
