/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A static peer may be any conforming NIC, so only what the specification obliges is assumed. */
#include "test/engine/qp/peer.h"

RIG_SUITE(static_peer);

#define BUFFER_BYTES 1000000

/* Writes for 50 ms, while all that flow 0's first source port sends is lost. */
static void write_past_a_dead_path(void)
{
	uint32_t dead;

	set("tx_flows", "8");
	set("fwnd_max", "2");
	start();
	POST(MROCE_OP_WRITE, .length = 4000 * MTU);
	advance(RTT);
	dead = rig.out[0].route.entropy;
	for (int round = 0; round < 500; round++, advance(RTT)) {
		for (uint16_t flow = 0; flow < 8; flow++) {
			if (flow_info(flow).in_flight && flow_info(flow).entropy != dead)
				inject(ACK(.flow = flow, .cumulative = rig.next_fsn[flow] - 1));
		}
	}
	EXPECT_DONE(&rig.work[0], MROCE_OK);
}

TEST_BOTH(static_peer, gets_no_echo_for_a_dead_path_or_a_silence)
{
	write_past_a_dead_path();
	await_done(POST(MROCE_OP_WRITE, .length = MTU));
	EXPECT_COUNT(echoes_sent, 0);
}

Test(static_peer, unless_static_echoes_is_on)
{
	set("static_echoes", "on");
	write_past_a_dead_path();
	EXPECT(rig.counters->echoes_sent);
}

static uint16_t target_gbps(uint16_t n)
{
	return ANSWER(small_write(n))->rate_hint;
}

TEST_BOTH(static_peer, is_told_the_rate_that_fills_our_buffers_in_a_round_trip)
{
	rig.attr.rx_buffer_bytes = BUFFER_BYTES;
	start();
	EXPECT_EQ(target_gbps(0), 8);
	POST(MROCE_OP_WRITE, .length = 8);
	collect();
	rig.now += 2 * RTT;
	ACK_ALL(.delivered = 1, .rtt = 2 * RTT);
	EXPECT_EQ(target_gbps(1), 40);
}

TEST_BOTH(static_peer, whereas_our_own_is_told_the_links)
{
	rig.attr.rx_buffer_bytes = BUFFER_BYTES;
	rig.peer.features = MROCE_FEATURES_IMPLIED;
	start();
	EXPECT_EQ(target_gbps(0), 100);
}

TEST_BOTH(static_peer, need_track_only_128_fsns)
{
	set("sack", "off");
	fill_flow(64);
	for (int round = 0; rig.count; round++) {
		struct mroce_packet ack =
			ACK(.cumulative = NOTHING, .sacked = 2, .max = rig.next_fsn[0] - 1);

		EXPECT(round < 8);
		for (unsigned int bit = 1; bit < rig.next_fsn[0]; bit++)
			ack.ack.sacked[bit / 64] |= 1ULL << bit % 64;
		exchange(ack);
	}
	/* The last is kept for the packet that skips a refused one. */
	EXPECT_EQ(rig.next_fsn[0], 127);
}

/* FSNs 0 to 2 are a Write whose first packet draws a NAK. The application reuses its buffer. */
static void fail_a_write(void)
{
	struct work *write =
		new_work(&(struct work_fields){.op = MROCE_OP_WRITE, .length = 3 * MTU - 8}, true);

	set("qwnd_min", "8");
	start_one_flow();
	memcpy(write->buffer, pattern(0), 3 * MTU - 8);
	EXPECT_EQ(mroce_qp_post_send(rig.qp, &write->wr), 0);
	EXPECT_EQ(collect(), 3);
	exchange(nak_of(&OUT(0), MROCE_NAK_ADDRESS));
	EXPECT_DONE(write, MROCE_REMOTE_ACCESS);
	memset(write->buffer, 0, 3 * MTU - 8);
}

static uint16_t una_of_a_new_packet(void)
{
	POST(MROCE_OP_WRITE, .tag = 1, .length = 8);
	EXPECT_EQ(collect(), 1);
	return OUT(0).data.una;
}

TEST_BOTH(static_peer, must_answer_each_fsn_of_a_failed_request_before_una_passes_it)
{
	fail_a_write();
	EXPECT_EQ(una_of_a_new_packet(), 1);
	await_timeout();
	EXPECT(OUT(0).data.fsn == 1 && OUT(0).data.posn == 1 && OUT(0).payload_length == MTU);
	EXPECT(!memcmp(OUT(0).payload, pattern(0) + MTU, MTU));
	exchange(nak_of(&OUT(0), MROCE_NAK_ADDRESS));
	EXPECT_EQ(una_of_a_new_packet(), 2);
	exchange(ACK(.cumulative = 4, .tag = 1, .delivered = 2));
	EXPECT(rig.completions == 3 && !qp_info().in_flight);
	EXPECT_EQ(advance(MROCE_S), 0);
}

TEST_BOTH(static_peer, may_also_refuse_them_which_holds_nothing)
{
	fail_a_write();
	exchange(ACK(.cumulative = 0, .refused = 3));
	EXPECT_EQ(advance(MROCE_S), 0);
	EXPECT_EQ(una_of_a_new_packet(), 3);
}

TEST_BOTH(static_peer, may_nak_them_after_the_tag_is_reset_without_failing_it_again)
{
	struct mroce_packet late;
	struct work *write;

	fail_a_write();
	await_timeout();
	late = nak_of(&OUT(0), MROCE_NAK_OPERATIONAL);
	EXPECT_EQ(mroce_qp_reset_send(rig.qp, 0, mroce_qp_send_psn(rig.qp, 0)), 0);
	write = POST(MROCE_OP_WRITE, .length = 8);
	collect();
	exchange(late);
	exchange(ACK(.cumulative = 3, .delivered = 2));
	EXPECT_DONE(write, MROCE_OK);
}

TEST_BOTH(static_peer, gets_none_of_them_once_their_msn_is_used_again)
{
	fail_a_write();
	EXPECT_EQ(mroce_qp_reset_send(rig.qp, 0, 0), 0);
	EXPECT_EQ(advance(MROCE_S), 0);
}

TEST_BOTH(static_peer, whereas_towards_our_own_una_passes_them_at_once)
{
	rig.peer.features = MROCE_FEATURES_IMPLIED;
	fail_a_write();
	EXPECT_EQ(una_of_a_new_packet(), 3);
}
