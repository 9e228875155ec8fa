/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "sim/dcqcn.h"

#include <math.h>

#define GAIN (1.0 / 256)
#define TICK (55 * MROCE_SIM_US)
#define FAST_RECOVERY_STAGES 5
/* Per Gbit/s of link: 10 MB and 40 Mbit/s at 40 Gbit/s. */
#define BYTE_COUNTER 250000
#define ADDITIVE_STEP 0.001
#define HYPER_STEP 0.01
#define LEAST_RATE 0.001

void mroce_sim_dcqcn_init(struct mroce_sim_dcqcn *dcqcn, double gbps)
{
	*dcqcn = (struct mroce_sim_dcqcn){.line = gbps, .rate = gbps, .target = gbps, .alpha = 1};
}

static void increase(struct mroce_sim_dcqcn *dcqcn)
{
	if (MROCE_MIN(dcqcn->timer_stage, dcqcn->byte_stage) > FAST_RECOVERY_STAGES)
		dcqcn->target += HYPER_STEP * dcqcn->line;
	else if (MROCE_MAX(dcqcn->timer_stage, dcqcn->byte_stage) > FAST_RECOVERY_STAGES)
		dcqcn->target += ADDITIVE_STEP * dcqcn->line;
	dcqcn->target = fmin(dcqcn->target, dcqcn->line);
	dcqcn->rate = (dcqcn->rate + dcqcn->target) / 2;
}

void mroce_sim_dcqcn_advance(struct mroce_sim_dcqcn *dcqcn, uint64_t now)
{
	for (; dcqcn->next_tick && dcqcn->next_tick <= now; dcqcn->next_tick += TICK) {
		dcqcn->alpha *= 1 - GAIN;
		dcqcn->timer_stage++;
		increase(dcqcn);
	}
}

void mroce_sim_dcqcn_sent(struct mroce_sim_dcqcn *dcqcn, uint32_t bytes)
{
	dcqcn->bytes += bytes;
	if ((double)dcqcn->bytes < BYTE_COUNTER * dcqcn->line)
		return;
	dcqcn->bytes = 0;
	dcqcn->byte_stage++;
	increase(dcqcn);
}

void mroce_sim_dcqcn_notified(struct mroce_sim_dcqcn *dcqcn, uint64_t now)
{
	mroce_sim_dcqcn_advance(dcqcn, now);
	dcqcn->target = dcqcn->rate;
	dcqcn->rate = fmax(dcqcn->rate * (1 - dcqcn->alpha / 2), LEAST_RATE * dcqcn->line);
	dcqcn->alpha = (1 - GAIN) * dcqcn->alpha + GAIN;
	dcqcn->next_tick = now + TICK;
	dcqcn->bytes = 0;
	dcqcn->timer_stage = 0;
	dcqcn->byte_stage = 0;
}
