/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The baseline algorithm and fast start (§6.1), and the activation of flows (§7.4). */
#include "test/engine/qp/peer.h"

RIG_SUITE(baseline);
RIG_SUITE(fast_start);

static uint32_t qwnd(void)
{
	return qp_info().qwnd;
}

TEST_BASELINE(baseline, grows_by_epsilon_for_each_window_acknowledged)
{
	set("epsilon", "2");
	fill_flow(10);
	ack_singly(0, 4, (struct ack_fields){0});
	EXPECT_EQ(qwnd(), 10);
	ack_singly(0, 1, (struct ack_fields){0});
	EXPECT(qwnd() == 11 && qp_info().in_flight == 11);
}

TEST_BASELINE(baseline, grows_by_a_packet_for_each_packet_while_epsilon_exceeds_it)
{
	set("epsilon", "100");
	fill_flow(4);
	ack_singly(0, 7, (struct ack_fields){0});
	EXPECT_EQ(qwnd(), 11);
}

TEST_BASELINE(baseline, does_not_grow_unless_the_window_was_the_limit)
{
	set("epsilon", "100");
	set("initial_window", "4k");
	start_one_flow();
	POST(MROCE_OP_WRITE, .length = 5 * MTU);
	collect();
	ACK_ALL(.delivered = 0);
	EXPECT_EQ(qwnd(), 8);
	ACK_ALL(.delivered = 1);
	EXPECT_EQ(qwnd(), 8);
}

TEST_BOTH(baseline, a_flow_stops_at_fwnd_max)
{
	for (uint32_t most = 64; most <= 256; most *= 2) {
		rig.peer.features = MROCE_FEATURES_IMPLIED;
		set_number("fwnd_max", most);
		set("epsilon", "100");
		fill_flow(32);
		for (int round = 0; round < 6; round++, rig.now += RTT)
			ACK_ALL(.delivered = 0);
		EXPECT(rig.count == most && flow_info(0).fwnd == most);
		rig_fini();
		rig_init();
	}
}

TEST_BASELINE(baseline, shrinks_by_beta_for_each_mark_on_the_marked_flow)
{
	set("beta", "1/4");
	set("fast_start_burst", "16");
	fill_window(32);
	exchange(ACK(.flow = 1, .cumulative = 7, .cnp = 8));
	EXPECT(flow_info(0).fwnd == 16 && flow_info(1).fwnd == 14);
	EXPECT_EQ(rig.count, 6);
	EXPECT_COUNT(marks_received, 8);
}

TEST_BASELINE(baseline, shrinks_by_lambda_for_each_loss)
{
	set("lambda", "1/2");
	fill_flow(32);
	exchange(ACK(.cumulative = NOTHING, .sacked = 1 << 6));
	EXPECT_EQ(qwnd(), 29);
}

TEST_BASELINE(baseline, stops_at_qwnd_min_and_keeps_the_last_flow_active)
{
	set("qwnd_min", "3");
	set("beta", "1");
	fill_flow(8);
	EXPECT_EQ(ACK_ALL(.cnp = 8), 3);
	EXPECT_EQ(ACK_ALL(.cnp = 3), 3);
	EXPECT_COUNT(qwnd_min_hits, 2);
}

/* Two flows of four packets each; marks close flow 1. */
static void close_flow_1(void)
{
	set("beta", "1");
	set("epsilon", "100");
	fill_window(8);
	EXPECT_EQ(exchange(ACK(.flow = 1, .cumulative = 3, .cnp = 4)), 0);
	EXPECT(qp_info().active_flows == 1 && flow_info(1).fwnd == 0);
}

TEST_BASELINE(baseline, a_flow_without_window_rests_and_later_resumes_its_fsns)
{
	close_flow_1();
	while (!flow_info(1).fwnd) {
		EXPECT(qwnd() < 32);
		ack_singly(0, 1, (struct ack_fields){0});
	}
	EXPECT_EQ(qp_info().flow_count, 2);
	EXPECT_EQ(rig.next_fsn[1], 5);
}

Test(baseline, the_default_algorithm_also_rests_flows_and_resumes_their_fsns)
{
	uint16_t next_fsn;

	set("omega", "0");
	fill_window(8);
	for (int round = 0; qwnd() > 1; round++, rig.now += RTT) {
		EXPECT(round < 100);
		ACK_ALL(.gbps = 1, .rtt = 1000);
	}
	EXPECT_EQ(qp_info().active_flows, 1);
	next_fsn = rig.next_fsn[1];
	EXPECT(next_fsn && !flow_info(1).fwnd);
	for (int round = 0; rig.next_fsn[1] == next_fsn; round++) {
		EXPECT(round < 1000);
		rig.now += RTT;
		mroce_engine_expire(rig.engine, rig.now);
		ACK_ALL(.gbps = 400, .rtt = 1000);
	}
	EXPECT_EQ(flow_info(1).tx_packets - flow_info(1).retransmits, rig.next_fsn[1]);
}

TEST_BASELINE(baseline, a_new_flow_takes_every_increase_until_it_has_a_burst)
{
	uint32_t fwnd;

	set("epsilon", "100");
	set("fast_start_burst", "5");
	fill_window(5);
	while (!flow_info(1).fwnd) {
		EXPECT(qwnd() < 64);
		ack_singly(0, 1, (struct ack_fields){0});
	}
	fwnd = flow_info(0).fwnd;
	ack_singly(0, 4, (struct ack_fields){0});
	EXPECT(flow_info(0).fwnd == fwnd && flow_info(1).fwnd == 5);
	ack_singly(0, 1, (struct ack_fields){0});
	EXPECT_EQ(flow_info(1).fwnd, 5);
}

TEST_BOTH(baseline, flows_are_added_as_the_window_grows)
{
	set("epsilon", "16");
	set("flows", "6");
	fill_window(4);
	for (int round = 0; round < 12 && qwnd() <= 100; round++, rig.now += RTT)
		ACK_ALL(.delivered = 0);
	EXPECT(qwnd() > 100 && qp_info().active_flows == 6 && qp_info().flow_count == 6);
}

static uint32_t growth_of_a_slow_flow(const char *skip)
{
	set("skip_high_rtt", skip);
	set("epsilon", "100");
	set("flows", "2");
	fill_window(8);
	rig.now += 2 * RTT;
	exchange(ACK(.flow = 0, .cumulative = 0, .rtt = RTT));
	exchange(ACK(.flow = 1, .cumulative = 0, .rtt = 3 * RTT));
	return flow_info(1).fwnd - 4;
}

TEST_BASELINE(baseline, a_slow_flow_leaves_its_increase_to_another)
{
	EXPECT_EQ(growth_of_a_slow_flow("on"), 0);
	ack_singly(0, 1, (struct ack_fields){0});
	EXPECT_EQ(flow_info(0).fwnd, 7);
}

TEST_BASELINE(baseline, unless_skip_high_rtt_is_off)
{
	EXPECT_EQ(growth_of_a_slow_flow("off"), 1);
}

TEST_BOTH(fast_start, follows_figure_6_2)
{
	set("flows", "8");
	start();
	POST(MROCE_OP_SEND, .length = 42 * MTU);
	EXPECT_EQ(collect(), 42);
	for (unsigned int i = 0; i < 42; i++) {
		EXPECT_EQ(OUT(i).data.posn, i);
		EXPECT_EQ(OUT(i).flow_id, i < 32 ? i / 4 : i % 8);
		EXPECT_EQ(OUT(i).data.fsn, i < 32 ? i % 4 : i / 8);
	}
	EXPECT_EQ(qwnd(), 42);
}

TEST_BOTH(fast_start, takes_a_burst_of_100)
{
	set("fast_start_burst", "100");
	fill_window(150);
	EXPECT(OUT(99).flow_id == 0 && OUT(100).flow_id == 1);
}

TEST_BOTH(fast_start, serves_a_read_response)
{
	start();
	exchange(DATA(MROCE_READ, .total = 32 * MTU));
	EXPECT_EQ(count_of(MROCE_READ_RESPONSE), 32);
}

TEST_BOTH(fast_start, begins_a_flow_on_every_port)
{
	unsigned int ports = 0;

	planes(4);
	set("fast_start_burst", "16");
	fill_window(8);
	for (size_t i = 0; i < rig.count; i++)
		ports |= 1U << rig.out[i].route.port;
	EXPECT_EQ(ports, 0xf);
}

TEST_BASELINE(fast_start, ends_at_the_initial_window_and_then_each_flow_waits_for_its_ack)
{
	fill_window(12);
	EXPECT_EQ(collect(), 0);
	EXPECT_EQ(exchange(ACK(.flow = 2, .cumulative = 1)), 2);
	EXPECT(OUT(0).flow_id == 2 && OUT(1).flow_id == 2);
}

TEST_BOTH(fast_start, ends_at_the_initial_window_and_no_flow_sends_beyond_its_own)
{
	fill_window(12);
	EXPECT_EQ(collect(), 0);
	EXPECT(exchange(ACK(.flow = 2, .cumulative = 1)));
	for (size_t i = 0; i < rig.count; i++)
		EXPECT(flow_info(OUT(i).flow_id).in_flight <= flow_info(OUT(i).flow_id).fwnd);
}

/* Four packets are in flight; returns how many go once a long message joins them. */
static size_t after_four_packets(bool pending, uint64_t wait, const struct mroce_packet *ack)
{
	start();
	POST(MROCE_OP_WRITE, .length = 4 * MTU);
	collect();
	if (pending)
		POST(MROCE_OP_WRITE, .length = 100 * MTU);
	rig.now += wait;
	if (ack)
		inject(*ack);
	if (!pending)
		POST(MROCE_OP_WRITE, .length = 100 * MTU);
	return collect();
}

TEST_BOTH(fast_start, survives_an_ack_while_nothing_is_pending)
{
	struct mroce_packet ack = ACK(.cumulative = 3);

	EXPECT_EQ(after_four_packets(false, RTT, &ack), 100);
}

TEST_BASELINE(fast_start, ends_on_an_ack_while_data_is_pending)
{
	struct mroce_packet ack = ACK(.cumulative = 1);

	EXPECT_EQ(after_four_packets(true, RTT, &ack), 2);
}

TEST_BOTH(fast_start, ends_on_a_mark)
{
	struct mroce_packet ack = ACK(.cumulative = 3, .cnp = 1);

	EXPECT_WITHIN(after_four_packets(false, RTT, &ack), 3, 4);
}

TEST_BOTH(fast_start, lasts_for_default_rtt)
{
	set("default_rtt", "300us");
	EXPECT_EQ(after_four_packets(true, 299 * MROCE_US, NULL), 100);
}

TEST_BOTH(fast_start, ends_after_default_rtt)
{
	set("default_rtt", "300us");
	EXPECT_EQ(after_four_packets(true, 301 * MROCE_US, NULL), 0);
}

TEST_BOTH(fast_start, is_not_entered_again_after_idling)
{
	uint32_t reduced;

	set("initial_window", "8k");
	start_one_flow();
	POST(MROCE_OP_WRITE, .length = 8 * MTU);
	collect();
	rig.now += RTT;
	ACK_ALL(.cnp = 8, .delivered = 1);
	reduced = qwnd();
	EXPECT(reduced < 8);
	advance(10 * MROCE_S);
	POST(MROCE_OP_WRITE, .length = 8 * MTU);
	EXPECT_EQ(collect(), reduced);
}
