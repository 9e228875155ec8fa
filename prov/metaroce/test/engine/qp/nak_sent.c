/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What draws a NAK (§5.2). */
#include "test/engine/qp/peer.h"

RIG_SUITE(nak_sent);

TEST_BOTH(nak_sent, for_a_flow_past_rx_flows)
{
	set("rx_flows", "8");
	start();
	EXPECT_NAK(DATA(MROCE_WRITE, .flow = 8, .fsn = 2, .length = 8), MROCE_NAK_FLOW_ID);
	EXPECT(last_ack()->rate_hint == 8 && !rig.memory[0]);
	EXPECT_EQ(ANSWER(DATA(MROCE_WRITE, .flow = 7, .length = 8))->cdmsn, 0);
	EXPECT_COUNT(nak_flow_sent, 1);
	EXPECT_COUNT(drop_flow, 1);
}

/* On a new QP, the packet draws Address Invalid, touches nothing, and fails its Tag alone. */
static void expect_access_refused(uint32_t access, struct mroce_packet packet)
{
	static const uint8_t zeroes[REGION_SIZE];

	start();
	rig.region.access = access;
	EXPECT_NAK(packet, MROCE_NAK_ADDRESS);
	EXPECT(rig.count == 1 && !memcmp(rig.memory, zeroes, sizeof(zeroes)));
	EXPECT_COUNT(nak_address_sent, 1);
	EXPECT_COUNT(tag_errors, 1);
	EXPECT(rig.events[MROCE_QP_TAG_FAILED].count == 1 && !rig.events[MROCE_QP_FAILED].count);
	EXPECT_EQ(rig.events[MROCE_QP_TAG_FAILED].status, MROCE_LOCAL_ACCESS);
	rig_fini();
	rig_init();
}

#define ANY (MROCE_ACCESS_READ | MROCE_ACCESS_WRITE | MROCE_ACCESS_ATOMIC)

TEST_BOTH(nak_sent, for_an_unknown_key)
{
	expect_access_refused(ANY, DATA(MROCE_WRITE, .other_key = 1, .length = 8));
	expect_access_refused(ANY, DATA(MROCE_READ, .other_key = 1, .total = 8));
	expect_access_refused(ANY, DATA(MROCE_FETCH_ADD, .other_key = 1, .swap_add = 1));
}

TEST_BOTH(nak_sent, for_a_region_that_is_not_writable)
{
	expect_access_refused(MROCE_ACCESS_READ, small_write(0));
	expect_access_refused(MROCE_ACCESS_READ, DATA(MROCE_FETCH_ADD, .swap_add = 1));
}

TEST_BOTH(nak_sent, for_a_region_that_is_not_readable)
{
	expect_access_refused(MROCE_ACCESS_WRITE, DATA(MROCE_READ, .total = 8));
}

TEST_BOTH(nak_sent, for_a_range_outside_the_region)
{
	expect_access_refused(ANY, DATA(MROCE_WRITE, .offset = -1, .length = 8));
	expect_access_refused(ANY, DATA(MROCE_WRITE, .offset = REGION_SIZE - 7, .length = 8));
	expect_access_refused(ANY, DATA(MROCE_WRITE, .length = MTU, .total = REGION_SIZE + 1));
	expect_access_refused(ANY, DATA(MROCE_READ, .offset = -ADDRESS - 4, .total = 8));
	expect_access_refused(ANY, DATA(MROCE_CMP_SWAP, .offset = REGION_SIZE, .swap_add = 1));
}

TEST_BOTH(nak_sent, for_a_region_that_goes_in_the_middle_of_a_write)
{
	start();
	exchange(DATA(MROCE_WRITE, .length = MTU, .total = 2 * MTU));
	deregister();
	EXPECT_NAK(DATA(MROCE_WRITE, .fsn = 1, .posn = 1, .length = MTU), MROCE_NAK_ADDRESS);
	EXPECT_EQ(rig.memory[MTU], 0);
}

TEST_BOTH(nak_sent, for_a_reth_that_changes_within_a_message)
{
	start();
	exchange(DATA(MROCE_WRITE, .length = MTU, .total = 2 * MTU));
	EXPECT_NAK(DATA(MROCE_WRITE, .fsn = 1, .posn = 1, .length = MTU, .offset = 8 * MTU),
		   MROCE_NAK_INVALID);
	EXPECT_EQ(rig.memory[9 * MTU], 0);
}

/* Each of the next three messages has three packets, of which POSN 1 never comes. */
TEST_BOTH(nak_sent, for_a_send_that_repeats_a_posn)
{
	struct work *recv;

	start();
	recv = POST_RECV(.length = 3 * MTU);
	exchange(DATA(MROCE_SEND, .length = MTU));
	exchange(DATA(MROCE_SEND, .fsn = 1, .length = MTU));
	EXPECT_NAK(DATA(MROCE_SEND_LAST, .fsn = 2, .posn = 2, .length = 8), MROCE_NAK_INVALID);
	EXPECT_DONE(recv, MROCE_BAD_REQUEST);
}

TEST_BOTH(nak_sent, for_a_send_that_has_more_packets_than_its_last_posn_allows)
{
	struct work *recv;

	start();
	recv = POST_RECV(.length = 3 * MTU);
	exchange(DATA(MROCE_SEND, .length = MTU));
	exchange(DATA(MROCE_SEND, .fsn = 1, .length = MTU));
	EXPECT_NAK(DATA(MROCE_SEND_LAST, .fsn = 2, .posn = 1, .length = 8), MROCE_NAK_INVALID);
	EXPECT_DONE(recv, MROCE_BAD_REQUEST);
}

TEST_BOTH(nak_sent, for_a_write_that_repeats_a_posn)
{
	struct work *recv;

	start();
	recv = POST_RECV(.length = 0);
	exchange(DATA(MROCE_WRITE_IMM_PRESENT, .posn = 2, .length = MTU));
	exchange(DATA(MROCE_WRITE_IMM, .fsn = 1, .length = MTU, .total = 3 * MTU));
	EXPECT_NAK(DATA(MROCE_WRITE_IMM, .flow = 1, .length = MTU, .total = 3 * MTU),
		   MROCE_NAK_INVALID);
	EXPECT_DONE(recv, MROCE_BAD_REQUEST);
}

TEST_BOTH(nak_sent, for_a_read_response_that_repeats_a_posn)
{
	struct work *read;

	start();
	read = POST(MROCE_OP_READ, .length = 3 * MTU);
	collect();
	ACK_ALL(.delivered = 1);
	exchange(DATA(MROCE_READ_RESPONSE, .length = MTU));
	exchange(DATA(MROCE_READ_RESPONSE, .fsn = 1, .posn = 2, .length = MTU));
	EXPECT_NAK(DATA(MROCE_READ_RESPONSE, .fsn = 2, .posn = 2, .length = MTU),
		   MROCE_NAK_INVALID);
	EXPECT_DONE(read, MROCE_BAD_REQUEST);
}

TEST_BOTH(nak_sent, for_a_write_past_its_message_length)
{
	start();
	EXPECT_NAK(DATA(MROCE_WRITE, .length = 12, .total = 8), MROCE_NAK_INVALID);
	EXPECT_NAK(DATA(MROCE_WRITE, .fsn = 1, .tag = 1, .posn = 1, .length = MTU, .total = MTU),
		   MROCE_NAK_INVALID);
	EXPECT(!rig.memory[8] && !rig.memory[MTU]);
	EXPECT_COUNT(nak_invalid_sent, 2);
}

TEST_BOTH(nak_sent, for_a_send_longer_than_its_buffer)
{
	start();
	POST_RECV(.length = 8);
	POST_RECV(.length = 8);
	POST_RECV(.tag = 1, .length = MTU);
	EXPECT_NAK(DATA(MROCE_SEND_LAST, .length = 12), MROCE_NAK_INVALID);
	EXPECT_DONE(&rig.work[0], MROCE_TRUNCATED);
	EXPECT_EQ(rig.work[0].wr.overflow, 4);
	EXPECT_DONE(&rig.work[1], MROCE_FLUSHED);
	EXPECT_NAK(DATA(MROCE_SEND_LAST, .fsn = 1, .tag = 1, .posn = 1, .length = 8),
		   MROCE_NAK_INVALID);
	EXPECT_EQ(qp_info().status, MROCE_OK);
}

TEST_BOTH(nak_sent, for_whole_packets_too_many_from_a_peer_that_marks_its_ends)
{
	start();
	POST_RECV(.length = 8);
	POST_RECV(.length = MTU);
	exchange(small_send(0));
	exchange(DATA(MROCE_SEND, .fsn = 1, .msn = 1, .csn = 1, .length = MTU));
	EXPECT_NAK(DATA(MROCE_SEND_LAST, .fsn = 2, .msn = 1, .csn = 1, .posn = 1, .length = MTU),
		   MROCE_NAK_INVALID);
	EXPECT_DONE(&rig.work[1], MROCE_TRUNCATED);
}

/* The Padding field is authoritative, so these three bytes are data (§8.2). */
TEST_BOTH(nak_sent, for_a_send_whose_excess_is_not_padding)
{
	start();
	POST_RECV(.length = 5);
	EXPECT_NAK(DATA(MROCE_SEND_LAST, .length = 7), MROCE_NAK_INVALID);
}

TEST_BOTH(nak_sent, again_if_the_packet_comes_again)
{
	struct mroce_packet packet = DATA(MROCE_WRITE, .other_key = 1, .length = 8);

	start();
	EXPECT_NAK(packet, MROCE_NAK_ADDRESS);
	rig.now += MROCE_MS;
	EXPECT_NAK(packet, MROCE_NAK_ADDRESS);
}

static void expect_qp_error(void)
{
	EXPECT_EQ(last_ack()->status, MROCE_NAK_INVALID);
	EXPECT(qp_info().status == MROCE_BAD_REQUEST && rig.events[MROCE_QP_FAILED].count == 1);
	EXPECT_COUNT(qp_errors, 1);
	EXPECT_NAK(DATA(MROCE_WRITE, .flow = 1, .tag = 1, .length = 8), MROCE_NAK_OPERATIONAL);
	EXPECT_COUNT(nak_operational_sent, 1);
	EXPECT_EQ(rig.memory[0], 0);
}

TEST_BOTH(nak_sent, with_a_qp_error_for_a_misaligned_atomic)
{
	start();
	EXPECT_NAK(DATA(MROCE_FETCH_ADD, .offset = 4), MROCE_NAK_INVALID);
	expect_qp_error();
}

TEST_BOTH(nak_sent, with_a_qp_error_for_a_zero_byte_write)
{
	start();
	EXPECT_NAK(DATA(MROCE_WRITE, .length = 0), MROCE_NAK_INVALID);
	expect_qp_error();
	EXPECT_COUNT(drop_zero_length, 1);
}

TEST_BOTH(nak_sent, with_a_qp_error_for_an_undefined_or_unsupported_opcode)
{
	static const uint8_t opcodes[] = {0xc5, 0xd3, 0xd6, MROCE_RELIABLE_CONTROL};

	for (size_t i = 0; i < MROCE_COUNT(opcodes); i++) {
		start();
		exchange_with_byte(DATA(MROCE_FETCH_ADD, .swap_add = 1), 0, opcodes[i]);
		expect_qp_error();
		EXPECT_COUNT(drop_opcode, 1);
		rig_fini();
		rig_init();
	}
}
