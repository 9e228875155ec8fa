/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/slots.h"

#include <stdlib.h>

void *mroce_slots_add(struct mroce_slots *slots, uint32_t id, size_t size)
{
	void *item;

	if (id >= slots->capacity) {
		uint32_t capacity = MROCE_MAX(2 * slots->capacity, id + 4);
		void **items = realloc(slots->items, capacity * sizeof(void *));

		if (!items)
			return NULL;
		slots->items = items;
		slots->capacity = capacity;
	}
	item = calloc(1, size);
	if (!item)
		return NULL;
	while (slots->count <= id)
		slots->items[slots->count++] = NULL;
	slots->items[id] = item;
	return item;
}

void mroce_slots_destroy(struct mroce_slots *slots)
{
	for (uint32_t id = 0; id < slots->count; id++)
		free(slots->items[id]);
	free(slots->items);
	*slots = (struct mroce_slots){0};
}
