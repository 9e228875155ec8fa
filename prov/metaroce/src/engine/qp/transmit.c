/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/qp/transmit.h"

#include "engine/message/packetize.h"
#include "engine/qp/acknowledge.h"
#include "engine/qp/congestion.h"
#include "engine/qp/liveness.h"
#include "engine/qp/output.h"
#include "engine/reliability/timeout.h"

/* §4.2.1: below this, every packet asks for an ACK. */
#define SMALL_FWND 4
/* In a ping-pong whose completions nobody awaits, so many messages share an ACK. */
#define TURNS_PER_DELAYED_ACK 4

struct turn {
	struct mroce_qp *qp;
	/* One flow, as the scheduler and the tracker know it. */
	struct mroce_flow *flow;
	struct mroce_outflow *tx;
	struct mroce_batch *batch;
	struct mroce_route route;
	uint64_t now;
	uint32_t rate_hint;
	size_t bytes;
	uint32_t count;
	/* What the QP's window had free when the turn began. */
	uint32_t room;
	/* The turn ends at whichever limit comes first. */
	uint32_t most_packets;
	size_t most_bytes;
	/* The flow takes all that waits, in this turn and the next ones. */
	bool whole;
	/* Something waits for the ACK of one of its packets. */
	bool awaited;
};

static void begin(struct turn *turn, uint32_t flow_id)
{
	struct mroce_qp *qp = turn->qp;

	turn->flow = mroce_paths_flow(&qp->paths, flow_id);
	turn->tx = mroce_tracker_flow(&qp->tracker, flow_id);
	turn->rate_hint = mroce_congestion_desired_gbps(qp);
	mroce_paths_route(&qp->paths, turn->flow->port, turn->flow->entropy,
			  (uint8_t)(qp->paths.data_dscp << 2 | MROCE_ECN_ECT0), &turn->route);
}

static void emit(struct turn *turn, const struct mroce_sent *sent, uint8_t flags)
{
	struct mroce_qp *qp = turn->qp;
	const struct mroce_loan *loan = qp->engine->resources.loans.open;
	struct iovec payload[MROCE_IOV_MAX];
	struct mroce_packet packet;
	size_t count = mroce_packetize(&qp->tags, sent, &packet, payload);

	if (loan)
		sent->wr->lent = loan->number;
	packet.dst_qp = qp->peer.number;
	packet.src_qp = qp->attr.number;
	packet.flow_id = turn->flow->id;
	packet.data.fsn = sent->fsn;
	packet.data.una = mroce_outflow_una(turn->tx);
	packet.data.flags = flags;
	packet.data.rate_hint = turn->rate_hint;
	packet.data.timestamp = (uint32_t)sent->at;
	turn->bytes += mroce_output_data(qp, turn->batch, &turn->route, &packet, payload, count);
}

static void end(struct turn *turn)
{
	struct mroce_qp *qp = turn->qp;

	mroce_timeout_restart(&qp->tracker, turn->tx, turn->now);
	mroce_qp_wake_at(qp, qp->tracker.timer_at);
	mroce_window_pace(&qp->window, turn->bytes, mroce_tracker_srtt(&qp->tracker), turn->now);
	/* Our own pacer must not make the peer look silent. */
	qp->window.paced_until =
		MROCE_MIN(qp->window.paced_until, turn->now + mroce_qp_timeout(qp) / 4);
}

static bool paced(struct mroce_qp *qp, uint64_t now)
{
	if (qp->window.paced_until <= now)
		return false;
	mroce_window_note_limited(&qp->window);
	mroce_qp_wake_at(qp, qp->window.paced_until);
	return true;
}

/* Picks a flow with room on an open port. The QP leaves the ready list if no flow has room. */
static void pick_flow(struct turn *turn, uint16_t open_ports)
{
	struct mroce_qp *qp = turn->qp;
	const struct mroce_loan *loan = qp->engine->resources.loans.open;
	struct mroce_demand demand = {.in_flight = qp->tracker.in_flight,
				      .qwnd = (uint32_t)qp->window.controls.qwnd,
				      .open_ports = open_ports,
				      .share = loan ? loan->share : 0,
				      .shares = loan ? loan->shares : 0};
	bool fast_start = qp->scheduler.fast_start;
	bool window_open;

	for (uint32_t id = 0; qp->tags.hrnr.until && id < qp->paths.flows.count; id++)
		demand.in_flight -= mroce_paths_flow(&qp->paths, id)->load.held;
	if (fast_start) {
		/* A whole burst's window lets several small sends share an ACK. */
		bool shares_acks =
			mroce_qp_can(qp, MROCE_FEATURE_DELAYED_ACKS) && qp->settings->ack_riding;

		demand.backlog = shares_acks ? UINT32_MAX : qp->tags.backlog;
		demand.initial_window = mroce_window_initial(&qp->window);
		demand.srtt = mroce_tracker_srtt(&qp->tracker);
		demand.now = turn->now;
	}
	turn->flow = mroce_scheduler_pick(&qp->scheduler, &demand, &window_open);
	turn->room = mroce_scheduler_window(&qp->scheduler, demand.qwnd) - demand.in_flight;
	if (fast_start && !qp->scheduler.fast_start)
		mroce_congestion_end_fast_start(qp, false);
	/* A window that costs an ACK for every packet is a limit too, though never full. */
	if (!window_open || qp->scheduler.granted < SMALL_FWND)
		mroce_window_note_limited(&qp->window);
	if (!window_open)
		mroce_list_remove(&qp->ready_link);
}

/* The ACK of the peer's last message shares our reply's system call, if both take one plane. */
static void let_ack_ride(struct turn *turn)
{
	struct mroce_inflow *rider = turn->qp->rx.rider;
	struct mroce_packet packet;
	struct mroce_route own_route;

	if (!rider || rider->port != turn->route.port || !mroce_batch_has_room(turn->batch))
		return;
	mroce_acknowledge(rider, &packet, &own_route);
	mroce_output_packet(turn->qp, turn->batch, &turn->route, &packet, NULL, 0);
}

/*
 * Neither the application nor the window waits for this turn's ACK, so that of a later turn like it
 * may cover both. Its packets have joined their flow.
 */
static bool ack_can_wait(const struct turn *turn)
{
	const struct mroce_qp *qp = turn->qp;

	return !turn->awaited && mroce_qp_can(qp, MROCE_FEATURE_UNREQUESTED_ACKS) &&
	       qp->tracker.in_flight < TURNS_PER_DELAYED_ACK * turn->count &&
	       turn->flow->fwnd >= MROCE_MAX(turn->tx->in_flight + turn->count, SMALL_FWND);
}

/*
 * The next turn goes on with this burst at once, and on this flow. That is not sure beside a pacer,
 * workers, or another flow's ACKs. And QPs that take turns could spend the device's budget on
 * packets that ask for no ACK.
 */
static bool rest_follows(const struct turn *turn)
{
	const struct mroce_qp *qp = turn->qp;

	return turn->whole && mroce_tags_have_packet(&qp->tags) &&
	       turn->tx->in_flight < turn->flow->fwnd &&
	       turn->tx->in_flight == qp->tracker.in_flight && !qp->window.controls.rate_limit &&
	       !qp->engine->resources.loans.open && qp->ready_link.next == qp->ready_link.prev;
}

/* §4.2.1. The packet has joined its flow, and last says whether it ends the burst. */
static bool requests_ack(const struct turn *turn, const struct mroce_sent *sent, bool last)
{
	const struct mroce_qp *qp = turn->qp;

	if (qp->scheduler.fast_start && turn->tx->packets == 1)
		return true;
	/* Or a timer would take a triple's first packet for lost whenever the others are. */
	if (qp->window.controls.triples)
		return true;
	if (sent->length < qp->peer.mtu)
		return !ack_can_wait(turn);
	/* Between our endpoints, the packets of a burst share an ACK however small the window. */
	if ((qp->scheduler.burst.packets > 1 || turn->whole) &&
	    mroce_qp_can(qp, MROCE_FEATURE_DELAYED_ACKS))
		return last && !rest_follows(turn);
	return last || turn->flow->fwnd < SMALL_FWND;
}

/* A flow may still hold a window, or losses, from before QWND fell. */
static uint32_t burst_limit(const struct mroce_qp *qp, uint32_t wanted)
{
	uint32_t qwnd = MROCE_MAX((uint32_t)qp->window.controls.qwnd, 1);

	if (qp->window.controls.rate_limit)
		wanted = MROCE_MIN(wanted, qp->scheduler.burst.packets);
	return MROCE_MIN(wanted, qwnd);
}

static bool widen(struct turn *turn, uint32_t packets)
{
	struct mroce_qp *qp = turn->qp;

	return mroce_scheduler_widen(&qp->scheduler, turn->flow, packets, qp->tracker.in_flight,
				     (uint32_t)qp->window.controls.qwnd);
}

/*
 * If the window holds nothing back, spreading a message over flows gains no rate, and costs a host
 * a send and an ACK for each. So one flow takes it whole. A pacer forbids that, unless the host is
 * crowded: each of its pauses would then last until the process has a CPU again.
 */
static bool takes_whole(struct turn *turn, uint64_t packets)
{
	const struct mroce_qp *qp = turn->qp;
	const struct mroce_engine *engine = qp->engine;

	if (packets == 1 || qp->window.controls.triples ||
	    !mroce_qp_can(qp, MROCE_FEATURE_DELAYED_ACKS) ||
	    (qp->window.controls.rate_limit && turn->now >= engine->crowded_until) ||
	    packets > mroce_burst_whole(&engine->send_limits,
					qp->peer.mtu + mroce_qp_peer_growth(&qp->peer),
					engine->ports.speeds[turn->flow->port]))
		return false;
	/* With room for the next message too, the two can share an ACK. */
	if (!turn->awaited && qp->tracker.in_flight < (TURNS_PER_DELAYED_ACK - 1) * packets &&
	    widen(turn, 2 * (uint32_t)packets))
		return true;
	return widen(turn, (uint32_t)packets);
}

/* Called after the first packet is taken, because a stream fills its Send only then. */
static void size_turn(struct turn *turn)
{
	struct mroce_qp *qp = turn->qp;
	const struct mroce_burst *burst = &qp->scheduler.burst;
	uint64_t waiting = mroce_tags_backlog(&qp->tags) + 1;

	turn->whole = takes_whole(turn, waiting);
	turn->most_packets = turn->whole ? (uint32_t)waiting
					 : MROCE_MIN(mroce_flow_room(turn->flow), turn->room);
	turn->most_bytes = SIZE_MAX;
	/* The pacer would hold a second turn. Otherwise short turns let the peer begin sooner. */
	if (turn->whole && qp->window.controls.rate_limit)
		return;
	turn->most_packets = burst_limit(qp, MROCE_MIN(turn->most_packets, burst->most_packets));
	turn->most_bytes = burst->most_bytes;
}

static bool ends_turn(const struct turn *turn, const struct mroce_sent *sent)
{
	const struct mroce_qp *qp = turn->qp;
	size_t headers = MROCE_DATA_HEADER_MAX + mroce_qp_peer_growth(&qp->peer);
	size_t largest = qp->peer.mtu + headers + MROCE_MCRC_SIZE;

	return turn->count == turn->most_packets || !mroce_tags_have_packet(&qp->tags) ||
	       !mroce_batch_has_room_for(turn->batch, 2) ||
	       turn->bytes + sent->length + headers + largest > turn->most_bytes;
}

static uint32_t send_burst(struct turn *turn)
{
	struct mroce_qp *qp = turn->qp;

	for (bool last = false; !last;) {
		struct mroce_sent *sent = mroce_tags_take(&qp->tags, turn->now);

		if (!sent)
			break;
		turn->awaited |= !(sent->wr->flags & MROCE_WR_UNAWAITED);
		if (!turn->count++)
			size_turn(turn);
		last = ends_turn(turn, sent);
		mroce_tracker_add(&qp->tracker, turn->tx, sent, turn->now);
		if (qp->window.controls.triples && turn->count == METAROCE_CC_TRIPLE)
			mroce_triple_sent(&turn->tx->sent);
		emit(turn, sent, requests_ack(turn, sent, last) ? MROCE_ACK_REQUEST : 0);
	}
	return turn->count;
}

uint32_t mroce_transmit_new(struct mroce_qp *qp, struct mroce_batch *batch, uint16_t open_ports,
			    uint64_t now)
{
	struct turn turn = {.qp = qp, .batch = batch, .now = now};
	uint32_t count;
	bool more;

	if (mroce_tags_have_packet(&qp->tags) && !paced(qp, now))
		pick_flow(&turn, open_ports);
	else
		mroce_list_remove(&qp->ready_link);
	if (!turn.flow || !mroce_budget_admits(&qp->engine->budget, &qp->share, &qp->window,
					       qp->scheduler.granted, now))
		return 0;
	begin(&turn, turn.flow->id);
	count = send_burst(&turn);
	more = count && mroce_tags_have_packet(&qp->tags);
	if (!more)
		mroce_list_remove(&qp->ready_link);
	if (!count) {
		/* Out of memory: try again in a while. */
		mroce_qp_wake_at(qp, now + qp->settings->rto_min);
		return 0;
	}
	end(&turn);
	let_ack_ride(&turn);
	if (turn.whole && more)
		mroce_qp_refresh_flow(qp, turn.tx);
	else
		mroce_scheduler_sent(&qp->scheduler, mroce_qp_note_load(qp, turn.tx), count, more);
	mroce_tags_rotate(&qp->tags);
	mroce_liveness_arm(qp);
	mroce_health_resume(&qp->paths, now);
	mroce_qp_wake_at(qp, qp->paths.health.probe_at);
	return count;
}

/*
 * A timer's retransmission ignores the window (§4.5.3); a SACK's takes its turn in it. Both keep to
 * the rate limit, or the timers of a large incast would by themselves overflow its link.
 */
static bool admits_resend(struct mroce_qp *qp, bool by_timer, uint64_t now)
{
	uint32_t window =
		mroce_scheduler_window(&qp->scheduler, (uint32_t)qp->window.controls.qwnd);

	return (by_timer || qp->tracker.in_flight - qp->tracker.lost <= window) && !paced(qp, now);
}

static bool may_resend(struct mroce_qp *qp, const struct mroce_sent *sent, uint64_t now)
{
	if (!(sent->flags & MROCE_SENT_LOST) ||
	    (qp->tags.hrnr.until && !mroce_wr_is_response(sent->wr)))
		return false;
	return admits_resend(qp, sent->flags & MROCE_SENT_TIMEOUT, now);
}

static void resend(struct turn *turn, struct mroce_sent *sent)
{
	struct mroce_qp *qp = turn->qp;
	uint8_t cause = mroce_tracker_resend(&qp->tracker, turn->tx, sent, turn->now);
	bool by_timer = cause & MROCE_SENT_TIMEOUT;

	qp->engine->counters.ports[turn->flow->port].retransmits++;
	if (!(cause & MROCE_SENT_AFTER_HRNR)) {
		mroce_window_note_resent(&qp->window, by_timer && !(cause & MROCE_SENT_TAIL_PROBE));
		mroce_budget_note_resent(&qp->engine->budget);
	}
	emit(turn, sent, MROCE_ACK_REQUEST | MROCE_RETRANSMIT | (by_timer ? MROCE_TIMEOUT : 0));
}

static uint32_t resend_burst(struct turn *turn)
{
	uint32_t limit = burst_limit(turn->qp, turn->qp->engine->attr.burst_packets);
	uint32_t count = 0;

	mroce_list_for_each (&turn->tx->sent, sent, struct mroce_sent, link) {
		if (!turn->tx->lost || count == limit || !mroce_batch_has_room(turn->batch))
			break;
		if (!may_resend(turn->qp, sent, turn->now))
			continue;
		resend(turn, sent);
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

	mroce_list_for_each (&qp->tracker.resend, tx, struct mroce_outflow, resend_link) {
		struct turn turn = {.qp = qp, .batch = batch, .now = now};
		uint32_t count;

		/* On a long link, a search for what may not go could cover 100,000 packets. */
		if (!admits_resend(qp, qp->tracker.timed_out, now))
			break;
		if (!(open_ports >> mroce_paths_flow(&qp->paths, tx->id)->port & 1)) {
			port_closed = true;
			continue;
		}
		begin(&turn, tx->id);
		count = resend_burst(&turn);
		if (!qp->tracker.lost)
			mroce_list_remove(&qp->resend_link);
		if (count)
			return count;
	}
	if (!port_closed)
		mroce_list_remove(&qp->resend_link);
	return 0;
}
