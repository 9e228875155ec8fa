/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* QWND's response to each ACK: the baseline algorithm (§6.1.2) and the target rate (§6.3.3). */
#include <math.h>

#include "engine/qp/qp.h"

void mroce_window_start(struct mroce_qp *qp, uint64_t now)
{
	const struct mroce_qp_settings *settings = &qp->settings;
	struct mroce_window *window = &qp->window;

	window->controls = (struct metaroce_cc_controls){.epsilon = settings->epsilon,
							 .beta = settings->beta,
							 .lambda = settings->lambda,
							 .gamma = settings->gamma,
							 .omega = settings->omega};
	window->burst = MROCE_MIN(settings->fast_start_burst, qp->engine->attr.burst_packets);
	window->fast_start = true;
	mroce_rate_apply(qp, 0);
	window->controls.qwnd = mroce_fast_start_limit(qp);
	mroce_cc_start(qp, now);
}

void mroce_window_set_fwnd(struct mroce_qp *qp, struct mroce_tx_flow *flow, uint32_t fwnd)
{
	struct mroce_window *window = &qp->window;

	/* An idle flow is not moved when its port fails (§7.5.4). */
	if (fwnd && !(qp->paths.usable >> flow->port & 1))
		mroce_steering_assign(qp, flow);
	window->active_flows = window->active_flows + (fwnd > 0) - (flow->fwnd > 0);
	window->qwnd = window->qwnd + fwnd - flow->fwnd;
	flow->fwnd = (uint16_t)fwnd;
	mroce_flows_refresh(qp, flow);
}

void mroce_round_add(struct mroce_round *round, const struct mroce_feedback *feedback)
{
	round->counts.delivered += feedback->acked;
	round->counts.marked += feedback->marked;
	round->bytes += feedback->bytes;
	if (!feedback->rtt)
		return;
	if (!round->samples++ || feedback->rtt < round->min_rtt)
		round->min_rtt = feedback->rtt;
	round->rtt_sum += feedback->rtt;
	round->in_flight_sum += feedback->in_flight;
}

static void reduce(struct mroce_qp *qp, double packets)
{
	struct metaroce_cc_controls *controls = &qp->window.controls;

	if (packets <= 0)
		return;
	/* Growth that no flow has claimed is not there to give back. */
	if (!qp->settings.path_health && controls->qwnd >= qp->window.qwnd + 1)
		controls->qwnd = qp->window.qwnd;
	controls->qwnd -= packets;
	if (controls->qwnd < qp->settings.qwnd_min) {
		controls->qwnd = qp->settings.qwnd_min;
		qp->engine->counters.qwnd_min_hits++;
	}
}

static void increase(struct mroce_qp *qp, uint32_t packets)
{
	struct mroce_window *window = &qp->window;
	double qwnd = MROCE_MAX(window->qwnd, 1);
	double grown =
		window->controls.qwnd + packets * MROCE_MIN(window->controls.epsilon, qwnd) / qwnd;

	if (grown > window->qwnd_max) {
		grown = MROCE_MAX(window->qwnd_max, window->controls.qwnd);
		qp->engine->counters.qwnd_max_hits++;
	}
	/* Or ten steps of a tenth would fall just short of a packet. */
	window->controls.qwnd = grown + 1e-9 * (grown < window->qwnd_max);
}

/*
 * How far a target rate may reduce QWND on this flow's account: a low flow keeps fwnd_floor. Which
 * are low follows from QWND_max, as in the example of §6.3.3: by QWND, as in its rule, all would be
 * once all were at the floor. Flows that share the window evenly have no order to go by.
 */
static double unprotected(const struct mroce_qp *qp, const struct mroce_tx_flow *flow)
{
	const struct mroce_window *window = &qp->window;
	uint32_t floor = qp->settings.fwnd_floor;

	if (qp->settings.path_health || window->qwnd_max <= flow->id * floor)
		return window->controls.qwnd;
	return flow->fwnd > floor ? window->controls.qwnd - (window->qwnd - flow->fwnd + floor) : 0;
}

static void approach_target(struct mroce_qp *qp, const struct mroce_tx_flow *flow, uint32_t acked)
{
	struct mroce_window *window = &qp->window;
	double excess = window->controls.qwnd - window->qwnd_max;
	double step = excess > window->qwnd_max ? acked : acked / 2.0;

	step = fmin(fmin(step, excess), unprotected(qp, flow));
	qp->engine->counters.rcn_reductions += step > 0;
	reduce(qp, step);
}

static void respond(struct mroce_qp *qp, const struct mroce_tx_flow *flow,
		    const struct mroce_feedback *feedback, bool over_target)
{
	const struct metaroce_cc_controls *controls = &qp->window.controls;

	/* Marks add nothing to what the target rate already says (§6.3.4). */
	if (over_target)
		approach_target(qp, flow, feedback->acked);
	else
		reduce(qp, controls->beta * feedback->marked);
	reduce(qp, controls->lambda * feedback->lost);
	if (!over_target && feedback->window_limited && controls->epsilon > 0 &&
	    feedback->acked > feedback->marked)
		increase(qp, feedback->acked - feedback->marked);
}

void mroce_window_feedback(struct mroce_qp *qp, struct mroce_tx_flow *flow,
			   const struct mroce_feedback *feedback, uint64_t now)
{
	struct mroce_window *window = &qp->window;
	bool had_window = flow->fwnd;
	bool over_target;

	flow->counts.delivered += feedback->acked;
	flow->counts.marked += feedback->marked;
	mroce_round_add(&window->round, feedback);
	if (window->fast_start && (qp->backlog || feedback->marked || feedback->lost))
		mroce_fast_start_exit(qp, feedback->marked || feedback->lost);
	if (window->fast_start) {
		window->round = (struct mroce_round){.started_at = now};
		mroce_flows_refresh(qp, flow);
		return;
	}
	over_target = window->controls.qwnd > window->qwnd_max;
	respond(qp, flow, feedback, over_target);
	if (now - window->round.started_at >= mroce_qp_srtt(qp))
		mroce_cc_evaluate(qp, now);
	mroce_flows_balance(qp, flow, feedback);
	qp->engine->counters.rcn_flows_closed += over_target && had_window && !flow->fwnd;
}
