/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The channel of a plain QP, to which an FI_EP_MSG endpoint's operations go as they are. */
#include <endian.h>

#include "framing/atomic.h"
#include "framing/rma.h"
#include "framing/rx.h"
#include "util/iov.h"

static void describe(const struct mroce_rx *rx, struct fi_cq_tagged_entry *entry)
{
	const struct mroce_wr *wr = &rx->wr;

	entry->len = wr->length;
	if (wr->op == MROCE_OP_SEND)
		entry->buf = rx->iov[0].iov_base;
	else if (wr->op == MROCE_OP_READ && wr->length)
		entry->flags = FI_RMA | FI_REMOTE_READ;
	else
		/* A write of no bytes travels as a read (§8.2.3). */
		entry->flags = FI_RMA | FI_REMOTE_WRITE;
	if (wr->flags & MROCE_WR_IMMEDIATE) {
		entry->flags |= FI_REMOTE_CQ_DATA;
		entry->data = be32toh(wr->immediate);
	} else if (wr->flags & MROCE_WR_INVALIDATE) {
		entry->flags |= FI_METAROCE_INVALIDATED;
		entry->data = wr->rkey;
	}
}

static void finish(struct mroce_rx *rx, enum mroce_status status)
{
	struct mroce_ep *ep = rx->ep;
	struct fi_cq_tagged_entry entry = {.flags = FI_MSG | FI_RECV, .tag = rx->lane};
	struct mroce_cq_error error = {.status = status, .peer = &ep->peer->name};

	if (!status) {
		describe(rx, &entry);
	} else if (status == MROCE_TRUNCATED) {
		entry.buf = rx->iov[0].iov_base;
		entry.len = rx->capacity;
		error.olen = rx->wr.overflow;
	} else if (rx->canceled) {
		error.status = MROCE_CANCELED;
	} else {
		error.err = FI_ECANCELED;
	}
	if (entry.flags & FI_RECV)
		mroce_ep_count(ep, MROCE_COUNT_RECV, !status);
	/* Nothing else would tell of an RMA's data. */
	if (entry.flags & FI_RMA)
		rx->flags |= FI_COMPLETION;
	mroce_rx_report(rx, &entry, FI_ADDR_NOTAVAIL, status ? &error : NULL);
}

static void received(struct mroce_wr *wr);

/* False if its Tag holds all that it can. */
static bool post_receive(struct mroce_rx *rx)
{
	struct mroce_peer *peer = rx->ep->peer;
	struct mroce_wr *wr = &rx->wr;

	mroce_prepare_wr(wr, received, MROCE_OP_SEND, rx->lane);
	wr->flags = rx->wr_flags;
	wr->iov_count = (uint8_t)mroce_iov_slice(rx->iov, rx->iov_count, 0,
						 mroce_qp_max_message(peer->qp), wr->iov);
	if (mroce_qp_post_recv(peer->qp, wr))
		return false;
	mroce_list_append(&peer->placing, &rx->link);
	return true;
}

/* Receives that the QP cannot take yet wait in the matcher, with their Tag as the tag. */
static bool take_receive(struct mroce_rx *rx)
{
	struct mroce_ep *ep = rx->ep;

	/* The peer may be waiting to hear of it. */
	ep->posts++;
	return mroce_ep_connected(ep) &&
	       !mroce_matcher_find_posted(&ep->matchers[0], rx->lane, NULL) && post_receive(rx);
}

static void cancel_receive(struct mroce_rx *rx)
{
	mroce_qp_cancel_recv(rx->ep->peer->qp, &rx->wr);
}

static bool post_waiting(struct mroce_rx *rx)
{
	if (!post_receive(rx))
		return false;
	mroce_matcher_remove_posted(&rx->ep->matchers[0], &rx->posted);
	return true;
}

static void received(struct mroce_wr *wr)
{
	struct mroce_rx *rx = MROCE_CONTAINER(wr, struct mroce_rx, wr);
	struct mroce_ep *ep = rx->ep;
	unsigned int lane = rx->lane;
	struct mroce_posted *next;

	mroce_list_remove(&rx->link);
	finish(rx, wr->status);
	/* Each Tag has room of its own, so one that is full holds no other back. */
	while (ep->peer->conn && (next = mroce_matcher_find_posted(&ep->matchers[0], lane, NULL))) {
		if (!post_waiting(MROCE_CONTAINER(next, struct mroce_rx, posted)))
			break;
	}
}

static int prepare_send(struct mroce_tx *tx, const struct mroce_request *request)
{
	(void)request;
	if (tx->kind & FI_TAGGED)
		return -FI_EOPNOTSUPP;
	return tx->flags & FI_INJECT && !mroce_tx_copy(tx) ? -FI_ENOMEM : 0;
}

static void start_send(struct mroce_tx *tx)
{
	struct mroce_wr *wr;

	/* Only when asked: the peer may have no receive, or too short a one. */
	if (tx->flags & FI_INJECT_COMPLETE && tx->length <= tx->peer->copy_limit)
		mroce_tx_complete_early(tx);
	wr = mroce_tx_piece(tx, MROCE_OP_SEND);
	if (tx->flags & FI_REMOTE_CQ_DATA) {
		wr->flags |= MROCE_WR_IMMEDIATE;
		wr->immediate = htobe32((uint32_t)tx->data);
	}
	mroce_tx_post(tx);
}

static void sent(struct mroce_tx *tx)
{
	mroce_tx_peer_alive(tx->peer);
	mroce_tx_finish(tx, MROCE_OK);
}

/*
 * A failed request fails its Tag, and with the only Tag the connection is of no use. The requester
 * ends it, as only it knows that the NAK has arrived. A static QP is left to its application.
 */
static void tag_failed(struct mroce_peer *peer)
{
	const struct mroce_ep *ep = peer->ep;
	struct mroce_qp_info info;

	if (!peer->conn || ep->tag_count > 1 || (ep->tag_count && ep->tags[0].tag))
		return;
	mroce_qp_query(peer->qp, &info);
	if (mroce_qp_peer_can(&info.peer, MROCE_FEATURE_BYE))
		mroce_conn_disconnect(peer->conn);
}

static void done(struct mroce_wr *wr)
{
	struct mroce_tx *tx = MROCE_CONTAINER(wr, struct mroce_tx, wr);

	if (wr->status)
		tag_failed(tx->peer);
	mroce_tx_done(tx, false);
}

static void cancel(struct mroce_tx *tx)
{
	if (mroce_tx_withdraw(tx))
		mroce_tx_finish(tx, MROCE_CANCELED);
}

static int add_tag(struct mroce_qp *qp, const struct fi_metaroce_tag_attr *tag)
{
	struct mroce_tag_attr attr = {
		.key_space = MROCE_USER_KEY_SPACE,
		.unordered_send = tag->options & FI_METAROCE_TAG_UNORDERED_SEND,
		.unordered_receive = tag->options & FI_METAROCE_TAG_UNORDERED_RECV,
	};
	int error = mroce_qp_add_tag(qp, tag->tag, &attr);

	if (error || !(tag->options & FI_METAROCE_TAG_PSN))
		return error;
	error = mroce_qp_reset_send(qp, tag->tag, tag->psn);
	return error ? error : mroce_qp_reset_recv(qp, tag->tag, tag->peer_psn);
}

static int open_channel(struct mroce_peer *peer)
{
	struct mroce_ep *ep = peer->ep;
	bool has_default = false;
	int error = 0;

	for (size_t i = 0; i < ep->tag_count && !error; i++) {
		has_default |= !ep->tags[i].tag;
		error = add_tag(peer->qp, &ep->tags[i]);
	}
	if (!error && !has_default)
		error = add_tag(peer->qp, &(struct fi_metaroce_tag_attr){0});
	if (error)
		return error;
	mroce_list_for_each (&ep->matchers[0].posted, rx, struct mroce_rx, posted.order)
		post_waiting(rx);
	return 0;
}

const struct mroce_channel mroce_plain_channel = {
	.max_message = MROCE_PLAIN_MAX_MESSAGE,
	.tx_flags = MROCE_PLAIN_TX_FLAGS,
	.rx_flags = MROCE_PLAIN_RX_FLAGS,
	.open = open_channel,
	.close = mroce_tx_fail_all,
	.send = &(const struct mroce_tx_ops){.prepare = prepare_send,
					     .start = start_send,
					     .sent = sent},
	.rma = &mroce_rma_plain_ops,
	.atomic = &mroce_atomic_plain_ops,
	.post = mroce_tx_post,
	.done = done,
	.cancel = cancel,
	.take_receive = take_receive,
	.cancel_receive = cancel_receive,
};
