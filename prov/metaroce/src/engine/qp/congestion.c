/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/qp/congestion.h"

/* A run of the programmable algorithm (§6.2), whose callbacks get only its signals. */
struct evaluation {
	struct metaroce_cc_signals signals;
	struct mroce_qp *qp;
};

static struct mroce_qp *qp_of(const struct metaroce_cc_signals *signals)
{
	return MROCE_CONTAINER(signals, struct evaluation, signals)->qp;
}

static void read_flow(const struct metaroce_cc_signals *signals, uint32_t id,
		      struct metaroce_cc_flow *to)
{
	const struct mroce_outflow *tx = mroce_tracker_flow(&qp_of(signals)->tracker, id);
	const struct mroce_flow *flow = mroce_paths_flow(&qp_of(signals)->paths, id);

	*to = (struct metaroce_cc_flow){0};
	if (tx)
		*to = (struct metaroce_cc_flow){.counts = tx->counts,
						.fwnd = flow->fwnd,
						.in_flight = tx->in_flight,
						.port = flow->port,
						.srtt = tx->rtt.srtt,
						.mdev = tx->rtt.mdev};
}

static void set_fwnd(const struct metaroce_cc_signals *signals, uint32_t id, uint32_t fwnd)
{
	struct mroce_qp *qp = qp_of(signals);
	struct mroce_flow *flow = mroce_paths_flow(&qp->paths, id);

	if (id >= signals->flow_count || id >= qp->scheduler.flow_limit || qp->scheduler.fast_start)
		return;
	fwnd = MROCE_MIN(fwnd, qp->settings->fwnd_max);
	mroce_window_shift(&qp->window, (double)fwnd - flow->fwnd);
	mroce_scheduler_set_fwnd(&qp->scheduler, flow, fwnd);
}

static void run_algorithm(struct mroce_qp *qp, bool start, uint64_t now)
{
	struct mroce_tracker *tracker = &qp->tracker;
	bool triples = qp->window.controls.triples;
	struct evaluation evaluation = {
		.signals = {.now = now,
			    .in_flight = tracker->in_flight - tracker->trimmed,
			    .port_count = (uint32_t)__builtin_popcount(qp->paths.usable),
			    .link_mbps = mroce_ports_mbps(&qp->engine->ports, qp->paths.usable),
			    .backlog = mroce_tags_backlog(&qp->tags),
			    .min_rtt = tracker->min_rtt,
			    .srtt = mroce_tracker_srtt(tracker),
			    .mdev = tracker->rtt.mdev,
			    .flow_count = tracker->flows.count,
			    .read_flow = read_flow,
			    .set_fwnd = set_fwnd,
			    .lost = tracker->losses,
			    .triples = tracker->triples,
			    .unanswered = tracker->unanswered},
		.qp = qp};

	mroce_window_run(&qp->window, start, &evaluation.signals);
	tracker->min_rtt = (uint32_t)qp->window.controls.min_rtt;
	tracker->losses_from = qp->window.controls.losses_from;
	mroce_tracker_clear_counts(tracker);
	if (qp->window.controls.triples)
		mroce_burst_fix(&qp->scheduler.burst, METAROCE_CC_TRIPLE);
	else if (triples)
		mroce_burst_init(&qp->scheduler.burst, &qp->engine->send_limits, 1);
}

static struct mroce_window_bounds bounds_of(const struct mroce_qp *qp)
{
	return (struct mroce_window_bounds){
		.min_rtt = qp->tracker.min_rtt,
		.strict_rtt = mroce_qp_can(qp, MROCE_FEATURE_BUFFER_LIMIT)
				      ? 0
				      : mroce_tracker_srtt(&qp->tracker),
		.link_mbps = qp->engine->ports.mbps,
		.buffer_bytes =
			qp->peer.rx_buffer_bytes * (uint64_t)__builtin_popcount(qp->paths.usable),
		.flow_windows = (uint64_t)qp->scheduler.flow_limit * qp->settings->fwnd_max};
}

void mroce_congestion_start(struct mroce_qp *qp, uint64_t now)
{
	struct mroce_window_bounds bounds = bounds_of(qp);

	mroce_window_start(&qp->window, qp->peer.mtu, &bounds);
	run_algorithm(qp, true, now);
}

void mroce_congestion_cap(struct mroce_qp *qp, uint16_t hint_gbps)
{
	struct mroce_window_bounds bounds = bounds_of(qp);

	mroce_window_cap(&qp->window, hint_gbps, &bounds);
}

void mroce_congestion_end_fast_start(struct mroce_qp *qp, bool congested)
{
	struct mroce_scheduler *scheduler = &qp->scheduler;

	mroce_scheduler_end_fast_start(scheduler);
	if (congested || !scheduler->policy->keeps_unused)
		mroce_window_settle(&qp->window, scheduler->granted);
}

static void size_burst(struct mroce_qp *qp)
{
	const struct mroce_window *window = &qp->window;
	/* A host names its buffer; and a target rate below half the link's means other senders. */
	bool shared = qp->peer.rx_buffer_bytes && window->target_gbps &&
		      2 * 1000 * window->target_gbps <= qp->engine->ports.mbps;
	struct mroce_burst_signals signals = {.round = &window->round,
					      .qwnd = window->controls.qwnd,
					      .granted = qp->scheduler.granted,
					      .fwnd_max = qp->settings->fwnd_max,
					      .mtu = qp->peer.mtu + mroce_qp_peer_growth(&qp->peer),
					      .short_packets = qp->settings->fast_start_burst,
					      .shared_receiver = shared,
					      .paced = window->controls.rate_limit};

	mroce_burst_update(&qp->scheduler.burst, &qp->engine->send_limits, &signals);
}

static void respond(struct mroce_qp *qp, struct mroce_flow *flow,
		    const struct mroce_feedback *feedback, uint64_t now)
{
	struct mroce_scheduler *scheduler = &qp->scheduler;
	struct mroce_window *window = &qp->window;
	const struct mroce_scheduler_policy *policy = scheduler->policy;
	struct mroce_window_use use = {
		scheduler->granted, policy->keeps_unused,
		policy->protected ? policy->protected(scheduler, flow, window->qwnd_max) : 0};
	bool closable = flow->fwnd && window->controls.qwnd > window->qwnd_max;

	mroce_window_respond(window, feedback, &use);
	if (now - window->round.started_at >= mroce_tracker_srtt(&qp->tracker)) {
		size_burst(qp);
		run_algorithm(qp, false, now);
	}
	mroce_scheduler_balance(scheduler, flow, feedback, (uint32_t)window->controls.qwnd);
	qp->engine->counters.rcn_flows_closed += closable && !flow->fwnd;
}

void mroce_congestion_feedback(struct mroce_qp *qp, struct mroce_flow *flow,
			       const struct mroce_feedback *feedback, uint64_t now)
{
	bool congested = feedback->marked || feedback->lost;

	if (qp->scheduler.fast_start && (mroce_tags_backlog(&qp->tags) || congested))
		mroce_congestion_end_fast_start(qp, congested);
	if (!qp->scheduler.fast_start) {
		respond(qp, flow, feedback, now);
		return;
	}
	mroce_window_restart_round(&qp->window, now);
	qp->tracker.losses = qp->tracker.unanswered = 0;
	mroce_scheduler_refresh(&qp->scheduler, flow);
}

uint32_t mroce_congestion_desired_gbps(const struct mroce_qp *qp)
{
	uint64_t granted = qp->scheduler.granted;

	if (mroce_tags_backlog(&qp->tags) < MROCE_MAX(granted, 2))
		return 0;
	return mroce_desired_gbps(qp->scheduler.fast_start
					  ? UINT64_MAX
					  : 8 * granted * qp->peer.mtu /
						    mroce_tracker_srtt(&qp->tracker),
				  qp->engine->ports.mbps);
}
