/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Virtual time. It counts picoseconds, as an ACK crosses a fast link in about a nanosecond. */
#ifndef MROCE_SIM_CLOCK_H
#define MROCE_SIM_CLOCK_H

#include "util/base.h"

#define MROCE_SIM_NS 1000ULL
#define MROCE_SIM_US (1000 * MROCE_SIM_NS)
#define MROCE_SIM_MS (1000 * MROCE_SIM_US)
#define MROCE_SIM_S (1000 * MROCE_SIM_MS)

struct mroce_sim_event {
	uint64_t at;
	void (*run)(void *object);
	void *object;
};

/* Zeroed memory is a clock at time 0. */
struct mroce_sim_clock {
	uint64_t now;
	uint64_t events_run;
	/* Set by whatever fails to allocate. The clock then stands still. */
	bool out_of_memory;
	struct mroce_sim_event *heap;
	size_t count;
	size_t capacity;
};

void mroce_sim_clock_destroy(struct mroce_sim_clock *clock);
/* A time in the past means now. Returns false if there is no memory. */
bool mroce_sim_clock_schedule(struct mroce_sim_clock *clock, uint64_t at, void (*run)(void *object),
			      void *object);
/* Runs the next event; if none is due by until, moves the time there and returns false. */
bool mroce_sim_clock_step(struct mroce_sim_clock *clock, uint64_t until);

/* A wake-up that may be asked for many times. It must live as long as the clock runs. */
struct mroce_sim_timer {
	struct mroce_sim_clock *clock;
	void (*fire)(struct mroce_sim_timer *timer);
	uint64_t at;
};

void mroce_sim_timer_init(struct mroce_sim_timer *timer, struct mroce_sim_clock *clock,
			  void (*fire)(struct mroce_sim_timer *timer));
/* Does nothing if the timer is already set to fire by then. */
void mroce_sim_timer_arm(struct mroce_sim_timer *timer, uint64_t at);

#endif
