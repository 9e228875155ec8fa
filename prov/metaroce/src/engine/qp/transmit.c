/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One QP's turn on the wire: a burst on one flow. */
#include "engine/qp/qp.h"

/* §4.2.1: below this, every packet asks for an ACK. */
#define SMALL_FWND 4
/* A pacer that ran late may catch up by this much. */
#define PACING_SLACK (100 * MROCE_US)

struct turn {
	struct mroce_qp *qp;
	struct mroce_tx_flow *flow;
	struct mroce_batch *batch;
	struct mroce_route route;
	uint64_t now;
	uint32_t rate_hint;
	size_t bytes;
};

static void begin(struct turn *turn)
{
	turn->rate_hint = mroce_rate_desired(turn->qp);
	mroce_steering_route(turn->qp, turn->flow->port, turn->flow->entropy, true, &turn->route);
}

static void emit(struct turn *turn, struct mroce_sent *sent, uint8_t flags, bool patient)
{
	struct mroce_qp *qp = turn->qp;
	struct iovec payload[MROCE_IOV_MAX];
	struct mroce_packet packet;
	size_t count = mroce_packetize(qp, sent, &packet, payload);

	packet.flow_id = turn->flow->id;
	packet.data.fsn = sent->fsn;
	packet.data.una = mroce_tx_flow_una(turn->flow);
	packet.data.flags = flags;
	packet.data.rate_hint = turn->rate_hint;
	sent->at = patient ? (turn->now - 1) | MROCE_PATIENT_STAMP : turn->now;
	packet.data.timestamp = (uint32_t)sent->at;
	turn->bytes += mroce_output_data(qp, turn->batch, &turn->route, &packet, payload, count);
	turn->flow->packets++;
	qp->tx_packets++;
	qp->engine->counters.tx_data++;
}

static void end(struct turn *turn)
{
	struct mroce_qp *qp = turn->qp;
	struct mroce_window *window = &qp->window;

	mroce_timeout_restart(qp, turn->flow, turn->now);
	if (window->controls.rate_limit) {
		uint64_t slack = MROCE_MIN(PACING_SLACK, mroce_qp_srtt(qp) / 8);
		uint64_t from = MROCE_MAX(window->paced_until + slack, turn->now) - slack;

		window->paced_until = from + turn->bytes * MROCE_S / window->controls.rate_limit;
	}
}

static bool paced(struct mroce_qp *qp, uint64_t now)
{
	if (qp->window.paced_until <= now)
		return false;
	qp->window.round.window_limited = true;
	mroce_qp_wake_at(qp, qp->window.paced_until);
	return true;
}

static bool has_data(const struct mroce_qp *qp)
{
	return !mroce_list_empty(&qp->ready_tags) || !mroce_list_empty(&qp->unbound);
}

static struct mroce_sent *take_packet(struct mroce_qp *qp)
{
	struct mroce_sent *sent = mroce_list_first(&qp->unbound, struct mroce_sent, link);

	if (!sent)
		return mroce_tag_take(
			mroce_list_first(&qp->ready_tags, struct mroce_tag, ready_link));
	mroce_list_remove(&sent->link);
	return sent;
}

/* A flow with room on an open port. *window_open says whether any has room. */
static struct mroce_tx_flow *pick_flow(struct mroce_qp *qp, uint16_t open_ports, bool *window_open,
				       uint64_t now)
{
	for (uint32_t tries = 0;; tries++) {
		/* A flow that gave up its window may still have packets in the network. */
		*window_open = qp->in_flight < mroce_window_limit(&qp->window) &&
			       !mroce_list_empty(&qp->paths.ready);
		mroce_list_for_each (&qp->paths.ready, flow, struct mroce_tx_flow, ready_link) {
			if (*window_open && (open_ports >> flow->port & 1))
				return flow;
		}
		if (tries == qp->engine->attr.port_count || !mroce_fast_start_extend(qp, now))
			return NULL;
	}
}

/* The peer's last small message is acknowledged in the system call that carries our reply. */
static void let_ack_ride(struct turn *turn)
{
	struct mroce_packet packet;
	struct mroce_route own_route;

	if (!turn->qp->lazy_ack || !mroce_batch_has_room(turn->batch))
		return;
	mroce_ack_take(turn->qp->lazy_ack, &packet, &own_route);
	mroce_output_packet(turn->qp->engine, turn->batch, &turn->route, &packet, NULL, 0);
}

/* §4.2.1 */
static bool requests_ack(const struct turn *turn, const struct mroce_sent *sent, bool last)
{
	const struct mroce_qp *qp = turn->qp;

	return last || (turn->flow->fwnd < SMALL_FWND && !qp->window.paired) ||
	       (qp->window.fast_start && !turn->flow->packets) ||
	       mroce_payload_length(qp, sent) < qp->peer.mtu;
}

/* Neither the application nor the window waits for this packet's ACK. */
static bool is_patient(const struct turn *turn, const struct mroce_sent *sent)
{
	const struct mroce_qp *qp = turn->qp;

	return (sent->wr->flags & MROCE_WR_UNHURRIED) &&
	       mroce_peer_can(&qp->peer, MROCE_FEATURE_DELAYED_ACKS) &&
	       qp->in_flight < SMALL_FWND && turn->flow->fwnd >= SMALL_FWND &&
	       turn->flow->packets && mroce_tx_flow_room(turn->flow);
}

static uint32_t send_burst(struct turn *turn)
{
	struct mroce_qp *qp = turn->qp;
	struct mroce_tx_flow *flow = turn->flow;
	uint32_t limit = MROCE_MIN(mroce_tx_flow_room(flow), qp->engine->attr.burst_packets);
	/* With no room for another full packet, the burst ends. */
	size_t byte_limit =
		MROCE_MAX(qp->engine->attr.burst_bytes, MROCE_MTU_MAX + MROCE_HEADER_MAX) -
		qp->peer.mtu - MROCE_DATA_HEADER_MAX - MROCE_MCRC_SIZE;
	uint32_t count = 0;

	if (qp->window.long_burst) {
		limit = MROCE_MIN(mroce_tx_flow_room(flow), qp->window.burst);
		byte_limit = SIZE_MAX;
	}
	for (bool last = false; !last;) {
		struct mroce_sent *sent = take_packet(qp);

		if (!sent)
			break;
		mroce_tx_flow_track(qp, flow, sent, turn->now);
		last = ++count == limit || !has_data(qp) ||
		       !mroce_batch_has_room_for(turn->batch, 2) ||
		       turn->bytes + mroce_payload_length(qp, sent) + MROCE_DATA_HEADER_MAX >
			       byte_limit;
		emit(turn, sent, requests_ack(turn, sent, last) ? MROCE_ACK_REQUEST : 0,
		     is_patient(turn, sent));
	}
	return count;
}

static void rotate(struct mroce_list *list, struct mroce_list *link)
{
	if (!mroce_list_linked(link))
		return;
	mroce_list_remove(link);
	mroce_list_append(list, link);
}

uint32_t mroce_transmit_new(struct mroce_qp *qp, struct mroce_batch *batch, uint16_t open_ports,
			    uint64_t now)
{
	struct turn turn = {.qp = qp, .batch = batch, .now = now};
	bool window_open = false;
	uint32_t count;

	if (has_data(qp) && !paced(qp, now)) {
		turn.flow = pick_flow(qp, open_ports, &window_open, now);
		/* A window that costs an ACK for every packet is a limit too, though never full. */
		qp->window.round.window_limited |= !window_open || qp->window.qwnd < SMALL_FWND;
	}
	if (!window_open)
		mroce_list_remove(&qp->ready_link);
	if (!turn.flow || !mroce_budget_admits(qp, now))
		return 0;
	begin(&turn);
	count = send_burst(&turn);
	if (!count) {
		/* Out of memory: try again in a while. */
		mroce_list_remove(&qp->ready_link);
		mroce_qp_wake_at(qp, now + qp->settings.rto_min);
		return 0;
	}
	end(&turn);
	let_ack_ride(&turn);
	mroce_flows_refresh(qp, turn.flow);
	mroce_liveness_arm(qp);
	mroce_health_resume(qp, now);
	/* A flow keeps its turn only if another burst like this one would fit it whole. */
	if (has_data(qp) || mroce_tx_flow_room(turn.flow) < count)
		rotate(&qp->paths.ready, &turn.flow->ready_link);
	if (has_data(qp))
		rotate(&qp->ready_tags, qp->ready_tags.next);
	else
		mroce_list_remove(&qp->ready_link);
	return count;
}

static void count_retransmission(struct mroce_qp *qp, struct mroce_tx_flow *flow, uint8_t cause)
{
	struct mroce_counters *counters = &qp->engine->counters;
	bool probe = cause & MROCE_SENT_TAIL_PROBE;
	bool timeout = (cause & MROCE_SENT_TIMEOUT) && !probe;

	counters->retransmits++;
	counters->ports[flow->port].retransmits++;
	flow->retransmits++;
	qp->retransmits++;
	if (cause & MROCE_SENT_AFTER_HRNR)
		return;
	counters->tail_probes += probe;
	counters->retransmits_timeout += timeout;
	counters->retransmits_sack += !timeout && !probe;
	flow->counts.retransmitted++;
	flow->counts.timeouts += timeout;
	qp->window.round.counts.retransmitted++;
	qp->window.round.counts.timeouts += timeout;
	qp->engine->budget.round.counts.retransmitted++;
}

/*
 * A timer's retransmission ignores the window (§4.5.3); a SACK's takes its turn in it. Both keep to
 * the rate limit, or the timers of a large incast would by themselves overflow its link.
 */
static bool admits_resend(struct mroce_qp *qp, bool by_timer, uint64_t now)
{
	return (by_timer || qp->in_flight - qp->recovery.lost <= mroce_window_limit(&qp->window)) &&
	       !paced(qp, now);
}

static bool may_resend(struct mroce_qp *qp, const struct mroce_sent *sent, uint64_t now)
{
	if (!(sent->flags & MROCE_SENT_LOST) || (qp->hrnr.until && !mroce_wr_is_response(sent->wr)))
		return false;
	return admits_resend(qp, sent->flags & MROCE_SENT_TIMEOUT, now);
}

static uint32_t resend_burst(struct turn *turn)
{
	struct mroce_qp *qp = turn->qp;
	struct mroce_tx_flow *flow = turn->flow;
	uint32_t count = 0;

	begin(turn);
	mroce_list_for_each (&flow->sent, sent, struct mroce_sent, link) {
		uint8_t cause = sent->flags;

		if (!flow->lost || count == qp->engine->attr.burst_packets ||
		    !mroce_batch_has_room(turn->batch))
			break;
		if (!may_resend(qp, sent, turn->now))
			continue;
		mroce_tx_flow_unmark_lost(qp, flow, sent);
		sent->flags |= MROCE_SENT_AGAIN;
		count_retransmission(qp, flow, cause);
		emit(turn, sent,
		     MROCE_ACK_REQUEST | MROCE_RETRANSMIT |
			     (cause & MROCE_SENT_TIMEOUT ? MROCE_TIMEOUT : 0),
		     false);
		count++;
	}
	if (count)
		end(turn);
	return count;
}

uint32_t mroce_transmit_lost(struct mroce_qp *qp, struct mroce_batch *batch, uint16_t open_ports,
			     uint64_t now)
{
	bool port_closed = false;

	mroce_list_for_each (&qp->recovery.resend, flow, struct mroce_tx_flow, resend_link) {
		struct turn turn = {.qp = qp, .flow = flow, .batch = batch, .now = now};
		uint32_t count;

		/* On a long link, a search for what may not go could cover 100,000 packets. */
		if (!admits_resend(qp, qp->recovery.timed_out, now))
			break;
		if (!(open_ports >> flow->port & 1)) {
			port_closed = true;
			continue;
		}
		count = resend_burst(&turn);
		if (!qp->recovery.lost)
			mroce_list_remove(&qp->resend_link);
		if (count)
			return count;
	}
	if (!port_closed)
		mroce_list_remove(&qp->resend_link);
	return 0;
}
