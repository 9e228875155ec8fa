/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/ep/send.h"

#include <endian.h>
#include <stdlib.h>

#include "ofi/ep/control.h"
#include "util/clock.h"
#include "util/iov.h"

/*
 * A copied send completes at once only towards a peer that has shown life this recently. Otherwise
 * it waits for the next sign, so that a peer that died while the connection was idle is reported.
 */
#define FRESH (20 * MROCE_MS)

static uint64_t coarse_now(void)
{
	return mroce_read_clock(CLOCK_MONOTONIC_COARSE) + FRESH;
}

void mroce_send_heard(struct mroce_peer *peer)
{
	peer->heard_at = coarse_now();
	mroce_list_for_each (&peer->started, tx, struct mroce_tx, link) {
		if (!peer->unreported)
			break;
		if (tx->early)
			mroce_tx_report(tx, MROCE_OK);
	}
}

static void complete_early(struct mroce_tx *tx)
{
	struct mroce_peer *peer = tx->peer;

	mroce_tx_owe(tx);
	if (coarse_now() - peer->heard_at < FRESH) {
		mroce_tx_report(tx, MROCE_OK);
	} else {
		tx->early = true;
		peer->unreported++;
	}
}

/* An injected send has no completion to wait for, so its failure may as well be reported. */
static bool may_complete_early(const struct mroce_tx *tx)
{
	if (tx->flags & MROCE_LEVELS & ~FI_INJECT_COMPLETE)
		return false;
	return (tx->flags & (FI_INJECT | FI_COMPLETION)) != FI_INJECT;
}

static struct mroce_frame envelope(const struct mroce_tx *tx, enum mroce_frame_type type)
{
	return (struct mroce_frame){
		.type = type,
		.flags = (tx->kind & FI_TAGGED ? MROCE_FRAME_TAGGED : 0) |
			 (tx->flags & FI_REMOTE_CQ_DATA ? MROCE_FRAME_DATA : 0),
		.tag = tx->tag,
		.data = tx->data,
		.length = tx->length,
	};
}

static void send_eager(struct mroce_tx *tx)
{
	struct mroce_frame frame = envelope(tx, MROCE_FRAME_EAGER);

	if (tx->flags & (FI_MATCH_COMPLETE | FI_DELIVERY_COMPLETE)) {
		frame.flags |= tx->flags & FI_MATCH_COMPLETE ? MROCE_FRAME_ON_MATCH
							     : MROCE_FRAME_ON_DELIVERY;
		frame.id = mroce_tx_await(tx);
	} else if (may_complete_early(tx) && mroce_tx_copy(tx)) {
		tx->wr_flags |= MROCE_WR_UNHURRIED;
		complete_early(tx);
	} else if (!(tx->flags & (FI_COMPLETION | MROCE_LEVELS))) {
		tx->wr_flags |= MROCE_WR_UNHURRIED;
	}
	tx->remaining = 0;
	frame.credit = tx->granted = mroce_credit_grant(tx->peer);
	mroce_tx_post_frame(tx, &frame, tx->length);
}

/* The receiver decides when it goes, so it must not keep later sends out of the queue. */
static void send_offer(struct mroce_tx *tx)
{
	struct mroce_frame frame = envelope(tx, MROCE_FRAME_OFFER);

	tx->offered = true;
	frame.id = mroce_tx_await(tx);
	mroce_tx_vacate(tx);
	mroce_control_send_followed(tx->peer, &frame, &tx->control);
	tx->granted = frame.credit;
}

static void release(struct mroce_control_handle *handle)
{
	struct mroce_tx *tx = MROCE_CONTAINER(handle, struct mroce_tx, control);
	struct mroce_ep *ep = tx->peer->ep;
	size_t room = mroce_device_settings(ep->device)->unexpected_limit - ep->released_bytes;

	if (!tx->awaiting || tx->length > room)
		return;
	tx->released = malloc(tx->length);
	if (!tx->released)
		return;
	ep->released_bytes += tx->length;
	mroce_iov_read(tx->iov, tx->iov_count, 0, tx->released, tx->length);
	tx->iov[0] = (struct iovec){tx->released, tx->length};
	tx->iov_count = 1;
	mroce_tx_report(tx, MROCE_OK);
}

void mroce_send_release(struct mroce_tx *tx)
{
	/* Any frame draws an ACK, and this one changes nothing. */
	struct mroce_frame frame = mroce_credit_frame(tx->peer, 0);

	if (!tx->awaiting || tx->flags & MROCE_LEVELS & ~FI_INJECT_COMPLETE)
		return;
	tx->control.acknowledged = release;
	mroce_control_send_followed(tx->peer, &frame, &tx->control);
}

static bool try_send(struct mroce_tx *tx)
{
	struct mroce_peer *peer = tx->peer;
	bool eager = tx->length <= (peer->credit.tight ? MROCE_INJECT_SIZE : peer->eager_limit);
	uint32_t cost = mroce_credit_cost(eager ? tx->length : 0);

	if (!mroce_credit_covers(peer, cost))
		return false;
	peer->credit.balance -= cost;
	tx->cost = cost;
	mroce_list_remove(&tx->backlog);
	if (eager)
		send_eager(tx);
	else
		send_offer(tx);
	return true;
}

void mroce_send_resume(struct mroce_peer *peer)
{
	mroce_list_for_each (&peer->backlog, tx, struct mroce_tx, backlog) {
		if (!try_send(tx))
			break;
	}
}

static void send_plain(struct mroce_tx *tx)
{
	struct mroce_wr *wr;

	/* Only when asked: the peer may have no receive, or too short a one. */
	if (tx->flags & FI_INJECT_COMPLETE && may_complete_early(tx) &&
	    tx->length <= tx->peer->eager_limit && mroce_tx_copy(tx))
		complete_early(tx);
	wr = mroce_tx_piece(tx, MROCE_OP_SEND, 0);
	if (tx->flags & FI_REMOTE_CQ_DATA) {
		wr->flags |= MROCE_WR_IMMEDIATE;
		wr->immediate = htobe32((uint32_t)tx->data);
	}
	mroce_tx_post(tx);
}

static void start(struct mroce_tx *tx)
{
	struct mroce_peer *peer = tx->peer;

	if (!peer->ep->framed)
		send_plain(tx);
	else if (!mroce_list_empty(&peer->backlog) || !try_send(tx))
		mroce_list_append(&peer->backlog, &tx->backlog);
}

static int prepare(struct mroce_tx *tx, const struct mroce_request *request)
{
	struct mroce_peer *peer = tx->peer;

	(void)request;
	if (!peer->ep->framed && tx->kind & FI_TAGGED)
		return -FI_EOPNOTSUPP;
	if (!(tx->flags & FI_INJECT))
		return 0;
	/* Once accepted it must arrive, whether or not the receiver ever makes room. */
	if (peer->ep->framed && !mroce_tx_fenced(tx) &&
	    (!mroce_list_empty(&peer->backlog) ||
	     !mroce_credit_covers(peer, mroce_credit_cost(tx->length))))
		return -FI_EAGAIN;
	return mroce_tx_copy(tx) ? 0 : -FI_ENOMEM;
}

static void write_piece(struct mroce_tx *tx)
{
	struct mroce_wr *wr = mroce_tx_piece(tx, MROCE_OP_WRITE, MROCE_LANE_BULK);

	if (!tx->remaining) {
		wr->flags |= MROCE_WR_IMMEDIATE;
		wr->immediate = htobe32((uint32_t)tx->key);
	}
	mroce_tx_post(tx);
}

static void sent(struct mroce_tx *tx)
{
	mroce_send_heard(tx->peer);
	if (tx->remaining) {
		write_piece(tx);
		return;
	}
	mroce_tx_vacate(tx);
	mroce_tx_settle(tx);
}

static bool answered(struct mroce_tx *tx, const struct mroce_frame *frame, const uint8_t *payload,
		     size_t size)
{
	(void)payload;
	(void)size;
	if (frame->type != (tx->offered ? MROCE_FRAME_ACCEPT : MROCE_FRAME_RECEIPT) ||
	    frame->length > tx->length)
		return false;
	tx->remaining = frame->length;
	tx->key = frame->key;
	if (tx->remaining)
		write_piece(tx);
	else
		mroce_tx_settle(tx);
	return true;
}

static void destroy(struct mroce_tx *tx)
{
	mroce_control_unfollow(&tx->control);
	if (tx->released) {
		tx->peer->ep->released_bytes -= tx->length;
		free(tx->released);
	}
}

const struct mroce_tx_ops mroce_send_ops = {
	.prepare = prepare,
	.start = start,
	.sent = sent,
	.answered = answered,
	.destroy = destroy,
};
