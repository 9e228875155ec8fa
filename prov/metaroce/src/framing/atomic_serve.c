/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/atomic_serve.h"

#include <string.h>

#include "framing/arithmetic.h"
#include "util/iov.h"

union bits {
	uint8_t u8;
	uint16_t u16;
	uint32_t u32;
	uint64_t u64;
	uint8_t bytes[MROCE_ELEMENT_MAX];
};

/* Where an element lies in a region. */
struct place {
	const struct mroce_region *region;
	size_t offset;
	size_t size;
	/* Set if the CPU can update it atomically, as it must to agree with other domains. */
	void *word;
};

static struct place locate(const struct mroce_region *region, size_t offset, size_t size)
{
	struct place place = {region, offset, size, NULL};
	struct iovec parts[MROCE_MR_IOV_LIMIT];

	if (size <= sizeof(uint64_t) &&
	    mroce_iov_slice(region->iov, region->iov_count, offset, size, parts) == 1 &&
	    (uintptr_t)parts[0].iov_base % size == 0)
		place.word = parts[0].iov_base;
	return place;
}

static void fetch(const struct place *place, union bits *value)
{
#define LOAD(member)                                                                               \
	__atomic_load((__typeof__(&value->member))place->word, &value->member, __ATOMIC_SEQ_CST)
	if (!place->word)
		mroce_iov_read(place->region->iov, place->region->iov_count, place->offset, value,
			       place->size);
	else if (place->size == sizeof(uint8_t))
		LOAD(u8);
	else if (place->size == sizeof(uint16_t))
		LOAD(u16);
	else if (place->size == sizeof(uint32_t))
		LOAD(u32);
	else
		LOAD(u64);
#undef LOAD
}

/* Stores wanted, unless the element has changed; then updates found, and returns false. */
static bool replace(const struct place *place, union bits *found, const union bits *wanted)
{
#define EXCHANGE(member)                                                                           \
	__atomic_compare_exchange_n((__typeof__(&found->member))place->word, &found->member,       \
				    wanted->member, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
	if (!place->word)
		return mroce_iov_write(place->region->iov, place->region->iov_count, place->offset,
				       wanted, place->size);
	if (place->size == sizeof(uint8_t))
		return EXCHANGE(u8);
	if (place->size == sizeof(uint16_t))
		return EXCHANGE(u16);
	return place->size == sizeof(uint32_t) ? EXCHANGE(u32) : EXCHANGE(u64);
#undef EXCHANGE
}

static void update(const struct place *place, const struct mroce_frame *frame,
		   const uint8_t *operand, const uint8_t *compare, uint8_t *result)
{
	union bits found = {.bytes = {0}};
	union bits wanted;

	fetch(place, &found);
	while (frame->op != FI_ATOMIC_READ) {
		wanted = found;
		mroce_arithmetic_apply(frame->datatype, frame->op, &wanted, operand, compare);
		if (replace(place, &found, &wanted))
			break;
	}
	memcpy(result, &found, place->size);
}

static void count_access(struct mroce_region *region, struct mroce_peer *peer,
			 const struct mroce_frame *frame)
{
	enum mroce_op op = frame->flags & MROCE_FRAME_FETCH ? MROCE_OP_FETCH_ADD : MROCE_OP_WRITE;

	if (region->accessed)
		region->accessed(region, peer->qp,
				 frame->op == FI_ATOMIC_READ ? MROCE_OP_READ : op);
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
		struct place place = locate(region, frame->address - region->base + at, element);

		update(&place, frame, writes ? payload + at : NULL,
		       compares ? payload + length + at : NULL, results + at);
	}
	count_access(region, peer, frame);
	mroce_outbox_send_with(peer, &answer, results, fetches ? length : 0);
	return true;
}
