/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* On a host, a message that the window does not hold back goes whole on one flow. */
#include "engine/cc/algorithms.h"
#include "test/engine/qp/peer.h"

#define PER_SEND 8
#define SENDS 4

static void init(void)
{
	rig_init();
	rig.attr.burst_packets = PER_SEND;
	rig.attr.extra_sends = SENDS - 1;
	rig.peer.features = MROCE_FEATURES_IMPLIED | MROCE_FEATURES_OFFERED;
}

TestSuite(whole, .init = init, .fini = rig_fini);

/* Sends a message, all of which must leave at once; returns over how many flows. */
static int flows_taken_by(uint32_t packets)
{
	uint64_t flows = 0;

	POST(MROCE_OP_WRITE, .length = packets * MTU);
	EXPECT_EQ(collect(), packets);
	for (size_t i = 0; i < rig.count; i++)
		flows |= 1ULL << OUT(i).flow_id;
	return __builtin_popcountll(flows);
}

Test(whole, takes_one_flow_and_asks_for_an_ack_at_its_end)
{
	start();
	EXPECT_EQ(flows_taken_by(3 * PER_SEND), 1);
	/* Fast start also asks with a flow's first packet. */
	EXPECT_EQ(count_flagged(MROCE_ACK_REQUEST), 1 + 1);
	EXPECT(OUT(3 * PER_SEND - 1).data.flags & MROCE_ACK_REQUEST);
}

Test(whole, asks_after_each_send_while_another_qp_waits)
{
	struct work_fields write = {.op = MROCE_OP_WRITE, .length = 3 * PER_SEND * MTU};

	start();
	post(&write);
	EXPECT_EQ(mroce_qp_post_send(second_qp(), &new_work(&write, false)->wr), 0);
	EXPECT_EQ(collect(), 2 * 3 * PER_SEND);
	EXPECT_EQ(count_flagged(MROCE_ACK_REQUEST), 2 * (3 + 1));
}

/* That flow's ACK could move the window before the rest has left. */
Test(whole, asks_after_each_send_while_another_flow_has_packets_in_flight)
{
	start();
	EXPECT(flows_taken_by(2 * SENDS * PER_SEND) > 1);
	EXPECT_EQ(flows_taken_by(3 * PER_SEND), 1);
	EXPECT(count_flagged(MROCE_ACK_REQUEST) >= 3);
}

Test(whole, is_not_for_more_than_the_sends_of_one_burst)
{
	start();
	EXPECT(flows_taken_by(2 * SENDS * PER_SEND) > 4);
}

Test(whole, is_not_for_what_would_keep_a_slow_link_busy_for_long)
{
	rig.attr.port_mbps[0] = 300;
	start();
	EXPECT(flows_taken_by(3 * PER_SEND) > 1);
}

Test(whole, is_not_for_a_device_whose_sends_are_cheap)
{
	rig.attr.extra_sends = 0;
	start();
	EXPECT_EQ(flows_taken_by(3 * PER_SEND), 6);
}

Test(whole, is_not_for_a_static_peer)
{
	rig.peer.features = 0;
	start();
	EXPECT_EQ(flows_taken_by(3 * PER_SEND), 6);
}

Test(whole, is_not_for_the_specifications_scheduler)
{
	set("path_health", "off");
	start();
	EXPECT_EQ(flows_taken_by(3 * PER_SEND), 6);
}

Test(whole, never_passes_the_initial_window)
{
	set("initial_window", "40k");
	start();
	EXPECT_EQ(flows_taken_by(3 * PER_SEND), 1);
	POST(MROCE_OP_WRITE, .length = 3 * PER_SEND * MTU);
	EXPECT_EQ(collect(), 40 - 3 * PER_SEND);
}

Test(whole, waits_until_fast_start_has_reached_every_plane)
{
	uint16_t ports = 0;

	planes(4);
	start();
	flows_taken_by(3 * PER_SEND);
	for (size_t i = 0; i < rig.count; i++)
		ports |= 1U << rig.out[i].route.port;
	EXPECT_EQ(ports, 0xf);
}

Test(whole, leaves_the_other_flows_only_the_rest_of_qwnd)
{
	rig.attr.cc = &mroce_cc_baseline;
	set("epsilon", "1");
	set("initial_window", "40k");
	start();
	POST(MROCE_OP_WRITE, .length = 41 * MTU);
	for (collect(); rig.count; ACK_ALL())
		rig.now += RTT;
	EXPECT_EQ(flows_taken_by(SENDS * PER_SEND - 1), 1);
	POST(MROCE_OP_WRITE, .length = 1000 * MTU);
	collect();
	/* The baseline has added a packet for each of the two round trips at most. */
	EXPECT_WITHIN(qp_info().in_flight, 40, 42);
}

Test(whole, leaves_the_flow_only_its_share_once_acknowledged)
{
	uint16_t flow;

	/* A mark ends fast start, and with it the windows that stay as they are. */
	start();
	flows_taken_by(3 * PER_SEND);
	rig.now += RTT;
	ACK_ALL(.cnp = 1);
	EXPECT_EQ(flows_taken_by(2 * PER_SEND), 1);
	flow = OUT(0).flow_id;
	EXPECT_EQ(flow_info(flow).fwnd, 2 * PER_SEND);
	rig.now += RTT;
	ACK_ALL();
	EXPECT_WITHIN(flow_info(flow).fwnd, 1, PER_SEND);
}

static size_t sent_at_once_on_a_long_path(uint64_t crowded_until)
{
	rig.peer.rtt = 20 * MROCE_MS;
	start();
	mroce_engine_set_crowded(rig.engine, crowded_until);
	POST(MROCE_OP_WRITE, .length = 3 * PER_SEND * MTU);
	return collect();
}

Test(whole, gives_way_to_the_pacer)
{
	EXPECT_WITHIN(sent_at_once_on_a_long_path(rig.now), 1, PER_SEND);
}

Test(whole, on_a_crowded_host_goes_ahead_of_the_pacer_and_is_paid_for_afterwards)
{
	EXPECT_EQ(sent_at_once_on_a_long_path(MROCE_NEVER), 3 * PER_SEND);
	POST(MROCE_OP_WRITE, .length = 3 * PER_SEND * MTU);
	EXPECT_EQ(collect(), 0);
	EXPECT(await_output() > MROCE_MS);
}

Test(whole, messages_that_nobody_awaits_share_an_ack)
{
	EXPECT_EQ(ack_requests_of_eight_sends(5 * MTU + 8, MROCE_WR_UNAWAITED), 2);
}

Test(whole, messages_that_are_awaited_do_not)
{
	EXPECT_EQ(ack_requests_of_eight_sends(5 * MTU + 8, 0), 8);
}

Test(whole, an_awaited_message_gets_its_ack_whatever_follows_it)
{
	start();
	POST(MROCE_OP_SEND, .length = 2 * MTU);
	POST(MROCE_OP_SEND, .length = 8, .flags = MROCE_WR_UNAWAITED);
	EXPECT_EQ(collect(), 3);
	EXPECT(OUT(2).data.flags & MROCE_ACK_REQUEST);
}
