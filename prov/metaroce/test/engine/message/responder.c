/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Placing incoming sends, and the receives that they complete. */
#include <errno.h>
#include <string.h>

#include "test/engine/message/pair.h"

TestSuite(placement, .init = pair_init, .fini = pair_fini);

Test(placement, packets_in_reverse_are_placed_at_once_and_complete_in_order)
{
	struct mroce_wr *first = post_recv(4UL * MTU);
	struct mroce_wr *second = post_recv(MTU);
	struct mroce_sent *sent[4];

	post_send((struct mroce_wr){0}, 2 * MTU + 5);
	post_send((struct mroce_wr){.flags = MROCE_WR_IMMEDIATE, .immediate = 77}, 0);
	for (size_t i = 0; i < MROCE_COUNT(sent); i++)
		sent[i] = take(&requester);
	for (size_t i = MROCE_COUNT(sent); i--;) {
		EXPECT(!completed(&responder));
		EXPECT_EQ(deliver(&requester, sent[i]), MROCE_DELIVERED);
		EXPECT(i > 2 || responder.memory[i * MTU]);
	}
	EXPECT(completed(&responder) == first && first->length == 2 * MTU + 5);
	EXPECT(completed(&responder) == second && second->immediate == 77);
	EXPECT(!memcmp(responder.memory, requester.memory, first->length));
}

Test(placement, a_send_that_is_too_long_stays_within_its_buffer_and_fails_the_tag)
{
	struct mroce_wr *small = post_recv(99);
	struct mroce_wr *next = post_recv(MTU);

	post_send((struct mroce_wr){0}, 100);
	EXPECT_EQ(deliver(&requester, take(&requester)), MROCE_NAK_INVALID);
	EXPECT(small->status == MROCE_TRUNCATED && small->overflow == 1 && !responder.memory[99]);
	EXPECT(next->status == MROCE_FLUSHED && responder.tags.status == MROCE_OK);
}

Test(placement, a_posn_that_comes_twice_does_not_complete_a_message_with_a_hole)
{
	struct mroce_wr *recv = post_recv(3UL * MTU);
	struct mroce_sent *first;

	post_send((struct mroce_wr){0}, 3UL * MTU);
	first = take(&requester);
	take(&requester);
	deliver(&requester, first);
	deliver(&requester, first);
	EXPECT_EQ(deliver(&requester, take(&requester)), MROCE_NAK_INVALID);
	EXPECT(completed(&responder) == recv && recv->status == MROCE_BAD_REQUEST);
}

Test(placement, a_receive_can_be_canceled_until_a_message_reaches_it_or_a_later_one)
{
	struct mroce_wr *recvs[3];

	for (size_t i = 0; i < MROCE_COUNT(recvs); i++) {
		recvs[i] = post_recv(MTU);
		post_send((struct mroce_wr){0}, 1);
	}
	take(&requester);
	EXPECT_EQ(deliver(&requester, take(&requester)), MROCE_DELIVERED);
	EXPECT_EQ(mroce_recv_cancel(&responder.tags, recvs[0]), -EBUSY);
	EXPECT_EQ(mroce_recv_cancel(&responder.tags, recvs[2]), 0);
	EXPECT(completed(&responder) == recvs[2] && recvs[2]->status == MROCE_CANCELED);
	EXPECT_EQ(deliver(&requester, take(&requester)), MROCE_REFUSED);
}
