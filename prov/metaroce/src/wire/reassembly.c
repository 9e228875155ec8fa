/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "wire/reassembly.h"

#include <errno.h>
#include <string.h>

/* A packet's fragments leave together by one path, so one that is this late has been lost. */
#define LIFETIME (250 * MROCE_MS)
#define SPARE_PARTIALS 16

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
			     const struct mroce_fragment *fragment, uint64_t now)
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

int mroce_reassembly_add(struct mroce_reassembly *reassembly, const struct mroce_packet *packet,
			 bool marked, uint64_t now, struct mroce_reassembled *whole)
{
	struct mroce_fragment fragment;
	struct partial *partial;

	if (!mroce_fragment_decode(&fragment, packet))
		return -EBADMSG;
	tidy(reassembly, now);
	partial = find(reassembly, packet);
	partial = partial ? partial : begin(reassembly, packet, &fragment, now);
	if (!partial)
		return -ENOMEM;
	if (fragment.length != partial->length || fragment.count != partial->count)
		return -EBADMSG;
	memcpy(partial->bytes + fragment.offset, fragment.data, fragment.size);
	partial->marked |= marked;
	partial->missing &= ~(1U << fragment.index);
	if (partial->missing)
		return -EAGAIN;
	/* At the head, where the next call looks first. */
	mroce_list_remove(&partial->link);
	mroce_list_prepend(&reassembly->partials, &partial->link);
	*whole = (struct mroce_reassembled){partial->bytes, partial->length, partial->marked};
	return 0;
}
