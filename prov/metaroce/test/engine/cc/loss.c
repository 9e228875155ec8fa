/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/cc/loss.h"

#include <math.h>

#include "test/engine/fixture.h"

#define TRIP MROCE_MS
#define WINDOW_MOST 4000

static struct mroce_cc_loss loss;
static struct metaroce_cc_controls controls;
static double window;
static uint64_t round_began;

static void begin(void)
{
	mroce_cc_loss_init(&loss, 0);
	controls = (struct metaroce_cc_controls){0};
	window = WINDOW_MOST;
	round_began = MROCE_S;
}

TestSuite(loss_limit, .init = begin);

/* The rest of the algorithm would double the window in each round. */
static void take_round(struct metaroce_cc_signals signals)
{
	signals.last_evaluation = round_began;
	signals.now = round_began += TRIP;
	signals.srtt = TRIP;
	signals.window_limited = true;
	window = mroce_cc_loss_round(&loss, &signals, &controls, fmin(2 * window, WINDOW_MOST),
				     false);
}

/* A link that loses a share at random, and all beyond its capacity. Returns the mean loss rate. */
static double run(unsigned int rounds, double own, double capacity)
{
	double all_sent = 0;
	double all_lost = 0;

	while (rounds--) {
		bool trial = mroce_cc_loss_on_trial(&loss);
		double sent = trial ? (double)loss.trial_rate * TRIP / MROCE_S : window;
		double delivered = fmin(sent, capacity) * (1 - own);
		uint32_t singles = trial ? (uint32_t)(sent / 3 * own * (1 - own)) : 0;

		take_round((struct metaroce_cc_signals){.counts.delivered = (uint32_t)delivered,
							.lost = (uint32_t)(sent - delivered),
							.triples = {singles, singles, 0}});
		all_sent += sent;
		all_lost += sent - delivered;
	}
	return all_lost / all_sent;
}

Test(loss_limit, settles_just_above_the_capacity)
{
	run(100, 0, 1000);
	EXPECT(run(400, 0, 1000) < 0.03);
	EXPECT(window > 900 && window < 1200);
}

Test(loss_limit, is_lifted_when_the_capacity_returns)
{
	run(100, 0, 1000);
	run(80, 0, INFINITY);
	EXPECT(isinf(loss.limit));
}

Test(loss_limit, yields_to_the_links_own_loss_only_until_a_trial)
{
	run(100, 0.25, INFINITY);
	EXPECT(mroce_cc_loss_is_own(&loss) && window == WINDOW_MOST);
}

Test(loss_limit, a_belief_in_the_heaviest_loss_ends_with_that_loss)
{
	run(400, 0.4, INFINITY);
	EXPECT(mroce_cc_loss_is_own(&loss));
	run(600, 0, 1000);
	EXPECT(run(100, 0, 1000) < 0.03);
}

Test(loss_limit, ignores_the_fate_of_the_first_window)
{
	struct metaroce_cc_signals overflow = {.counts.delivered = 100, .lost = WINDOW_MOST - 100};

	mroce_cc_loss_init(&loss, WINDOW_MOST);
	take_round(overflow);
	EXPECT(isinf(loss.limit));
	take_round(overflow);
	EXPECT(window <= WINDOW_MOST / 4.0);
}

Test(loss_limit, a_pause_in_the_sending_is_no_heavy_loss)
{
	run(2, 0.01, INFINITY);
	take_round((struct metaroce_cc_signals){.counts.delivered = 40, .lost = 40});
	EXPECT(isinf(loss.limit));
}

Test(loss_limit, needless_resends_do_not_hide_later_losses)
{
	take_round((struct metaroce_cc_signals){.counts = {.delivered = 20, .spurious = 20}});
	take_round((struct metaroce_cc_signals){.lost = 20});
	EXPECT(isfinite(loss.limit));
}
