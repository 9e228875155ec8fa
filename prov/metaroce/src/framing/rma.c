/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/rma.h"

#include <endian.h>

static void post_piece(struct mroce_tx *tx)
{
	/* A Write of no bytes is forbidden (§8.2.3), and a Read of none does as much. */
	enum mroce_op op = tx->kind & FI_WRITE && tx->length ? MROCE_OP_WRITE : MROCE_OP_READ;
	struct mroce_wr *wr = mroce_tx_piece(tx, op);

	if (tx->flags & FI_REMOTE_CQ_DATA && !tx->notice_due) {
		wr->flags |= MROCE_WR_IMMEDIATE;
		wr->immediate = htobe32((uint32_t)tx->data);
	}
	tx->peer->channel->post(tx);
}

static void post_notice(struct mroce_tx *tx)
{
	struct mroce_frame frame = {
		.type = MROCE_FRAME_NOTICE,
		.flags = tx->flags & FI_REMOTE_CQ_DATA ? MROCE_FRAME_DATA : 0,
		.data = tx->data,
		.key = (uint32_t)tx->key,
		.length = tx->length,
		.address = tx->address,
	};

	tx->notice_due = false;
	mroce_tx_frame(tx, &frame, 0);
	tx->peer->channel->post(tx);
}

/* Posts what is next, or finishes. One of no bytes has one piece too, unless it has a NOTICE. */
static void advance(struct mroce_tx *tx)
{
	if (tx->notice_due && !tx->remaining)
		post_notice(tx);
	else if (tx->remaining || !tx->begun)
		post_piece(tx);
	else
		mroce_tx_finish(tx, MROCE_OK);
}

static void start(struct mroce_tx *tx)
{
	if (tx->key > UINT32_MAX || tx->address + tx->length < tx->address)
		mroce_tx_finish(tx, MROCE_REMOTE_ACCESS);
	else
		advance(tx);
}

static int prepare(struct mroce_tx *tx, const struct mroce_request *request)
{
	(void)request;
	return tx->kind & FI_WRITE && tx->flags & FI_INJECT && !mroce_tx_copy(tx) ? -FI_ENOMEM : 0;
}

static int prepare_framed(struct mroce_tx *tx, const struct mroce_request *request)
{
	bool too_much = tx->data > UINT32_MAX || tx->length > MROCE_PLAIN_MAX_MESSAGE;

	tx->lane = MROCE_LANE_RMA;
	/* What Write with immediate cannot say follows in a frame. */
	tx->notice_due =
		tx->kind & FI_WRITE && (!tx->length || (tx->flags & FI_REMOTE_CQ_DATA && too_much));
	return prepare(tx, request);
}

const struct mroce_tx_ops mroce_rma_plain_ops = {
	.prepare = prepare, .start = start, .sent = advance};
const struct mroce_tx_ops mroce_rma_framed_ops = {
	.prepare = prepare_framed, .start = start, .sent = advance};
