/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/cc/drain.h"

#include <math.h>

#include "util/base.h"

#define ROUNDS 4
/* In rounds, but never below a time. The first is short, as a QP may start behind a queue. */
#define FIRST_PERIOD 8
#define PERIOD 64
#define PERIOD_MIN (400 * MROCE_MS)
/* With no queue, the mean RTT lies about three deviations above the least, and seldom five. */
#define MEAN_DEVIATIONS 3
#define MOST_DEVIATIONS 5
/* A drain goes a little past the least RTT, or one that is too high could never be corrected. */
#define SHALLOWEST 0.9
#define DEEPEST 0.25

void mroce_cc_drain_init(struct mroce_cc_drain *drain, const struct metaroce_cc_signals *signals)
{
	*drain = (struct mroce_cc_drain){
		.began_at = signals->now,
		.least = {UINT32_MAX, signals->min_rtt ? (uint32_t)signals->min_rtt : UINT32_MAX}};
}

/* So many deviations of the RTT, but no path is believed to vary by more than its length. */
static double variation(const struct mroce_cc_drain *drain,
			const struct metaroce_cc_signals *signals, double deviations)
{
	return deviations * fmin(drain->noise, (double)signals->min_rtt / MOST_DEVIATIONS);
}

double mroce_cc_drain_delay(const struct mroce_cc_drain *drain,
			    const struct metaroce_cc_signals *signals)
{
	/* The target delay is free already. */
	double own =
		fmax(variation(drain, signals, MOST_DEVIATIONS) - (double)signals->target_delay, 0);

	return fmax((double)signals->round_mean_rtt - (double)signals->min_rtt - own, 0);
}

/*
 * The queue empties only if all of its senders drain at once. So each begins the sooner, the deeper
 * a dip it sees in the delay, and they fall in step without a common clock.
 */
static bool is_due(const struct mroce_cc_drain *drain, const struct metaroce_cc_signals *signals,
		   double delay)
{
	uint64_t round = signals->now - signals->last_evaluation;
	uint64_t period = MROCE_MAX(round * (drain->has_run ? PERIOD : FIRST_PERIOD), PERIOD_MIN);
	double elapsed = (double)(signals->now - drain->began_at) / (double)period;

	return drain->usual_delay > (double)signals->target_delay && elapsed >= 0.25 &&
	       delay <= elapsed * drain->usual_delay;
}

static void begin(struct mroce_cc_drain *drain, const struct metaroce_cc_signals *signals)
{
	double least = (double)signals->min_rtt;
	double empty_rtt = least + variation(drain, signals, MEAN_DEVIATIONS);
	double full_rtt = least + drain->usual_delay;

	drain->began_at = signals->now;
	drain->rounds = ROUNDS;
	drain->has_run = true;
	drain->fraction = (float)fmax(SHALLOWEST * fmin(empty_rtt / full_rtt, 1), DEEPEST);
}

/* One drain that others did not join must not raise the least RTT, so two periods count. */
static void end(struct mroce_cc_drain *drain, struct metaroce_cc_controls *controls)
{
	uint32_t least = MROCE_MIN(drain->least[0], drain->least[1]);

	controls->min_rtt = least;
	drain->least[1] = drain->least[0];
	drain->least[0] = UINT32_MAX;
}

void mroce_cc_drain_round(struct mroce_cc_drain *drain, const struct metaroce_cc_signals *signals,
			  struct metaroce_cc_controls *controls, double window)
{
	double delay = (double)signals->round_mean_rtt - (double)signals->min_rtt;

	if (!signals->round_min_rtt)
		return;
	drain->least[0] = (uint32_t)MROCE_MIN(drain->least[0], signals->round_min_rtt);
	if (drain->rounds) {
		if (!--drain->rounds)
			end(drain, controls);
		return;
	}
	/* A drain itself moves the RTT, so its rounds are left out. */
	drain->noise += ((float)signals->mdev - drain->noise) / 4;
	/* The deviation starts as a guess of half the RTT, which must not hide the first queue. */
	drain->noise = fminf(drain->noise, 3 * (float)signals->mdev);
	/* A window that is mostly empty has nothing to take out, and its peer may just be slow. */
	if (!signals->window_limited || signals->in_flight + 1 < window / 2)
		return;
	drain->usual_delay += (float)(delay - drain->usual_delay) / 8;
	if (is_due(drain, signals, delay))
		begin(drain, signals);
}
