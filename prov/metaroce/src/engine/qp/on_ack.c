/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/qp/on_ack.h"

#include "engine/message/detach.h"
#include "engine/message/requester.h"
#include "engine/message/rnr.h"
#include "engine/qp/congestion.h"
#include "engine/reliability/sack.h"
#include "engine/reliability/timeout.h"

static void tell_paths(struct mroce_qp *qp, struct mroce_flow *flow, const struct mroce_sack *sack)
{
	mroce_health_acked(&qp->paths.health, flow->port);
	/* What was sent before the last timeout may have come by a path since abandoned. */
	mroce_list_for_each (&sack->acked, sent, struct mroce_sent, link) {
		if (sent->at >= sack->flow->recovery_at && !(sent->flags & MROCE_SENT_AGAIN))
			mroce_path_mtu_acked(&qp->paths.mtu, flow->port, sent->length);
	}
	if (sack->echo_at >= sack->flow->recovery_at)
		mroce_paths_confirm(&qp->paths, flow->port, flow->entropy, sack->now);
	mroce_paths_remote(&qp->paths, sack->ack->active_ports, sack->now);
}

static void take_ack(struct mroce_qp *qp, struct mroce_flow *flow, struct mroce_sack *sack)
{
	struct mroce_budget *budget = &qp->engine->budget;
	bool window_limited = sack->flow->in_flight >= flow->fwnd;

	mroce_sack_read(sack);
	sack->feedback.window_limited = window_limited;
	mroce_budget_set_share(budget, &qp->share, qp->tracker.in_flight, false);
	mroce_qp_note_load(qp, sack->flow);
	mroce_list_for_each (&sack->refused, sent, struct mroce_sent, link)
		mroce_rnr_refused(&qp->tags, sent, sack->ack->status, sack->now);
	if (qp->tracker.in_flight < sack->feedback.in_flight)
		mroce_rnr_heard(&qp->tags);
	tell_paths(qp, flow, sack);
	mroce_congestion_feedback(qp, flow, &sack->feedback, sack->now);
	/* Only now, so that this ACK's RTT does not move the cap that judged it (§6.3.3). */
	mroce_congestion_cap(qp, sack->ack->rate_hint);
	mroce_budget_feedback(budget, &qp->window, sack->feedback, qp->tracker.newest_acked_at,
			      sack->now);
	mroce_qp_wake_at(qp, MROCE_MIN(qp->tracker.timer_at, qp->tags.rnr_at));
	/* Messages hear last, since a completion can fail the QP. */
	mroce_list_for_each (&sack->acked, sent, struct mroce_sent, link)
		mroce_tags_acked(&qp->tags, sent);
	mroce_qp_schedule(qp);
}

/* An unknown status is an error too (§8.5.6). */
static void take_error(struct mroce_qp *qp, const struct mroce_sack *sack)
{
	struct mroce_counters *counters = &qp->engine->counters;
	struct mroce_sent *sent = mroce_outflow_find(sack->flow, sack->ack->cumulative_fsn);
	const struct mroce_wr *wr;
	enum mroce_status status = MROCE_REMOTE_OPERATION;

	if (sack->ack->status == MROCE_NAK_INVALID) {
		counters->nak_invalid_received++;
		status = MROCE_REMOTE_INVALID;
	} else if (sack->ack->status == MROCE_NAK_ADDRESS) {
		counters->nak_address_received++;
		status = MROCE_REMOTE_ACCESS;
	} else {
		counters->nak_operational_received++;
		/* The peer's whole QP may be in error. */
		mroce_qp_confirm(qp);
	}
	if (!sent)
		return;
	/* The NAK is this packet's answer, so UNA may pass it. */
	wr = mroce_wr_origin(sent->wr);
	mroce_tracker_remove(&qp->tracker, sack->flow, sent, sack->now);
	mroce_tags_forget(&qp->tags, sent);
	if (wr && mroce_wr_is_response(wr))
		mroce_qp_fail(qp, status);
	else if (wr)
		mroce_requester_fail(mroce_tags_get(&qp->tags, wr->tag), wr->msn, status);
	mroce_qp_refresh_flow(qp, sack->flow);
	mroce_qp_schedule(qp);
}

/* The peer takes only count flows, so the packets of the others need new FSNs (§8.5.6). */
static void take_flow_nak(struct mroce_qp *qp, const struct mroce_packet *nak, uint64_t now)
{
	/* The NAK need not name the count. */
	uint32_t count =
		nak->ack.rate_hint ? MROCE_MIN(nak->ack.rate_hint, nak->flow_id) : nak->flow_id;

	qp->engine->counters.nak_flow_received++;
	for (uint32_t id = count; id < qp->tracker.flows.count; id++) {
		struct mroce_outflow *flow = mroce_tracker_flow(&qp->tracker, id);

		mroce_list_for_each (&flow->sent, sent, struct mroce_sent, link) {
			mroce_tracker_remove(&qp->tracker, flow, sent, now);
			mroce_tags_unbind(&qp->tags, sent);
		}
		mroce_qp_note_load(qp, flow);
	}
	if (qp->scheduler.fast_start)
		mroce_congestion_end_fast_start(qp, false);
	mroce_scheduler_limit_flows(&qp->scheduler, count);
	mroce_qp_schedule(qp);
}

/* An HRNR has begun or ended, which changes the room that each flow has. */
static void recount_held(struct mroce_qp *qp)
{
	for (uint32_t id = 0; id < qp->tracker.flows.count; id++)
		mroce_qp_refresh_flow(qp, mroce_tracker_flow(&qp->tracker, id));
	mroce_qp_schedule(qp);
}

static void take_hrnr(struct mroce_qp *qp, uint8_t status, uint64_t now)
{
	bool was_held = qp->tags.hrnr.until;

	/* A restarted peer answers so for ever. */
	if (mroce_rnr_hrnr(&qp->tags, status, now))
		mroce_qp_confirm(qp);
	mroce_qp_wake_at(qp, qp->tags.rnr_at);
	if (!was_held)
		recount_held(qp);
}

/* Completion does not rest on the CDMSN, so it is judged only where it must be valid. */
static bool bad_cdmsn(const struct mroce_qp *qp, const struct mroce_ack *ack)
{
	const struct mroce_tag *tag = mroce_tags_get(&qp->tags, ack->tag);

	return tag && ack->status <= MROCE_ACK_SELECTIVE && mroce_requester_unsent(tag, ack->cdmsn);
}

void mroce_on_ack(struct mroce_qp *qp, const struct mroce_packet *packet, uint64_t now)
{
	const struct mroce_ack *ack = &packet->ack;
	struct mroce_flow *flow = mroce_paths_flow(&qp->paths, packet->flow_id);
	struct mroce_sack sack = {.tracker = &qp->tracker,
				  .flow = mroce_tracker_flow(&qp->tracker, packet->flow_id),
				  .ack = ack,
				  .fwnd = flow ? flow->fwnd : 0,
				  .now = now};
	uint8_t kind = mroce_ack_kind(ack->status);

	if (mroce_sack_discards(&sack, bad_cdmsn(qp, ack)))
		return;
	if (kind == MROCE_ACK_IN_ORDER || kind == MROCE_ACK_SELECTIVE || kind == MROCE_ACK_BRNR)
		take_ack(qp, flow, &sack);
	else if (kind == MROCE_ACK_HRNR)
		take_hrnr(qp, ack->status, now);
	else if (kind != MROCE_NAK_FLOW_ID)
		take_error(qp, &sack);
	else if (packet->flow_id)
		take_flow_nak(qp, packet, now);
}

void mroce_on_hrnr_end(struct mroce_qp *qp, bool was_held, uint64_t now)
{
	if (!was_held || qp->tags.hrnr.until)
		return;
	mroce_timeout_resend_all(&qp->tracker, now);
	mroce_qp_wake_at(qp, qp->tracker.timer_at);
	recount_held(qp);
}

void mroce_on_rnr_cancel(struct mroce_qp *qp, const struct mroce_rnr_cancel *cancel, uint64_t now)
{
	bool held = qp->tags.hrnr.until;

	if (mroce_rnr_cancel_input(&qp->tags, cancel, now))
		mroce_congestion_cap(qp, cancel->rate_hint);
	mroce_on_hrnr_end(qp, held, now);
}
