/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A min-heap of deadlines. Room is reserved ahead, so that setting a timer cannot fail. */
#ifndef MROCE_TIMERS_H
#define MROCE_TIMERS_H

#include "util/base.h"

struct mroce_timer {
	uint64_t at;
	size_t index;
};

/* Zeroed memory is an empty heap. */
struct mroce_timers {
	struct mroce_timer **heap;
	size_t count;
	size_t capacity;
};

void mroce_timers_destroy(struct mroce_timers *timers);
/* The timer joins at MROCE_NEVER. Returns 0 or -ENOMEM. */
int mroce_timers_add(struct mroce_timers *timers, struct mroce_timer *timer);
void mroce_timers_remove(struct mroce_timers *timers, struct mroce_timer *timer);
void mroce_timers_set(struct mroce_timers *timers, struct mroce_timer *timer, uint64_t at);

static inline uint64_t mroce_timers_next(const struct mroce_timers *timers)
{
	return timers->count ? timers->heap[0]->at : MROCE_NEVER;
}

/* The earliest timer, if it is due. It stays so until it is set again. */
static inline struct mroce_timer *mroce_timers_due(const struct mroce_timers *timers, uint64_t now)
{
	return timers->count && timers->heap[0]->at <= now ? timers->heap[0] : NULL;
}

#endif
