/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A Tag's send queue: posting, ordering and completion at the requester (chapter 3, §5.4). */
#include <errno.h>

#include "engine/qp/qp.h"
#include "util/iov.h"

static int check(const struct mroce_qp *qp, const struct mroce_wr *wr, size_t length)
{
	bool immediate = wr->flags & MROCE_WR_IMMEDIATE;
	bool atomic = wr->op == MROCE_OP_FETCH_ADD || wr->op == MROCE_OP_CMP_SWAP;

	if (wr->op > MROCE_OP_CMP_SWAP || (atomic && immediate) ||
	    ((wr->flags & MROCE_WR_INVALIDATE) && (wr->op != MROCE_OP_SEND || immediate)))
		return -EINVAL;
	/* §8.2.3 */
	if (wr->op == MROCE_OP_WRITE && !length && !immediate)
		return -EINVAL;
	return length > mroce_qp_max_message(qp) ? -EMSGSIZE : 0;
}

static void number(struct mroce_tag *tag, struct mroce_wr *wr)
{
	struct mroce_qp *qp = tag->qp;

	wr->msn = tag->sq.next_msn++;
	/* One that takes no receive is ordered with the last that did. */
	wr->csn = mroce_wr_consumes(wr) ? tag->sq.next_csn++ : (uint16_t)(tag->sq.next_csn - 1);
	wr->packets = mroce_wr_solicits(wr) ? 1 : mroce_packet_count(qp, wr->length);
	if (mroce_wr_solicits(wr))
		wr->responses_due =
			wr->op == MROCE_OP_READ ? mroce_packet_count(qp, wr->length) : 1;
	qp->backlog += wr->packets;
}

int mroce_qp_post_send(struct mroce_qp *qp, struct mroce_wr *wr)
{
	struct mroce_tag *tag = mroce_qp_tag(qp, wr->tag);
	size_t length;
	int error;

	if (!tag || wr->iov_count > MROCE_IOV_MAX)
		return -EINVAL;
	length = mroce_iov_length(wr->iov, wr->iov_count);
	error = check(qp, wr, length);
	if (error)
		return error;
	wr->qp = qp;
	wr->length = (uint32_t)length;
	wr->overflow = 0;
	wr->started_at = 0;
	wr->packets = wr->packets_sent = wr->packets_acked = wr->responses_due = 0;
	if (qp->status != MROCE_OK || (tag->sq.error && mroce_list_empty(&tag->sq.wrs))) {
		mroce_wr_complete(qp->engine, wr, qp->status ? qp->status : MROCE_FLUSHED);
		return 0;
	}
	mroce_list_append(&tag->sq.wrs, &wr->link);
	if (!tag->sq.next)
		tag->sq.next = wr;
	if (qp->started) {
		number(tag, wr);
		mroce_tag_refresh(tag);
	}
	return 0;
}

/* A Tag sends in order, so no request behind one that has not begun has shown its numbers. */
static void unnumber(struct mroce_tag *tag, const struct mroce_wr *wr)
{
	uint16_t consumed = mroce_wr_consumes(wr);

	for (struct mroce_list *link = wr->link.next; link != &tag->sq.wrs; link = link->next) {
		struct mroce_wr *later = MROCE_CONTAINER(link, struct mroce_wr, link);

		later->msn--;
		later->csn -= consumed;
	}
	tag->sq.next_msn--;
	tag->sq.next_csn -= consumed;
	tag->qp->backlog -= wr->packets;
}

int mroce_qp_withdraw_send(struct mroce_qp *qp, struct mroce_wr *wr)
{
	struct mroce_tag *tag = mroce_qp_tag(qp, wr->tag);

	if (wr->packets_sent || qp->status != MROCE_OK || tag->sq.error)
		return -EBUSY;
	if (qp->started)
		unnumber(tag, wr);
	if (tag->sq.next == wr)
		tag->sq.next = mroce_list_after(&tag->sq.wrs, wr, struct mroce_wr, link);
	mroce_list_remove(&wr->link);
	mroce_tag_refresh(tag);
	return 0;
}

void mroce_requester_start(struct mroce_tag *tag)
{
	mroce_list_for_each (&tag->sq.wrs, wr, struct mroce_wr, link)
		number(tag, wr);
	mroce_tag_refresh(tag);
}

static struct mroce_wr *oldest(const struct mroce_tag *tag)
{
	return mroce_list_first(&tag->sq.wrs, struct mroce_wr, link);
}

static bool may_begin(const struct mroce_tag *tag, const struct mroce_wr *wr)
{
	const struct mroce_qp *qp = tag->qp;

	if (qp->quiesced || tag->sq.error || ((wr->flags & MROCE_WR_FENCE) && wr != oldest(tag)))
		return false;
	if (mroce_wr_solicits(wr) && qp->reads >= qp->settings.max_rd_atomic)
		return false;
	return (uint16_t)(wr->msn - oldest(tag)->msn) < MROCE_MESSAGE_WINDOW;
}

struct mroce_wr *mroce_requester_next(const struct mroce_tag *tag)
{
	const struct mroce_send_queue *sq = &tag->sq;

	if (tag->qp->hrnr.until || sq->hold == MROCE_HOLD_BACKOFF || sq->hold == MROCE_HOLD_PROBED)
		return NULL;
	if (!mroce_list_empty(&sq->refused))
		return mroce_list_first(&sq->refused, struct mroce_sent, link)->wr;
	return sq->next && (sq->next->packets_sent || may_begin(tag, sq->next)) ? sq->next : NULL;
}

static bool executed(const struct mroce_wr *wr)
{
	return wr->packets && wr->packets_acked == wr->packets && !wr->responses_due;
}

static void release_read(struct mroce_qp *qp)
{
	if (qp->reads-- == qp->settings.max_rd_atomic)
		mroce_tags_refresh(qp);
}

static void retire(struct mroce_tag *tag, struct mroce_wr *wr, enum mroce_status status)
{
	mroce_list_remove(&wr->link);
	mroce_wr_complete(tag->qp->engine, wr, status);
}

/* §5.3.3. The first request fails with first, and the others with others. */
static void flush(struct mroce_tag *tag, enum mroce_status first, enum mroce_status others)
{
	struct mroce_qp *qp = tag->qp;
	struct mroce_wr *head = oldest(tag);

	tag->sq.next = NULL;
	tag->sq.hold = MROCE_HOLD_NONE;
	mroce_list_for_each (&tag->sq.wrs, wr, struct mroce_wr, link) {
		qp->backlog -= wr->packets - wr->packets_sent;
		qp->reads -= wr->packets_sent && wr->responses_due;
		retire(tag, wr,
		       wr == head     ? first
		       : executed(wr) ? MROCE_FLUSHED_COMPLETE
				      : others);
	}
}

static void complete_in_order(struct mroce_tag *tag)
{
	struct mroce_send_queue *sq = &tag->sq;
	struct mroce_wr *wr;

	while ((wr = oldest(tag))) {
		if (sq->error && wr->msn == sq->error_msn) {
			sq->abandoned_msn = wr->msn;
			sq->abandoned_count = sq->next_msn - wr->msn;
			flush(tag, sq->error, MROCE_FLUSHED);
			mroce_tags_refresh(tag->qp);
			return;
		}
		if (!executed(wr))
			break;
		retire(tag, wr, MROCE_OK);
	}
	mroce_tag_refresh(tag);
}

static void progress(struct mroce_tag *tag, struct mroce_wr *wr)
{
	if (!executed(wr))
		return;
	if (wr == oldest(tag))
		complete_in_order(tag);
	else if (tag->attr.unordered_send && !(wr->flags & MROCE_WR_COMPLETION_FENCE) &&
		 !tag->sq.error)
		retire(tag, wr, MROCE_OK);
}

void mroce_requester_acked(struct mroce_tag *tag, struct mroce_wr *wr)
{
	wr->packets_acked++;
	progress(tag, wr);
}

/* A request that has begun, and has not completed. */
static struct mroce_wr *find(const struct mroce_tag *tag, uint16_t msn)
{
	mroce_list_for_each (&tag->sq.wrs, wr, struct mroce_wr, link) {
		if (!wr->packets_sent)
			break;
		if (wr->msn == msn)
			return wr;
	}
	return NULL;
}

static struct mroce_wr *solicitor(const struct mroce_tag *tag, const struct mroce_packet *response)
{
	struct mroce_wr *wr = find(tag, response->data.msn);
	bool read = response->opcode == MROCE_READ_RESPONSE;

	return wr && wr->responses_due && read == (wr->op == MROCE_OP_READ) ? wr : NULL;
}

/* Left unacknowledged, its responses would fill the peer's window and stop every Tag. */
static bool abandoned(const struct mroce_tag *tag, uint16_t msn)
{
	return (uint16_t)(msn - tag->sq.abandoned_msn) < tag->sq.abandoned_count && !find(tag, msn);
}

bool mroce_requester_awaits(const struct mroce_tag *tag, const struct mroce_packet *response)
{
	return solicitor(tag, response) || abandoned(tag, response->data.msn);
}

uint8_t mroce_requester_response(struct mroce_tag *tag, const struct mroce_packet *packet)
{
	struct mroce_qp *qp = tag->qp;
	struct mroce_wr *wr = solicitor(tag, packet);
	bool read = packet->opcode == MROCE_READ_RESPONSE;
	uint32_t size = 0;

	/* §5.4 */
	if (!wr) {
		qp->engine->counters.drop_response++;
		return abandoned(tag, packet->data.msn) ? MROCE_DELIVERED : MROCE_IGNORED;
	}
	/* §5.2.5 */
	if (read && !mroce_payload_fits(qp, packet, wr->length, &size)) {
		mroce_requester_fail(tag, wr->msn, MROCE_BAD_REQUEST);
		return MROCE_NAK_INVALID;
	}
	if (read)
		mroce_iov_write(wr->iov, wr->iov_count, (size_t)packet->data.posn * qp->peer.mtu,
				packet->payload, size);
	else
		wr->original = packet->data.swap_add;
	if (!--wr->responses_due)
		release_read(qp);
	progress(tag, wr);
	return MROCE_DELIVERED;
}

static bool doomed(const struct mroce_wr *wr, const void *context)
{
	const struct mroce_tag *tag = context;

	return wr->tag == tag->id && !mroce_wr_is_response(wr) &&
	       !mroce_seq_before(wr->msn, tag->sq.error_msn);
}

void mroce_requester_fail(struct mroce_tag *tag, uint16_t msn, enum mroce_status status)
{
	struct mroce_send_queue *sq = &tag->sq;

	if (!find(tag, msn) || (sq->error && !mroce_seq_before(msn, sq->error_msn)))
		return;
	tag->qp->engine->counters.tag_errors += !sq->error;
	sq->error = status;
	sq->error_msn = msn;
	/* Every earlier request has been sent in full, as a Tag sends in order. */
	sq->next = NULL;
	/* The probe may be among the packets dropped. */
	if (sq->hold == MROCE_HOLD_PROBED)
		sq->hold = MROCE_HOLD_PROBE;
	mroce_tracker_drop(tag->qp, doomed, tag);
	complete_in_order(tag);
}

void mroce_requester_flush(struct mroce_tag *tag, enum mroce_status status)
{
	flush(tag, status, status);
}
