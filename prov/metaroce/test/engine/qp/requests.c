/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What each work request puts on the wire, and when it completes (chapters 2, 3 and 8). */
#include "test/engine/qp/peer.h"

RIG_SUITE(requests);

/* rig.out holds one message of this length, whose last packet has its own opcode. */
static void expect_message(uint8_t opcode, uint8_t last, uint32_t length)
{
	uint32_t mtu = rig.peer.mtu;

	EXPECT_EQ(collect(), length ? (length + mtu - 1) / mtu : 1);
	for (uint32_t i = 0; i < rig.count; i++) {
		EXPECT_EQ(OUT(i).opcode, i + 1 < rig.count ? opcode : last);
		EXPECT(OUT(i).dst_qp == PEER_QP && OUT(i).src_qp == OUR_QP);
		EXPECT_EQ(OUT(i).data.posn, i);
		EXPECT_EQ(OUT(i).data.msn, OUT(0).data.msn);
		EXPECT_EQ(OUT(i).payload_length, MROCE_MIN(mtu, length - i * mtu));
		EXPECT_EQ(OUT(i).pad, -OUT(i).payload_length % 4);
		EXPECT(!memcmp(OUT(i).payload, pattern(0) + i * mtu, OUT(i).payload_length));
	}
}

static void expect_reth(uint32_t length)
{
	for (size_t i = 0; i < rig.count; i++) {
		EXPECT_EQ(OUT(i).data.address, ADDRESS);
		EXPECT_EQ(OUT(i).data.rkey, KEY);
		EXPECT_EQ(OUT(i).data.message_length, length);
	}
}

TEST_BOTH(requests, send)
{
	struct work *send;

	start_one_flow();
	send = POST(MROCE_OP_SEND, .length = 2 * MTU + 5);
	expect_message(MROCE_SEND, MROCE_SEND_LAST, 2 * MTU + 5);
	exchange(ACK(.cumulative = 1));
	EXPECT(!send->order);
	exchange(ACK(.cumulative = 2, .delivered = 1));
	EXPECT_DONE(send, MROCE_OK);
	EXPECT_EQ(send->wr.length, 2 * MTU + 5);
	EXPECT_COUNT(tx_data, 3);
	EXPECT_COUNT(tx_packets, 3);
	EXPECT_COUNT(tx_bytes, 3 * 36 + 2 * MTU + 8);
	EXPECT_COUNT(acks_received, 2);
}

TEST_BOTH(requests, send_with_immediate)
{
	start_one_flow();
	POST(MROCE_OP_SEND, .flags = MROCE_WR_IMMEDIATE, .length = 2 * MTU);
	expect_message(MROCE_SEND, MROCE_SEND_IMM_PRESENT, 2 * MTU);
	EXPECT_EQ(OUT(1).data.immediate, IMMEDIATE);
}

TEST_BOTH(requests, send_with_invalidate)
{
	start_one_flow();
	POST(MROCE_OP_SEND, .flags = MROCE_WR_INVALIDATE, .length = MTU + 1);
	expect_message(MROCE_SEND, MROCE_SEND_INVALIDATE, MTU + 1);
	EXPECT_EQ(OUT(1).data.rkey, KEY);
}

TEST_BOTH(requests, send_last_can_be_turned_off)
{
	set("send_last", "off");
	start_one_flow();
	POST(MROCE_OP_SEND, .length = MTU + 1);
	expect_message(MROCE_SEND, MROCE_SEND, MTU + 1);
}

TEST_BOTH(requests, write)
{
	struct work *write;

	start_one_flow();
	write = POST(MROCE_OP_WRITE, .length = 3 * MTU - 2);
	expect_message(MROCE_WRITE, MROCE_WRITE, 3 * MTU - 2);
	expect_reth(3 * MTU - 2);
	ACK_ALL(.delivered = 1);
	EXPECT_DONE(write, MROCE_OK);
}

TEST_BOTH(requests, write_with_immediate)
{
	start_one_flow();
	POST(MROCE_OP_WRITE, .flags = MROCE_WR_IMMEDIATE, .length = 3 * MTU);
	expect_message(MROCE_WRITE_IMM, MROCE_WRITE_IMM_PRESENT, 3 * MTU);
	expect_reth(3 * MTU);
	EXPECT_EQ(OUT(2).data.immediate, IMMEDIATE);
}

TEST_BOTH(requests, zero_bytes_go_only_where_permitted)
{
	start_one_flow();
	POST(MROCE_OP_SEND, .length = 0);
	expect_message(0, MROCE_SEND_LAST, 0);
	POST(MROCE_OP_WRITE, .flags = MROCE_WR_IMMEDIATE);
	expect_message(0, MROCE_WRITE_IMM_PRESENT, 0);
	EXPECT_EQ(
		mroce_qp_post_send(
			rig.qp, &new_work(&(struct work_fields){.op = MROCE_OP_WRITE}, false)->wr),
		-EINVAL);
}

TEST_BOTH(requests, read)
{
	struct work *read;

	start_one_flow();
	read = POST(MROCE_OP_READ, .length = MTU + 7);
	expect_message(0, MROCE_READ, 0);
	expect_reth(MTU + 7);
	ACK_ALL(.delivered = 1);
	EXPECT_EQ(ANSWER(DATA(MROCE_READ_RESPONSE, .fsn = 1, .posn = 1, .length = 7))->max_fsn, 1);
	EXPECT(!read->order);
	EXPECT_EQ(ANSWER(DATA(MROCE_READ_RESPONSE, .length = MTU))->cumulative_fsn, 1);
	EXPECT_DONE(read, MROCE_OK);
	EXPECT_HOLDS(read->buffer, MTU + 7, 0);
}

TEST_BOTH(requests, read_with_immediate_takes_a_csn)
{
	start_one_flow();
	POST(MROCE_OP_READ, .flags = MROCE_WR_IMMEDIATE, .length = 8);
	expect_message(0, MROCE_READ_IMM_PRESENT, 0);
	EXPECT_EQ(OUT(0).data.immediate, IMMEDIATE);
	POST(MROCE_OP_SEND, .length = 8);
	collect();
	EXPECT_EQ(OUT(0).data.csn, 1);
}

TEST_BOTH(requests, a_zero_byte_read_takes_one_response)
{
	struct work *read;

	start_one_flow();
	read = POST(MROCE_OP_READ, .length = 0);
	collect();
	ACK_ALL(.delivered = 1);
	EXPECT(!read->order);
	exchange(DATA(MROCE_READ_RESPONSE, .length = 0));
	EXPECT_DONE(read, MROCE_OK);
}

TEST_BOTH(requests, atomics)
{
	struct work *add;
	struct work *swap;

	start_one_flow();
	add = POST(MROCE_OP_FETCH_ADD, .swap_add = 5, .compare = 9);
	swap = POST(MROCE_OP_CMP_SWAP, .swap_add = 6, .compare = 7);
	EXPECT_EQ(collect(), 2);
	EXPECT(OUT(0).opcode == MROCE_FETCH_ADD && OUT(0).data.address == ADDRESS);
	EXPECT(OUT(0).data.swap_add == 5 && OUT(0).data.compare == 0);
	EXPECT(OUT(1).opcode == MROCE_CMP_SWAP && OUT(1).data.rkey == KEY && !OUT(1).data.posn);
	EXPECT(OUT(1).data.swap_add == 6 && OUT(1).data.compare == 7);
	ACK_ALL(.delivered = 2);
	exchange(DATA(MROCE_ATOMIC_ACK, .msn = 1, .swap_add = 22));
	EXPECT(!swap->order);
	exchange(DATA(MROCE_ATOMIC_ACK, .fsn = 1, .swap_add = 11));
	EXPECT(add->order == 1 && add->wr.original == 11);
	EXPECT(swap->order == 2 && swap->wr.original == 22);
}

TEST_BOTH(requests, max_rd_atomic_bounds_reads_and_atomics)
{
	set("max_rd_atomic", "2");
	start_one_flow();
	POST(MROCE_OP_READ, .length = 8);
	POST(MROCE_OP_FETCH_ADD, .tag = 1);
	EXPECT_EQ(collect(), 2);
	POST(MROCE_OP_CMP_SWAP, .tag = 1);
	EXPECT_EQ(ACK_ALL(.delivered = 1), 0);
	exchange(DATA(MROCE_READ_RESPONSE, .length = 8));
	EXPECT_EQ(count_of(MROCE_CMP_SWAP), 1);
}

TEST_BOTH(requests, every_mtu_fills_all_packets_but_the_last)
{
	for (uint32_t mtu = 1024; mtu <= 8192; mtu *= 2) {
		rig.peer.mtu = mtu;
		start_one_flow();
		POST(MROCE_OP_WRITE, .length = 2 * mtu + 3);
		expect_message(MROCE_WRITE, MROCE_WRITE, 2 * mtu + 3);
		exchange(DATA(MROCE_WRITE, .posn = 1, .length = mtu));
		EXPECT(!memcmp(rig.memory + mtu, pattern(0) + mtu, mtu));
		rig_fini();
		rig_init();
	}
}

TEST_BOTH(requests, posn_cannot_wrap)
{
	struct work_fields fields = {.op = MROCE_OP_WRITE, .length = 65536 * MTU + 1};

	start();
	EXPECT_EQ(mroce_qp_post_send(rig.qp, &new_work(&fields, false)->wr), -EMSGSIZE);
	POST(MROCE_OP_WRITE, .length = 65536 * MTU);
}

TEST_BOTH(requests, msn_counts_messages_and_csn_those_that_take_a_receive)
{
	static const uint16_t csns[] = {0xffff, 0, 0, 1};

	rig.peer.tx_psn = 0xfffffffe;
	start_one_flow();
	POST(MROCE_OP_SEND, .length = 8);
	POST(MROCE_OP_WRITE, .length = 8);
	POST(MROCE_OP_WRITE, .flags = MROCE_WR_IMMEDIATE, .length = 8);
	POST(MROCE_OP_SEND, .length = 8);
	EXPECT_EQ(collect(), 4);
	for (size_t i = 0; i < 4; i++) {
		EXPECT_EQ(OUT(i).data.fsn, i);
		EXPECT_EQ(OUT(i).data.msn, (uint16_t)(0xfffe + i));
		EXPECT_EQ(OUT(i).data.csn, csns[i]);
	}
	ACK_ALL(.delivered = 4);
	EXPECT_EQ(rig.completions, 4);
}

TEST_BOTH(requests, completions_keep_the_posting_order)
{
	struct work *read;
	struct work *send;

	start_one_flow();
	read = POST(MROCE_OP_READ, .length = 8);
	send = POST(MROCE_OP_SEND, .length = 8);
	collect();
	ACK_ALL(.delivered = 2);
	EXPECT_EQ(rig.completions, 0);
	exchange(DATA(MROCE_READ_RESPONSE, .length = 8));
	EXPECT(read->order == 1 && send->order == 2);
}

TEST_BOTH(requests, a_fence_holds_its_request_and_those_after_it)
{
	start_one_flow();
	POST(MROCE_OP_READ, .length = 8);
	POST(MROCE_OP_FETCH_ADD, .flags = MROCE_WR_FENCE);
	POST(MROCE_OP_WRITE, .length = 8);
	POST(MROCE_OP_SEND, .tag = 1, .flags = MROCE_WR_FENCE);
	EXPECT_EQ(collect(), 2);
	EXPECT_EQ(count_of(MROCE_SEND_LAST), 1);
	EXPECT_EQ(ACK_ALL(.delivered = 1), 0);
	exchange(DATA(MROCE_READ_RESPONSE, .length = 8));
	EXPECT(count_of(MROCE_FETCH_ADD) == 1 && count_of(MROCE_WRITE) == 1);
}

TEST_BOTH(requests, a_response_that_matches_nothing_is_dropped_unacknowledged)
{
	struct work *read;

	start_one_flow();
	POST(MROCE_OP_SEND, .length = 8);
	read = POST(MROCE_OP_READ, .length = 8);
	collect();
	ACK_ALL(.delivered = 2);
	EXPECT_EQ(exchange(DATA(MROCE_READ_RESPONSE, .msn = 0, .length = 8)), 0);
	EXPECT_EQ(exchange(DATA(MROCE_READ_RESPONSE, .msn = 2, .length = 8)), 0);
	EXPECT_EQ(exchange(DATA(MROCE_ATOMIC_ACK, .msn = 1)), 0);
	EXPECT_EQ(exchange(DATA(MROCE_READ_RESPONSE, .flow = 1, .tag = 9, .msn = 1)), 0);
	EXPECT_COUNT(drop_response, 4);
	exchange(DATA(MROCE_READ_RESPONSE, .msn = 1, .length = 8));
	EXPECT_DONE(read, MROCE_OK);
}

TEST_BOTH(requests, work_posted_before_the_start_waits_for_it)
{
	open_qp();
	POST(MROCE_OP_SEND, .length = 8);
	EXPECT_EQ(advance(MROCE_S), 0);
	rig.peer.tx_psn = 0x00070009;
	start();
	EXPECT_EQ(collect(), 1);
	EXPECT(OUT(0).data.csn == 7 && OUT(0).data.msn == 9);
}

TEST_BOTH(requests, a_new_qp_copies_the_devices_settings)
{
	struct mroce_qp *other;

	rig.attr.settings.flows = 5;
	set("flows", "7");
	EXPECT_EQ(mroce_qp_open(rig.engine, &(struct mroce_qp_attr){0}, &other), 0);
	cr_assert_arr_eq(mroce_qp_settings(other), &rig.attr.settings, sizeof(rig.attr.settings));
	EXPECT_EQ(mroce_qp_settings(rig.qp)->flows, 7);
}
