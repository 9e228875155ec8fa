/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One direction's records, between one writer and one reader. The reader polls the label of the
 * next record, and the writer keeps that label zero until the record is whole. So a short record
 * costs one cache line, and a writer that dies in mid-record leaves nothing to be seen.
 */
#ifndef MROCE_SHM_RING_H
#define MROCE_SHM_RING_H

#include <string.h>

#include "shm/layout.h"

/* One end's own view. Positions count bytes since the start, modulo 2^32. */
struct mroce_ring {
	uint8_t *bytes;
	uint32_t size;
	/* Of the next record to write, or to read. */
	uint32_t head;
	/* The reader's tail, as the writer has taken it in or as the reader has published it. */
	uint32_t tail;
	/* The writer's: a position past the head whose label is zero already. */
	uint32_t cleared;
};

static inline uint32_t mroce_ring_padded(size_t size)
{
	return (uint32_t)(size + MROCE_SHM_LINE - 1) & ~(MROCE_SHM_LINE - 1);
}

static inline struct mroce_shm_record *mroce_ring_at(const struct mroce_ring *ring,
						     uint32_t position)
{
	return (struct mroce_shm_record *)(void *)(ring->bytes + (position & (ring->size - 1)));
}

static inline uint32_t mroce_ring_to_end(const struct mroce_ring *ring)
{
	return ring->size - (ring->head & (ring->size - 1));
}

/* What the writer may fill, less the line of the zero label that must follow. */
static inline uint32_t mroce_ring_room(const struct mroce_ring *ring)
{
	return ring->size - (ring->head - ring->tail) - MROCE_SHM_LINE;
}

/* Whether the reader's tail can have come to this position. */
static inline bool mroce_ring_holds(const struct mroce_ring *ring, uint32_t position)
{
	return position - ring->tail <= ring->head - ring->tail && !(position % MROCE_SHM_LINE);
}

static inline void mroce_ring_clear(const struct mroce_ring *ring, uint32_t position)
{
	atomic_store_explicit(&mroce_ring_at(ring, position)->label, 0, memory_order_relaxed);
}

/* Shows the reader the record at the head, for which there is room. */
static inline void mroce_ring_publish(struct mroce_ring *ring, struct mroce_shm_label label)
{
	uint32_t span = mroce_ring_padded(label.size);
	uint64_t word;

	memcpy(&word, &label, sizeof(word));
	if (ring->cleared != ring->head + span)
		mroce_ring_clear(ring, ring->head + span);
	atomic_store_explicit(&mroce_ring_at(ring, ring->head)->label, word, memory_order_release);
	ring->cleared = ring->head += span;
	/* The next record is likely as long, and then need not wait for the line behind it. */
	if (span <= mroce_ring_room(ring))
		mroce_ring_clear(ring, ring->cleared += span);
}

/* The place for a record of this size, or NULL if the ring is too full. */
static inline struct mroce_shm_record *mroce_ring_reserve(struct mroce_ring *ring, size_t size)
{
	uint32_t span = mroce_ring_padded(size);
	uint32_t skip = span > mroce_ring_to_end(ring) ? mroce_ring_to_end(ring) : 0;

	if (skip + span > mroce_ring_room(ring))
		return NULL;
	if (skip)
		mroce_ring_publish(ring,
				   (struct mroce_shm_label){.size = skip, .kind = MROCE_SHM_SKIP});
	return mroce_ring_at(ring, ring->head);
}

/* Whether a record waits for the reader. Its label is still to be checked. */
static inline bool mroce_ring_peek(const struct mroce_ring *ring, struct mroce_shm_label *label)
{
	uint64_t word = atomic_load(&mroce_ring_at(ring, ring->head)->label);

	memcpy(label, &word, sizeof(word));
	return word;
}

#endif
