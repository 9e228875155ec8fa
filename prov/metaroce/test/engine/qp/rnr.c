/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Receiver not ready, at both ends (§4.10, §8.5.6). */
#include "test/engine/qp/peer.h"

RIG_SUITE(rnr_sent);
RIG_SUITE(rnr_taken);

/* Figures 4.12 and 4.13, with Tag 1 as the one that lacks receives. */
TEST_BOTH(rnr_sent, freezes_the_cumulative_fsn_until_una_passes)
{
	uint16_t msn[2] = {0};

	start();
	for (uint16_t fsn = 0; fsn < 8; fsn++) {
		uint8_t tag = fsn == 2 || fsn == 4 || fsn == 7;
		uint16_t n = msn[tag]++;

		exchange(DATA(tag ? MROCE_SEND_LAST : MROCE_WRITE, .fsn = fsn, .tag = tag, .msn = n,
			      .csn = n, .length = 8));
	}
	EXPECT(last_ack()->status == OUR_BRNR && rig.out[0].length == 36 + 64);
	EXPECT(last_ack()->cumulative_fsn == 1 && last_ack()->max_fsn == 7);
	EXPECT(last_ack()->refused[0] == 0x25 && last_ack()->sacked[0] == 0x1a);
	EXPECT_COUNT(brnr_sent, 6);
	ANSWER(DATA(MROCE_SEND_LAST, .fsn = 8, .una = 8, .tag = 1));
	EXPECT(last_ack()->cumulative_fsn == 7 && last_ack()->refused[0] == 1);
	POST_RECV(.tag = 1, .length = 8);
	ANSWER(DATA(MROCE_SEND_LAST, .fsn = 9, .una = 9, .tag = 1));
	EXPECT(!last_ack()->status && last_ack()->cumulative_fsn == 9 && rig.completions == 1);
}

TEST_BOTH(rnr_sent, for_a_write_with_immediate_which_is_not_placed)
{
	start();
	EXPECT_EQ(ANSWER(DATA(MROCE_WRITE_IMM_PRESENT, .length = 8))->status, OUR_BRNR);
	EXPECT_EQ(rig.memory[0], 0);
}

TEST_BOTH(rnr_sent, never_after_a_packet_of_the_message_was_acknowledged)
{
	start();
	ANSWER(DATA(MROCE_WRITE_IMM, .length = MTU, .total = MTU + 8));
	EXPECT_EQ(last_ack()->refused[0], 1);
	POST_RECV(.length = 0);
	ANSWER(DATA(MROCE_WRITE_IMM_PRESENT, .fsn = 1, .posn = 1, .length = 8));
	EXPECT(last_ack()->refused[0] == 1 && last_ack()->sacked[0] == 2);
	ANSWER(DATA(MROCE_WRITE_IMM, .fsn = 2, .una = 2, .length = MTU, .total = MTU + 8));
	EXPECT(!last_ack()->status && rig.completions == 1);
}

/* §4.10.2: the sender may already have moved the data to a new FSN. */
TEST_BOTH(rnr_sent, stays_for_an_fsn_once_given)
{
	start();
	exchange(small_send(0));
	POST_RECV(.length = 8);
	EXPECT_EQ(ANSWER(small_send(0))->refused[0], 1);
	EXPECT_EQ(rig.completions, 0);
}

TEST_BOTH(rnr_sent, asks_for_the_configured_back_off)
{
	struct mroce_packet stray = small_send(0);

	rig.attr.settings.hrnr_backoff = 3;
	set("brnr_backoff", "15");
	start();
	EXPECT_EQ(ANSWER(small_send(0))->status, MROCE_ACK_BRNR | 15);
	stray.dst_qp++;
	EXPECT_NAK(stray, MROCE_ACK_HRNR | 3);
	EXPECT_COUNT(hrnr_sent, 1);
}

TEST_BOTH(rnr_sent, is_canceled_for_each_tag_as_it_gets_a_receive)
{
	set("rx_flows", "40");
	start();
	exchange(small_send(0));
	POST_RECV(.tag = 1, .length = 8);
	exchange(DATA(MROCE_SEND_LAST, .fsn = 1, .tag = 1, .msn = 1, .csn = 1));
	POST_RECV(.tag = 1, .length = 8);
	EXPECT(collect() == 1 && OUT(0).opcode == MROCE_RNR_CANCEL && OUT(0).dst_qp == PEER_QP);
	EXPECT(OUT(0).cancel.tag == 1 && OUT(0).cancel.posted_csn == 1);
	EXPECT(OUT(0).cancel.flows_available == 40 && OUT(0).cancel.rate_hint == 100);
	POST_RECV(.length = 8);
	EXPECT(collect() == 1 && OUT(0).cancel.tag == 0 && OUT(0).cancel.posted_csn == 0);
	POST_RECV(.length = 8);
	EXPECT_EQ(collect(), 0);
	EXPECT_COUNT(rnr_cancels_sent, 2);
}

TEST_BOTH(rnr_sent, for_an_unknown_tag_is_canceled_once_that_has_a_receive)
{
	start();
	EXPECT_EQ(ANSWER(DATA(MROCE_SEND_LAST, .tag = 200, .length = 8))->status, OUR_BRNR);
	EXPECT_EQ(mroce_qp_add_tag(rig.qp, 200, &rig.tags[0]), 0);
	POST_RECV(.tag = 200, .length = 8);
	EXPECT(collect() == 1 && OUT(0).opcode == MROCE_RNR_CANCEL && OUT(0).cancel.tag == 200);
}

TEST_BOTH(rnr_sent, as_an_hrnr_before_the_start_and_canceled_once_by_it)
{
	open_qp();
	POST_RECV(.length = 8);
	POST_RECV(.tag = 1, .length = 8);
	EXPECT_NAK(DATA(MROCE_SEND_LAST, .flow = 3, .fsn = 4, .tag = 1, .msn = 6), OUR_HRNR);
	EXPECT_EQ(rig.out[0].length, 36);
	rig.peer.rx_psn = 0x00050000;
	start();
	EXPECT(collect() == 1 && OUT(0).opcode == MROCE_RNR_CANCEL);
	EXPECT(OUT(0).cancel.tag == 0 && OUT(0).cancel.posted_csn == 5);
}

TEST_BOTH(rnr_sent, as_an_hrnr_for_one_read_too_many_and_canceled_when_there_is_room)
{
	uint16_t n = 0;

	start_one_flow();
	while (!ANSWER(DATA(MROCE_READ, .fsn = n, .msn = n, .total = 8))->status)
		EXPECT(++n < 5000);
	EXPECT(n >= 64);
	EXPECT_NAK(DATA(MROCE_FETCH_ADD, .fsn = n, .msn = n), OUR_HRNR);
	for (int i = 0; i < 50 && qp_info().in_flight; i++)
		ACK_ALL(.delivered = 0);
	EXPECT_COUNT(rnr_cancels_sent, 1);
	EXPECT_EQ(ANSWER(DATA(MROCE_FETCH_ADD, .fsn = n, .msn = n))->cumulative_fsn, n);
	EXPECT_EQ(count_of(MROCE_ATOMIC_ACK), 1);
}

TEST_BOTH(rnr_sent, for_an_msn_outside_the_tracked_range)
{
	start();
	exchange(small_write(0));
	ANSWER(DATA(MROCE_WRITE, .fsn = 1, .msn = 0, .length = 8, .offset = 64));
	ANSWER(DATA(MROCE_WRITE, .fsn = 2, .msn = 30000, .length = 8, .offset = 64));
	EXPECT(last_ack()->status == OUR_BRNR && !last_ack()->cumulative_fsn && !rig.memory[64]);
	EXPECT(last_ack()->refused[0] == 3 && !last_ack()->sacked[0]);
	EXPECT_EQ(ANSWER(DATA(MROCE_WRITE, .fsn = 3, .una = 3, .msn = 1, .length = 8))->cdmsn, 1);
}

/* Three sends on Tag 0, of which the peer refuses the last two. */
static void meet_brnr(void)
{
	start_one_flow();
	for (int i = 0; i < 3; i++)
		POST(MROCE_OP_SEND, .length = 8);
	collect();
	rig.now += RTT;
	EXPECT_EQ(exchange(ACK(.cumulative = 0, .refused = 3, .delivered = 1)), 0);
}

/* A send on each Tag, and an HRNR of the first. */
static void meet_hrnr(void)
{
	start_one_flow();
	POST(MROCE_OP_SEND, .length = 8);
	POST(MROCE_OP_SEND, .tag = 1, .length = 8);
	collect();
	rig.now += RTT;
	EXPECT_EQ(exchange(nak_of(&OUT(0), HRNR)), 0);
}

TEST_BOTH(rnr_taken, refused_data_goes_again_unmarked_under_a_new_fsn)
{
	meet_brnr();
	EXPECT_COUNT(brnr_refusals_received, 2);
	EXPECT_EQ(await_output(), BACKOFF);
	EXPECT(OUT(0).data.fsn == 3 && OUT(0).data.una == 3 && OUT(0).data.msn == 1);
	EXPECT(OUT(0).data.csn == 1 && OUT(0).data.flags == MROCE_ACK_REQUEST);
	EXPECT_COUNT(brnr_probes, 1);
	ACK_ALL(.delivered = 2);
	ACK_ALL(.delivered = 3);
	EXPECT(rig.completions == 3 && rig.next_fsn[0] == 5);
	EXPECT_COUNT(retransmits, 0);
}

TEST_BOTH(rnr_taken, holds_later_messages_of_its_tag_but_no_other_tag)
{
	meet_brnr();
	POST(MROCE_OP_SEND, .length = 8);
	POST(MROCE_OP_SEND, .tag = 1, .length = 8);
	EXPECT(collect() == 1 && OUT(0).data.tag == 1 && OUT(0).data.una == 3);
	ACK_ALL(.tag = 1, .delivered = 1);
	EXPECT_DONE(&rig.work[4], MROCE_OK);
}

TEST_BOTH(rnr_taken, holds_the_rest_of_its_message_and_frees_the_window)
{
	start_one_flow();
	POST(MROCE_OP_SEND, .length = 1000 * MTU);
	collect();
	POST(MROCE_OP_WRITE, .tag = 1, .length = 1000 * MTU);
	EXPECT_EQ(exchange(ACK(.cumulative = NOTHING, .refused = 0xff)), 8);
	for (size_t i = 0; i < rig.count; i++)
		EXPECT(OUT(i).data.tag == 1);
}

TEST_BOTH(rnr_taken, waits_5_us_shifted_by_the_code)
{
	start_one_flow();
	POST(MROCE_OP_SEND, .length = 8);
	collect();
	for (uint8_t code = 0; code < 16; code++) {
		inject(ACK(.cumulative = code - 1, .refused = 1, .status = MROCE_ACK_BRNR | code));
		EXPECT_EQ(await_output(), code ? 5000 << code : 0);
		EXPECT(rig.count == 1 && OUT(0).data.fsn == code + 1);
	}
}

TEST_BOTH(rnr_taken, a_new_back_off_replaces_the_old)
{
	start_one_flow();
	for (int i = 0; i < 3; i++)
		POST(MROCE_OP_SEND, .length = 8);
	collect();
	exchange(ACK(.cumulative = NOTHING, .refused = 1, .status = MROCE_ACK_BRNR | 1));
	exchange(ACK(.cumulative = NOTHING, .refused = 3, .status = MROCE_ACK_BRNR | 12));
	EXPECT_EQ(advance(RTT), 0);
	exchange(ACK(.cumulative = NOTHING, .refused = 7));
	EXPECT_EQ(await_output(), BACKOFF);
}

TEST_BOTH(rnr_taken, an_ack_within_the_refused_message_ends_the_wait)
{
	start_one_flow();
	POST(MROCE_OP_SEND, .length = 2 * MTU);
	collect();
	EXPECT_EQ(exchange(ACK(.cumulative = NOTHING, .refused = 1, .sacked = 2)), 1);
	EXPECT(OUT(0).data.fsn == 2 && OUT(0).data.posn == 0);
}

TEST_BOTH(rnr_taken, a_packet_refused_over_and_over_waits_all_the_same)
{
	start_one_flow();
	POST(MROCE_OP_SEND, .length = 2 * MTU);
	collect();
	EXPECT_EQ(exchange(ACK(.cumulative = 0, .refused = 1)), 1);
	EXPECT_EQ(exchange(ACK(.cumulative = 1, .refused = 1)), 1);
	EXPECT_EQ(exchange(ACK(.cumulative = 2, .refused = 1)), 0);
	EXPECT_EQ(await_output(), BACKOFF);
}

TEST_BOTH(rnr_taken, a_cancel_ends_the_wait_of_its_tag)
{
	meet_brnr();
	EXPECT_EQ(exchange(rnr_cancel(1, 5)), 0);
	EXPECT_EQ(exchange(rnr_cancel(0, 2)), 2);
	EXPECT_COUNT(rnr_cancels_received, 1);
}

TEST_BOTH(rnr_taken, a_cancel_that_finds_no_hold_is_dropped)
{
	struct mroce_packet cancel = rnr_cancel(0, 2);

	fill_flow(4);
	cancel.cancel.rate_hint = 1;
	EXPECT_EQ(exchange(cancel), 0);
	EXPECT_EQ(qp_info().target_gbps, 0);
	EXPECT_COUNT(rnr_cancels_received, 0);
}

TEST_BOTH(rnr_taken, an_hrnr_holds_every_tag_and_acknowledges_nothing)
{
	meet_hrnr();
	POST(MROCE_OP_SEND, .tag = 1, .length = 8);
	EXPECT_EQ(await_output(), BACKOFF);
	EXPECT(OUT(0).data.fsn == 0 && OUT(0).data.msn == 0 && !rig.completions);
	EXPECT_COUNT(hrnr_received, 1);
}

TEST_BOTH(rnr_taken, a_long_hrnr_holds_timeouts_too)
{
	start_one_flow();
	POST(MROCE_OP_SEND, .length = 8);
	collect();
	exchange(nak_of(&OUT(0), MROCE_ACK_HRNR | 14));
	EXPECT_EQ(await_output(), 5000 << 14);
}

TEST_BOTH(rnr_taken, one_cancel_restarts_every_tag_after_an_hrnr)
{
	unsigned int tags = 0;

	meet_hrnr();
	POST(MROCE_OP_SEND, .tag = 1, .length = 8);
	exchange(rnr_cancel(0, 0));
	for (size_t i = 0; i < rig.count; i++)
		tags |= 1U << OUT(i).data.tag;
	EXPECT_EQ(tags, 3);
}

static void expect_service(void)
{
	exchange(DATA(MROCE_READ, .total = 8));
	EXPECT(count_of(MROCE_ACK) == 1 && count_of(MROCE_READ_RESPONSE) == 1);
	exchange(DATA(MROCE_FETCH_ADD, .fsn = 1, .msn = 1));
	EXPECT(rig.count == 2 && count_of(MROCE_ATOMIC_ACK) == 1);
}

TEST_BOTH(rnr_taken, responses_go_on_during_a_brnr)
{
	meet_brnr();
	expect_service();
}

TEST_BOTH(rnr_taken, responses_go_on_during_an_hrnr)
{
	meet_hrnr();
	expect_service();
}

TEST_BOTH(rnr_taken, responses_go_on_although_held_requests_fill_the_window)
{
	set("tx_flows", "1");
	set("fwnd_max", "1");
	start();
	POST(MROCE_OP_SEND, .length = 8);
	EXPECT_EQ(collect(), 1);
	exchange(nak_of(&OUT(0), HRNR));
	exchange(DATA(MROCE_READ, .total = 8));
	EXPECT(find(MROCE_READ_RESPONSE));
}

/* A NIC that has to fetch the QP into its cache answers so. */
TEST_BOTH(rnr_taken, an_hrnr_that_ended_long_ago_does_not_count_towards_the_limit)
{
	start_one_flow();
	for (uint16_t n = 0; n < 2; n++) {
		exchange(DATA(MROCE_READ, .fsn = n, .msn = n, .total = 8));
		exchange(nak_of(&find(MROCE_READ_RESPONSE)->packet, HRNR));
		advance(BACKOFF);
		ACK_ALL(.delivered = 0);
		advance(60 * MROCE_S);
	}
	EXPECT_EQ(qp_info().status, MROCE_OK);
}

/* Refuses whatever comes, until the send completes; returns how long that took. */
static uint64_t refuse_until_done(bool hardware)
{
	uint64_t began = rig.now;
	struct work *send;

	start_one_flow();
	send = POST(MROCE_OP_SEND, .length = 8);
	while (!send->order && rig.now - began < MROCE_S) {
		if (!advance(RTT) || OUT(0).opcode != MROCE_SEND_LAST)
			continue;
		inject(hardware ? nak_of(&OUT(0), HRNR)
				: ACK(.cumulative = OUT(0).data.fsn - 1, .refused = 1));
	}
	return rig.now - began;
}

TEST_BOTH(rnr_taken, brnrs_fail_the_tag_at_brnr_limit)
{
	set("brnr_limit", "20ms");
	EXPECT_WITHIN(refuse_until_done(false), 20 * MROCE_MS, 25 * MROCE_MS);
	EXPECT_DONE(&rig.work[0], MROCE_RNR_LIMIT);
	EXPECT_EQ(qp_info().status, MROCE_OK);
}

TEST_BOTH(rnr_taken, brnrs_alone_do_not_time_the_peer_out)
{
	set("timeout", "20ms");
	refuse_until_done(false);
	EXPECT_EQ(rig.completions, 0);
}

/* §10.4: the QP timeout is suspended meanwhile. */
TEST_BOTH(rnr_taken, hrnrs_fail_the_request_at_hrnr_limit)
{
	set("timeout", "10ms");
	set("hrnr_limit", "40ms");
	EXPECT_WITHIN(refuse_until_done(true), 40 * MROCE_MS, 50 * MROCE_MS);
	EXPECT_DONE(&rig.work[0], MROCE_RNR_LIMIT);
}
