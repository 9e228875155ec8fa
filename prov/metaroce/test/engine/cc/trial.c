/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/cc/trial.h"

#include "test/engine/fixture.h"

static struct mroce_cc_trial trial;
static struct mroce_cc_sample seen;

static void begin(void)
{
	mroce_cc_trial_begin(&trial, 100);
	seen = (struct mroce_cc_sample){0};
}

TestSuite(trial, .init = begin);

/* Repeats a round of 100 packets until there is a verdict, or for so many rounds. */
static enum mroce_cc_verdict after(unsigned int rounds, uint32_t lost,
				   struct metaroce_cc_triples triples, bool outlasted)
{
	struct metaroce_cc_signals signals = {
		.counts.delivered = 100 - lost, .lost = lost, .triples = triples};
	enum mroce_cc_verdict verdict = MROCE_CC_UNDECIDED;

	while (rounds-- && verdict == MROCE_CC_UNDECIDED) {
		seen.sent += 100;
		seen.lost += (float)lost;
		verdict = mroce_cc_trial_weigh(&trial, &signals, seen, 0.1F, outlasted);
	}
	return verdict;
}

#define TRIPLES(...) ((struct metaroce_cc_triples){__VA_ARGS__})

Test(trial, loss_that_takes_either_packet_alike_is_the_links_own)
{
	EXPECT_EQ(after(10, 10, TRIPLES(3, 3, 0), false), MROCE_CC_LINKS_OWN);
}

Test(trial, loss_that_prefers_the_second_packet_is_congestion)
{
	EXPECT_EQ(after(10, 10, TRIPLES(0, 5, 0), true), MROCE_CC_CONGESTION);
}

Test(trial, loss_of_whole_bursts_is_congestion_until_it_has_outlasted_a_fall)
{
	EXPECT_EQ(after(40, 9, TRIPLES(0, 0, 3), false), MROCE_CC_CONGESTION);
	begin();
	EXPECT_EQ(after(40, 9, TRIPLES(0, 0, 3), true), MROCE_CC_LINKS_OWN);
}

Test(trial, loss_that_the_triples_raise_is_congestion)
{
	EXPECT_EQ(after(2, 30, TRIPLES(7, 7, 0), true), MROCE_CC_CONGESTION);
}

Test(trial, ends_soon_after_the_loss_does)
{
	EXPECT_EQ(after(3, 14, TRIPLES(1, 2, 0), false), MROCE_CC_UNDECIDED);
	EXPECT_EQ(after(2, 0, TRIPLES(0, 0, 0), false), MROCE_CC_CONGESTION);
}

Test(trial, with_no_evidence_ends_too_and_believes_only_what_has_outlasted_a_fall)
{
	EXPECT_EQ(after(11, 2, TRIPLES(0, 0, 0), true), MROCE_CC_CONGESTION);
	begin();
	EXPECT_EQ(after(40, 10, TRIPLES(0, 0, 0), false), MROCE_CC_CONGESTION);
	begin();
	EXPECT_EQ(after(40, 10, TRIPLES(0, 0, 0), true), MROCE_CC_LINKS_OWN);
}
