/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Round-trip estimates (§4.5.1, §4.5.2), in nanoseconds. */
#ifndef MROCE_RTT_H
#define MROCE_RTT_H

#include "util/base.h"

/* srtt is 0 until the first sample. */
struct mroce_rtt {
	uint32_t srtt;
	uint32_t mdev;
	uint32_t latest;
};

static inline void mroce_rtt_sample(struct mroce_rtt *rtt, uint32_t sample, double alpha)
{
	double error = (double)sample - rtt->srtt;

	rtt->latest = sample;
	if (!rtt->srtt) {
		rtt->srtt = sample;
		rtt->mdev = sample / 2;
		return;
	}
	rtt->mdev = (uint32_t)(rtt->mdev + alpha * ((error < 0 ? -error : error) - rtt->mdev));
	rtt->srtt = (uint32_t)(rtt->srtt + alpha * error);
}

/* The time within which an ACK is expected. */
static inline uint64_t mroce_rtt_bound(const struct mroce_rtt *rtt)
{
	return rtt->srtt + 4ULL * rtt->mdev;
}

#endif
