/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a NAK does to the requester (§5.3, §8.5.6). */
#include "test/engine/qp/peer.h"

RIG_SUITE(nak_taken);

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
