/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A QP's life cycle and its error state (§5.3.4). */
#include "engine/qp/qp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static uint32_t pick_number(struct mroce_engine *engine)
{
	uint32_t number;

	do {
		number = (uint32_t)mroce_random(&engine->random);
	} while (!number || mroce_engine_find_qp(engine, number));
	return number;
}

static void construct(struct mroce_qp *qp)
{
	mroce_list_init(&qp->ready_link);
	mroce_list_init(&qp->resend_link);
	mroce_list_init(&qp->event_link);
	mroce_list_init(&qp->sender_link);
	mroce_list_init(&qp->ready_tags);
	mroce_list_init(&qp->unbound);
	mroce_list_init(&qp->recovery.resend);
	mroce_list_init(&qp->paths.ready);
	qp->rnr_at = MROCE_NEVER;
	qp->recovery.timer_at = MROCE_NEVER;
	qp->paths.probe_at = MROCE_NEVER;
	qp->liveness.check_at = MROCE_NEVER;
	qp->liveness.echo_id = (uint16_t)mroce_random(&qp->engine->random);
}

int mroce_qp_open(struct mroce_engine *engine, const struct mroce_qp_attr *attr,
		  struct mroce_qp **opened)
{
	struct mroce_qp *qp;

	if (attr->number && mroce_engine_find_qp(engine, attr->number))
		return -EEXIST;
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return -ENOMEM;
	qp->engine = engine;
	qp->attr = *attr;
	qp->settings = engine->attr.settings;
	construct(qp);
	/* Flow 0 always exists (§7.3), so sending never depends on a later allocation. */
	if (!mroce_tx_flow_open(qp, 0) || mroce_timers_add(&engine->timers, &qp->timer)) {
		mroce_slots_destroy(&qp->tx_flows);
		free(qp);
		return -ENOMEM;
	}
	if (!attr->number)
		qp->attr.number = pick_number(engine);
	mroce_map_insert(&engine->qp_map, &qp->node, qp->attr.number);
	mroce_list_append(&engine->qps, &qp->link);
	*opened = qp;
	return 0;
}

static bool peer_valid(const struct mroce_qp *qp, const struct mroce_qp_peer *peer)
{
	for (unsigned int port = 0; port < METAROCE_MAX_PORTS; port++) {
		if ((peer->ports >> port & 1) &&
		    (port >= qp->engine->attr.port_count ||
		     peer->wiring[port].remote_port >= METAROCE_MAX_PORTS))
			return false;
	}
	return peer->ports && peer->udp_port && mroce_mtu_valid(peer->mtu);
}

int mroce_qp_start(struct mroce_qp *qp, const struct mroce_qp_peer *peer, uint64_t now)
{
	if (qp->started || qp->status != MROCE_OK || !peer_valid(qp, peer))
		return -EINVAL;
	qp->engine->now = now;
	qp->peer = *peer;
	qp->started = true;
	qp->peer_sends_last = mroce_peer_can(peer, MROCE_FEATURE_EXACT_LENGTHS);
	qp->settings.send_last |= qp->peer_sends_last;
	if (mroce_peer_can(peer, MROCE_FEATURE_ECHOES))
		qp->liveness.heard_at = now;
	if (peer->rtt) {
		qp->recovery.min_rtt = (uint32_t)MROCE_MIN(peer->rtt, qp->settings.rto_max);
		mroce_rtt_sample(&qp->recovery.rtt, qp->recovery.min_rtt, 1);
	}
	mroce_path_mtu_reroute(qp);
	mroce_steering_start(qp);
	mroce_drain_tell(qp, now);
	mroce_window_start(qp, now);
	for (uint32_t id = 0; id < qp->tags.count; id++) {
		if (mroce_qp_tag(qp, id))
			mroce_tag_start(mroce_qp_tag(qp, id));
	}
	if (qp->hrnr.sent)
		mroce_rnr_cancel_send(qp, NULL);
	if (qp->liveness.watched)
		mroce_liveness_arm(qp);
	return 0;
}

int mroce_qp_rewire(struct mroce_qp *qp, const struct mroce_qp_peer *peer)
{
	struct mroce_qp_peer rewired = qp->peer;

	rewired.ports = peer->ports;
	memcpy(rewired.wiring, peer->wiring, sizeof(rewired.wiring));
	if (!mroce_qp_running(qp) || !peer_valid(qp, &rewired))
		return -EINVAL;
	qp->peer = rewired;
	/* What was learnt about a plane may be about its old address. */
	qp->paths.remote_down = 0;
	mroce_health_forget_planes(qp);
	mroce_path_mtu_reroute(qp);
	mroce_steering_update(qp);
	return 0;
}

static bool always(const struct mroce_wr *wr, const void *context)
{
	(void)wr;
	(void)context;
	return true;
}

static void flush(struct mroce_qp *qp, enum mroce_status status)
{
	qp->status = status;
	mroce_tracker_drop(qp, always, NULL);
	for (uint32_t id = 0; id < qp->tags.count; id++) {
		struct mroce_tag *tag = mroce_qp_tag(qp, id);

		if (!tag)
			continue;
		mroce_requester_flush(tag, status);
		mroce_responses_drop(tag, NULL);
		mroce_messages_flush(tag, status, true);
		mroce_list_remove(&tag->ready_link);
	}
	mroce_list_remove(&qp->ready_link);
	mroce_list_remove(&qp->resend_link);
	mroce_rate_forget_sender(qp);
}

void mroce_qp_fail(struct mroce_qp *qp, enum mroce_status status)
{
	if (qp->status != MROCE_OK)
		return;
	if (status != MROCE_PEER_CLOSED && status != MROCE_CANCELED)
		qp->engine->counters.qp_errors++;
	flush(qp, status);
	qp->report_failure = true;
	mroce_engine_report(qp);
}

/* A callback may post to the QP again, or close another one. */
static void run_completions(struct mroce_qp *qp)
{
	for (;;) {
		struct mroce_list own;
		struct mroce_wr *next;

		mroce_list_init(&own);
		mroce_list_for_each (&qp->engine->completed, wr, struct mroce_wr, link) {
			if (wr->qp == qp) {
				mroce_list_remove(&wr->link);
				mroce_list_append(&own, &wr->link);
			}
		}
		if (mroce_list_empty(&own))
			return;
		while ((next = mroce_list_first(&own, struct mroce_wr, link))) {
			mroce_list_remove(&next->link);
			next->done(next);
		}
	}
}

void mroce_qp_close(struct mroce_qp *qp)
{
	struct mroce_engine *engine = qp->engine;

	if (qp->status == MROCE_OK)
		flush(qp, MROCE_CANCELED);
	run_completions(qp);
	mroce_qp_flush_acks(qp);
	mroce_list_remove(&qp->event_link);
	mroce_list_remove(&qp->link);
	mroce_timers_remove(&engine->timers, &qp->timer);
	mroce_map_remove(&engine->qp_map, &qp->node);
	mroce_slots_destroy(&qp->tags);
	mroce_slots_destroy(&qp->tx_flows);
	mroce_slots_destroy(&qp->rx_flows);
	free(qp->paths.suspects);
	free(qp);
}

void mroce_qp_quiesce(struct mroce_qp *qp)
{
	qp->quiesced = true;
	mroce_tags_refresh(qp);
}

bool mroce_qp_settled(const struct mroce_qp *qp)
{
	return !qp->in_flight && !qp->reads && mroce_list_empty(&qp->ready_tags) &&
	       mroce_list_empty(&qp->unbound);
}
