/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A growing array of pointers, indexed by a small identifier. Zeroed memory is an empty one. */
#ifndef MROCE_SLOTS_H
#define MROCE_SLOTS_H

#include "util/base.h"

struct mroce_slots {
	void **items;
	/* One past the highest identifier in use. */
	uint32_t count;
	uint32_t capacity;
};

static inline void *mroce_slots_get(const struct mroce_slots *slots, uint32_t id)
{
	return id < slots->count ? slots->items[id] : NULL;
}

/* Fills an empty slot with size zeroed bytes; NULL without memory. */
void *mroce_slots_add(struct mroce_slots *slots, uint32_t id, size_t size);
/* Frees the items too. */
void mroce_slots_destroy(struct mroce_slots *slots);

#endif
