/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What lies in the memory that two ends share. docs/shared-memory.md describes it. Both are on one
 * machine, so every field is in that machine's byte order. The peer can write any byte at any time:
 * read a value once, and check the copy.
 */
#ifndef MROCE_SHM_LAYOUT_H
#define MROCE_SHM_LAYOUT_H

#include <stdatomic.h>

#include "shm/shm.h"
#include "util/base.h"

/* The two sides come first, and a ring for each direction follows: the maker's, then the other. */
#define MROCE_SHM_SIDES_SIZE 4096U
/* A ring's size is a power of two between these. */
#define MROCE_SHM_RING_MIN (16U << 10)
#define MROCE_SHM_RING_MAX (256U << 10)
/* Records start on a cache line, so that a short one moves between cores as one. */
#define MROCE_SHM_LINE 64U
/* The most that one record has its reader pull. */
#define MROCE_SHM_PULL_MAX (1U << 20)

enum mroce_shm_urgency {
	/* A frame that was put. */
	MROCE_SHM_NEWS = 1,
	/* One end cannot go on until the other has seen it. */
	MROCE_SHM_URGENT,
};

enum {
	MROCE_SHM_LEFT = 1,
	MROCE_SHM_FAILED,
};

/* What one end tells the other. CPUs fetch lines in pairs, so the busy field has a pair alone. */
struct mroce_shm_side {
	/* It is done with the peer's ring up to here. */
	_Alignas(2 * MROCE_SHM_LINE) _Atomic uint32_t tail;
	/* Not 0 while it does not poll: the least urgency that wakes it. Who clears this, rings. */
	_Alignas(2 * MROCE_SHM_LINE) _Atomic uint32_t asleep;
	/* It has answered MROCE_SHM_NOT_READY, and would again. */
	_Atomic uint32_t not_ready;
	/* MROCE_SHM_LEFT or MROCE_SHM_FAILED: the buffers that its records name may be gone. */
	_Atomic uint32_t closed;
	/* Where in its own process it keeps the token of the invitation that was followed. */
	_Atomic uint64_t token_address;
};

enum mroce_shm_kind {
	/* Fills the rest of the ring, as the next record would not fit there. */
	MROCE_SHM_SKIP = 1,
	/* A frame's header, and then its whole payload or none of it. */
	MROCE_SHM_FRAME,
	/* The next bytes of the payload of the last frame. */
	MROCE_SHM_PAYLOAD,
	/* The body of these four starts with a struct mroce_shm_access. */
	MROCE_SHM_WRITE,
	MROCE_SHM_READ,
	MROCE_SHM_FETCH_ADD,
	MROCE_SHM_CMP_SWAP,
};

enum {
	/* In place of its bytes it has a list of struct mroce_shm_span, in the writer's process. */
	MROCE_SHM_PULL = 1 << 0,
	/* The writer waits for its answer, so the tail must pass it promptly. */
	MROCE_SHM_AWAITED = 1 << 1,
	/* It ends a Write with immediate. */
	MROCE_SHM_IMMEDIATE = 1 << 2,
	/* Flips each time that its lane goes back. */
	MROCE_SHM_EPOCH = 1 << 3,
};

/* The first eight bytes of a record, which are stored last and as one word. Zero means none. */
struct mroce_shm_label {
	/* Of the whole record, without its padding. */
	uint32_t size;
	uint8_t kind;
	uint8_t flags;
	uint8_t lane;
	/* The size of a frame's header. */
	uint8_t header;
};

enum mroce_shm_answer {
	MROCE_SHM_DONE,
	/* The key, the range or the access was wrong. */
	MROCE_SHM_DENIED,
	/*
	 * After these two the lane goes back: the reader ignores its records until the epoch flips,
	 * and the writer starts again from this one.
	 */
	MROCE_SHM_NOT_READY,
	MROCE_SHM_UNREADABLE,
};

struct mroce_shm_record {
	_Atomic uint64_t label;
	/* Of the frame's whole payload, or of the whole Write or Read. */
	_Atomic uint32_t length;
	/* The reader's, valid once its tail has passed. So are the results that it puts in body. */
	_Atomic uint32_t answer;
	uint8_t body[];
};

struct mroce_shm_access {
	/* Of the whole operation. */
	uint64_t address;
	uint32_t key;
	/* Of this record's piece within it. */
	uint32_t offset;
	uint32_t immediate;
	uint32_t reserved;
};

/* Follows the access of an atomic. The value found replaces the first field. */
struct mroce_shm_operands {
	uint64_t swap_add;
	uint64_t compare;
};

struct mroce_shm_span {
	uint64_t address;
	uint64_t length;
};

_Static_assert(2 * sizeof(struct mroce_shm_side) <= MROCE_SHM_SIDES_SIZE, "both sides must fit");
_Static_assert(ATOMIC_INT_LOCK_FREE == 2 && ATOMIC_LLONG_LOCK_FREE == 2,
	       "a lock would not be shared with the other process");

static inline size_t mroce_shm_memory_size(uint32_t ring_size)
{
	return MROCE_SHM_SIDES_SIZE + 2 * (size_t)ring_size;
}

#endif
