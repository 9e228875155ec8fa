/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The initiator's side of an atomic. */
#include "framing/atomic.h"

#include "framing/arithmetic.h"
#include "util/iov.h"

static void start_native(struct mroce_tx *tx)
{
	if (tx->key > UINT32_MAX)
		mroce_tx_finish(tx, MROCE_REMOTE_ACCESS);
	else
		tx->peer->channel->post(tx);
}

static void sent_native(struct mroce_tx *tx)
{
	mroce_iov_write(tx->iov, tx->iov_count, 0, &tx->wr.original, sizeof(tx->wr.original));
	mroce_tx_finish(tx, MROCE_OK);
}

static const struct mroce_tx_ops native_ops = {.start = start_native, .sent = sent_native};

static void prepare_native(struct mroce_tx *tx, const struct mroce_atomic *atomic)
{
	enum mroce_op op = atomic->op == FI_SUM ? MROCE_OP_FETCH_ADD : MROCE_OP_CMP_SWAP;
	struct mroce_wr *wr = mroce_tx_wr(tx, op);

	tx->ops = &native_ops;
	wr->compare = 0;
	mroce_iov_read(atomic->operands, atomic->operand_count, 0, &wr->swap_add, atomic->size);
	mroce_iov_read(atomic->compares, atomic->compare_count, 0, &wr->compare, atomic->size);
}

static void start_frame(struct mroce_tx *tx)
{
	struct mroce_frame frame = {
		.type = MROCE_FRAME_ATOMIC,
		.flags = tx->kind & FI_READ ? MROCE_FRAME_FETCH : 0,
		.key = (uint32_t)tx->key,
		.address = tx->address,
		.op = tx->atomic.op,
		.datatype = tx->atomic.datatype,
		.count = tx->atomic.count,
	};

	if (tx->key > UINT32_MAX) {
		mroce_tx_finish(tx, MROCE_REMOTE_ACCESS);
		return;
	}
	frame.id = mroce_tx_await(tx, MROCE_FRAME_RESULT);
	mroce_tx_frame(tx, &frame, tx->remaining);
	tx->peer->channel->post(tx);
}

static bool answered(struct mroce_tx *tx, const struct mroce_frame *frame, const uint8_t *payload,
		     size_t size)
{
	bool refused = frame->flags & MROCE_FRAME_REFUSED;

	if (size != (refused ? 0 : tx->length))
		return false;
	mroce_iov_write(tx->iov, tx->iov_count, 0, payload, size);
	tx->status = refused ? MROCE_REMOTE_ACCESS : MROCE_OK;
	mroce_tx_settle(tx);
	return true;
}

static void destroy_frame(struct mroce_tx *tx)
{
	tx->peer->framed_atomics--;
}

static const struct mroce_tx_ops frame_ops = {
	.start = start_frame,
	.sent = mroce_tx_settle,
	.answered = answered,
	.destroy = destroy_frame,
};

static int prepare_frame(struct mroce_tx *tx, const struct mroce_atomic *atomic)
{
	size_t operand = atomic->operand_count ? atomic->size : 0;
	size_t compare = atomic->compare_count ? atomic->size : 0;
	uint8_t *bytes = mroce_tx_buffer(tx, operand + compare);

	if (!bytes)
		return -FI_ENOMEM;
	mroce_iov_read(atomic->operands, atomic->operand_count, 0, bytes, operand);
	mroce_iov_read(atomic->compares, atomic->compare_count, 0, bytes + operand, compare);
	tx->remaining = operand + compare;
	tx->atomic.op = (uint8_t)atomic->op;
	tx->atomic.datatype = (uint8_t)atomic->datatype;
	tx->atomic.count =
		(uint16_t)(atomic->size / mroce_arithmetic_size(atomic->datatype, atomic->op));
	tx->ops = &frame_ops;
	tx->peer->framed_atomics++;
	return 0;
}

static int prepare_plain(struct mroce_tx *tx, const struct mroce_request *request)
{
	const struct mroce_atomic *atomic = MROCE_CONTAINER(request, struct mroce_atomic, request);

	if (!mroce_atomic_is_native(atomic->datatype, atomic->op) ||
	    atomic->size != sizeof(uint64_t))
		return -FI_EOPNOTSUPP;
	if (tx->address % sizeof(uint64_t))
		return -FI_EINVAL;
	prepare_native(tx, atomic);
	return 0;
}

static int prepare_framed(struct mroce_tx *tx, const struct mroce_request *request)
{
	tx->lane = MROCE_LANE_ATOMIC;
	/*
	 * FetchAdd needs read access, which a sum that fetches nothing must not. And the engine
	 * runs it as it arrives, ahead of an earlier frame that still waits to be handed to us.
	 */
	if (tx->kind & FI_READ && !tx->peer->framed_atomics && !prepare_plain(tx, request))
		return 0;
	return prepare_frame(tx, MROCE_CONTAINER(request, struct mroce_atomic, request));
}

const struct mroce_tx_ops mroce_atomic_plain_ops = {.prepare = prepare_plain};
const struct mroce_tx_ops mroce_atomic_framed_ops = {.prepare = prepare_framed};
