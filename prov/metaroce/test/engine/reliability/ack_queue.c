/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/reliability/ack_queue.h"

#include "test/engine/fixture.h"

static struct mroce_list queue;
static struct mroce_inflows rx;
static struct mroce_inflow *flows[4];

static void init(void)
{
	mroce_list_init(&queue);
	for (size_t i = 0; i < MROCE_COUNT(flows); i++)
		flows[i] = mroce_inflow_open(&rx, i);
}

static void fini(void)
{
	mroce_inflows_destroy(&rx);
}

TestSuite(ack_queue, .init = init, .fini = fini);

static uint64_t deadline(uint8_t opcode, uint8_t flags, struct mroce_receipt receipt)
{
	struct mroce_packet packet = {.opcode = opcode, .data.flags = flags};

	receipt.packet = &packet;
	return mroce_ack_deadline(flows[0], &receipt, now);
}

Test(ack_queue, a_packet_in_mid_message_needs_an_ack_only_if_it_asks_or_is_out_of_order)
{
	struct mroce_receipt next = {.in_order = true, .may_delay = true};

	EXPECT_EQ(deadline(MROCE_WRITE, 0, next), MROCE_NEVER);
	EXPECT_EQ(deadline(MROCE_WRITE, MROCE_ACK_REQUEST, next), now);
	next.may_delay = false;
	EXPECT_EQ(deadline(MROCE_WRITE, MROCE_ACK_REQUEST, next), MROCE_ACK_AT_ONCE);
	next.may_delay = true;
	next.in_order = false;
	EXPECT_EQ(deadline(MROCE_SEND, 0, next), MROCE_ACK_AT_ONCE);
}

Test(ack_queue, only_the_ack_of_an_untroubled_send_waits)
{
	struct mroce_receipt last = {.in_order = true, .final = true, .may_delay = true};

	EXPECT_EQ(deadline(MROCE_SEND_LAST, 0, last), now + MROCE_ACK_DELAY);
	EXPECT_EQ(deadline(MROCE_SEND_LAST, MROCE_ACK_REQUEST, last), now);
	EXPECT_EQ(deadline(MROCE_SEND_LAST, MROCE_RETRANSMIT, last), MROCE_ACK_AT_ONCE);
	EXPECT_EQ(deadline(MROCE_WRITE, 0, last), MROCE_ACK_AT_ONCE);
	last.may_delay = false;
	EXPECT_EQ(deadline(MROCE_SEND_LAST, 0, last), MROCE_ACK_AT_ONCE);
	last.may_delay = true;
	mroce_inflow_note(flows[0], &(struct mroce_data){0},
			  &(struct metaroce_arrival){.tclass = MROCE_ECN_CE});
	EXPECT_EQ(deadline(MROCE_SEND_LAST, 0, last), MROCE_ACK_AT_ONCE);
}

Test(ack_queue, acks_leave_by_deadline_which_only_comes_forward)
{
	mroce_ack_queue_add(&queue, flows[3], now + MROCE_ACK_DELAY, now);
	mroce_ack_queue_add(&queue, flows[1], now + MROCE_ACK_DELAY, now);
	mroce_ack_queue_add(&queue, flows[2], now, now);
	mroce_ack_queue_add(&queue, flows[0], MROCE_ACK_AT_ONCE, now);
	mroce_ack_queue_add(&queue, flows[1], MROCE_ACK_AT_ONCE, now);
	mroce_ack_queue_add(&queue, flows[0], now + MROCE_ACK_DELAY, now);
	EXPECT(rx.rider == flows[2]);
	for (size_t i = 0; i < 3; i++) {
		EXPECT(mroce_ack_queue_due(&queue, now) == flows[i]);
		mroce_ack_queue_remove(flows[i]);
	}
	EXPECT(!rx.rider && !mroce_ack_queue_due(&queue, now));
	EXPECT(mroce_ack_queue_due(&queue, now + MROCE_ACK_DELAY) == flows[3]);
}
