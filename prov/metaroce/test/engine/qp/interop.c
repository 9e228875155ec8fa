/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What libsoftmetaroce sends and expects, as its source has it (docs/interop.md). The engine runs
 * as a user would have it, with every default.
 */
#include "test/engine/qp/peer.h"

static void init(void)
{
	rig_init();
}

TestSuite(interop, .init = init, .fini = rig_fini);

TEST_BOTH(interop, everything_goes_to_the_peers_port_and_never_to_a_source_port)
{
	struct mroce_packet stray = small_send(0);

	stray.dst_qp++;
	start();
	POST(MROCE_OP_SEND, .length = 8);
	inject(small_send(0));
	inject(stray);
	inject(DATA(MROCE_WRITE, .flow = 1, .tag = 1, .other_key = 1, .length = 8));
	inject(echo_request());
	POST_RECV(.length = 8);
	EXPECT_EQ(collect(), 6);
	for (size_t i = 0; i < rig.count; i++)
		EXPECT_EQ(rig.out[i].route.dst.udp_port, 2766);
}

TEST_BOTH(interop, acks_and_naks_may_come_from_any_source_port)
{
	start();
	POST(MROCE_OP_SEND, .length = 8);
	POST(MROCE_OP_SEND, .length = 8);
	collect();
	rig.arrival.src.udp_port = 2766;
	inject(nak_of(&OUT(1), MROCE_NAK_INVALID));
	rig.arrival.src.udp_port = 65535;
	exchange(ACK(.cumulative = 0, .delivered = 1));
	EXPECT_DONE(&rig.work[0], MROCE_OK);
	EXPECT_DONE(&rig.work[1], MROCE_REMOTE_INVALID);
}

TEST_BOTH(interop, data_is_dscp_24_with_ect_0_and_the_rest_dscp_46)
{
	start();
	POST(MROCE_OP_SEND, .length = 8);
	inject(small_send(0));
	POST_RECV(.length = 8);
	collect();
	EXPECT_EQ(find(MROCE_SEND_LAST)->route.tclass, 24 << 2 | MROCE_ECN_ECT0);
	EXPECT_EQ(find(MROCE_ACK)->route.tclass >> 2, 46);
	EXPECT_EQ(find(MROCE_RNR_CANCEL)->route.tclass >> 2, 46);
}

TEST_BOTH(interop, data_without_ect_is_accepted)
{
	start();
	rig.arrival.tclass = 0;
	EXPECT_EQ(ANSWER(small_write(0))->cdmsn, 0);
}

TEST_BOTH(interop, no_datagram_passes_9000_bytes)
{
	rig.peer.mtu = 8192;
	start();
	POST(MROCE_OP_WRITE, .flags = MROCE_WR_IMMEDIATE, .length = 8192);
	EXPECT(collect() == 1 && rig.out[0].length == 8192 + 56);
}

TEST_BOTH(interop, fsns_start_at_0_and_the_cdmsn_before_the_first_msn)
{
	rig.peer.tx_psn = 0x00abcdef;
	rig.peer.rx_psn = 1;
	start();
	POST(MROCE_OP_WRITE, .length = 8);
	collect();
	EXPECT(OUT(0).data.fsn == 0 && OUT(0).data.msn == 0xcdef && OUT(0).data.csn == 0);
	EXPECT_EQ(ANSWER(DATA(MROCE_WRITE, .msn = 1, .length = MTU, .total = 2 * MTU))->cdmsn, 0);
}

TEST_BOTH(interop, our_sends_end_with_a_last_packet_opcode)
{
	start();
	POST(MROCE_OP_SEND, .length = 5);
	POST(MROCE_OP_SEND, .length = MTU);
	POST(MROCE_OP_SEND, .length = 5, .flags = MROCE_WR_IMMEDIATE);
	collect();
	EXPECT(count_of(MROCE_SEND_LAST) == 2 && count_of(MROCE_SEND_IMM_PRESENT) == 1);
}

TEST_BOTH(interop, a_plain_send_ends_on_a_short_packet_or_a_full_buffer)
{
	start();
	POST_RECV(.length = 4 * MTU);
	POST_RECV(.length = 2 * MTU);
	exchange(DATA(MROCE_SEND, .length = 12));
	exchange(DATA(MROCE_SEND, .fsn = 1, .msn = 1, .csn = 1, .posn = 1, .length = MTU));
	exchange(DATA(MROCE_SEND, .fsn = 2, .msn = 1, .csn = 1, .length = MTU));
	EXPECT_EQ(rig.completions, 2);
	EXPECT(rig.work[0].wr.length == 12 && rig.work[1].wr.length == 2 * MTU);
}

TEST_BOTH(interop, a_send_that_goes_on_past_a_full_buffer_draws_a_nak)
{
	struct work *next;

	start();
	POST_RECV(.length = MTU);
	next = POST_RECV(.length = MTU);
	exchange(DATA(MROCE_SEND, .length = MTU));
	EXPECT_NAK(DATA(MROCE_SEND, .fsn = 1, .posn = 1, .length = MTU), MROCE_NAK_INVALID);
	EXPECT_NAK(DATA(MROCE_SEND_LAST, .fsn = 2, .posn = 2, .length = 8), MROCE_NAK_INVALID);
	EXPECT_DONE(next, MROCE_FLUSHED);
}

TEST_BOTH(interop, whole_mtus_into_a_larger_buffer_are_acknowledged_but_have_no_end)
{
	start();
	POST_RECV(.length = 2 * MTU);
	EXPECT_EQ(ANSWER(DATA(MROCE_SEND, .length = MTU))->cumulative_fsn, 0);
	advance(MROCE_S);
	EXPECT_EQ(rig.completions, 0);
}

TEST_BOTH(interop, max_fsn_counts_refused_packets_which_are_in_one_vector_only)
{
	start();
	exchange(small_write(0));
	EXPECT_EQ(ANSWER(small_send(1))->max_fsn, 1);
	EXPECT(last_ack()->refused[0] == 1 && !last_ack()->sacked[0]);
}

TEST_BOTH(interop, an_unknown_tags_brnr_carries_a_cdmsn_that_was_sent)
{
	rig.peer.rx_psn = 500;
	start();
	EXPECT_EQ(ANSWER(DATA(MROCE_WRITE, .tag = 9, .msn = 1, .length = 8))->status, 0x4a);
	EXPECT(last_ack()->tag == 0 && last_ack()->cdmsn == 499);
}

TEST_BOTH(interop, its_back_off_of_5_ms_is_kept)
{
	start();
	POST(MROCE_OP_SEND, .length = 8);
	collect();
	inject(nak_of(&OUT(0), 0x2a));
	EXPECT_EQ(await_output(), 5120 * MROCE_US);
	inject(ACK(.cumulative = NOTHING, .refused = 1, .status = 0x4a));
	EXPECT_EQ(await_output(), 5120 * MROCE_US);
}

TEST_BOTH(interop, we_take_64_flows_and_fall_back_to_its_64)
{
	struct mroce_packet nak;

	set("flows", "100");
	set("initial_window", "400k");
	start();
	EXPECT_EQ(ANSWER(DATA(MROCE_WRITE, .flow = 63, .length = 8))->status, 0);
	POST(MROCE_OP_WRITE, .length = 400 * MTU);
	nak = nak_of(&OUT(collect() - 1), MROCE_NAK_FLOW_ID);
	EXPECT(nak.flow_id >= 64);
	nak.ack.rate_hint = 64;
	inject(nak);
	for (int round = 0; round < 20; round++) {
		rig.now += RTT;
		ACK_ALL(.delivered = 0);
	}
	EXPECT_DONE(&rig.work[0], MROCE_OK);
}

TEST_BOTH(interop, a_timeout_that_resends_everything_delivers_nothing_twice)
{
	start();
	for (uint8_t flags = 0; flags <= 0x60; flags += 0x60) {
		for (uint16_t n = 0; n < 128; n++)
			inject(DATA(MROCE_FETCH_ADD, .fsn = n, .msn = n, .swap_add = 1,
				    .flags = flags));
		collect();
		EXPECT_EQ(last_ack()->cumulative_fsn, 127);
	}
	EXPECT(!memcmp(rig.memory, &(uint64_t){128}, sizeof(uint64_t)));
}

TEST_BOTH(interop, zero_length_accesses_skip_the_key_check)
{
	start();
	POST_RECV(.length = 0);
	exchange(DATA(MROCE_READ, .other_key = 1));
	EXPECT_EQ(find(MROCE_READ_RESPONSE)->packet.payload_length, 0);
	exchange(DATA(MROCE_WRITE_IMM_PRESENT, .fsn = 1, .msn = 1, .other_key = 1));
	EXPECT_DONE(&rig.work[0], MROCE_OK);
}

TEST_BOTH(interop, its_refusal_of_send_with_invalidate_is_an_error_completion)
{
	start();
	POST(MROCE_OP_SEND, .flags = MROCE_WR_INVALIDATE, .length = 8);
	collect();
	exchange(nak_of(&OUT(0), 0x61));
	EXPECT_DONE(&rig.work[0], MROCE_REMOTE_INVALID);
}

/* It reads 32 bits. */
TEST_BOTH(interop, the_half_above_a_rate_hint_is_zero)
{
	start();
	inject(small_send(0));
	POST_RECV(.length = 8);
	collect();
	EXPECT_HEX(find(MROCE_ACK)->bytes + 24, 4, "00000064");
	EXPECT_HEX(find(MROCE_RNR_CANCEL)->bytes + 16, 4, "00000064");
}

TEST_BOTH(interop, unlike_it_we_fail_on_an_unknown_status_and_ignore_a_nak_of_flow_0)
{
	struct mroce_packet first;

	start();
	POST(MROCE_OP_SEND, .length = 8);
	collect();
	first = OUT(0);
	EXPECT_EQ(exchange(nak_of(&first, MROCE_NAK_FLOW_ID)), 0);
	EXPECT(!rig.completions && qp_info().in_flight == 1);
	exchange(nak_of(&first, 0x67));
	EXPECT_DONE(&rig.work[0], MROCE_REMOTE_OPERATION);
}

TEST_BOTH(interop, its_unbounded_reads_are_held_back_and_not_failed)
{
	start();
	for (uint16_t n = 0; n < 600; n++)
		exchange(DATA(MROCE_READ, .fsn = n, .msn = n, .total = 8));
	EXPECT(rig.counters->hrnr_sent && qp_info().status == MROCE_OK);
}

/* Loses all that one source port sends, for this many round trips; counts the echoes drawn. */
static unsigned int run_with_black_hole(uint32_t entropy, unsigned int rounds)
{
	unsigned int echoes = 0;

	while (rounds--) {
		for (uint16_t flow = 0; flow < RIG_FLOWS; flow++) {
			if (flow_info(flow).in_flight && flow_info(flow).entropy != entropy)
				inject(ACK(.flow = flow, .cumulative = rig.next_fsn[flow] - 1));
		}
		advance(RTT);
		for (size_t i = 0; i < rig.count; i++) {
			EXPECT(OUT(i).opcode != MROCE_RELIABLE_CONTROL);
			if (OUT(i).opcode != MROCE_CONTROL)
				continue;
			EXPECT(OUT(i).control.type == MROCE_ECHO_REQUEST);
			EXPECT(OUT(i).control.flow_count > OUT(i).flow_id);
			echoes++;
		}
	}
	return echoes;
}

Test(interop, traffic_leaves_a_dead_source_port_and_our_echoes_give_a_flow_count)
{
	set("static_echoes", "on");
	set("tx_flows", "8");
	set("fwnd_max", "2");
	start();
	POST(MROCE_OP_WRITE, .length = 4000 * MTU);
	advance(RTT);
	EXPECT(run_with_black_hole(rig.out[0].route.entropy, 500) > 0);
	EXPECT_DONE(&rig.work[0], MROCE_OK);
}

TEST_BOTH(interop, no_gap_between_retries_passes_rto_max)
{
	set("rto_max", "8ms");
	start();
	POST(MROCE_OP_WRITE, .length = 100 * MTU);
	collect();
	for (int i = 0; i < 100; i++)
		EXPECT_WITHIN(await_output(), 1, 8 * MROCE_MS);
}

TEST_BOTH(interop, a_change_of_plane_never_mixes_addresses)
{
	unsigned int ports = 0;

	planes(2);
	fill_flow(1);
	for (int i = 0; i < 20; i++) {
		await_output();
		EXPECT_EQ(rig.out[0].route.dst.ip[1], rig.out[0].route.port);
		ports |= 1U << rig.out[0].route.port;
	}
	EXPECT_EQ(ports, 3);
}

TEST_BOTH(interop, a_peer_that_dies_in_mid_transfer_leaves_error_completions)
{
	start();
	POST_RECV(.length = 4 * MTU);
	POST(MROCE_OP_WRITE, .length = 1000 * MTU);
	exchange(DATA(MROCE_SEND, .length = MTU));
	await_done(POST(MROCE_OP_READ, .length = 8));
	for (size_t i = 0; i < 3; i++)
		EXPECT_DONE(&rig.work[i], MROCE_PEER_SILENT);
}

TEST_BOTH(interop, any_rate_hint_lets_a_transfer_finish_on_a_slow_link)
{
	static const uint16_t hints[] = {0, 1, 65535};

	rig.attr.port_mbps[0] = 100;
	start();
	EXPECT_EQ(ANSWER(small_write(0))->rate_hint, 1);
	for (size_t i = 0; i < MROCE_COUNT(hints); i++) {
		struct work *write = POST(MROCE_OP_WRITE, .length = 300 * MTU);

		/* The link carries a packet in a round trip. */
		for (int round = 0; round < 400 && !write->order; round++) {
			advance(RTT);
			ACK_ALL(.gbps = hints[i]);
		}
		EXPECT_DONE(write, MROCE_OK);
	}
}

TEST_BOTH(interop, an_idle_fabric_sees_32_source_ports_in_use)
{
	uint64_t used = 0;

	fill_window(256);
	for (int round = 0; round < 3; round++, rig.now += RTT)
		ACK_ALL(.delivered = 0);
	for (size_t i = 0; i < rig.count; i++)
		used |= 1ULL << rig.out[i].route.entropy;
	EXPECT_WITHIN(__builtin_popcountll(used), 32, 64);
}
