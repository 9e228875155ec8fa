/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Fast start (§6.1.3): windows open as packets are sent, until the first feedback. */
#include "engine/qp/qp.h"

uint32_t mroce_fast_start_limit(const struct mroce_qp *qp)
{
	uint64_t packets = qp->settings.initial_window / qp->peer.mtu;
	double limit = MROCE_MIN((double)packets, qp->window.qwnd_max);

	return MROCE_MAX((uint32_t)limit, qp->settings.qwnd_min);
}

void mroce_fast_start_exit(struct mroce_qp *qp, bool congested)
{
	struct mroce_window *window = &qp->window;

	window->fast_start = false;
	window->chosen = NULL;
	/*
	 * A host hands over its first messages one at a time, so an ACK often ends fast start long
	 * before the network has been tried. Only congestion then takes the initial window away.
	 */
	if (congested || !qp->settings.path_health)
		window->controls.qwnd = MROCE_MAX(window->qwnd, qp->settings.qwnd_min);
}

/* Small enough to reach every port within the limit. */
static uint32_t burst_size(const struct mroce_qp *qp)
{
	uint32_t ports = (uint32_t)__builtin_popcount(qp->paths.usable);
	uint32_t most = MROCE_MIN(qp->settings.fast_start_burst, qp->settings.fwnd_max);

	return MROCE_CLAMP(mroce_fast_start_limit(qp) / ports, 1, most);
}

/* Figure 6.2: a burst on each flow, and then a packet on each in turn. */
static struct mroce_tx_flow *next_flow(struct mroce_qp *qp, uint32_t *room)
{
	struct mroce_tx_flow *flow = qp->window.chosen;
	uint32_t burst = burst_size(qp);
	uint32_t active = qp->window.active_flows;

	if (!flow || flow->fwnd >= burst) {
		bool all_full = qp->window.qwnd >= active * qp->settings.fwnd_max;

		flow = active < qp->settings.flows || all_full ? mroce_flows_activate(qp) : NULL;
	}
	if (flow) {
		*room = burst - flow->fwnd;
		return flow;
	}
	flow = mroce_qp_flow(qp, qp->window.chosen ? (qp->window.chosen->id + 1U) % active : 0);
	*room = flow->fwnd < qp->settings.fwnd_max;
	return flow;
}

bool mroce_fast_start_extend(struct mroce_qp *qp, uint64_t now)
{
	struct mroce_window *window = &qp->window;
	uint32_t limit = mroce_fast_start_limit(qp);
	uint32_t room = 0;

	if (!window->fast_start)
		return false;
	if (!qp->in_flight || !window->qwnd)
		window->fast_start_at = now;
	if (window->qwnd < limit && now - window->fast_start_at <= mroce_qp_srtt(qp))
		window->chosen = next_flow(qp, &room);
	if (!room) {
		mroce_fast_start_exit(qp, false);
		return false;
	}
	room = MROCE_MIN(room, limit - window->qwnd);
	/* A whole burst's window lets several small sends share an ACK. */
	if (!mroce_peer_can(&qp->peer, MROCE_FEATURE_DELAYED_ACKS) || !qp->settings.ack_riding)
		room = (uint32_t)MROCE_MIN(room, MROCE_MAX(qp->backlog, 1));
	mroce_window_set_fwnd(qp, window->chosen, window->chosen->fwnd + room);
	return true;
}
