/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Receiver-driven rate limiting (§6.3) and the desired rate (§8.2.1). */
#include "test/engine/qp/peer.h"

/* At this round trip, each Gbit/s is ten packets. */
#define TRIP 81920

RIG_SUITE(rate);

static struct ack_fields hint(uint16_t gbps)
{
	return (struct ack_fields){.gbps = gbps, .rtt = TRIP};
}

/* Gives the window, once the peer has repeated a target rate for a long while. */
static uint32_t settle_at(uint16_t gbps)
{
	set("epsilon", "8");
	fill_flow(32);
	for (int round = 0; round < 30; round++, rig.now += TRIP)
		ack_singly(0, qp_info().in_flight, hint(gbps));
	return qp_info().qwnd;
}

/* Flow 0 alone has this window; the peer has asked for 1 Gbit/s, so QWND_max is 10. */
static void exceed(unsigned int packets)
{
	set("omega", "0");
	fill_flow(packets);
	ack_singly(0, 1, hint(1));
	EXPECT_EQ(qp_info().qwnd, packets);
}

TEST_BOTH(rate, the_window_settles_at_the_target_rate)
{
	EXPECT_EQ(settle_at(5), 50);
	EXPECT_EQ(qp_info().target_gbps, 5);
}

/* The window follows the smoothed RTT, so a queue does not take the rate below the target. */
TEST_BOTH(rate, also_when_the_rtt_has_grown)
{
	set("skip_high_rtt", "off");
	settle_at(2);
	for (int round = 0; round < 30; round++, rig.now += 2 * TRIP)
		ack_singly(0, qp_info().in_flight, (struct ack_fields){.gbps = 2, .rtt = 2 * TRIP});
	EXPECT_WITHIN(qp_info().qwnd, 39, 40);
}

TEST_BOTH(rate, our_own_peers_target_leaves_a_millisecond_for_its_host)
{
	rig.peer.features = MROCE_FEATURES_IMPLIED;
	set("fwnd_max", "256");
	EXPECT_EQ(settle_at(1), (TRIP + MROCE_MS) / (8 * MTU));
}

TEST_BOTH(rate, unless_omega_is_set)
{
	rig.peer.features = MROCE_FEATURES_IMPLIED;
	set("omega", "0");
	EXPECT_EQ(settle_at(5), 50);
}

TEST_BASELINE(rate, growth_that_the_cap_stops_is_counted)
{
	set("omega", "0");
	settle_at(5);
	EXPECT(rig.counters->qwnd_max_hits && !rig.counters->rcn_reductions);
}

TEST_BOTH(rate, gamma_and_omega_add_headroom)
{
	set("gamma", "2");
	set("omega", "40960ns");
	EXPECT_EQ(settle_at(3), 90);
}

TEST_BOTH(rate, never_below_qwnd_min)
{
	set("omega", "0");
	set("qwnd_min", "15");
	EXPECT_EQ(settle_at(1), 15);
}

TEST_BOTH(rate, never_above_our_own_links)
{
	rig.attr.port_mbps[0] = 4000;
	set("omega", "0");
	EXPECT_EQ(settle_at(400), 40);
}

TEST_BASELINE(rate, twice_over_the_cap_nothing_is_sent)
{
	exceed(40);
	EXPECT_EQ(ack_singly(0, 20, hint(1)), 0);
	EXPECT_EQ(qp_info().qwnd, 20);
	EXPECT_COUNT(rcn_reductions, 20);
}

Test(rate, the_default_algorithm_drops_to_the_cap_at_its_next_evaluation)
{
	set("omega", "0");
	fill_flow(40);
	ack_singly(0, 1, hint(1));
	rig.now += TRIP;
	EXPECT_EQ(ack_singly(0, 1, hint(1)), 0);
	EXPECT_EQ(qp_info().qwnd, 10);
}

TEST_BASELINE(rate, less_over_the_cap_one_packet_goes_for_two_and_marks_add_nothing)
{
	struct ack_fields marked = hint(1);

	marked.cnp = 1;
	exceed(19);
	EXPECT_EQ(ack_singly(0, 4, hint(1)), 2);
	EXPECT_EQ(ack_singly(0, 4, marked), 2);
	EXPECT_EQ(qp_info().qwnd, 15);
}

TEST_BASELINE(rate, the_cap_follows_an_acks_rtt_only_after_that_ack)
{
	set("omega", "0");
	set("alpha_qp", "1");
	fill_flow(20);
	ack_singly(0, 1, hint(3));
	ack_singly(0, 1, (struct ack_fields){.gbps = 3, .rtt = TRIP / 10});
	EXPECT_EQ(qp_info().qwnd, 20);
	ack_singly(0, 1, (struct ack_fields){.gbps = 3, .rtt = TRIP / 10});
	EXPECT_EQ(qp_info().qwnd, 19);
}

Test(rate, and_so_it_does_for_the_default_algorithm)
{
	set("omega", "0");
	set("alpha_qp", "1");
	EXPECT_EQ(settle_at(3), 30);
	ack_singly(0, 1, (struct ack_fields){.gbps = 3, .rtt = TRIP / 10});
	EXPECT_EQ(qp_info().qwnd, 30);
	rig.now += TRIP;
	ack_singly(0, 1, (struct ack_fields){.gbps = 3, .rtt = TRIP / 10});
	EXPECT_EQ(qp_info().qwnd, 3);
}

TEST_BASELINE(rate, low_flows_keep_fwnd_floor_and_high_ones_close)
{
	set("omega", "0");
	set("fwnd_floor", "2");
	fill_window(64);
	ack_singly(0, 1, hint(1));
	for (int round = 0; round < 10; round++)
		ack_all(hint(1));
	EXPECT_EQ(qp_info().qwnd, 10);
	for (uint32_t flow = 0; flow < 16; flow++)
		EXPECT_EQ(flow_info(flow).fwnd, flow < 5 ? 2 : 0);
	EXPECT_COUNT(rcn_flows_closed, 11);
}

/* A packet of a long write to either QP, whose sender wants this rate. */
static uint16_t target_after(uint32_t qp, uint16_t fsn, uint32_t desired)
{
	struct mroce_packet packet =
		DATA(MROCE_WRITE, .fsn = fsn, .posn = fsn, .length = MTU, .total = REGION_SIZE);

	packet.dst_qp += qp;
	packet.data.rate_hint = desired;
	return ANSWER(packet)->rate_hint;
}

TEST_BOTH(rate, the_receiver_shares_its_links_among_active_senders)
{
	planes(2);
	start();
	second_qp();
	EXPECT_EQ(target_after(0, 0, 10), 200);
	EXPECT_EQ(target_after(1, 0, 10), 100);
	EXPECT_EQ(target_after(1, 1, 0), 200);
	EXPECT_EQ(target_after(1, 2, 10), 100);
	rig.now += 100 * MROCE_MS;
	EXPECT_EQ(target_after(0, 1, 10), 200);
	mroce_engine_set_link(rig.engine, 1, false, rig.now);
	EXPECT_EQ(target_after(0, 2, 10), 100);
}

TEST_BOTH(rate, the_desired_rate_is_the_links_then_the_windows_then_zero)
{
	set("initial_window", "30k");
	start_one_flow();
	POST(MROCE_OP_WRITE, .length = 90 * MTU);
	collect();
	EXPECT_EQ(OUT(0).data.rate_hint, 100);
	ack_singly(0, 1, hint(0));
	EXPECT_EQ(OUT(0).data.rate_hint, 3);
	ack_singly(0, 40, hint(0));
	EXPECT_EQ(OUT(0).data.rate_hint, 0);
}

TEST_BOTH(rate, the_desired_rate_is_at_least_1)
{
	fill_flow(2);
	ack_singly(0, 1, hint(0));
	EXPECT_EQ(OUT(0).data.rate_hint, 1);
}

TEST_BOTH(rate, the_desired_rate_is_at_most_the_links)
{
	fill_flow(100);
	ack_singly(0, 1, (struct ack_fields){.rtt = 1000});
	EXPECT_EQ(OUT(0).data.rate_hint, 100);
}
