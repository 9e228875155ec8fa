/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Runs the programmable algorithm (§6.2), and keeps what it asks for within bounds. */
#include <math.h>

#include "engine/qp/qp.h"

/* A flow sends about this long at a time: one packet on a slow path, a GSO send on a fast one. */
#define BURST_TIME (40.0 * MROCE_US)
/* While the window stays half empty, the host is the limit, and larger sends cost it less. */
#define OPEN_BURST_TIME (200.0 * MROCE_US)
#define BURSTS_PER_WINDOW 4

struct evaluation {
	struct metaroce_cc_signals signals;
	struct mroce_qp *qp;
	/* By how much set_fwnd changed QWND. */
	double shift;
};

static struct evaluation *evaluation_of(const struct metaroce_cc_signals *signals)
{
	return MROCE_CONTAINER(signals, struct evaluation, signals);
}

static void read_flow(const struct metaroce_cc_signals *signals, uint32_t id,
		      struct metaroce_cc_flow *to)
{
	const struct mroce_tx_flow *flow = mroce_qp_flow(evaluation_of(signals)->qp, id);

	*to = (struct metaroce_cc_flow){0};
	if (flow)
		*to = (struct metaroce_cc_flow){.counts = flow->counts,
						.fwnd = flow->fwnd,
						.in_flight = flow->in_flight,
						.port = flow->port,
						.srtt = flow->rtt.srtt,
						.mdev = flow->rtt.mdev};
}

static void set_fwnd(const struct metaroce_cc_signals *signals, uint32_t id, uint32_t fwnd)
{
	struct evaluation *evaluation = evaluation_of(signals);
	struct mroce_qp *qp = evaluation->qp;
	struct mroce_tx_flow *flow = id < qp->paths.flow_limit ? mroce_qp_flow(qp, id) : NULL;

	if (!flow || qp->window.fast_start)
		return;
	fwnd = MROCE_MIN(fwnd, qp->settings.fwnd_max);
	evaluation->shift += (double)fwnd - flow->fwnd;
	mroce_window_set_fwnd(qp, flow, fwnd);
}

static void gather(struct mroce_qp *qp, uint64_t now, struct metaroce_cc_signals *signals)
{
	const struct mroce_round *round = &qp->window.round;

	*signals = (struct metaroce_cc_signals){
		.now = now,
		.last_evaluation = round->started_at,
		.counts = round->counts,
		.in_flight = qp->in_flight,
		.mtu = qp->peer.mtu,
		.port_count = (uint32_t)__builtin_popcount(qp->paths.usable),
		.link_mbps = mroce_ports_mbps(qp->engine, qp->paths.usable),
		.target_gbps = qp->window.target_gbps,
		.qwnd_max = qp->window.qwnd_max,
		.window_limited = round->window_limited,
		.backlog = qp->backlog,
		.min_rtt = qp->recovery.min_rtt,
		.srtt = mroce_qp_srtt(qp),
		.mdev = qp->recovery.rtt.mdev,
		.round_min_rtt = round->min_rtt,
		.round_mean_rtt = round->samples ? round->rtt_sum / round->samples : 0,
		.target_delay = qp->settings.target_delay,
		.target_queue = qp->settings.target_queue,
		.counters = qp->engine->counters.cc,
		.flow_count = qp->tx_flows.count,
		.read_flow = read_flow,
		.set_fwnd = set_fwnd};
}

/* fmin and fmax also dispose of a NaN. */
static double bound(double value, double low, double high)
{
	return fmax(low, fmin(value, high));
}

static void run(struct mroce_qp *qp, uint64_t now,
		void (*step)(void *, const struct metaroce_cc_signals *,
			     struct metaroce_cc_controls *))
{
	struct mroce_window *window = &qp->window;
	struct metaroce_cc_controls *controls = &window->controls;
	/* The approach to a target rate is gradual, and the engine's own (§6.3.3). */
	double most = fmax(window->qwnd_max, controls->qwnd);
	struct evaluation evaluation = {.qp = qp};

	if (step) {
		gather(qp, now, &evaluation.signals);
		step(window->state, &evaluation.signals, controls);
	}
	controls->qwnd = bound(controls->qwnd + evaluation.shift, qp->settings.qwnd_min, most);
	controls->epsilon = bound(controls->epsilon, 0, most);
	controls->beta = bound(controls->beta, 0, 1);
	controls->lambda = bound(controls->lambda, 0, 1);
	controls->gamma = bound(controls->gamma, 1, 2);
	controls->omega = MROCE_MIN(controls->omega, MROCE_S);
	window->round = (struct mroce_round){.started_at = now};
}

void mroce_cc_start(struct mroce_qp *qp, uint64_t now)
{
	run(qp, now, qp->engine->attr.cc->start);
}

static bool host_limits(const struct mroce_qp *qp)
{
	const struct mroce_round *round = &qp->window.round;

	return !round->window_limited &&
	       2 * round->in_flight_sum < (uint64_t)round->samples * qp->window.qwnd;
}

/* With an ACK for each packet, a host that has several senders spends half its time on them. */
static bool wants_pairs(const struct mroce_qp *qp)
{
	const struct mroce_window *window = &qp->window;

	return qp->peer.rx_buffer_bytes && window->controls.qwnd >= 4 && window->target_gbps &&
	       2 * 1000 * window->target_gbps <= qp->engine->ports.mbps;
}

/* The rate comes from Little's law, so that the gaps between messages do not count. */
static void size_burst(struct mroce_qp *qp)
{
	const struct mroce_engine_attr *attr = &qp->engine->attr;
	const struct mroce_round *round = &qp->window.round;
	uint64_t size;
	uint32_t least;
	uint32_t send;
	uint32_t sends;
	double burst;
	bool full;

	if (!round->counts.delivered)
		return;
	size = round->bytes / round->counts.delivered + MROCE_DATA_HEADER_MAX + MROCE_MCRC_SIZE;
	/* So many packets that together fill no MTU may always share a flow, and so an ACK. */
	least = (uint32_t)MROCE_CLAMP(qp->peer.mtu / size, 1, qp->settings.fast_start_burst);
	qp->window.paired = wants_pairs(qp);
	least = MROCE_MAX(least, 1U + qp->window.paired);
	if (round->in_flight_sum <= 2ULL * round->samples) {
		qp->window.burst = MROCE_MAX(qp->window.burst, least);
		return;
	}
	/* A few short packets among full ones leave the burst as it is. */
	full = size > qp->peer.mtu * 3 / 4;
	if (full)
		size = qp->peer.mtu + MROCE_DATA_HEADER_MAX + MROCE_MCRC_SIZE;
	burst = (host_limits(qp) ? OPEN_BURST_TIME : BURST_TIME) * (double)round->in_flight_sum /
		(double)round->rtt_sum;
	burst = fmin(burst, qp->window.controls.qwnd / BURSTS_PER_WINDOW);
	burst = fmin(burst, qp->settings.fwnd_max);
	send = (uint32_t)MROCE_CLAMP(attr->burst_bytes / size, 1, attr->burst_packets);
	sends = (uint32_t)bound(burst / send, 1, full ? 1 + attr->extra_sends : 1);
	qp->window.long_burst = sends > 1;
	qp->window.burst = (uint32_t)fmax(fmin(burst, sends * send), least);
}

void mroce_cc_evaluate(struct mroce_qp *qp, uint64_t now)
{
	const struct mroce_round *round = &qp->window.round;

	qp->window.rate = round->counts.delivered / (double)(now - round->started_at);
	size_burst(qp);
	run(qp, now, qp->engine->attr.cc->evaluate);
	for (uint32_t id = 0; id < qp->tx_flows.count; id++)
		mroce_qp_flow(qp, id)->counts = (struct metaroce_cc_counts){0};
}
