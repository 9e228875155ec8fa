/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the default settings add to the specification, each shown on and off. */
#include "test/engine/qp/peer.h"

static unsigned int path_events[MROCE_PATH_MTU_CHANGED + 1];

static void on_path_event(void *context, struct mroce_qp *qp,
			  const struct mroce_path_report *report)
{
	(void)context, (void)qp;
	path_events[report->event]++;
}

static void init(void)
{
	rig_init();
	rig.attr.path_event = on_path_event;
	rig.peer.features = MROCE_FEATURES_IMPLIED;
}

TestSuite(defaults, .init = init, .fini = rig_fini);

/* A request comes, and the application replies before anything is sent. */
static void reply_at_once(void)
{
	start();
	POST_RECV(.length = 8);
	inject(small_send(0));
	POST(MROCE_OP_SEND, .length = 8);
	EXPECT_EQ(collect(), 2);
}

Test(defaults, an_ack_rides_behind_a_small_reply)
{
	reply_at_once();
	EXPECT(OUT(1).opcode == MROCE_ACK && rig.out[1].route.tclass == rig.out[0].route.tclass);
}

Test(defaults, but_only_on_the_plane_that_its_data_came_by)
{
	unsigned int rides = 0;

	for (uint8_t port = 0; port < 2; port++) {
		rig_fini();
		init();
		planes(2);
		rig.arrival.port = port;
		reply_at_once();
		EXPECT_EQ(find(MROCE_ACK)->route.port, port);
		rides += rig.out[1].route.tclass == rig.out[0].route.tclass;
	}
	EXPECT_EQ(rides, 1);
}

Test(defaults, unless_ack_riding_is_off)
{
	set("ack_riding", "off");
	reply_at_once();
	EXPECT(OUT(0).opcode == MROCE_ACK && rig.out[0].route.tclass >> 2 == 46);
}

Test(defaults, or_the_peer_is_another_implementation)
{
	rig.peer.features = 0;
	reply_at_once();
	EXPECT(OUT(0).opcode == MROCE_ACK && rig.out[0].route.tclass >> 2 == 46);
}

/* The most packets that share an ACK request, once a fast flow has found its pace. */
static size_t longest_burst(uint32_t extra_sends)
{
	size_t longest = 0;
	size_t run = 0;

	rig.attr.burst_packets = 8;
	rig.attr.extra_sends = extra_sends;
	start();
	POST(MROCE_OP_WRITE, .length = 4096 * MTU);
	collect();
	for (; rig.count; rig.now += RTT, ACK_ALL()) {
		for (size_t i = 0; i < rig.count; i++) {
			run = OUT(i).data.flags & MROCE_ACK_REQUEST ? 0 : run + 1;
			longest = MROCE_MAX(longest, run + 1);
		}
	}
	return longest;
}

Test(defaults, a_fast_flow_lets_several_sends_share_an_ack)
{
	EXPECT_EQ(longest_burst(3), 32);
}

Test(defaults, unless_the_device_allows_no_extra_sends)
{
	EXPECT_EQ(longest_burst(0), 8);
}

/* Whether any packet of a slow transfer leaves the ACK request to the next one. */
static bool shares_acks(uint16_t target_gbps)
{
	rig.attr.burst_packets = 8;
	rig.peer.rx_buffer_bytes = 16 * MTU;
	set("initial_window", "8k");
	start();
	POST(MROCE_OP_WRITE, .length = 4096 * MTU);
	collect();
	for (int round = 0; round < 2; round++) {
		rig.now += MROCE_MS;
		ACK_ALL(.gbps = target_gbps, .rtt = MROCE_MS);
	}
	EXPECT(rig.count);
	return count_flagged(MROCE_ACK_REQUEST) < rig.count;
}

Test(defaults, a_host_with_several_senders_is_asked_for_fewer_acks)
{
	EXPECT(shares_acks(14));
}

Test(defaults, one_with_a_single_sender_is_not)
{
	EXPECT(!shares_acks(100));
}

Test(defaults, our_own_peer_may_give_up_more_fsns_than_a_window)
{
	start();
	ANSWER(DATA(MROCE_WRITE, .fsn = 5000, .una = 5000, .length = 8));
	EXPECT(!last_ack()->status && last_ack()->cumulative_fsn == 5000);
}

Test(defaults, holes_wait_once_a_retransmission_has_proved_needless)
{
	start_one_flow();
	POST(MROCE_OP_WRITE, .length = 8 * MTU);
	collect();
	rig.now += RTT;
	exchange(ACK(.cumulative = 0, .sacked = 2));
	EXPECT_EQ(count_flagged(MROCE_RETRANSMIT), 1);
	exchange(ACK(.cumulative = 2));
	EXPECT_EQ(exchange(ACK(.cumulative = 2, .sacked = 2)), 0);
	rig.now += RTT / 2;
	EXPECT_EQ(exchange(ACK(.cumulative = 2, .sacked = 6, .rtt = RTT + RTT / 2)), 1);
}

Test(defaults, a_marked_flow_hands_its_window_to_another_path)
{
	uint32_t entropy;

	fill_window(64);
	entropy = flow_info(3).entropy;
	exchange(ACK(.flow = 3, .cumulative = 3, .cnp = 1));
	EXPECT(!flow_info(3).fwnd || flow_info(3).entropy != entropy);
}

Test(defaults, an_early_ack_does_not_take_the_initial_window_away)
{
	start();
	POST(MROCE_OP_WRITE, .length = MTU);
	collect();
	rig.now += RTT;
	POST(MROCE_OP_WRITE, .length = 200 * MTU);
	EXPECT_EQ(ACK_ALL(.delivered = 1), 200);
}

/* Whatever does not leave by the dead source port is acknowledged, or answered if an echo. */
static void run_around(uint32_t dead, uint64_t time)
{
	for (uint64_t end = rig.now + time; rig.now < end;) {
		advance(RTT);
		for (size_t i = 0; i < rig.count; i++) {
			if (rig.out[i].route.entropy == dead)
				continue;
			if (OUT(i).opcode == MROCE_CONTROL)
				inject(echo_response(&OUT(i), MROCE_ECHO_OK));
			else
				inject(ACK(.flow = OUT(i).flow_id, .cumulative = OUT(i).data.fsn));
		}
	}
}

Test(defaults, a_dead_path_is_reported_and_so_is_its_return)
{
	uint32_t dead;

	set("tx_flows", "4");
	set("fwnd_max", "1");
	start();
	POST(MROCE_OP_WRITE, .length = PATTERN_SIZE);
	POST(MROCE_OP_WRITE, .length = PATTERN_SIZE);
	run_around(UINT32_MAX, MROCE_MS);
	dead = flow_info(0).entropy;
	run_around(dead, 100 * MROCE_MS);
	EXPECT(path_events[MROCE_PATH_LOST] == 1 && qp_info().dead_paths == 1);
	EXPECT_COUNT(paths_lost, 1);
	run_around(UINT32_MAX, 100 * MROCE_MS);
	EXPECT(path_events[MROCE_PATH_BACK] == 1 && qp_info().dead_paths == 0);
	EXPECT_COUNT(paths_restored, 1);
}

/* The window that the default algorithm keeps on a link that carries a packet in 10 us. */
static uint32_t window_with(const char *delay, const char *queue)
{
	uint32_t qwnd;

	set("target_delay", delay);
	set("target_queue", queue);
	set("rto_min", "100ms");
	set("tail_probe", "0");
	set("fwnd_max", "256");
	fill_flow(10);
	for (int packet = 0; packet < 4000; packet++) {
		rig.now += RTT / 10;
		ack_singly(
			0, 1,
			(struct ack_fields){.rtt = MROCE_MAX(qp_info().in_flight, 10) * RTT / 10});
	}
	qwnd = qp_info().qwnd;
	rig_fini();
	init();
	return qwnd;
}

Test(defaults, the_window_is_the_path_and_target_delay_and_target_queue)
{
	EXPECT_WITHIN(window_with("0", "20k"), 27, 33);
	EXPECT_WITHIN(window_with("0", "60k"), 63, 77);
	EXPECT_WITHIN(window_with("1ms", "20k"), 117, 143);
}

Test(defaults, an_ack_that_was_not_requested_waits_for_a_later_one)
{
	struct mroce_packet packet = small_send(0);

	start();
	POST_RECV(.length = 8);
	POST_RECV(.length = 8);
	packet.data.flags = 0;
	inject(packet);
	EXPECT_EQ(mroce_engine_pending(rig.engine), MROCE_OUTPUT_ALL_ACKS);
	inject(small_send(1));
	EXPECT_EQ(mroce_engine_pending(rig.engine), MROCE_OUTPUT_DUE_ACKS | MROCE_OUTPUT_ALL_ACKS);
	EXPECT_EQ(collect(), 1);
	EXPECT_EQ(OUT(0).ack.cumulative_fsn, 1);
}

/* Returns how many of eight Sends that nobody awaits ask for an ACK. */
static unsigned int requests_towards(uint32_t features)
{
	rig.peer.features = features;
	return ack_requests_of_eight_sends(8, MROCE_WR_UNAWAITED);
}

Test(defaults, sends_that_nobody_awaits_share_an_ack)
{
	EXPECT_EQ(requests_towards(MROCE_FEATURES_IMPLIED | MROCE_FEATURES_OFFERED), 2);
}

Test(defaults, a_released_peer_is_asked_for_every_ack)
{
	EXPECT_EQ(requests_towards(MROCE_FEATURES_IMPLIED), 8);
}
