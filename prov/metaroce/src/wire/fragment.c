/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "wire/fragment.h"

#include <errno.h>

#include "util/iov.h"
#include "wire/batch.h"
#include "wire/bytes.h"

/* A packet's fragments leave together by one path, so one that is this late has been lost. */
#define LIFETIME (250 * MROCE_MS)
#define SPARE_PARTIALS 16

struct fragment {
	uint8_t index;
	uint8_t count;
	/* Of the whole packet; at most MROCE_FRAGMENTED_MAX. */
	uint16_t length;
	/* The place of its share, which lies within length. */
	uint32_t offset;
	uint32_t size;
};

struct partial {
	struct mroce_map_node node;
	struct mroce_list link;
	uint64_t begun_at;
	/* A bit for each fragment that has yet to come. */
	uint32_t missing;
	uint16_t id;
	uint16_t length;
	uint8_t count;
	bool marked;
	uint8_t bytes[MROCE_FRAGMENTED_MAX];
};

static uint32_t share_of(uint32_t length, uint32_t count)
{
	uint32_t share = (length + count - 1) / count;

	return share + mroce_padding(share);
}

uint32_t mroce_fragments_add(struct mroce_batch *batch, const struct mroce_route *route,
			     const struct mroce_packet *packet, const struct iovec *payload,
			     size_t count, uint16_t id, uint32_t datagram_limit)
{
	/* The packet's padding, and what rounding adds to each share. */
	static const uint8_t zeroes[4 * (MROCE_FRAGMENTS_MAX + 1)];
	uint8_t headers[MROCE_DATA_HEADER_MAX];
	uint32_t head = (uint32_t)mroce_packet_encode_headers(packet, headers);
	uint32_t length = head + packet->payload_length + mroce_padding(packet->payload_length);
	uint32_t largest_share = (datagram_limit - MROCE_FRAGMENT_OVERHEAD) & ~3U;
	uint32_t fragments = (length + largest_share - 1) / largest_share;
	uint32_t share = share_of(length, fragments);
	struct iovec whole[MROCE_FRAGMENT_SOURCE_IOVS + 2] = {{headers, head}};
	struct mroce_packet fragment = {.opcode = MROCE_CONTROL,
					.dst_qp = packet->dst_qp,
					.src_qp = packet->src_qp,
					.control = {.type = MROCE_CONTROL_FRAGMENT,
						    .id = id,
						    .timestamp = packet->data.timestamp},
					.payload_length = MROCE_FRAGMENT_HEADER + share};

	memcpy(&whole[1], payload, count * sizeof(*payload));
	whole[count + 1] = (struct iovec){(void *)zeroes, sizeof(zeroes)};
	for (size_t i = 0; i < fragments; i++) {
		uint8_t prefix[] = {(uint8_t)i, (uint8_t)fragments, (uint8_t)(length >> 8),
				    (uint8_t)length};
		struct iovec pieces[1 + MROCE_COUNT(whole)] = {{prefix, sizeof(prefix)}};
		size_t slices = mroce_iov_slice(whole, count + 2, i * share, share, pieces + 1);

		mroce_batch_add(batch, route, &fragment, pieces, 1 + slices);
	}
	return fragments;
}

/* False if it is malformed. */
static bool decode(struct fragment *fragment, const struct mroce_packet *packet)
{
	const uint8_t *at = packet->payload;
	uint32_t share;

	if (packet->payload_length < MROCE_FRAGMENT_HEADER)
		return false;
	fragment->index = mroce_get8(&at);
	fragment->count = mroce_get8(&at);
	fragment->length = mroce_get16(&at);
	if (fragment->index >= fragment->count || fragment->count > MROCE_FRAGMENTS_MAX ||
	    fragment->length > MROCE_FRAGMENTED_MAX)
		return false;
	share = share_of(fragment->length, fragment->count);
	fragment->offset = fragment->index * share;
	if (fragment->offset >= fragment->length ||
	    packet->payload_length < MROCE_FRAGMENT_HEADER + share)
		return false;
	fragment->size = MROCE_MIN(share, fragment->length - fragment->offset);
	return true;
}

void mroce_reassembly_init(struct mroce_reassembly *reassembly, uint64_t *dropped)
{
	*reassembly = (struct mroce_reassembly){0};
	reassembly->dropped = dropped;
	mroce_list_init(&reassembly->partials);
	mroce_pool_init(&reassembly->pool, sizeof(struct partial), SPARE_PARTIALS);
}

static void release(struct mroce_reassembly *reassembly, struct partial *partial)
{
	mroce_map_remove(&reassembly->map, &partial->node);
	mroce_list_remove(&partial->link);
	mroce_pool_put(&reassembly->pool, partial);
}

void mroce_reassembly_destroy(struct mroce_reassembly *reassembly)
{
	mroce_list_for_each (&reassembly->partials, partial, struct partial, link)
		release(reassembly, partial);
	mroce_map_destroy(&reassembly->map);
	mroce_pool_destroy(&reassembly->pool);
}

/* Frees the packet that the last call completed, and those that never will be. */
static void tidy(struct mroce_reassembly *reassembly, uint64_t now)
{
	mroce_list_for_each (&reassembly->partials, oldest, struct partial, link) {
		if (oldest->missing && now - oldest->begun_at < LIFETIME &&
		    reassembly->map.count <= MROCE_REASSEMBLY_LIMIT)
			break;
		*reassembly->dropped += oldest->missing != 0;
		release(reassembly, oldest);
	}
}

/* The identifier tells apart the packets of a burst, which share their timestamp. */
static uint64_t key_of(const struct mroce_packet *packet)
{
	return (uint64_t)packet->dst_qp << 32 | (packet->control.timestamp ^ packet->control.id);
}

static struct partial *find(const struct mroce_reassembly *reassembly,
			    const struct mroce_packet *packet)
{
	struct mroce_map_node *node = mroce_map_find(&reassembly->map, key_of(packet));

	for (; node; node = mroce_map_find_next(node)) {
		struct partial *partial = MROCE_CONTAINER(node, struct partial, node);

		if (partial->id == packet->control.id)
			return partial;
	}
	return NULL;
}

static struct partial *begin(struct mroce_reassembly *reassembly, const struct mroce_packet *packet,
			     const struct fragment *fragment, uint64_t now)
{
	struct partial *partial = mroce_pool_get(&reassembly->pool);

	if (!partial)
		return NULL;
	partial->begun_at = now;
	partial->missing = (1U << fragment->count) - 1;
	partial->id = packet->control.id;
	partial->length = fragment->length;
	partial->count = fragment->count;
	partial->marked = false;
	mroce_map_insert(&reassembly->map, &partial->node, key_of(packet));
	mroce_list_append(&reassembly->partials, &partial->link);
	return partial;
}

/* Fragments may carry nothing but a data packet of their own QP. */
static bool unwrap(struct mroce_packet *whole, const struct partial *partial,
		   const struct mroce_packet *fragment)
{
	return mroce_packet_parse(whole, partial->bytes, partial->length) == MROCE_DECODED &&
	       (mroce_opcode_headers(whole->opcode) & MROCE_HAS_METH) &&
	       whole->dst_qp == fragment->dst_qp && whole->src_qp == fragment->src_qp;
}

int mroce_reassembly_add(struct mroce_reassembly *reassembly, const struct mroce_packet *packet,
			 bool *marked, uint64_t now, struct mroce_packet *whole)
{
	struct fragment fragment;
	struct partial *partial;

	if (!decode(&fragment, packet))
		return -EBADMSG;
	tidy(reassembly, now);
	partial = find(reassembly, packet);
	partial = partial ? partial : begin(reassembly, packet, &fragment, now);
	if (!partial)
		return -ENOMEM;
	if (fragment.length != partial->length || fragment.count != partial->count)
		return -EBADMSG;
	memcpy(partial->bytes + fragment.offset, packet->payload + MROCE_FRAGMENT_HEADER,
	       fragment.size);
	partial->marked |= *marked;
	partial->missing &= ~(1U << fragment.index);
	if (partial->missing)
		return -EAGAIN;
	/* At the head, where the next call looks first. */
	mroce_list_remove(&partial->link);
	mroce_list_prepend(&reassembly->partials, &partial->link);
	*marked = partial->marked;
	return unwrap(whole, partial, packet) ? 0 : -EBADMSG;
}
