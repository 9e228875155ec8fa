/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/timers.h"

#include <errno.h>
#include <stdlib.h>

static void place(struct mroce_timers *timers, struct mroce_timer *timer, size_t index)
{
	timers->heap[index] = timer;
	timer->index = index;
}

void mroce_timers_set(struct mroce_timers *timers, struct mroce_timer *timer, uint64_t at)
{
	struct mroce_timer **heap = timers->heap;
	size_t index = timer->index;

	timer->at = at;
	while (index && heap[(index - 1) / 2]->at > at) {
		place(timers, heap[(index - 1) / 2], index);
		index = (index - 1) / 2;
	}
	for (size_t child; (child = 2 * index + 1) < timers->count; index = child) {
		if (child + 1 < timers->count && heap[child + 1]->at < heap[child]->at)
			child++;
		if (heap[child]->at >= at)
			break;
		place(timers, heap[child], index);
	}
	place(timers, timer, index);
}

int mroce_timers_add(struct mroce_timers *timers, struct mroce_timer *timer)
{
	if (timers->count == timers->capacity) {
		size_t capacity = MROCE_MAX(2 * timers->capacity, 4);
		void *heap = realloc(timers->heap, capacity * sizeof(struct mroce_timer *));

		if (!heap)
			return -ENOMEM;
		timers->heap = heap;
		timers->capacity = capacity;
	}
	timer->at = MROCE_NEVER;
	place(timers, timer, timers->count++);
	return 0;
}

void mroce_timers_remove(struct mroce_timers *timers, struct mroce_timer *timer)
{
	struct mroce_timer *last = timers->heap[--timers->count];

	if (last == timer)
		return;
	last->index = timer->index;
	mroce_timers_set(timers, last, last->at);
}

void mroce_timers_destroy(struct mroce_timers *timers)
{
	free(timers->heap);
	*timers = (struct mroce_timers){0};
}
