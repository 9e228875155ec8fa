/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "sim/clock.h"

#include <stdlib.h>

/* Four children halve the depth of the heap, and lie in two cache lines. */
#define ARITY 4

void mroce_sim_clock_destroy(struct mroce_sim_clock *clock)
{
	free(clock->heap);
}

static bool grow(struct mroce_sim_clock *clock)
{
	size_t capacity = MROCE_MAX(2 * clock->capacity, 256);
	struct mroce_sim_event *heap = realloc(clock->heap, capacity * sizeof(*heap));

	if (!heap) {
		clock->out_of_memory = true;
		return false;
	}
	clock->heap = heap;
	clock->capacity = capacity;
	return true;
}

bool mroce_sim_clock_schedule(struct mroce_sim_clock *clock, uint64_t at, void (*run)(void *object),
			      void *object)
{
	size_t slot = clock->count;

	if (slot == clock->capacity && !grow(clock))
		return false;
	clock->count++;
	at = MROCE_MAX(at, clock->now);
	while (slot && clock->heap[(slot - 1) / ARITY].at > at) {
		clock->heap[slot] = clock->heap[(slot - 1) / ARITY];
		slot = (slot - 1) / ARITY;
	}
	clock->heap[slot] = (struct mroce_sim_event){at, run, object};
	return true;
}

static void remove_first(struct mroce_sim_clock *clock)
{
	struct mroce_sim_event *heap = clock->heap;
	size_t count = --clock->count;
	size_t slot = 0;

	for (size_t first = 1; first < count; first = slot * ARITY + 1) {
		size_t end = MROCE_MIN(first + ARITY, count);
		size_t least = first;

		for (size_t child = first + 1; child < end; child++)
			least = heap[child].at < heap[least].at ? child : least;
		if (heap[least].at >= heap[count].at)
			break;
		heap[slot] = heap[least];
		slot = least;
	}
	heap[slot] = heap[count];
}

bool mroce_sim_clock_step(struct mroce_sim_clock *clock, uint64_t until)
{
	struct mroce_sim_event event;

	if (clock->out_of_memory)
		return false;
	if (!clock->count || clock->heap[0].at > until) {
		clock->now = MROCE_MAX(clock->now, until);
		return false;
	}
	event = clock->heap[0];
	__builtin_prefetch(event.object);
	remove_first(clock);
	clock->now = event.at;
	clock->events_run++;
	event.run(event.object);
	return true;
}

void mroce_sim_timer_init(struct mroce_sim_timer *timer, struct mroce_sim_clock *clock,
			  void (*fire)(struct mroce_sim_timer *timer))
{
	*timer = (struct mroce_sim_timer){.clock = clock, .fire = fire, .at = MROCE_NEVER};
}

/* The events of settings that an earlier one replaced stay in the heap, and end here. */
static void timer_event(void *object)
{
	struct mroce_sim_timer *timer = object;

	if (timer->at != timer->clock->now)
		return;
	timer->at = MROCE_NEVER;
	timer->fire(timer);
}

void mroce_sim_timer_arm(struct mroce_sim_timer *timer, uint64_t at)
{
	at = MROCE_MAX(at, timer->clock->now);
	if (at < timer->at && mroce_sim_clock_schedule(timer->clock, at, timer_event, timer))
		timer->at = at;
}
