/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Packets that are dropped, and those that must not be (§5.5, §8.1.5). */
#include "test/engine/qp/peer.h"

RIG_SUITE(validation);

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
