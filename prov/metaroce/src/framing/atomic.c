/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/atomic.h"

#include <string.h>

#include "framing/arithmetic.h"
#include "util/iov.h"

/* The wire has 32 bits for a key, so no region has a longer one. */
static void post(struct mroce_tx *tx)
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

static const struct mroce_tx_ops native_ops = {.start = post, .sent = sent_native};

static void start_frame(struct mroce_tx *tx)
{
	struct mroce_frame frame = {
		.type = MROCE_FRAME_ATOMIC,
		.flags = tx->kind & FI_READ ? MROCE_FRAME_FETCH : 0,
		.id = mroce_tx_await(tx, MROCE_FRAME_RESULT),
		.key = (uint32_t)tx->key,
		.address = tx->address,
		.op = tx->atomic.op,
		.datatype = tx->atomic.datatype,
		.count = tx->atomic.count,
	};

	mroce_tx_frame(tx, &frame, tx->remaining);
	post(tx);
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

static int prepare_native(struct mroce_tx *tx, const struct mroce_request *request)
{
	const struct mroce_atomic *atomic = MROCE_CONTAINER(request, struct mroce_atomic, request);
	struct mroce_wr *wr;

	if (!mroce_atomic_is_native(atomic->datatype, atomic->op) ||
	    atomic->size != sizeof(uint64_t))
		return -FI_EOPNOTSUPP;
	if (tx->address % sizeof(uint64_t))
		return -FI_EINVAL;
	tx->ops = &native_ops;
	wr = mroce_tx_wr(tx, atomic->op == FI_SUM ? MROCE_OP_FETCH_ADD : MROCE_OP_CMP_SWAP);
	wr->compare = 0;
	mroce_iov_read(atomic->operands, atomic->operand_count, 0, &wr->swap_add, atomic->size);
	mroce_iov_read(atomic->compares, atomic->compare_count, 0, &wr->compare, atomic->size);
	return 0;
}

static int prepare_framed(struct mroce_tx *tx, const struct mroce_request *request)
{
	const struct mroce_atomic *atomic = MROCE_CONTAINER(request, struct mroce_atomic, request);
	size_t operand = atomic->operand_count ? atomic->size : 0;
	size_t compare = atomic->compare_count ? atomic->size : 0;
	uint8_t *bytes;

	tx->lane = MROCE_LANE_ATOMIC;
	/*
	 * FetchAdd needs read access, which a sum that fetches nothing must not. And the engine
	 * runs it as it arrives, ahead of an earlier frame that still waits to be handed to us.
	 */
	if (tx->kind & FI_READ && !tx->peer->framed_atomics && !prepare_native(tx, request))
		return 0;
	bytes = mroce_tx_buffer(tx, operand + compare);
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

const struct mroce_tx_ops mroce_atomic_plain_ops = {.prepare = prepare_native};
const struct mroce_tx_ops mroce_atomic_framed_ops = {.prepare = prepare_framed};

/* The target's side of an ATOMIC frame. */

union bits {
	uint8_t u8;
	uint16_t u16;
	uint32_t u32;
	uint64_t u64;
	uint8_t bytes[MROCE_ELEMENT_MAX];
};

static void load(void *word, size_t size, union bits *value)
{
	if (size == sizeof(uint8_t))
		value->u8 = __atomic_load_n((uint8_t *)word, __ATOMIC_SEQ_CST);
	else if (size == sizeof(uint16_t))
		value->u16 = __atomic_load_n((uint16_t *)word, __ATOMIC_SEQ_CST);
	else if (size == sizeof(uint32_t))
		value->u32 = __atomic_load_n((uint32_t *)word, __ATOMIC_SEQ_CST);
	else
		value->u64 = __atomic_load_n((uint64_t *)word, __ATOMIC_SEQ_CST);
}

/* Stores wanted, unless the word has changed; then updates found, and returns false. */
static bool exchange(void *word, size_t size, union bits *found, const union bits *wanted)
{
#define EXCHANGE(member)                                                                           \
	__atomic_compare_exchange_n((__typeof__(&found->member))word, &found->member,              \
				    wanted->member, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
	if (size == sizeof(uint8_t))
		return EXCHANGE(u8);
	if (size == sizeof(uint16_t))
		return EXCHANGE(u16);
	return size == sizeof(uint32_t) ? EXCHANGE(u32) : EXCHANGE(u64);
#undef EXCHANGE
}

/* Applies the frame's op to the element of size bytes at offset, and gives the value found. */
static union bits update(const struct mroce_region *region, size_t offset, size_t size,
			 const struct mroce_frame *frame, const uint8_t *operand,
			 const uint8_t *compare)
{
	struct iovec parts[MROCE_MR_IOV_LIMIT];
	size_t count = mroce_iov_slice(region->iov, region->iov_count, offset, size, parts);
	/* Where the CPU can update it atomically, it must, to agree with other domains. */
	bool word =
		count == 1 && size <= sizeof(uint64_t) && (uintptr_t)parts[0].iov_base % size == 0;
	union bits found = {.bytes = {0}};

	if (word)
		load(parts[0].iov_base, size, &found);
	else
		mroce_iov_read(parts, count, 0, &found, size);
	while (frame->op != FI_ATOMIC_READ) {
		union bits wanted = found;

		mroce_arithmetic_apply(frame->datatype, frame->op, &wanted, operand, compare);
		if (word ? exchange(parts[0].iov_base, size, &found, &wanted)
			 : mroce_iov_write(parts, count, 0, &wanted, size))
			break;
	}
	return found;
}

bool mroce_atomic_serve(struct mroce_peer *peer, const struct mroce_frame *frame,
			const uint8_t *payload, size_t size)
{
	size_t element = mroce_arithmetic_size(frame->datatype, frame->op);
	size_t length = element * frame->count;
	bool fetches = frame->flags & MROCE_FRAME_FETCH;
	bool writes = frame->op != FI_ATOMIC_READ;
	bool compares = mroce_arithmetic_compares(frame->op);
	uint32_t access = (fetches ? MROCE_ACCESS_READ : 0) | (writes ? MROCE_ACCESS_WRITE : 0);
	enum mroce_op update_op = fetches ? MROCE_OP_FETCH_ADD : MROCE_OP_WRITE;
	struct mroce_frame answer = {.type = MROCE_FRAME_RESULT, .id = frame->id};
	uint8_t results[MROCE_ATOMIC_MAX];
	struct mroce_region *region;

	if (!length || length > MROCE_ATOMIC_MAX || !access ||
	    size != length * ((size_t)writes + compares))
		return false;
	region = mroce_region_check(mroce_device_engine(peer->ep->device), MROCE_USER_KEY_SPACE,
				    frame->key, access, frame->address, length);
	if (!region) {
		answer.flags = MROCE_FRAME_REFUSED;
		mroce_outbox_send(peer, &answer);
		return true;
	}
	for (size_t at = 0; at < length; at += element) {
		union bits found = update(region, frame->address - region->base + at, element,
					  frame, writes ? payload + at : NULL,
					  compares ? payload + length + at : NULL);

		memcpy(results + at, &found, element);
	}
	if (region->accessed)
		region->accessed(region, peer->qp, writes ? update_op : MROCE_OP_READ);
	mroce_outbox_send_with(peer, &answer, results, fetches ? length : 0);
	return true;
}
