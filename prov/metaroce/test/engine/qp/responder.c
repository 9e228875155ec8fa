/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How requests are placed, executed and completed (chapters 2, 3 and 8). */
#include "test/engine/qp/peer.h"
#include "util/iov.h"

RIG_SUITE(responder);

static uint64_t first_word(void)
{
	uint64_t word;

	memcpy(&word, rig.memory, sizeof(word));
	return word;
}

TEST_BOTH(responder, a_send_may_be_shorter_than_the_buffer)
{
	struct work *recv;

	start();
	recv = POST_RECV(.length = 8 * MTU);
	exchange(DATA(MROCE_SEND_LAST, .fsn = 2, .posn = 2, .length = 5));
	exchange(DATA(MROCE_SEND, .length = MTU));
	EXPECT(!recv->order);
	EXPECT_EQ(ANSWER(DATA(MROCE_SEND, .fsn = 1, .posn = 1, .length = MTU))->cdmsn, 0);
	EXPECT_DONE(recv, MROCE_OK);
	EXPECT(recv->wr.op == MROCE_OP_SEND && !recv->wr.flags && recv->wr.qp == rig.qp);
	EXPECT_EQ(recv->wr.length, 2 * MTU + 5);
	EXPECT_HOLDS(recv->buffer, 2 * MTU + 5, 0);
	EXPECT_EQ(recv->buffer[2 * MTU + 5], 0);
	EXPECT_COUNT(rx_data, 3);
	EXPECT_COUNT(rx_packets, 3);
	EXPECT_COUNT(rx_bytes, 3 * 36 + 2 * MTU + 8);
}

TEST_BOTH(responder, send_with_immediate)
{
	struct work *recv;

	start();
	recv = POST_RECV(.length = 0);
	exchange(DATA(MROCE_SEND_IMM_PRESENT, .length = 0));
	EXPECT_DONE(recv, MROCE_OK);
	EXPECT(recv->wr.flags == MROCE_WR_IMMEDIATE && recv->wr.immediate == IMMEDIATE);
}

TEST_BOTH(responder, a_write_is_in_memory_before_its_ack)
{
	start();
	inject(DATA(MROCE_WRITE, .fsn = 1, .posn = 1, .length = 9, .offset = 3));
	EXPECT(!memcmp(rig.memory + 3 + MTU, pattern(0) + MTU, 9));
	EXPECT_EQ(ANSWER(DATA(MROCE_WRITE, .length = MTU, .total = MTU + 9, .offset = 3))->cdmsn,
		  0);
	EXPECT_HOLDS(rig.memory + 3, MTU + 9, 0);
	EXPECT(!rig.memory[2] && !rig.memory[3 + MTU + 9]);
}

TEST_BOTH(responder, write_with_immediate_completes_after_earlier_writes)
{
	struct work *recv;

	start();
	recv = POST_RECV(.length = 0);
	exchange(DATA(MROCE_WRITE_IMM_PRESENT, .flow = 1, .msn = 1, .posn = 1, .length = 4));
	exchange(DATA(MROCE_WRITE_IMM, .flow = 2, .msn = 1, .length = MTU, .total = MTU + 4));
	EXPECT_HOLDS(rig.memory, MTU + 4, 1);
	EXPECT(!recv->order && last_ack()->cdmsn == NOTHING);
	EXPECT_EQ(ANSWER(DATA(MROCE_WRITE, .length = 8, .offset = 4096))->cdmsn, 1);
	EXPECT_DONE(recv, MROCE_OK);
	EXPECT(recv->wr.op == MROCE_OP_WRITE && recv->wr.immediate == IMMEDIATE);
	EXPECT_EQ(recv->wr.length, MTU + 4);
}

TEST_BOTH(responder, reordered_sends_match_their_receives_and_complete_in_order)
{
	start();
	for (int i = 0; i < 3; i++)
		POST_RECV(.length = 8);
	exchange(small_send(2));
	exchange(small_send(1));
	EXPECT_EQ(rig.completions, 0);
	exchange(small_send(0));
	for (uint16_t i = 0; i < 3; i++) {
		EXPECT_EQ(rig.work[i].order, i + 1);
		EXPECT_HOLDS(rig.work[i].buffer, 8, i);
	}
}

TEST_BOTH(responder, msn_and_csn_start_at_the_psn_and_wrap)
{
	rig.peer.rx_psn = 0xfffeffff;
	start();
	for (int i = 0; i < 3; i++)
		POST_RECV(.length = 8);
	for (uint16_t i = 3; i--;)
		exchange(DATA(MROCE_SEND_LAST, .fsn = i, .msn = 0xffff + i, .csn = 0xfffe + i,
			      .length = 8));
	EXPECT_EQ(last_ack()->cdmsn, 1);
	EXPECT_EQ(rig.work[2].order, 3);
	EXPECT_HOLDS(rig.work[2].buffer, 8, 1);
}

TEST_BOTH(responder, the_csn_of_a_plain_write_or_read_is_ignored)
{
	struct work *recv;

	start();
	recv = POST_RECV(.length = 8);
	exchange(DATA(MROCE_WRITE, .csn = 0x7777, .length = 8));
	exchange(DATA(MROCE_READ, .fsn = 1, .msn = 1, .csn = 0x9999, .total = 8));
	exchange(DATA(MROCE_SEND_LAST, .fsn = 2, .msn = 2, .csn = 0, .length = 8));
	EXPECT_DONE(recv, MROCE_OK);
}

TEST_BOTH(responder, reads_are_served_at_once_and_several_at_a_time)
{
	start_one_flow();
	memcpy(rig.memory, pattern(5), 4 * MTU);
	exchange(DATA(MROCE_READ, .tag = 1, .total = MTU + 6));
	EXPECT_EQ(count_of(MROCE_READ_RESPONSE), 2);
	EXPECT_HOLDS(find(MROCE_READ_RESPONSE)->packet.payload, MTU, 5);
	exchange(DATA(MROCE_READ, .tag = 1, .fsn = 1, .msn = 1, .total = 3, .offset = 2));
	EXPECT(find(MROCE_READ_RESPONSE)->packet.data.msn == 1);
	EXPECT(find(MROCE_READ_RESPONSE)->packet.data.tag == 1);
	EXPECT(find(MROCE_READ_RESPONSE)->packet.payload_length == 3);
	EXPECT_HOLDS(find(MROCE_READ_RESPONSE)->packet.payload, 3, 7);
}

TEST_BOTH(responder, read_with_immediate_completes_once_its_response_is_acknowledged)
{
	struct work *recv;
	struct work *later;

	start_one_flow();
	EXPECT_EQ(ANSWER(DATA(MROCE_READ_IMM_PRESENT, .total = 2 * MTU))->status, OUR_BRNR);
	recv = POST_RECV(.length = 0);
	later = POST_RECV(.length = 8);
	exchange(DATA(MROCE_READ_IMM_PRESENT, .fsn = 1, .una = 1, .total = 2 * MTU));
	exchange(DATA(MROCE_SEND_LAST, .fsn = 2, .una = 1, .msn = 1, .csn = 1, .length = 8));
	EXPECT_EQ(last_ack()->cdmsn, 1);
	exchange(ACK(.cumulative = 0));
	EXPECT_EQ(rig.completions, 0);
	exchange(ACK(.cumulative = 1));
	EXPECT(recv->order == 1 && later->order == 2);
	EXPECT(recv->wr.op == MROCE_OP_READ && recv->wr.immediate == IMMEDIATE);
	EXPECT_EQ(recv->wr.length, 2 * MTU);
}

TEST_BOTH(responder, an_atomic_need_not_be_aligned_in_memory)
{
	static const struct iovec iov = {rig.memory + 4, 8};
	uint64_t word = 40;

	open_qp();
	rig.region.iov = &iov;
	memcpy(rig.memory + 4, &word, sizeof(word));
	start();
	exchange(DATA(MROCE_FETCH_ADD, .swap_add = 2));
	EXPECT_EQ(find(MROCE_ATOMIC_ACK)->packet.data.swap_add, 40);
	memcpy(&word, rig.memory + 4, sizeof(word));
	EXPECT_EQ(word, 42);
}

TEST_BOTH(responder, atomics_return_the_old_value)
{
	start();
	exchange(DATA(MROCE_FETCH_ADD, .swap_add = 5));
	EXPECT_EQ(find(MROCE_ATOMIC_ACK)->packet.data.swap_add, 0);
	exchange(DATA(MROCE_CMP_SWAP, .fsn = 1, .msn = 1, .compare = 4, .swap_add = 9));
	EXPECT(find(MROCE_ATOMIC_ACK)->packet.data.swap_add == 5 && first_word() == 5);
	exchange(DATA(MROCE_CMP_SWAP, .fsn = 2, .msn = 2, .compare = 5, .swap_add = 9));
	EXPECT(find(MROCE_ATOMIC_ACK)->packet.data.swap_add == 5 && first_word() == 9);
	EXPECT_EQ(find(MROCE_ATOMIC_ACK)->packet.data.msn, 2);
}

TEST_BOTH(responder, atomics_wait_for_earlier_messages)
{
	start();
	exchange(DATA(MROCE_CMP_SWAP, .fsn = 2, .msn = 2, .compare = 1, .swap_add = 7));
	exchange(DATA(MROCE_FETCH_ADD, .fsn = 1, .msn = 1, .swap_add = 1));
	EXPECT(!count_of(MROCE_ATOMIC_ACK) && !first_word());
	exchange(DATA(MROCE_WRITE, .length = 8, .offset = 8));
	EXPECT_EQ(count_of(MROCE_ATOMIC_ACK), 2);
	EXPECT_EQ(first_word(), 7);
}

TEST_BOTH(responder, each_fsn_is_delivered_once)
{
	start();
	for (int i = 0; i < 2; i++) {
		exchange(DATA(MROCE_FETCH_ADD, .swap_add = 1));
		exchange(DATA(MROCE_FETCH_ADD, .fsn = 2, .msn = 1, .swap_add = 1));
	}
	EXPECT_EQ(first_word(), 2);
	EXPECT_COUNT(drop_duplicate, 2);
}

static void allow_invalidation(void)
{
	start();
	rig.region.access |= MROCE_ACCESS_INVALIDATE;
	POST_RECV(.length = 2 * MTU);
}

TEST_BOTH(responder, send_with_invalidate_revokes_the_key_as_it_completes)
{
	allow_invalidation();
	exchange(DATA(MROCE_SEND_INVALIDATE, .fsn = 1, .msn = 1, .length = 8));
	EXPECT_EQ(ANSWER(small_write(0))->status, MROCE_ACK_IN_ORDER);
	EXPECT_DONE(&rig.work[0], MROCE_OK);
	EXPECT(rig.work[0].wr.flags == MROCE_WR_INVALIDATE && rig.work[0].wr.rkey == KEY);
	EXPECT_NAK(small_write(2), MROCE_NAK_ADDRESS);
}

TEST_BOTH(responder, invalidating_an_unknown_key_fails_the_receive)
{
	allow_invalidation();
	EXPECT_NAK(DATA(MROCE_SEND_INVALIDATE, .other_key = 1, .length = 8), MROCE_NAK_ADDRESS);
	EXPECT_DONE(&rig.work[0], MROCE_LOCAL_ACCESS);
}

TEST_BOTH(responder, invalidating_needs_permission)
{
	start();
	POST_RECV(.length = 8);
	EXPECT_NAK(DATA(MROCE_SEND_INVALIDATE, .length = 8), MROCE_NAK_ADDRESS);
	EXPECT(rig.region.access & MROCE_ACCESS_WRITE);
}

static size_t clear_padding_field(uint8_t *bytes, size_t length)
{
	bytes[17] &= 0xf0;
	return length;
}

static size_t strip_padding(uint8_t *bytes, size_t length)
{
	length -= bytes[17] & 0xf;
	return clear_padding_field(bytes, length);
}

/* Each message is five bytes long, and so is the room for it. */
static void expect_five_bytes_each(size_t (*edit)(uint8_t *bytes, size_t length))
{
	struct work *recv;
	struct work *read;

	start();
	recv = POST_RECV(.length = 5);
	read = POST(MROCE_OP_READ, .length = 5);
	collect();
	ACK_ALL(.delivered = 1);
	rig.memory[5] = 0xee;
	exchange_edited(DATA(MROCE_SEND_LAST, .length = 5), edit);
	exchange_edited(DATA(MROCE_WRITE, .fsn = 1, .msn = 1, .length = 5), edit);
	exchange_edited(DATA(MROCE_READ_RESPONSE, .fsn = 2, .length = 5), edit);
	EXPECT_DONE(recv, MROCE_OK);
	EXPECT_DONE(read, MROCE_OK);
	EXPECT(recv->wr.length == 5 && read->wr.length == 5 && rig.memory[5] == 0xee);
	EXPECT_HOLDS(rig.memory, 5, 1);
}

TEST_BOTH(responder, undisclosed_padding_is_discarded)
{
	expect_five_bytes_each(clear_padding_field);
}

TEST_BOTH(responder, unpadded_payloads_are_accepted)
{
	expect_five_bytes_each(strip_padding);
}

static unsigned int accesses[3];

static void count_access(struct mroce_region *region, struct mroce_qp *qp, enum mroce_op op)
{
	EXPECT(region == &rig.region && qp == rig.qp);
	accesses[op == MROCE_OP_WRITE ? 0 : op == MROCE_OP_READ ? 1 : 2]++;
}

TEST_BOTH(responder, a_region_hears_of_each_access_once)
{
	start();
	rig.region.accessed = count_access;
	exchange(DATA(MROCE_WRITE, .length = MTU, .total = 2 * MTU));
	EXPECT_EQ(accesses[0], 0);
	exchange(DATA(MROCE_WRITE, .fsn = 1, .posn = 1, .length = MTU));
	exchange(DATA(MROCE_READ, .fsn = 2, .msn = 1, .total = 2 * MTU));
	exchange(DATA(MROCE_FETCH_ADD, .fsn = 3, .msn = 2));
	/* A read's bytes are needed until they are acknowledged. */
	EXPECT_EQ(accesses[1], 0);
	ACK_ALL(.delivered = 0);
	EXPECT(accesses[0] == 1 && accesses[1] == 1 && accesses[2] == 1);
}

TEST_BOTH(responder, a_receive_can_be_canceled_until_a_message_needs_it)
{
	start();
	for (int i = 0; i < 4; i++)
		POST_RECV(.length = 8);
	exchange(small_send(1));
	EXPECT_EQ(mroce_qp_cancel_recv(rig.qp, &rig.work[0].wr), -EBUSY);
	EXPECT_EQ(mroce_qp_cancel_recv(rig.qp, &rig.work[2].wr), 0);
	exchange(small_send(0));
	exchange(small_send(2));
	EXPECT_DONE(&rig.work[2], MROCE_CANCELED);
	EXPECT_HOLDS(rig.work[3].buffer, 8, 2);
}

/* The owner may store into the region between the engine's output and the datapath's send. */
TEST_BOTH(responder, a_resent_read_response_keeps_its_mcrc_while_the_region_changes)
{
	static struct mroce_batch batch;
	static uint8_t bytes[sizeof(rig.out[0].bytes)];
	const struct metaroce_burst *burst = &batch.bursts[0];
	struct mroce_packet packet;

	rig.peer.mtu = 4096;
	start_one_flow();
	exchange(DATA(MROCE_READ, .total = 2 * 4096));
	inject(ACK(.cumulative = NOTHING, .sacked = 2));
	mroce_batch_init(&batch, &(struct mroce_batch_limits){64, 65000, 1024, UINT32_MAX});
	mroce_engine_output(rig.engine, &batch, MROCE_OUTPUT_ALL, UINT16_MAX, rig.now);
	rig.memory[100]++;
	EXPECT(batch.burst_count == 1 && burst->packet_count == 1);
	mroce_iov_read(burst->iov, burst->iov_count, 0, bytes, burst->length);
	EXPECT_EQ(mroce_packet_decode(&packet, bytes, burst->length), MROCE_DECODED);
	EXPECT_EQ(packet.opcode, MROCE_READ_RESPONSE);
}
