/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The scheduler as the specification recommends it (§4.8, §6.1.2, §6.3.3, §7.4.2). */
#include <math.h>

#include "engine/multipath/scheduler.h"

/* §7.4.2, with an average window of two fast start bursts. */
static bool wants_flow(const struct mroce_scheduler *scheduler, uint32_t qwnd)
{
	const struct mroce_qp_settings *settings = scheduler->paths->settings;
	uint32_t active = scheduler->active_flows;

	return scheduler->granted >= active * settings->fwnd_max ||
	       (active < settings->flows && 2 * settings->fast_start_burst * (active + 1) < qwnd);
}

static void balance(struct mroce_scheduler *scheduler, struct mroce_flow *flow,
		    const struct mroce_feedback *feedback, uint32_t qwnd)
{
	const struct mroce_qp_settings *settings = scheduler->paths->settings;
	uint32_t burst = MROCE_MIN(settings->fast_start_burst, settings->fwnd_max);
	bool congested = feedback->marked || feedback->lost;

	mroce_scheduler_shed(scheduler, flow, qwnd);
	if (congested && scheduler->filling == flow)
		scheduler->filling = NULL;
	if (scheduler->granted >= qwnd || congested)
		return;
	if (!scheduler->filling && wants_flow(scheduler, qwnd))
		scheduler->filling = mroce_scheduler_activate(scheduler);
	if (scheduler->filling) {
		mroce_scheduler_grant(scheduler, scheduler->filling, burst, qwnd);
		if (scheduler->filling->fwnd >= burst)
			scheduler->filling = NULL;
	}
	if (flow->fwnd && !(settings->skip_high_rtt && feedback->rtt > feedback->srtt))
		mroce_scheduler_grant(scheduler, flow, settings->fwnd_max, qwnd);
}

static void timed_out(struct mroce_paths *paths, struct mroce_flow *flow,
		      const struct mroce_timeout *timeout, uint64_t now)
{
	(void)now;
	if (timeout->rto)
		mroce_paths_take_next(paths, flow, timeout);
}

/*
 * A low flow keeps fwnd_floor. Which are low follows from QWND_max, as in the example of §6.3.3: by
 * QWND, as in its rule, all would be once all were at the floor.
 */
static double protected(const struct mroce_scheduler *scheduler, const struct mroce_flow *flow,
			double qwnd_max)
{
	uint32_t floor = scheduler->paths->settings->fwnd_floor;

	if (qwnd_max <= flow->id * floor)
		return 0;
	return flow->fwnd > floor ? (double)(scheduler->granted - flow->fwnd + floor) : INFINITY;
}

const struct mroce_scheduler_policy mroce_policy_baseline = {
	.balance = balance, .timeout = timed_out, .protected = protected};
