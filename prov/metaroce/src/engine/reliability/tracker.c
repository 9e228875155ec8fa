/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The transmitter's packet tracker (§4.4.1). */
#include "engine/qp/qp.h"

#define QUARTER 0x4000

struct mroce_tx_flow *mroce_tx_flow_open(struct mroce_qp *qp, uint32_t id)
{
	struct mroce_tx_flow *flow = mroce_slots_add(&qp->tx_flows, id, sizeof(*flow));

	if (!flow)
		return NULL;
	flow->id = (uint16_t)id;
	mroce_list_init(&flow->sent);
	mroce_list_init(&flow->ready_link);
	mroce_list_init(&flow->resend_link);
	return flow;
}

void mroce_tx_flow_track(struct mroce_qp *qp, struct mroce_tx_flow *flow, struct mroce_sent *sent,
			 uint64_t now)
{
	if (!flow->in_flight++)
		flow->progress_at = now;
	sent->fsn = flow->nxt++;
	if (!(flow->nxt % QUARTER)) {
		flow->quarter_at[1] = flow->quarter_at[0];
		flow->quarter_at[0] = now;
	}
	mroce_list_append(&flow->sent, &sent->link);
	qp->in_flight++;
	qp->engine->budget.in_flight += !qp->excused;
}

void mroce_tx_flow_untrack(struct mroce_qp *qp, struct mroce_tx_flow *flow, struct mroce_sent *sent)
{
	if (sent == mroce_tx_flow_oldest(flow))
		flow->progress_at = qp->engine->now;
	mroce_tx_flow_unmark_lost(qp, flow, sent);
	mroce_list_remove(&sent->link);
	qp->in_flight--;
	qp->engine->budget.in_flight -= !qp->excused;
	qp->engine->budget.blocked = false;
	if (!--flow->in_flight) {
		flow->stalled = false;
		flow->probed = false;
		flow->timeouts = 0;
	}
}

void mroce_tx_flow_mark_lost(struct mroce_qp *qp, struct mroce_tx_flow *flow,
			     struct mroce_sent *sent, uint8_t cause)
{
	if (!(sent->flags & MROCE_SENT_LOST)) {
		qp->recovery.lost++;
		if (!flow->lost++)
			mroce_list_append(&qp->recovery.resend, &flow->resend_link);
	}
	qp->recovery.timed_out += (cause & ~sent->flags & MROCE_SENT_TIMEOUT) != 0;
	sent->flags |= MROCE_SENT_LOST | cause;
	mroce_qp_schedule(qp);
}

void mroce_tx_flow_unmark_lost(struct mroce_qp *qp, struct mroce_tx_flow *flow,
			       struct mroce_sent *sent)
{
	if (!(sent->flags & MROCE_SENT_LOST))
		return;
	qp->recovery.timed_out -= (sent->flags & MROCE_SENT_TIMEOUT) != 0;
	sent->flags &= ~(MROCE_SENT_LOST | MROCE_SENT_TIMEOUT | MROCE_SENT_TAIL_PROBE |
			 MROCE_SENT_AFTER_HRNR);
	qp->recovery.lost--;
	if (!--flow->lost)
		mroce_list_remove(&flow->resend_link);
}

/* flow is NULL for a list of packets that have no FSN. */
static void drop_from(struct mroce_qp *qp, struct mroce_tx_flow *flow, struct mroce_list *list,
		      bool (*doomed)(const struct mroce_wr *, const void *), const void *context)
{
	mroce_list_for_each (list, sent, struct mroce_sent, link) {
		if (!doomed(sent->wr, context))
			continue;
		if (flow)
			mroce_tx_flow_untrack(qp, flow, sent);
		else
			mroce_list_remove(&sent->link);
		mroce_pool_put(&qp->engine->sent_pool, sent);
	}
}

void mroce_tracker_drop(struct mroce_qp *qp, bool (*doomed)(const struct mroce_wr *, const void *),
			const void *context)
{
	for (uint32_t id = 0; id < qp->tx_flows.count; id++) {
		struct mroce_tx_flow *flow = mroce_qp_flow(qp, id);

		drop_from(qp, flow, &flow->sent, doomed, context);
		mroce_flows_refresh(qp, flow);
	}
	for (uint32_t id = 0; id < qp->tags.count; id++) {
		if (mroce_qp_tag(qp, id))
			drop_from(qp, NULL, &mroce_qp_tag(qp, id)->sq.refused, doomed, context);
	}
	drop_from(qp, NULL, &qp->unbound, doomed, context);
	mroce_qp_schedule(qp);
}
