/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How QWND is divided among flows (§6.1.2, §7.4). Without path_health, as the specification
 * recommends. With it, flows have even shares, and one that does worse than its siblings hands its
 * share to a new flow on another path; so window gathers on the paths that carry it best.
 */
#include "engine/qp/qp.h"

#define FLOWS_PER_PORT 4
/* While queues stand, about one flow in so many tries another path each round trip. */
#define EXPLORE_ODDS 32

void mroce_flows_refresh(struct mroce_qp *qp, struct mroce_tx_flow *flow)
{
	if (!mroce_tx_flow_room(flow))
		mroce_list_remove(&flow->ready_link);
	else if (!mroce_list_linked(&flow->ready_link))
		mroce_list_prepend(&qp->paths.ready, &flow->ready_link);
	if (!flow->fwnd && !flow->in_flight)
		qp->paths.lowest_idle = MROCE_MIN(qp->paths.lowest_idle, flow->id);
}

struct mroce_tx_flow *mroce_flows_activate(struct mroce_qp *qp)
{
	struct mroce_paths *paths = &qp->paths;

	for (; paths->lowest_idle < paths->flow_limit; paths->lowest_idle++) {
		struct mroce_tx_flow *flow = mroce_qp_flow(qp, paths->lowest_idle);

		flow = flow ? flow : mroce_tx_flow_open(qp, paths->lowest_idle);
		if (!flow)
			return NULL;
		if (!flow->fwnd && !flow->in_flight) {
			mroce_steering_assign(qp, flow);
			return flow;
		}
	}
	return NULL;
}

static uint32_t divide_up(uint32_t a, uint32_t b)
{
	return (a + b - 1) / b;
}

/* Raises the flow's window towards share, as far as goal allows. */
static void grant(struct mroce_qp *qp, struct mroce_tx_flow *flow, uint32_t share, uint32_t goal)
{
	if (flow->fwnd < share && qp->window.qwnd < goal)
		mroce_window_set_fwnd(qp, flow,
				      MROCE_MIN(share, flow->fwnd + goal - qp->window.qwnd));
}

static void shed(struct mroce_qp *qp, struct mroce_tx_flow *flow, uint32_t goal)
{
	if (qp->window.qwnd > goal)
		mroce_window_set_fwnd(qp, flow,
				      flow->fwnd - MROCE_MIN(flow->fwnd, qp->window.qwnd - goal));
}

/* §7.4.2, with an average window of two fast start bursts. */
static bool wants_flow(const struct mroce_qp *qp, uint32_t goal)
{
	const struct mroce_qp_settings *settings = &qp->settings;
	uint32_t active = qp->window.active_flows;

	return qp->window.qwnd >= active * settings->fwnd_max ||
	       (active < settings->flows && 2 * settings->fast_start_burst * (active + 1) < goal);
}

static void balance_baseline(struct mroce_qp *qp, struct mroce_tx_flow *flow,
			     const struct mroce_feedback *feedback)
{
	const struct mroce_qp_settings *settings = &qp->settings;
	struct mroce_window *window = &qp->window;
	uint32_t goal = (uint32_t)window->controls.qwnd;
	uint32_t burst = MROCE_MIN(settings->fast_start_burst, settings->fwnd_max);
	bool congested = feedback->marked || feedback->lost;

	shed(qp, flow, goal);
	if (window->chosen == flow && congested)
		window->chosen = NULL;
	if (window->qwnd >= goal || congested)
		return;
	if (!window->chosen && wants_flow(qp, goal))
		window->chosen = mroce_flows_activate(qp);
	if (window->chosen) {
		grant(qp, window->chosen, burst, goal);
		if (window->chosen->fwnd >= burst)
			window->chosen = NULL;
	}
	if (flow->fwnd && !(settings->skip_high_rtt && feedback->rtt > qp->recovery.rtt.srtt))
		grant(qp, flow, settings->fwnd_max, goal);
}

static bool does_worse(struct mroce_qp *qp, const struct mroce_tx_flow *flow,
		       const struct mroce_feedback *feedback)
{
	uint64_t srtt = qp->recovery.rtt.srtt;
	uint64_t noise = qp->settings.target_delay / 2;

	if (feedback->lost || feedback->marked || flow->stalled)
		return true;
	if (feedback->rtt > srtt + MROCE_MAX(srtt / 4, noise))
		return qp->settings.skip_high_rtt;
	return srtt > qp->recovery.min_rtt + noise &&
	       mroce_random(&qp->engine->random) %
			       ((uint64_t)EXPLORE_ODDS * MROCE_MAX(flow->fwnd, 1)) <
		       feedback->acked;
}

static void balance_evenly(struct mroce_qp *qp, struct mroce_tx_flow *flow,
			   const struct mroce_feedback *feedback)
{
	const struct mroce_qp_settings *settings = &qp->settings;
	struct mroce_window *window = &qp->window;
	uint32_t ports = (uint32_t)__builtin_popcount(qp->paths.usable);
	uint32_t spread = MROCE_MAX(settings->flows, FLOWS_PER_PORT * ports);
	uint32_t qwnd = (uint32_t)window->controls.qwnd;
	/* Windows are whole bursts, as a part of one costs as much to send. */
	uint32_t burst = MROCE_MIN(window->burst, qwnd);
	uint32_t bursts = qwnd / burst;
	uint32_t goal = MROCE_MAX(bursts * burst, settings->qwnd_min);
	uint32_t wanted = MROCE_MAX(MROCE_MIN(bursts, spread), divide_up(goal, settings->fwnd_max));
	uint32_t share;
	bool retired;

	wanted = MROCE_MIN(wanted, qp->paths.flow_limit);
	share = MROCE_MIN(divide_up(divide_up(goal, burst), wanted) * burst, settings->fwnd_max);
	retired = flow->fwnd && (window->active_flows > wanted || does_worse(qp, flow, feedback));
	mroce_window_set_fwnd(qp, flow, retired ? 0 : MROCE_MIN(flow->fwnd, share));
	shed(qp, flow, goal);
	if (flow->fwnd)
		grant(qp, flow, share, goal);
	while (window->qwnd < goal && window->active_flows < wanted) {
		struct mroce_tx_flow *fresh = mroce_flows_activate(qp);

		/* While paths are dying, window that a timer frees goes by one that works. */
		if (fresh && !feedback->rtt && (flow->timeouts || qp->paths.suspects))
			mroce_steering_follow(qp, fresh);
		/* With no flow to spare, this one carries on. */
		grant(qp, fresh ? fresh : flow, share, goal);
		if (!fresh)
			break;
	}
}

/* Without a window, no ACK would come to open one. */
static void keep_minimum(struct mroce_qp *qp, struct mroce_tx_flow *flow)
{
	grant(qp, flow, qp->settings.fwnd_max, qp->settings.qwnd_min);
}

void mroce_flows_balance(struct mroce_qp *qp, struct mroce_tx_flow *flow,
			 const struct mroce_feedback *feedback)
{
	if (flow->id >= qp->paths.flow_limit)
		return;
	if (qp->settings.path_health)
		balance_evenly(qp, flow, feedback);
	else
		balance_baseline(qp, flow, feedback);
	keep_minimum(qp, flow);
	mroce_flows_refresh(qp, flow);
}

void mroce_flows_limit(struct mroce_qp *qp, uint32_t count)
{
	if (qp->window.fast_start)
		mroce_fast_start_exit(qp, false);
	qp->paths.flow_limit = MROCE_MIN(qp->paths.flow_limit, count);
	qp->window.chosen = NULL;
	for (uint32_t id = count; id < qp->tx_flows.count; id++) {
		struct mroce_tx_flow *flow = mroce_qp_flow(qp, id);

		mroce_list_for_each (&flow->sent, sent, struct mroce_sent, link) {
			mroce_tx_flow_untrack(qp, flow, sent);
			sent->flags &= MROCE_SENT_BRNR_PROBE;
			mroce_list_append(&qp->unbound, &sent->link);
		}
		mroce_window_set_fwnd(qp, flow, 0);
	}
	keep_minimum(qp, mroce_qp_flow(qp, 0));
	mroce_qp_schedule(qp);
}
