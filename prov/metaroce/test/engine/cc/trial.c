/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/cc/trial.h"

#include "test/engine/fixture.h"

#define HARMLESS 0.03

static struct mroce_cc_trials trials;

static void begin(void)
{
	trials = (struct mroce_cc_trials){0};
}

TestSuite(trial, .init = begin);

/* A trial that repeats a round of 100 packets until there is a verdict, or for so many rounds. */
static enum mroce_cc_verdict after(unsigned int rounds, float lost,
				   struct metaroce_cc_triples triples)
{
	enum mroce_cc_verdict verdict = MROCE_CC_UNDECIDED;
	struct mroce_cc_sample seen = {0};

	while (rounds-- && verdict == MROCE_CC_UNDECIDED) {
		seen = (struct mroce_cc_sample){seen.sent + 100, seen.lost + lost, seen.trips + 1};
		verdict = mroce_cc_trial_round(&trials, triples, seen, HARMLESS);
	}
	return verdict;
}

#define TRIPLES(...) ((struct metaroce_cc_triples){__VA_ARGS__})

Test(trial, loss_that_takes_either_packet_alike_is_the_links_own_once_it_has_lasted)
{
	EXPECT_EQ(after(7, 10, TRIPLES(3, 3, 0)), MROCE_CC_UNDECIDED);
	EXPECT_EQ(after(8, 10, TRIPLES(3, 3, 0)), MROCE_CC_LINKS_OWN);
	EXPECT_EQ(trials.proofs, 1);
}

Test(trial, a_few_rounds_of_a_large_window_prove_nothing)
{
	EXPECT_EQ(mroce_cc_trial_round(&trials, TRIPLES(300, 300, 30),
				       (struct mroce_cc_sample){10000, 1000, 2}, HARMLESS),
		  MROCE_CC_UNDECIDED);
}

Test(trial, loss_that_prefers_the_second_packet_is_congestion)
{
	EXPECT_EQ(after(3, 10, TRIPLES(0, 5, 0)), MROCE_CC_CONGESTION);
	EXPECT_EQ(trials.doubts, 1);
}

Test(trial, what_the_last_one_saw_still_counts)
{
	after(1, 30, TRIPLES(0, 20, 0));
	EXPECT_EQ(after(8, 10, TRIPLES(3, 3, 0)), MROCE_CC_UNDECIDED);
}

Test(trial, loss_of_whole_bursts_is_the_links_own)
{
	EXPECT_EQ(after(8, 9, TRIPLES(0, 0, 3)), MROCE_CC_LINKS_OWN);
}

Test(trial, loss_in_short_runs_is_congestion_until_it_has_outlasted_every_verdict)
{
	for (unsigned int i = 0; i < MROCE_CC_REPEATS_MOST; i++)
		EXPECT_EQ(after(32, 12, TRIPLES(2, 2, 2)), MROCE_CC_CONGESTION);
	EXPECT_EQ(after(32, 12, TRIPLES(2, 2, 2)), MROCE_CC_LINKS_OWN);
	EXPECT_EQ(trials.doubts, 0);
}

Test(trial, loss_of_third_packets_alone_is_congestion)
{
	EXPECT_EQ(after(32, 10, TRIPLES(0, 0, 0)), MROCE_CC_CONGESTION);
}

Test(trial, more_loss_than_any_link_has_is_congestion)
{
	EXPECT_EQ(after(3, 60, TRIPLES(8, 8, 12)), MROCE_CC_CONGESTION);
}

Test(trial, ends_soon_if_sending_less_ends_the_loss)
{
	after(8, 10, TRIPLES(3, 3, 0));
	EXPECT_EQ(after(4, 0, TRIPLES(0, 0, 0)), MROCE_CC_LOSS_GONE);
	EXPECT(!trials.proofs && !trials.doubts);
}
