/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The send queue, and how its requests divide into packets. */
#include <errno.h>

#include "test/engine/message/pair.h"

TestSuite(send_queue, .init = pair_init, .fini = pair_fini);

static const struct mroce_wr plain = {.op = MROCE_OP_SEND};

static void expect_packet(uint8_t opcode, uint16_t posn, uint32_t length)
{
	struct mroce_packet packet = packet_of(&requester, take(&requester));

	EXPECT_EQ(packet.opcode, opcode);
	EXPECT(packet.data.posn == posn && packet.payload_length == length);
	EXPECT(!length || packet.payload == requester.memory + (size_t)posn * MTU);
}

Test(send_queue, messages_divide_at_the_mtu_and_mark_their_last_packet)
{
	post_send(plain, MTU + 1);
	post_send(plain, 0);
	post_send((struct mroce_wr){.op = MROCE_OP_WRITE, .flags = MROCE_WR_IMMEDIATE}, 2UL * MTU);
	post_send((struct mroce_wr){.op = MROCE_OP_READ}, 3UL * MTU);
	expect_packet(MROCE_SEND, 0, MTU);
	expect_packet(MROCE_SEND_LAST, 1, 1);
	expect_packet(MROCE_SEND_LAST, 0, 0);
	expect_packet(MROCE_WRITE_IMM, 0, MTU);
	expect_packet(MROCE_WRITE_IMM_PRESENT, 1, MTU);
	expect_packet(MROCE_READ, 0, 0);
	EXPECT(!mroce_tags_have_packet(&requester.tags) && !requester.tags.backlog);
}

Test(send_queue, completes_in_order_and_a_fence_waits_for_that)
{
	struct mroce_wr *first = post_send(plain, 1);
	struct mroce_wr *second = post_send(plain, 1);
	struct mroce_sent *late = take(&requester);

	post_send((struct mroce_wr){.flags = MROCE_WR_FENCE}, 1);
	acknowledge(&requester, take(&requester));
	EXPECT(!completed(&requester) && !mroce_tags_have_packet(&requester.tags));
	acknowledge(&requester, late);
	EXPECT(completed(&requester) == first && completed(&requester) == second);
	EXPECT(mroce_tags_have_packet(&requester.tags));
}

Test(send_queue, a_withdrawn_request_leaves_no_gap_in_the_numbers)
{
	struct mroce_wr *first = post_send(plain, 1);
	struct mroce_wr *second = post_send(plain, 2);
	struct mroce_wr *recv = post_recv(MTU);

	EXPECT_EQ(mroce_requester_withdraw(&requester.tags, first), 0);
	EXPECT_EQ(deliver(&requester, take(&requester)), MROCE_DELIVERED);
	EXPECT(completed(&responder) == recv && recv->length == 2);
	EXPECT_EQ(mroce_requester_withdraw(&requester.tags, second), -EBUSY);
}

Test(send_queue, a_failure_waits_for_earlier_requests_and_flushes_later_ones)
{
	struct mroce_wr *wrs[3];
	struct mroce_sent *earlier;

	for (size_t i = 0; i < MROCE_COUNT(wrs); i++)
		wrs[i] = post_send(plain, 1);
	earlier = take(&requester);
	take(&requester);
	mroce_requester_fail(mroce_tags_get(&requester.tags, 0), wrs[1]->msn, MROCE_REMOTE_ACCESS);
	EXPECT(!completed(&requester));
	acknowledge(&requester, earlier);
	EXPECT(completed(&requester) == wrs[0] && wrs[0]->status == MROCE_OK);
	EXPECT(wrs[1]->status == MROCE_REMOTE_ACCESS && wrs[2]->status == MROCE_FLUSHED);
	EXPECT(mroce_list_empty(&requester.wire) && !requester.tags.backlog);
}
