/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/message/rnr.h"

#include "engine/message/detach.h"
#include "engine/message/requester.h"

#define BACKOFF_UNIT (5 * MROCE_US)
#define BACKOFF_MAX 15

/* Table 8.4 */
static uint64_t backoff(uint8_t status)
{
	unsigned int shift = MROCE_MIN(status & 0x1fU, BACKOFF_MAX);

	return shift ? BACKOFF_UNIT << shift : 0;
}

static void wake_at(struct mroce_tags *tags, uint64_t at)
{
	tags->rnr_at = MROCE_MIN(tags->rnr_at, at);
}

static void insert_refused(struct mroce_send_queue *sq, struct mroce_sent *sent)
{
	struct mroce_list *before = sq->refused.prev;

	for (; before != &sq->refused; before = before->prev) {
		const struct mroce_sent *other = MROCE_CONTAINER(before, struct mroce_sent, link);
		int order = mroce_seq_diff(sent->wr->msn, other->wr->msn);

		if (order > 0 || (!order && sent->posn > other->posn))
			break;
	}
	mroce_list_prepend(before, &sent->link);
}

void mroce_rnr_refused(struct mroce_tags *tags, struct mroce_sent *sent, uint8_t status,
		       uint64_t now)
{
	struct mroce_tag *tag = mroce_tags_get(tags, sent->wr->tag);
	struct mroce_send_queue *sq = &tag->sq;
	bool probe = sent->rnr_flags & MROCE_SENT_BRNR_PROBE;
	/* Only once, or a receiver that goes on refusing would be asked every round trip. */
	bool raced = sent->wr->packets_acked && !(sent->rnr_flags & MROCE_SENT_RACED);

	tags->shared->counters->brnr_refusals_received++;
	sent->rnr_flags = raced ? MROCE_SENT_RACED : 0;
	if (mroce_wr_is_response(sent->wr) || !mroce_wr_origin(sent->wr)) {
		mroce_tags_unbind(tags, sent);
		return;
	}
	insert_refused(sq, sent);
	/* A cancel or an ACK shows that the receiver has become ready since (§4.10.2). */
	if (sent->at < sq->canceled_at || raced) {
		if (probe && sq->hold == MROCE_HOLD_PROBED)
			sq->hold = MROCE_HOLD_PROBE;
	} else {
		sq->hold = MROCE_HOLD_BACKOFF;
		sq->granted = false;
		sq->backoff_until = now + backoff(status);
		sq->held_since = sq->held_since ? sq->held_since : now;
		wake_at(tags, sq->backoff_until);
	}
	mroce_tag_refresh(tag);
}

void mroce_rnr_acked(struct mroce_tag *tag, const struct mroce_sent *sent)
{
	struct mroce_send_queue *sq = &tag->sq;
	const struct mroce_sent *refused = mroce_list_first(&sq->refused, struct mroce_sent, link);

	sq->held_since = 0;
	if ((sent->rnr_flags & MROCE_SENT_BRNR_PROBE) || (refused && refused->wr == sent->wr)) {
		/* What a cancel granted goes anyway; past it, a probe at a time. */
		if (sq->hold != MROCE_HOLD_PROBE)
			sq->hold = MROCE_HOLD_NONE;
		mroce_tag_refresh(tag);
	}
}

bool mroce_rnr_hrnr(struct mroce_tags *tags, uint8_t status, uint64_t now)
{
	bool again = tags->hrnr.since;

	tags->shared->counters->hrnr_received++;
	tags->hrnr.since = again ? tags->hrnr.since : now;
	tags->hrnr.until = now + backoff(status);
	wake_at(tags, tags->hrnr.until);
	mroce_tags_refresh(tags);
	return again;
}

void mroce_rnr_heard(struct mroce_tags *tags)
{
	tags->hrnr.since = 0;
}

static void release_hrnr(struct mroce_tags *tags)
{
	tags->hrnr.until = 0;
	mroce_tags_refresh(tags);
}

bool mroce_rnr_cancel_input(struct mroce_tags *tags, const struct mroce_rnr_cancel *cancel,
			    uint64_t now)
{
	struct mroce_tag *tag = mroce_tags_get(tags, cancel->tag);
	bool tag_held = tag && tag->sq.hold != MROCE_HOLD_NONE;

	/* §4.10.1 */
	if (!tags->hrnr.until && !tag_held)
		return false;
	tags->shared->counters->rnr_cancels_received++;
	if (tag_held) {
		tag->sq.hold = MROCE_HOLD_PROBE;
		tag->sq.granted = true;
		tag->sq.granted_csn = cancel->posted_csn;
		tag->sq.canceled_at = now;
		mroce_tag_refresh(tag);
	}
	if (tags->hrnr.until)
		release_hrnr(tags);
	return true;
}

void mroce_rnr_note_busy(struct mroce_tags *tags)
{
	tags->hrnr.sent = true;
}

void mroce_rnr_cancel_send(struct mroce_tags *tags, struct mroce_tag *tag)
{
	const struct mroce_tag *named = tag ? tag : mroce_tags_get(tags, 0);
	struct mroce_rnr_cancel cancel = {0};

	if (tag)
		tag->rq.starved = false;
	else
		tags->hrnr.sent = false;
	if (named) {
		cancel.tag = named->id;
		cancel.posted_csn = named->attr.srq ? named->rq.expected_csn
						    : (uint16_t)(named->rq.posted_csn - 1);
	}
	tags->shared->counters->rnr_cancels_sent++;
	tags->ops->cancel_rnr(tags->qp, &cancel);
}

static uint64_t expire_tag(struct mroce_tag *tag, uint64_t now)
{
	struct mroce_send_queue *sq = &tag->sq;
	const struct mroce_sent *refused = mroce_list_first(&sq->refused, struct mroce_sent, link);
	uint64_t limit = tag->tags->settings->brnr_limit;

	if (sq->hold != MROCE_HOLD_BACKOFF)
		return MROCE_NEVER;
	if (sq->backoff_until > now)
		return sq->backoff_until;
	sq->hold = MROCE_HOLD_PROBE;
	if (limit && refused && sq->held_since && now - sq->held_since >= limit)
		mroce_requester_fail(tag, refused->wr->msn, MROCE_RNR_LIMIT);
	mroce_tag_refresh(tag);
	return MROCE_NEVER;
}

static uint64_t expire_hrnr(struct mroce_tags *tags, uint64_t now)
{
	uint64_t limit = tags->settings->hrnr_limit ? tags->settings->hrnr_limit
						    : mroce_silence_limit(tags->settings);

	if (tags->hrnr.until > now)
		return tags->hrnr.until;
	if (tags->hrnr.until && tags->hrnr.since && now - tags->hrnr.since >= limit)
		tags->ops->fail(tags->qp, MROCE_RNR_LIMIT);
	else if (tags->hrnr.until)
		release_hrnr(tags);
	return MROCE_NEVER;
}

void mroce_rnr_expire(struct mroce_tags *tags, uint64_t now)
{
	tags->rnr_at = expire_hrnr(tags, now);
	mroce_tags_for_each (tags, tag)
		wake_at(tags, expire_tag(tag, now));
}
