/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A Tag's life cycle, and its turn in the QP's stream of packets. */
#include <errno.h>

#include "engine/qp/qp.h"

int mroce_qp_add_tag(struct mroce_qp *qp, unsigned int id, const struct mroce_tag_attr *attr)
{
	struct mroce_tag *tag;

	if (id > UINT8_MAX)
		return -EINVAL;
	if (mroce_qp_tag(qp, id))
		return -EEXIST;
	tag = mroce_slots_add(&qp->tags, id, sizeof(*tag));
	if (!tag)
		return -ENOMEM;
	tag->qp = qp;
	tag->id = (uint8_t)id;
	tag->attr = *attr;
	tag->rq.starved = qp->refused_tags[id / 64] >> id % 64 & 1;
	mroce_list_init(&tag->ready_link);
	mroce_list_init(&tag->responses);
	mroce_list_init(&tag->sq.wrs);
	mroce_list_init(&tag->sq.refused);
	mroce_list_init(&tag->rq.posted);
	mroce_list_init(&tag->rq.messages);
	mroce_list_init(&tag->rq.starved_link);
	if (qp->started)
		mroce_tag_start(tag);
	/* A shared queue may have receives already. */
	if (tag->rq.starved && attr->srq && mroce_qp_running(qp))
		mroce_rnr_cancel_send(qp, tag);
	return 0;
}

static void set_send_psn(struct mroce_tag *tag, uint32_t psn)
{
	tag->sq.next_msn = (uint16_t)psn;
	tag->sq.next_csn = (uint16_t)(psn >> 16);
}

static void set_recv_psn(struct mroce_tag *tag, uint32_t psn)
{
	struct mroce_recv_queue *rq = &tag->rq;

	rq->cdmsn = (uint16_t)(psn - 1);
	rq->filled_packets = 0;
	rq->expected_csn = (uint16_t)(psn >> 16);
	rq->posted_csn = rq->expected_csn;
	rq->unnumbered_csn = rq->expected_csn;
	mroce_list_for_each (&rq->posted, wr, struct mroce_wr, link) {
		wr->unnumbered = true;
		rq->posted_csn++;
	}
}

void mroce_tag_start(struct mroce_tag *tag)
{
	if (!tag->sq.own_psn)
		set_send_psn(tag, tag->qp->peer.tx_psn);
	if (!tag->rq.own_psn)
		set_recv_psn(tag, tag->qp->peer.rx_psn);
	mroce_requester_start(tag);
}

uint32_t mroce_qp_send_psn(const struct mroce_qp *qp, unsigned int id)
{
	const struct mroce_tag *tag = mroce_qp_tag(qp, id);

	return tag ? (uint32_t)tag->sq.next_csn << 16 | tag->sq.next_msn : 0;
}

int mroce_qp_reset_send(struct mroce_qp *qp, unsigned int id, uint32_t psn)
{
	struct mroce_tag *tag = mroce_qp_tag(qp, id);

	if (!tag)
		return -EINVAL;
	if (qp->started && !mroce_list_empty(&tag->sq.wrs))
		return -EBUSY;
	set_send_psn(tag, psn);
	tag->sq.own_psn = true;
	tag->sq.error = MROCE_OK;
	tag->sq.hold = MROCE_HOLD_NONE;
	tag->sq.held_since = 0;
	tag->sq.granted = false;
	return 0;
}

int mroce_qp_reset_recv(struct mroce_qp *qp, unsigned int id, uint32_t psn)
{
	struct mroce_tag *tag = mroce_qp_tag(qp, id);

	if (!tag)
		return -EINVAL;
	mroce_responses_drop(tag, NULL);
	mroce_messages_flush(tag, MROCE_FLUSHED, false);
	set_recv_psn(tag, psn);
	tag->rq.own_psn = true;
	tag->rq.error = MROCE_OK;
	tag->rq.flushed = false;
	tag->rq.report = false;
	return 0;
}

void mroce_tag_refresh(struct mroce_tag *tag)
{
	struct mroce_qp *qp = tag->qp;

	if (!mroce_qp_running(qp) || !(tag->next_response || mroce_requester_next(tag))) {
		mroce_list_remove(&tag->ready_link);
		return;
	}
	if (!mroce_list_linked(&tag->ready_link))
		mroce_list_append(&qp->ready_tags, &tag->ready_link);
	mroce_qp_schedule(qp);
}

void mroce_tags_refresh(struct mroce_qp *qp)
{
	for (uint32_t id = 0; id < qp->tags.count; id++) {
		if (mroce_qp_tag(qp, id))
			mroce_tag_refresh(mroce_qp_tag(qp, id));
	}
}

/* The next packet of wr that was never sent. *cursor moves on when wr has none left. */
static struct mroce_sent *take_fresh(struct mroce_tag *tag, struct mroce_list *list,
				     struct mroce_wr **cursor)
{
	struct mroce_sent *sent = mroce_pool_get(&tag->qp->engine->sent_pool);
	struct mroce_wr *wr = *cursor;

	if (!sent)
		return NULL;
	*sent = (struct mroce_sent){.wr = wr, .posn = (uint16_t)wr->packets_sent};
	if (!wr->packets_sent)
		wr->started_at = tag->qp->engine->now;
	tag->qp->backlog--;
	if (++wr->packets_sent == wr->packets) {
		*cursor = mroce_list_after(list, wr, struct mroce_wr, link);
		tag->responses_first = !mroce_wr_is_response(wr);
	}
	return sent;
}

static struct mroce_sent *take_request(struct mroce_tag *tag)
{
	struct mroce_send_queue *sq = &tag->sq;
	struct mroce_sent *sent = mroce_list_first(&sq->refused, struct mroce_sent, link);

	if (sent) {
		mroce_list_remove(&sent->link);
	} else {
		sent = take_fresh(tag, &sq->wrs, &sq->next);
		if (!sent)
			return NULL;
		if (mroce_wr_solicits(sent->wr) &&
		    ++tag->qp->reads == tag->qp->settings.max_rd_atomic)
			mroce_tags_refresh(tag->qp);
	}
	if (sq->hold == MROCE_HOLD_PROBE &&
	    !(sq->granted && !mroce_seq_before(sq->granted_csn, sent->wr->csn))) {
		sq->hold = MROCE_HOLD_PROBED;
		sq->granted = false;
		sent->flags = MROCE_SENT_BRNR_PROBE;
		tag->qp->engine->counters.brnr_probes++;
	}
	return sent;
}

struct mroce_sent *mroce_tag_take(struct mroce_tag *tag)
{
	struct mroce_sent *sent;

	/* Requests and responses take turns by message, so that neither starves. */
	if (tag->next_response && (tag->responses_first || !mroce_requester_next(tag)))
		sent = take_fresh(tag, &tag->responses, &tag->next_response);
	else
		sent = take_request(tag);
	mroce_tag_refresh(tag);
	return sent;
}
