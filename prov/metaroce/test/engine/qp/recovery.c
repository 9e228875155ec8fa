/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Round trips, timeouts and selective retransmission (§4.5 to §4.8). */
#include "test/engine/qp/peer.h"

#define RESENT (MROCE_RETRANSMIT | MROCE_ACK_REQUEST)
#define TIMED_OUT (RESENT | MROCE_TIMEOUT)

RIG_SUITE(rtt);
RIG_SUITE(rto);
RIG_SUITE(sack);

/* Sends a message on flow 0 and has it acknowledged after rtt. */
static void sample(uint64_t rtt)
{
	POST(MROCE_OP_SEND, .length = 8);
	EXPECT_EQ(collect(), 1);
	rig.now += rtt;
	ACK_ALL(.rtt = rtt, .delivered = rig.work_count);
}

/* Sends a message that is never acknowledged. */
static uint64_t first_timeout(void)
{
	POST(MROCE_OP_SEND, .length = 8);
	EXPECT_EQ(collect(), 1);
	return await_timeout();
}

/* The FSNs below 64 that rig.out resends. */
static uint64_t resent(void)
{
	uint64_t fsns = 0;

	for (size_t i = 0; i < rig.count; i++) {
		if ((mroce_opcode_headers(OUT(i).opcode) & MROCE_HAS_METH) &&
		    (OUT(i).data.flags & MROCE_RETRANSMIT))
			fsns |= 1ULL << OUT(i).data.fsn % 64;
	}
	return fsns;
}

/* Sends one message of this many packets on flow 0. */
static void send_packets(unsigned int packets)
{
	start_one_flow();
	POST(MROCE_OP_WRITE, .length = packets * MTU);
	EXPECT_EQ(collect(), packets);
}

TEST_BOTH(rtt, the_first_sample_is_taken_whole_and_later_ones_by_alpha)
{
	set("alpha_qp", "1/4");
	set("alpha_flow", "1/2");
	start_one_flow();
	sample(RTT + 1);
	EXPECT(qp_info().srtt == RTT + 1 && flow_info(0).srtt == RTT + 1);
	sample(5 * RTT + 1);
	EXPECT_EQ(qp_info().srtt, 2 * RTT + 1);
	EXPECT_EQ(flow_info(0).srtt, 3 * RTT + 1);
	EXPECT_EQ(qp_info().min_rtt, RTT + 1);
}

TEST_BOTH(rtt, each_flow_has_its_own)
{
	fill_window(8);
	rig.now += 2 * RTT;
	inject(ACK(.flow = 0, .rtt = RTT));
	inject(ACK(.flow = 1, .rtt = 3 * RTT));
	EXPECT(flow_info(0).srtt == RTT && flow_info(1).srtt == 3 * RTT);
}

TEST_BOTH(rtt, samples_fill_a_histogram)
{
	start_one_flow();
	sample(100 * MROCE_US);
	sample(127 * MROCE_US);
	sample(128 * MROCE_US);
	EXPECT(rig.counters->rtt[7] == 2 && rig.counters->rtt[8] == 1);
}

TEST_BOTH(rto, is_the_rtt_four_deviations_and_rho_even_after_idling)
{
	set("rto_min", "10us");
	set("rto_offset", "70us");
	start_one_flow();
	sample(RTT);
	EXPECT_EQ(advance(10 * MROCE_S), 0);
	EXPECT_EQ(first_timeout(), RTT + 4 * RTT / 2 + 70 * MROCE_US);
}

TEST_BOTH(rto, is_no_less_than_rto_min)
{
	set("rto_min", "5ms");
	start_one_flow();
	sample(RTT);
	EXPECT_EQ(first_timeout(), 5 * MROCE_MS);
}

TEST_BOTH(rto, is_no_more_than_rto_max)
{
	set("rto_min", "10us");
	set("rto_max", "1ms");
	start_one_flow();
	sample(9 * RTT);
	EXPECT_EQ(first_timeout(), MROCE_MS);
}

TEST_BOTH(rto, starts_from_default_rtt)
{
	set("default_rtt", "7ms");
	start_one_flow();
	EXPECT_WITHIN(first_timeout(), 7 * MROCE_MS, 22 * MROCE_MS);
}

/* §10.4 */
TEST_BOTH(rto, starts_within_the_qp_timeout)
{
	set("default_rtt", "50ms");
	set("qp_timeout", "10");
	start_one_flow();
	EXPECT_WITHIN(first_timeout(), MROCE_MS, 4096 << 10);
}

TEST_BOTH(rto, doubles_after_the_linear_timeouts)
{
	static const uint64_t gaps[] = {1, 1, 2, 4, 6, 6};

	set("rto_linear", "2");
	set("rto_max", "6ms");
	start_one_flow();
	sample(RTT);
	EXPECT_EQ(first_timeout(), MROCE_MS);
	for (size_t i = 0; i < MROCE_COUNT(gaps); i++)
		EXPECT_EQ(await_output(), gaps[i] * MROCE_MS);
}

TEST_BOTH(rto, restarts_with_each_packet_of_the_flow)
{
	uint64_t probe = rig.attr.settings.tail_probe;

	send_packets(2);
	ACK_ALL(.delivered = 1);
	POST(MROCE_OP_SEND, .length = 8);
	EXPECT_EQ(advance(300 * MROCE_US), 1);
	POST(MROCE_OP_SEND, .length = 8);
	EXPECT_EQ(collect(), 1);
	EXPECT_EQ(await_output(), probe ? probe : MROCE_MS);
}

TEST_BASELINE(rto, is_not_put_off_by_an_ack)
{
	start_one_flow();
	sample(RTT);
	POST(MROCE_OP_WRITE, .length = 2 * MTU);
	advance(600 * MROCE_US);
	exchange(ACK(.cumulative = 1, .delivered = 1, .rtt = 600 * MROCE_US));
	EXPECT_EQ(await_output(), 400 * MROCE_US);
}

TEST_BASELINE(rto, is_brought_forward_by_an_ack)
{
	set("default_rtt", "20ms");
	send_packets(2);
	rig.now += RTT;
	exchange(ACK(.cumulative = 0));
	EXPECT_WITHIN(await_output(), MROCE_MS - RTT, MROCE_MS);
}

TEST_BOTH(rto, runs_for_each_flow)
{
	start();
	POST(MROCE_OP_WRITE, .length = 8 * MTU);
	collect();
	exchange(ACK(.flow = 0, .cumulative = 3));
	await_output();
	EXPECT(rig.count == 1 && OUT(0).flow_id == 1);
}

TEST_BOTH(rto, resends_the_same_packet_marked_and_from_another_port)
{
	uint16_t entropy;

	send_packets(3);
	entropy = rig.out[0].route.entropy;
	exchange(ACK(.cumulative = 0));
	await_timeout();
	EXPECT(rig.count == 1 && OUT(0).flow_id == 0 && OUT(0).data.flags == TIMED_OUT);
	EXPECT(OUT(0).data.fsn == 1 && OUT(0).data.posn == 1 && OUT(0).data.msn == 0);
	EXPECT(!memcmp(OUT(0).payload, pattern(0) + MTU, MTU));
	EXPECT(rig.out[0].route.entropy != entropy);
	EXPECT_COUNT(retransmits, 1 + rig.counters->tail_probes);
	EXPECT_COUNT(retransmits_timeout, 1);
	EXPECT_COUNT(retransmits_sack, 0);
	EXPECT_COUNT(entropy_changes, 1);
	ACK_ALL(.delivered = 1);
	EXPECT_DONE(&rig.work[0], MROCE_OK);
}

/* Flow 1 works and flow 0 does not, so its timeout takes flow 1's path. */
Test(rto, takes_the_path_that_has_worked_since)
{
	uint32_t dead = 0;

	set("tx_flows", "2");
	set("fast_start_burst", "1");
	fill_window(2);
	for (int round = 0; !flow_info(0).timeouts; round++) {
		EXPECT(round < 100);
		dead = flow_info(0).entropy;
		inject(ACK(.flow = 1, .cumulative = rig.next_fsn[1] - 1));
		advance(RTT);
	}
	EXPECT(flow_info(0).entropy == flow_info(1).entropy && flow_info(0).entropy != dead);
}

TEST_BOTH(rto, keeps_its_port_for_entropy_retries)
{
	uint16_t entropy;

	set("entropy_retries", "2");
	send_packets(1);
	entropy = rig.out[0].route.entropy;
	for (int i = 0; i < 3; i++) {
		await_output();
		EXPECT_EQ(rig.out[0].route.entropy == entropy, i < 2);
	}
}

TEST_BASELINE(rto, may_resend_all_that_is_missing_whatever_the_window)
{
	set("rto_count", "0");
	set("sack", "off");
	send_packets(16);
	exchange(ACK(.cumulative = 0, .sacked = 2, .cnp = 15));
	await_output();
	EXPECT(qp_info().qwnd < 14);
	EXPECT_EQ(resent(), 0xfffa);
}

Test(rto, resends_all_that_is_missing_although_a_target_rate_closed_the_window)
{
	set("rto_count", "0");
	set("sack", "off");
	set("omega", "0");
	fill_flow(16);
	for (uint16_t fsn = 0; fsn < 8; fsn++, rig.now += RTT / 10)
		inject(ACK(.cumulative = fsn, .gbps = 1, .rtt = RTT / 10));
	EXPECT(!collect() && qp_info().qwnd <= 8);
	await_timeout();
	EXPECT(qp_info().qwnd < 8);
	advance(5 * RTT);
	EXPECT_COUNT(retransmits_timeout, 8);
}

/* Figure 4.10. */
TEST_BOTH(rto, continues_from_the_end_of_a_partial_burst)
{
	uint64_t all;

	set("rto_count", "5");
	send_packets(16);
	await_output();
	EXPECT_EQ(all = resent(), 0x1f);
	for (uint16_t fsn = 0; fsn < 15; fsn++) {
		rig.now += RTT / 10;
		exchange(ACK(.cumulative = fsn, .rtt = RTT / 10));
		EXPECT_EQ(resent() & all, 0);
		all |= resent();
		EXPECT(all >> fsn & 2);
	}
	EXPECT_EQ(all, 0xffff);
}

Test(rto, a_tail_probe_comes_sooner)
{
	set("rto_min", "5ms");
	start_one_flow();
	sample(RTT);
	POST(MROCE_OP_WRITE, .length = 3 * MTU);
	collect();
	EXPECT_WITHIN(await_output(), 400 * MROCE_US, MROCE_MS);
	EXPECT_EQ(resent(), 1 << 3);
	EXPECT_COUNT(tail_probes, 1);
}

TEST_BOTH(sack, a_hole_is_resent_at_once_on_its_flow)
{
	uint16_t entropy;

	send_packets(8);
	entropy = rig.out[0].route.entropy;
	EXPECT_EQ(exchange(ACK(.cumulative = 1, .sacked = 2)), 1);
	EXPECT(OUT(0).data.fsn == 2 && OUT(0).data.posn == 2 && OUT(0).data.flags == RESENT);
	EXPECT_EQ(rig.out[0].route.entropy, entropy);
	EXPECT_COUNT(retransmits, 1);
	EXPECT_COUNT(retransmits_sack, 1);
	EXPECT_COUNT(retransmits_timeout, 0);
}

TEST_BOTH(sack, each_hole_of_figure_4_8_is_resent_once)
{
	uint64_t fourth;

	set("fwnd_max", "10");
	fill_flow(10);
	EXPECT_EQ(exchange(ACK(.cumulative = 1)), 2);
	exchange(ACK(.cumulative = 1, .sacked = 0x02));
	EXPECT_EQ(resent(), 1 << 2);
	exchange(ACK(.cumulative = 1, .sacked = 0x06));
	EXPECT_EQ(resent(), 0);
	exchange(ACK(.cumulative = 1, .sacked = 0x26));
	fourth = resent();
	exchange(ACK(.cumulative = 1, .sacked = 0x66));
	EXPECT(fourth & 1 << 5);
	EXPECT_EQ(fourth + resent(), 1 << 5 | 1 << 6);
	exchange(ACK(.cumulative = 4, .sacked = 0x1c));
	EXPECT(rig.count && !resent() && OUT(0).data.una == 5);
}

TEST_BOTH(sack, a_lost_retransmission_waits_for_the_timeout)
{
	send_packets(8);
	exchange(ACK(.cumulative = 0, .sacked = 2));
	for (uint64_t sacked = 6; sacked < 0x80; sacked = sacked * 2 + 2) {
		rig.now += RTT;
		EXPECT_EQ(exchange(ACK(.cumulative = 0, .sacked = sacked)), 0);
	}
	await_output();
	EXPECT(OUT(0).data.fsn == 1 && OUT(0).data.flags == TIMED_OUT);
}

TEST_BOTH(sack, off_only_spares_packets_from_the_timeout)
{
	set("sack", "off");
	set("rto_count", "0");
	send_packets(4);
	EXPECT_EQ(exchange(ACK(.cumulative = 0, .sacked = 6)), 0);
	await_output();
	EXPECT(resent() == 2 && OUT(0).data.flags == TIMED_OUT);
}

Test(sack, off_holds_after_a_tail_probe_too)
{
	set("sack", "off");
	send_packets(4);
	exchange(ACK(.cumulative = 0));
	await_output();
	EXPECT_EQ(OUT(0).data.fsn, 3);
	EXPECT_EQ(exchange(ACK(.cumulative = 0, .sacked = 4, .rtt = 1)), 0);
}

TEST_BOTH(sack, delayed_tolerates_a_fraction_of_the_window)
{
	set("sack", "delayed");
	set("sack_tolerance", "1/4");
	send_packets(16);
	EXPECT_EQ(exchange(ACK(.cumulative = 0, .sacked = 0x1e)), 0);
	exchange(ACK(.cumulative = 0, .sacked = 0x3e));
	EXPECT_EQ(resent(), 2);
}

TEST_BOTH(sack, acknowledged_packets_leave_the_window)
{
	set("sack", "off");
	set("fwnd_max", "10");
	fill_flow(10);
	EXPECT_EQ(exchange(ACK(.cumulative = NOTHING, .sacked = 0x1e)), 4);
	EXPECT(OUT(0).data.fsn == 10 && OUT(0).data.una == 0);
}

/* New data would restart, for ever, the only timer that can mend the hole. */
TEST_BOTH(sack, off_pauses_a_flow_whose_hole_is_no_mere_reordering)
{
	set("sack", "off");
	fill_flow(10);
	rig.now += 2 * RTT;
	EXPECT_EQ(exchange(ACK(.cumulative = NOTHING, .sacked = 0x1e)), 0);
}

/* The peer acknowledges all but FSN 0, for as long as new packets come. */
TEST_BOTH(sack, nothing_is_sent_that_could_not_be_resent)
{
	struct mroce_packet ack;

	set("sack", "off");
	set("fwnd_max", "192");
	fill_flow(128);
	for (int round = 0; rig.count; round++) {
		EXPECT(round < 8);
		ack = ACK(.cumulative = NOTHING, .sacked = 2, .max = rig.next_fsn[0] - 1);
		for (unsigned int bit = 1; bit < MROCE_MIN(rig.next_fsn[0], 256); bit++)
			ack.ack.sacked[bit / 64] |= 1ULL << bit % 64;
		exchange(ack);
	}
	EXPECT_EQ(rig.next_fsn[0], MROCE_VECTOR_BITS - 1);
	await_output();
	EXPECT(OUT(0).data.fsn == 0 && OUT(0).data.posn == 0);
	EXPECT_HOLDS(OUT(0).payload, MTU, 0);
}

TEST_BOTH(sack, the_packet_that_skips_a_refused_one_is_within_the_receivers_window)
{
	struct mroce_packet ack = {0};

	set("sack", "off");
	set("fwnd_max", "192");
	fill_flow(128);
	for (int round = 0; rig.count; round++) {
		EXPECT(round < 8);
		ack = ACK(.cumulative = NOTHING, .sacked = 2, .max = rig.next_fsn[0] - 1);
		for (unsigned int bit = 1; bit < rig.next_fsn[0]; bit++)
			ack.ack.sacked[bit / 64] |= 1ULL << bit % 64;
		exchange(ack);
	}
	ack.ack.status = MROCE_ACK_BRNR;
	ack.ack.refused[0] = 1;
	exchange(ack);
	EXPECT(rig.count && OUT(0).data.una == 255 && OUT(0).data.fsn == 255);
}

TEST_BOTH(sack, the_receiver_tells_necessary_retransmissions_from_spurious)
{
	start();
	for (int i = 0; i < 3; i++)
		exchange(DATA(MROCE_WRITE, .length = 8, .flags = MROCE_RETRANSMIT));
	for (int i = 0; i < 4; i++)
		exchange(DATA(MROCE_WRITE, .fsn = 1, .msn = 1, .length = 8, .flags = TIMED_OUT));
	EXPECT_COUNT(rx_retransmits_necessary, 2);
	EXPECT_COUNT(rx_retransmits_spurious, 5);
	EXPECT_COUNT(rx_timeouts_necessary, 1);
	EXPECT_COUNT(rx_timeouts_spurious, 3);
}
