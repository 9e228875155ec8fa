/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A congestion control plug-in after Swift, as §6.2 sketches it: the engine's baseline adds to the
 * window while the delay is below the target, and this cuts it once a round trip while it is above.
 *
 *   cc -shared -fPIC -o example.so example.c
 *   metaroce sim --cc ./example.so --hosts 16 --pattern incast
 *   FI_METAROCE_CC=$PWD/example.so mpirun ...
 */
#include <metaroce/cc.h>
#include <stddef.h>

#define DEEPEST_CUT 0.5
/* Our use of the device's counters. */
#define COUNTER_CUTS 0

struct state {
	double epsilon;
};

_Static_assert(sizeof(struct state) <= METAROCE_CC_STATE_SIZE, "the state must fit");

static void start(void *memory, const struct metaroce_cc_signals *signals,
		  struct metaroce_cc_controls *controls)
{
	struct state *state = memory;

	(void)signals;
	state->epsilon = controls->epsilon;
	/* Delay takes the place of marks. The response to loss stays the baseline's. */
	controls->beta = 0;
}

static void evaluate(void *memory, const struct metaroce_cc_signals *signals,
		     struct metaroce_cc_controls *controls)
{
	const struct state *state = memory;
	uint64_t target = signals->min_rtt + signals->target_delay;
	double ratio;

	if (signals->round_mean_rtt <= target) {
		controls->epsilon = state->epsilon;
		return;
	}
	ratio = (double)target / (double)signals->round_mean_rtt;
	controls->qwnd *= ratio > DEEPEST_CUT ? ratio : DEEPEST_CUT;
	controls->epsilon = 0;
	signals->counters[COUNTER_CUTS]++;
}

const struct metaroce_cc_ops *metaroce_cc_entry(uint32_t version)
{
	static const struct metaroce_cc_ops ops = {.version = METAROCE_CC_VERSION,
						   .name = "example",
						   .start = start,
						   .evaluate = evaluate};

	return version == METAROCE_CC_VERSION ? &ops : NULL;
}
