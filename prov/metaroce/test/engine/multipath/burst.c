/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/multipath/burst.h"

#include "test/engine/fixture.h"

/* One send holds 15 full packets. */
static const struct mroce_send_limits limits = {.packets = 64, .bytes = 65000, .sends = 4};
static struct mroce_round last_round = {
	.counts.delivered = 1, .bytes = MTU, .samples = 1, .window_limited = true};
static struct mroce_burst_signals signals = {
	.round = &last_round, .fwnd_max = 128, .mtu = MTU, .short_packets = 4};

static uint32_t burst_at(uint32_t qwnd, uint32_t in_flight, uint64_t rtt_us)
{
	struct mroce_burst burst;

	signals.qwnd = signals.granted = qwnd;
	last_round.in_flight_sum = in_flight;
	last_round.rtt_sum = rtt_us * MROCE_US;
	mroce_burst_init(&burst, &limits, 4);
	mroce_burst_update(&burst, &limits, &signals);
	return burst.packets;
}

Test(burst, follows_the_rate_in_whole_sends_up_to_a_quarter_of_the_window)
{
	EXPECT_EQ(burst_at(400, 400, 100000), 1);
	EXPECT_EQ(burst_at(400, 400, 4000), 4);
	EXPECT_EQ(burst_at(80, 400, 800), 15);
	EXPECT_EQ(burst_at(400, 400, 10), 60);
	EXPECT_EQ(burst_at(20, 20, 10), 5);
}

Test(burst, is_larger_where_the_host_is_the_limit)
{
	EXPECT_EQ(burst_at(400, 100, 2000), 2);
	last_round.window_limited = false;
	EXPECT_EQ(burst_at(400, 100, 2000), 10);
}

Test(burst, is_larger_once_a_whole_send_leaves_every_other_quantum)
{
	EXPECT_EQ(burst_at(400, 400, 2200), 7);
	EXPECT_EQ(burst_at(400, 400, 2000), 30);
}

Test(burst, is_at_least_half_a_send_where_the_window_holds_nothing_back)
{
	last_round.window_limited = false;
	EXPECT_EQ(burst_at(400, 10, 100000), 8);
	EXPECT_EQ(burst_at(20, 10, 100000), 5);
}

Test(burst, a_shared_receiver_gets_pairs_and_short_packets_go_together)
{
	signals.shared_receiver = true;
	EXPECT_EQ(burst_at(400, 400, 100000), 2);
	last_round.bytes = 64;
	EXPECT_EQ(burst_at(400, 400, 100000), signals.short_packets);
}
