/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/cc/budget.h"

#include "test/engine/fixture.h"

/* Two initial windows. */
#define LEAST 128

static const struct mroce_window window = {.settings = &settings, .mtu = MTU};
static struct mroce_budget budget = {.port_count = 1};
static struct mroce_budget_share busy, other;

static bool admits(const struct mroce_budget_share *share)
{
	return mroce_budget_admits(&budget, share, &window, 1, now);
}

static void spend(void)
{
	fixture_init();
	EXPECT(admits(&busy));
	mroce_budget_set_share(&budget, &busy, LEAST, false);
}

TestSuite(budget, .init = spend);

Test(budget, holds_back_other_qps_until_an_ack_frees_some)
{
	EXPECT(admits(&busy) && !admits(&other) && budget.blocked);
	mroce_budget_set_share(&budget, &busy, LEAST - 1, false);
	EXPECT(!budget.blocked && admits(&other));
}

Test(budget, a_silent_peer_lets_others_trickle_and_then_does_not_count)
{
	EXPECT(!admits(&other));
	now += settings.rto_min;
	mroce_budget_expire(&budget, now);
	EXPECT(!budget.blocked && admits(&other) && !admits(&other));
	mroce_budget_set_share(&budget, &busy, LEAST, true);
	EXPECT(admits(&other) && admits(&other));
}

/* Returns the limit after one round of 100 packets. */
static double round_with(uint32_t queueing, uint32_t marked)
{
	struct mroce_feedback feedback = {
		.acked = 100, .marked = marked, .rtt = RTT + queueing, .srtt = RTT, .min_rtt = RTT};

	now += RTT;
	mroce_budget_feedback(&budget, &window, feedback, now - RTT, now);
	return budget.limit;
}

Test(budget, grows_only_while_it_limits_and_shrinks_with_marks_or_delay)
{
	double limit;

	EXPECT(round_with(0, 0) == LEAST && !admits(&other));
	limit = round_with(0, 0);
	EXPECT(limit == 2 * LEAST);
	EXPECT(round_with(0, 10) < limit);
	for (int i = 0; i < 10; i++)
		limit = round_with(10 * MROCE_MS, 0);
	EXPECT(limit == LEAST);
}
