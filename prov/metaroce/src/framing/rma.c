/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/rma.h"

#include <endian.h>

static void post_piece(struct mroce_tx *tx, bool immediate)
{
	/* A Write of no bytes is forbidden (§8.2.3), and a Read of none does as much. */
	enum mroce_op op = tx->kind & FI_WRITE && tx->length ? MROCE_OP_WRITE : MROCE_OP_READ;
	struct mroce_wr *wr = mroce_tx_piece(tx, op);

	if (immediate) {
		wr->flags |= MROCE_WR_IMMEDIATE;
		wr->immediate = htobe32((uint32_t)tx->data);
	}
	tx->peer->channel->post(tx);
}

/* Posts the next piece, or finishes. One of no bytes has one piece too. */
static void advance(struct mroce_tx *tx)
{
	if (tx->remaining || !tx->begun)
		post_piece(tx, tx->flags & FI_REMOTE_CQ_DATA);
	else
		mroce_tx_finish(tx, MROCE_OK);
}

/* The same for a write that ends with a NOTICE, in place of immediate data. */
static void advance_to_notice(struct mroce_tx *tx)
{
	struct mroce_frame frame = {
		.type = MROCE_FRAME_NOTICE,
		.flags = tx->flags & FI_REMOTE_CQ_DATA ? MROCE_FRAME_DATA : 0,
		.data = tx->data,
		.key = (uint32_t)tx->key,
		.length = tx->length,
		.address = tx->address,
	};

	if (tx->remaining) {
		post_piece(tx, false);
		return;
	}
	tx->ops = &mroce_rma_framed_ops;
	mroce_tx_frame(tx, &frame, 0);
	tx->peer->channel->post(tx);
}

static void start(struct mroce_tx *tx)
{
	if (tx->key > UINT32_MAX || tx->address + tx->length < tx->address)
		mroce_tx_finish(tx, MROCE_REMOTE_ACCESS);
	else
		tx->ops->sent(tx);
}

static int prepare(struct mroce_tx *tx, const struct mroce_request *request)
{
	(void)request;
	return tx->kind & FI_WRITE && tx->flags & FI_INJECT && !mroce_tx_copy(tx) ? -FI_ENOMEM : 0;
}

static int prepare_framed(struct mroce_tx *tx, const struct mroce_request *request)
{
	static const struct mroce_tx_ops notice_ops = {.start = start, .sent = advance_to_notice};
	bool too_much = tx->data > UINT32_MAX || tx->length > MROCE_PLAIN_MAX_MESSAGE;

	tx->lane = MROCE_LANE_RMA;
	/* What Write with immediate cannot say follows in a frame. */
	if (tx->kind & FI_WRITE && (!tx->length || (tx->flags & FI_REMOTE_CQ_DATA && too_much)))
		tx->ops = &notice_ops;
	return prepare(tx, request);
}

const struct mroce_tx_ops mroce_rma_plain_ops = {
	.prepare = prepare, .start = start, .sent = advance};
const struct mroce_tx_ops mroce_rma_framed_ops = {
	.prepare = prepare_framed, .start = start, .sent = advance};
