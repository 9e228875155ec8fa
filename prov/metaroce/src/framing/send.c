/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/send.h"

#include <endian.h>
#include <stdlib.h>

#include "util/iov.h"

static uint8_t frame_flags(uint64_t kind, uint64_t flags)
{
	return (kind & FI_TAGGED ? MROCE_FRAME_TAGGED : 0) |
	       (flags & FI_REMOTE_CQ_DATA ? MROCE_FRAME_DATA : 0);
}

static struct mroce_frame envelope(const struct mroce_tx *tx, enum mroce_frame_type type)
{
	return (struct mroce_frame){
		.type = type,
		.flags = frame_flags(tx->kind, tx->flags),
		.tag = tx->tag,
		.data = tx->data,
		.length = tx->length,
	};
}

/*
 * Whether a deferred message is worth a copy after it has left, so that it completes without its
 * ACK. For a lone one that is free, as the peer is at work meanwhile. It would slow a stream down.
 */
static bool is_lone(const struct mroce_tx *tx)
{
	const struct mroce_peer *peer = tx->peer;
	const struct mroce_tx *before =
		mroce_list_item(&peer->started, tx->link.prev, offsetof(struct mroce_tx, link));

	return !(tx->flags & (FI_MORE | FI_TRANSMIT_COMPLETE)) && tx->iov_count == 1 &&
	       tx->length <= MROCE_MEDIUM_MAX && !peer->shm && !peer->packer.waiting &&
	       (!before || before->report_state == MROCE_TX_REPORTED) &&
	       !mroce_device_streaming(peer->ep->device);
}

/* in_call: the application's own call starts it, and can copy it afterwards. */
static void send_eager(struct mroce_tx *tx, bool in_call)
{
	struct mroce_frame frame = envelope(tx, MROCE_FRAME_EAGER);

	if (tx->flags & (FI_MATCH_COMPLETE | FI_DELIVERY_COMPLETE)) {
		frame.flags |= tx->flags & FI_MATCH_COMPLETE ? MROCE_FRAME_ON_MATCH
							     : MROCE_FRAME_ON_DELIVERY;
		frame.id = mroce_tx_await(tx, MROCE_FRAME_RECEIPT);
	} else if (tx->length > tx->peer->copy_limit) {
		if (in_call && is_lone(tx)) {
			tx->peer->ep->copy_due = tx;
			tx->wr_flags |= MROCE_WR_UNAWAITED;
		}
	} else if (mroce_tx_complete_early(tx) || !(tx->flags & (FI_COMPLETION | MROCE_LEVELS))) {
		tx->wr_flags |= MROCE_WR_UNAWAITED;
	}
	tx->remaining = 0;
	frame.credit = tx->granted = mroce_credit_grant(tx->peer);
	mroce_tx_frame(tx, &frame, tx->length);
	mroce_tx_post(tx);
}

/* An offer may wait long for its receive, so it leaves its place in the queue to later sends. */
static void send_offer(struct mroce_tx *tx)
{
	struct mroce_frame frame = envelope(tx, MROCE_FRAME_OFFER);

	frame.id = mroce_tx_await(tx, MROCE_FRAME_ACCEPT);
	mroce_tx_free_slot(tx);
	mroce_outbox_send_followed(tx->peer, &frame, &tx->outbox);
	tx->granted = frame.credit;
}

static void release(struct mroce_outbox_handle *handle)
{
	struct mroce_tx *tx = MROCE_CONTAINER(handle, struct mroce_tx, outbox);
	struct mroce_ep *ep = tx->peer->ep;
	size_t room = mroce_device_settings(ep->device)->unexpected_limit - ep->released_bytes;

	if (!tx->awaits || tx->length > room)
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

	if (tx->flags & MROCE_LEVELS & ~FI_INJECT_COMPLETE)
		return;
	tx->outbox.acknowledged = release;
	mroce_outbox_send_followed(tx->peer, &frame, &tx->outbox);
}

/*
 * Eager bytes are taken in order, under the receiver's lock, while a Write's are placed as they
 * come, and by workers side by side. So an offer is the better way, if an earlier operation hides
 * the wait for its answer.
 */
static size_t longest_eager(const struct mroce_peer *peer, bool wait_hidden)
{
	if (!peer->shm && wait_hidden && mroce_device_has_workers(peer->ep->device))
		return 0;
	return peer->shm || wait_hidden ? MROCE_MIN(peer->eager_limit, MROCE_MEDIUM_MAX)
					: peer->eager_limit;
}

/* A message that may be copied waits for its credit. A longer one is offered instead. */
static bool goes_eagerly(const struct mroce_peer *peer, size_t length, bool wait_hidden)
{
	if (peer->credit.throttled)
		return length <= MROCE_INJECT_SIZE;
	return length <= peer->copy_limit || (length <= longest_eager(peer, wait_hidden) &&
					      mroce_credit_cost(length) <= peer->credit.balance);
}

bool mroce_send_put(struct mroce_peer *peer, const struct mroce_request *request, size_t length)
{
	struct mroce_frame frame = {.type = MROCE_FRAME_EAGER,
				    .flags = frame_flags(request->kind, request->flags),
				    .tag = request->tag,
				    .data = request->data};
	uint8_t header[MROCE_FRAME_MAX];

	if (!mroce_list_empty(&peer->backlog) || !goes_eagerly(peer, length, false) ||
	    !mroce_shm_has_room(peer->shm, MROCE_LANE_MESSAGE, length) ||
	    mroce_credit_cost(length) > peer->credit.balance)
		return false;
	mroce_credit_spend(peer, mroce_credit_cost(length));
	frame.credit = mroce_credit_grant(peer);
	mroce_shm_put(peer->shm, MROCE_LANE_MESSAGE, header, mroce_frame_encode(&frame, header),
		      request->iov, request->iov_count, length);
	return true;
}

static bool try_send(struct mroce_tx *tx, bool in_call)
{
	struct mroce_peer *peer = tx->peer;
	bool eager = goes_eagerly(peer, tx->length, peer->started.next != &tx->link);
	uint32_t cost = mroce_credit_cost(eager ? tx->length : 0);

	if (!mroce_credit_spend(peer, cost))
		return false;
	tx->cost = cost;
	mroce_list_remove(&tx->backlog);
	if (eager)
		send_eager(tx, in_call);
	else
		send_offer(tx);
	return true;
}

void mroce_send_resume(struct mroce_peer *peer)
{
	mroce_list_for_each (&peer->backlog, tx, struct mroce_tx, backlog) {
		if (!try_send(tx, false))
			break;
	}
}

static void start(struct mroce_tx *tx)
{
	struct mroce_peer *peer = tx->peer;

	if (!mroce_list_empty(&peer->backlog) || !try_send(tx, !peer->unfencing))
		mroce_list_append(&peer->backlog, &tx->backlog);
}

static int prepare(struct mroce_tx *tx, const struct mroce_request *request)
{
	struct mroce_peer *peer = tx->peer;

	(void)request;
	if (!(tx->flags & FI_INJECT))
		return 0;
	/* Once accepted it must arrive, whether or not the receiver ever makes room. */
	if (!mroce_tx_fenced(tx) && (!mroce_list_empty(&peer->backlog) ||
				     !mroce_credit_covers(peer, mroce_credit_cost(tx->length))))
		return -FI_EAGAIN;
	return mroce_tx_copy(tx) ? 0 : -FI_ENOMEM;
}

static void write_piece(struct mroce_tx *tx)
{
	struct mroce_wr *wr = mroce_tx_piece(tx, MROCE_OP_WRITE);

	if (!tx->remaining) {
		wr->flags |= MROCE_WR_IMMEDIATE;
		wr->immediate = htobe32((uint32_t)tx->key);
	}
	mroce_tx_post(tx);
}

static void sent(struct mroce_tx *tx)
{
	mroce_tx_peer_alive(tx->peer);
	if (tx->remaining) {
		write_piece(tx);
		return;
	}
	mroce_tx_free_slot(tx);
	mroce_tx_settle(tx);
}

static bool answered(struct mroce_tx *tx, const struct mroce_frame *frame, const uint8_t *payload,
		     size_t size)
{
	(void)payload;
	(void)size;
	if (frame->length > tx->length)
		return false;
	tx->begun = true;
	tx->lane = MROCE_LANE_BULK;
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
	mroce_outbox_unfollow(&tx->outbox);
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
