/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Validation, NAKs and error states (chapter 5, §8.1.5). */
#include "test/engine/qp/peer.h"

RIG_SUITE(validation);
RIG_SUITE(nak_sent);
RIG_SUITE(nak_taken);
RIG_SUITE(error_state);

static uint8_t edit_at;
static uint8_t edit_value;

static size_t set_byte(uint8_t *bytes, size_t length)
{
	bytes[edit_at] = edit_value;
	return length;
}

static size_t exchange_with_byte(struct mroce_packet packet, uint8_t at, uint8_t value)
{
	edit_at = at;
	edit_value = value;
	return exchange_edited(packet, set_byte);
}

static size_t cut_reth(uint8_t *bytes, size_t length)
{
	EXPECT(bytes[0] == MROCE_WRITE && length > 44);
	return 44;
}

/* The packet before was counted and left no trace: its FSN and MSN still work. */
static void expect_dropped(const uint64_t *counter)
{
	EXPECT(*counter == 1 && !rig.count && !rig.memory[0]);
	EXPECT_EQ(ANSWER(small_write(0))->cdmsn, 0);
	EXPECT_HOLDS(rig.memory, 8, 0);
}

TEST_BOTH(validation, a_bad_mcrc_is_dropped_and_counted)
{
	struct mroce_packet packet = small_write(0);
	uint8_t bytes[128];
	size_t length = mroce_packet_encode(&packet, bytes);

	start();
	bytes[length - 5] ^= 1;
	inject_bytes(bytes, length);
	collect();
	expect_dropped(&rig.counters->drop_mcrc);
}

TEST_BOTH(validation, a_nonzero_version_is_dropped_and_counted)
{
	start();
	exchange_with_byte(small_write(0), 2, 0x10);
	expect_dropped(&rig.counters->drop_version);
}

TEST_BOTH(validation, a_foreign_transport_is_dropped_and_counted)
{
	start();
	exchange_with_byte(small_write(0), 0, 0x06);
	expect_dropped(&rig.counters->drop_foreign);
}

TEST_BOTH(validation, a_short_packet_is_dropped_and_counted)
{
	start();
	exchange_edited(small_write(0), cut_reth);
	expect_dropped(&rig.counters->drop_short);
}

TEST_BOTH(validation, a_wrong_source_qp_is_dropped_and_counted)
{
	start();
	exchange_with_byte(small_write(0), 8, 0);
	expect_dropped(&rig.counters->drop_source_qp);
}

TEST_BOTH(validation, a_wrong_source_qp_cannot_fail_the_qp)
{
	struct mroce_packet packet = small_write(0);

	start();
	packet.src_qp++;
	exchange_with_byte(packet, 0, 0xc8);
	expect_dropped(&rig.counters->drop_source_qp);
}

TEST_BOTH(validation, reserved_bits_do_not_matter)
{
	start();
	exchange_with_byte(small_write(0), 1, 0xff);
	exchange_with_byte(small_write(1), 17, 0x90);
	EXPECT_EQ(last_ack()->cdmsn, 1);
}

TEST_BOTH(validation, an_unknown_qp_draws_an_hrnr_towards_the_sender)
{
	struct mroce_packet packet = DATA(MROCE_WRITE, .flow = 2, .fsn = 3, .msn = 4, .length = 8);

	start();
	packet.dst_qp++;
	rig.arrival.src.ip[15] = 99;
	EXPECT_NAK(packet, OUR_HRNR);
	EXPECT(rig.out[0].route.dst.ip[15] == 99 && rig.out[0].route.dst.udp_port == 2766);
	EXPECT_COUNT(drop_unknown_qp, 1);
}

/* Two ends that each lack the other's QP would otherwise answer each other for ever. */
TEST_BOTH(validation, only_data_for_an_unknown_qp_is_answered)
{
	struct mroce_packet packets[] = {ACK(.status = HRNR), ACK(.cumulative = 0),
					 rnr_cancel(0, 0)};

	start();
	for (size_t i = 0; i < MROCE_COUNT(packets); i++) {
		packets[i].dst_qp++;
		EXPECT_EQ(exchange(packets[i]), 0);
	}
}

TEST_BOTH(validation, a_packet_outside_the_window_raises_no_message_error)
{
	start();
	ANSWER(DATA(MROCE_WRITE, .fsn = 20000, .other_key = 1, .length = 0));
	EXPECT(!last_ack()->status && qp_info().status == MROCE_OK);
	exchange(small_write(0));
	EXPECT_EQ(ANSWER(DATA(MROCE_FETCH_ADD, .msn = 1, .offset = 1))->status, 0);
}

TEST_BOTH(validation, reliable_control_outside_the_window_does_not_fail_the_qp)
{
	start();
	EXPECT(!ANSWER(DATA(MROCE_RELIABLE_CONTROL, .fsn = 20000))->status);
	EXPECT_EQ(qp_info().status, MROCE_OK);
}

TEST_BOTH(validation, the_una_of_a_dropped_response_is_not_applied)
{
	start();
	exchange(small_write(0));
	exchange(DATA(MROCE_READ_RESPONSE, .fsn = 100, .una = 100, .msn = 7, .length = 8));
	EXPECT(ANSWER(small_write(1))->cumulative_fsn == 1 && last_ack()->cdmsn == 1);
}

TEST_BOTH(validation, our_own_peer_skips_past_the_window_only_with_a_present_message)
{
	rig.peer.features = MROCE_FEATURES_IMPLIED;
	start();
	exchange(small_write(0));
	ANSWER(DATA(MROCE_WRITE, .fsn = 16000, .una = 16000, .msn = 40000, .length = 8));
	EXPECT_EQ(last_ack()->cumulative_fsn, 0);
	ANSWER(DATA(MROCE_WRITE, .fsn = 1000, .una = 1000, .msn = 1, .length = 8));
	EXPECT_EQ(last_ack()->cumulative_fsn, 1000);
}

TEST_BOTH(validation, an_msn_out_of_range_raises_no_content_error)
{
	start();
	ANSWER(DATA(MROCE_WRITE, .msn = 30000, .posn = 5, .total = 8, .length = 8));
	EXPECT_EQ(last_ack()->status, OUR_BRNR);
}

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

static void deregister(void)
{
	mroce_region_deregister(rig.engine, &rig.region);
	rig.registered = false;
}

TEST_BOTH(nak_sent, for_a_region_that_goes_in_the_middle_of_a_write)
{
	start();
	exchange(DATA(MROCE_WRITE, .length = MTU, .total = 2 * MTU));
	deregister();
	EXPECT_NAK(DATA(MROCE_WRITE, .fsn = 1, .posn = 1, .length = MTU), MROCE_NAK_ADDRESS);
	EXPECT_EQ(rig.memory[MTU], 0);
}

/* Its FSN is already acknowledged, so the peer would discard a NAK of it. */
TEST_BOTH(error_state, a_region_that_goes_while_an_atomic_waits_fails_the_qp)
{
	start();
	POST_RECV(.length = 8);
	exchange(DATA(MROCE_FETCH_ADD, .fsn = 1, .msn = 1, .swap_add = 1));
	deregister();
	exchange(small_send(0));
	EXPECT(!rig.memory[0] && !count_of(MROCE_ATOMIC_ACK));
	EXPECT_EQ(rig.events[MROCE_QP_FAILED].status, MROCE_LOCAL_ACCESS);
}

TEST_BOTH(error_state, a_read_outlives_its_region)
{
	start_one_flow();
	memcpy(rig.memory, pattern(0), MTU);
	exchange(DATA(MROCE_READ, .total = MTU));
	deregister();
	memset(rig.memory, 0xee, sizeof(rig.memory));
	await_output();
	EXPECT_HOLDS(find(MROCE_READ_RESPONSE)->packet.payload, MTU, 0);
}

TEST_BOTH(error_state, reads_that_outlive_a_region_cannot_take_unbounded_memory)
{
	struct iovec iov = {(void *)pattern(0), PATTERN_SIZE};
	struct mroce_region large = {&iov, 1, ADDRESS, .access = MROCE_ACCESS_READ};

	start();
	EXPECT_EQ(mroce_region_register(rig.engine, &large, 0, KEY + 1), 0);
	for (uint16_t n = 0; n < 20; n++)
		inject(DATA(MROCE_READ, .fsn = n, .msn = n, .other_key = 1, .total = PATTERN_SIZE));
	mroce_region_deregister(rig.engine, &large);
	EXPECT_EQ(qp_info().status, MROCE_LOCAL_ACCESS);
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

/* Four sends on flow 0; the peer refuses the second, and has the third. */
static void meet_nak(uint8_t status)
{
	struct mroce_packet nak;

	set("sack", "off");
	start_one_flow();
	for (int i = 0; i < 4; i++)
		POST(MROCE_OP_SEND, .length = 8);
	collect();
	nak = nak_of(&OUT(1), status);
	inject(ACK(.cumulative = 0, .sacked = 2, .delivered = 1));
	exchange(nak);
	advance(MROCE_S);
}

TEST_BOTH(nak_taken, each_code_gives_its_status_and_is_counted)
{
	static const struct {
		uint8_t code;
		enum mroce_status status;
		size_t counter;
	} cases[] = {
		{0x61, MROCE_REMOTE_INVALID, offsetof(struct mroce_counters, nak_invalid_received)},
		{0x62, MROCE_REMOTE_ACCESS, offsetof(struct mroce_counters, nak_address_received)},
		{0x63, MROCE_REMOTE_OPERATION,
		 offsetof(struct mroce_counters, nak_operational_received)},
	};

	for (size_t i = 0; i < MROCE_COUNT(cases); i++) {
		meet_nak(cases[i].code);
		EXPECT_DONE(&rig.work[1], cases[i].status);
		EXPECT_EQ(*(uint64_t *)(void *)((char *)rig.counters + cases[i].counter), 1);
		rig_fini();
		rig_init();
	}
}

/* A receive queue in error answers each later packet so. */
static void nak_the_rest(void)
{
	while (qp_info().in_flight) {
		await_output();
		inject(nak_of(&OUT(0), MROCE_NAK_OPERATIONAL));
	}
}

TEST_BOTH(nak_taken, flushes_what_follows_by_whether_it_was_delivered)
{
	meet_nak(MROCE_NAK_ADDRESS);
	EXPECT_DONE(&rig.work[0], MROCE_OK);
	EXPECT_DONE(&rig.work[2], MROCE_FLUSHED_COMPLETE);
	EXPECT_DONE(&rig.work[3], MROCE_FLUSHED);
	EXPECT_EQ(rig.work[3].order, 4);
	nak_the_rest();
	POST(MROCE_OP_SEND, .length = 8);
	EXPECT_EQ(advance(MROCE_S), 0);
	EXPECT_DONE(&rig.work[4], MROCE_FLUSHED);
}

TEST_BOTH(nak_taken, leaves_other_tags_working_and_skips_the_dead_fsns)
{
	meet_nak(MROCE_NAK_ADDRESS);
	nak_the_rest();
	POST(MROCE_OP_SEND, .tag = 1, .length = 8);
	EXPECT(collect() == 1 && OUT(0).data.una == OUT(0).data.fsn);
	ACK_ALL(.tag = 1, .delivered = 1);
	EXPECT_DONE(&rig.work[4], MROCE_OK);
}

TEST_BOTH(nak_taken, does_not_acknowledge_the_fsns_before_it)
{
	start_one_flow();
	POST(MROCE_OP_SEND, .length = 8);
	POST(MROCE_OP_SEND, .length = 8);
	collect();
	exchange(nak_of(&OUT(1), MROCE_NAK_INVALID));
	EXPECT_EQ(rig.completions, 0);
	await_output();
	EXPECT_EQ(OUT(0).data.msn, 0);
}

TEST_BOTH(nak_taken, until_the_tag_is_reset)
{
	meet_nak(MROCE_NAK_ADDRESS);
	EXPECT_EQ(mroce_qp_reset_send(rig.qp, 0, 0x00200010), 0);
	POST(MROCE_OP_SEND, .length = 8);
	EXPECT(collect() == 1 && OUT(0).data.msn == 0x10 && OUT(0).data.csn == 0x20);
	ACK_ALL(.delivered = 0x11);
	EXPECT_DONE(&rig.work[4], MROCE_OK);
}

TEST_BOTH(nak_taken, not_for_a_packet_that_is_not_outstanding)
{
	struct mroce_packet first;

	fill_flow(4);
	first = OUT(0);
	exchange(ACK(.cumulative = 0));
	exchange(nak_of(&first, MROCE_NAK_INVALID));
	first.data.fsn = 100;
	exchange(nak_of(&first, MROCE_NAK_INVALID));
	EXPECT_EQ(rig.completions, 0);
}

TEST_BOTH(nak_taken, an_unsupported_flow_moves_its_packets_down_for_good)
{
	struct mroce_packet nak;
	uint32_t posns = 0;

	start();
	POST(MROCE_OP_WRITE, .length = 16 * MTU);
	collect();
	for (size_t i = 0; i < rig.count; i++)
		posns |= (uint32_t)(OUT(i).flow_id < 2) << OUT(i).data.posn;
	EXPECT_EQ(OUT(15).flow_id, 3);
	nak = nak_of(&OUT(15), MROCE_NAK_FLOW_ID);
	nak.ack.rate_hint = 2;
	for (exchange(nak); !rig.completions; ACK_ALL(.delivered = posns == 0xffff)) {
		EXPECT(qp_info().in_flight);
		for (size_t i = 0; i < rig.count; i++) {
			EXPECT(OUT(i).flow_id < 2 && !(posns >> OUT(i).data.posn & 1));
			posns |= 1U << OUT(i).data.posn;
		}
	}
	EXPECT_EQ(posns, 0xffff);
	EXPECT_COUNT(nak_flow_received, 1);
}

TEST_BOTH(nak_taken, a_flow_id_nak_without_a_count_spares_the_lower_flows)
{
	uint32_t moved = 0;

	start();
	POST(MROCE_OP_WRITE, .length = 16 * MTU);
	collect();
	for (size_t i = 0; i < rig.count; i++)
		moved |= (uint32_t)(OUT(i).flow_id == 3) << OUT(i).data.posn;
	for (exchange(nak_of(&OUT(15), MROCE_NAK_FLOW_ID)); !rig.completions; ACK_ALL()) {
		EXPECT(qp_info().in_flight);
		for (size_t i = 0; i < rig.count; i++) {
			EXPECT(OUT(i).flow_id < 3 && (moved >> OUT(i).data.posn & 1));
			moved &= ~(1U << OUT(i).data.posn);
		}
	}
	EXPECT_EQ(moved, 0);
}

TEST_BOTH(error_state, a_failed_receive_queue_flushes_until_it_is_reset)
{
	start();
	exchange(DATA(MROCE_WRITE, .other_key = 1, .length = 8));
	POST_RECV(.length = 8);
	exchange(DATA(MROCE_WRITE, .flow = 1, .msn = 1, .length = 8));
	EXPECT_DONE(&rig.work[0], MROCE_FLUSHED);
	EXPECT_EQ(rig.memory[0], 0);
	EXPECT_EQ(ANSWER(DATA(MROCE_WRITE, .flow = 2, .tag = 1, .length = 8))->status, 0);
	EXPECT_EQ(mroce_qp_reset_recv(rig.qp, 0, 0x00200010), 0);
	POST_RECV(.length = 8);
	exchange(DATA(MROCE_SEND_LAST, .fsn = 1, .una = 1, .msn = 0x10, .csn = 0x20));
	EXPECT_DONE(&rig.work[1], MROCE_OK);
}

TEST_BOTH(error_state, messages_before_the_failed_one_still_complete)
{
	start();
	POST_RECV(.length = 8);
	exchange(DATA(MROCE_WRITE, .fsn = 1, .msn = 1, .other_key = 1, .length = 8));
	exchange(small_send(0));
	EXPECT_DONE(&rig.work[0], MROCE_OK);
}

TEST_BOTH(error_state, silence_fails_the_qp_and_all_its_queues)
{
	set("timeout", "2s");
	start();
	POST_RECV(.tag = 1, .length = 8);
	exchange(small_write(0));
	EXPECT_WITHIN(await_done(POST(MROCE_OP_SEND, .length = 8)), 2 * MROCE_S, 2200 * MROCE_MS);
	EXPECT_DONE(&rig.work[1], MROCE_PEER_SILENT);
	EXPECT(rig.work[0].order && rig.work[0].wr.status != MROCE_OK);
	EXPECT(qp_info().status == MROCE_PEER_SILENT && rig.events[MROCE_QP_FAILED].count == 1);
	POST(MROCE_OP_SEND, .tag = 1);
	POST_RECV(.length = 8);
	EXPECT_EQ(advance(MROCE_S), 0);
	EXPECT(rig.completions == 4 && rig.work[2].wr.status && rig.work[3].wr.status);
}

TEST_BOTH(error_state, a_failed_qp_tells_delivered_requests_from_the_others)
{
	start_one_flow();
	POST(MROCE_OP_SEND, .length = 8);
	POST(MROCE_OP_SEND, .length = 8);
	collect();
	exchange(ACK(.cumulative = NOTHING, .sacked = 2));
	await_done(&rig.work[1]);
	EXPECT_DONE(&rig.work[0], MROCE_PEER_SILENT);
	EXPECT_DONE(&rig.work[1], MROCE_FLUSHED_COMPLETE);
}

TEST_BOTH(error_state, an_unacknowledged_response_fails_the_qp)
{
	set("timeout", "100ms");
	start();
	exchange(DATA(MROCE_READ, .total = 8));
	advance(200 * MROCE_MS);
	EXPECT_EQ(rig.events[MROCE_QP_FAILED].status, MROCE_PEER_SILENT);
}

TEST_BOTH(error_state, qp_timeout_and_retry_count_multiply)
{
	set("qp_timeout", "20");
	set("retry_count", "2");
	start();
	EXPECT_WITHIN(await_done(POST(MROCE_OP_SEND, .length = 8)), 3 * (4096LL << 20),
		      3 * (4096LL << 20) * 11 / 10);
	EXPECT_DONE(&rig.work[0], MROCE_PEER_UNANSWERED);
}

/* §10.4 bounds the time without progress, whatever else the peer sends. */
TEST_BOTH(error_state, a_peer_that_talks_but_never_acknowledges_is_given_up)
{
	set("timeout", "100ms");
	start();
	POST(MROCE_OP_SEND, .length = 8);
	for (uint16_t n = 0; n < 20; n++) {
		inject(small_write(n));
		advance(10 * MROCE_MS);
	}
	EXPECT(rig.work[0].order && rig.work[0].wr.status != MROCE_OK);
}

TEST_BOTH(error_state, a_slow_request_fails_at_wqe_timeout)
{
	struct work *read;

	set("wqe_timeout", "50ms");
	start();
	read = POST(MROCE_OP_READ, .length = 8);
	collect();
	ACK_ALL(.delivered = 1);
	EXPECT_WITHIN(await_done(read), 50 * MROCE_MS, 65 * MROCE_MS);
	EXPECT_DONE(read, MROCE_WQE_TIMEOUT);
}

TEST_BOTH(error_state, a_response_to_an_abandoned_read_is_acknowledged_and_discarded)
{
	struct work *read;

	set("wqe_timeout", "50ms");
	start();
	read = POST(MROCE_OP_READ, .length = 8);
	collect();
	ACK_ALL(.delivered = 1);
	await_done(read);
	memset(read->buffer, 0x5a, 8);
	EXPECT_EQ(ANSWER(DATA(MROCE_READ_RESPONSE, .length = 8))->cumulative_fsn, 0);
	EXPECT(!memcmp(read->buffer, "ZZZZZZZZ", 8));
}

TEST_BOTH(error_state, a_read_response_of_the_wrong_length_fails_the_read)
{
	struct work *read;

	start();
	read = POST(MROCE_OP_READ, .length = 8);
	collect();
	EXPECT_NAK(DATA(MROCE_READ_RESPONSE, .length = 12), MROCE_NAK_INVALID);
	EXPECT_DONE(read, MROCE_BAD_REQUEST);
}

TEST_BOTH(error_state, closing_completes_everything)
{
	start();
	POST_RECV(.length = 2 * MTU);
	POST(MROCE_OP_READ, .length = 8);
	exchange(DATA(MROCE_SEND, .length = MTU));
	mroce_qp_close(rig.qp);
	rig.qp = NULL;
	EXPECT_DONE(&rig.work[0], MROCE_CANCELED);
	EXPECT_DONE(&rig.work[1], MROCE_CANCELED);
	EXPECT_EQ(advance(MROCE_S), 0);
}
