/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/engine/reliability/sender.h"

TestSuite(sack, .init = sender_init, .fini = sender_fini);

/* Of three packets the first is missing, and is resent a round trip later. */
static void resend_a_hole(void)
{
	transmit(0, 3);
	now += RTT;
	EXPECT(receive(0, ack_of(UINT16_MAX, 0x6, packets[2].at)));
	EXPECT_EQ(sack.feedback.lost, 1);
	mroce_tracker_resend(&tracker, flows[0], &packets[0], now);
}

Test(sack, a_cumulative_ack_hands_back_its_packets_with_an_rtt)
{
	transmit(0, 3);
	now += RTT / 2;
	EXPECT(receive(0, ack_of(1, 0, packets[1].at)));
	EXPECT(mroce_list_last(&sack.acked, struct mroce_sent, link) == &packets[1]);
	EXPECT(sack.feedback.acked == 2 && sack.feedback.bytes == 2 * MTU && !sack.feedback.lost);
	EXPECT(sack.feedback.rtt == RTT / 2 && sack.feedback.min_rtt == RTT / 2);
	EXPECT(sack.feedback.in_flight == 3 && tracker.in_flight == 1);
}

Test(sack, a_hole_is_one_loss_even_across_the_wrap)
{
	skip_fsns(UINT16_MAX - 1);
	transmit(0, 5);
	EXPECT(receive(0, ack_of(UINT16_MAX - 1, 0x2, now)));
	EXPECT(sack.feedback.acked == 2 && sack.feedback.lost == 1);
	EXPECT(packets[1].flags & MROCE_SENT_LOST);
	EXPECT(receive(0, ack_of(UINT16_MAX - 1, 0x6, now)));
	EXPECT(sack.feedback.acked == 1 && !sack.feedback.lost && tracker.lost == 1);
}

Test(sack, a_resend_whose_own_timestamp_returns_was_needed)
{
	resend_a_hole();
	now += RTT;
	EXPECT(receive(0, ack_of(2, 0, packets[0].at)));
	EXPECT(sack.feedback.acked == 1 && !sack.feedback.spurious);
}

Test(sack, a_resend_that_overtook_the_packet_before_it_was_not_spurious)
{
	resend_a_hole();
	now += RTT;
	EXPECT(receive(0, ack_of(2, 0, packets[0].at - RTT / 10)));
	EXPECT(sack.feedback.acked == 1 && !sack.feedback.spurious);
}

Test(sack, after_a_spurious_resend_a_hole_may_stay_open_longer)
{
	resend_a_hole();
	EXPECT(receive(0, ack_of(2, 0, packets[1].at)));
	EXPECT_EQ(sack.feedback.spurious, 1);
	transmit(0, 2);
	now += RTT * 5 / 4;
	EXPECT(receive(0, ack_of(2, 0x2, now - RTT)));
	EXPECT_EQ(sack.feedback.lost, 0);
	now++;
	EXPECT(receive(0, ack_of(2, 0x2, now - RTT)));
	EXPECT_EQ(sack.feedback.lost, 1);
}

Test(sack, a_lost_resend_stalls_the_flow_until_it_arrives)
{
	resend_a_hole();
	now += RTT;
	transmit(0, 1);
	EXPECT(receive(0, ack_of(UINT16_MAX, 0xe, now)));
	EXPECT(flows[0]->stalled && !tracker.lost);
	transmit(0, 1);
	EXPECT(receive(0, ack_of(3, 0, now)));
	EXPECT(!flows[0]->stalled);
}

Test(sack, a_refused_packet_is_neither_delivered_nor_lost)
{
	struct mroce_ack brnr = ack_of(UINT16_MAX, 0x2, now);

	transmit(0, 2);
	brnr.status = MROCE_ACK_BRNR;
	brnr.refused[0] = 0x1;
	EXPECT(receive(0, brnr));
	EXPECT(mroce_list_first(&sack.refused, struct mroce_sent, link) == &packets[0]);
	EXPECT(sack.feedback.acked == 1 && !sack.feedback.lost && !tracker.in_flight);
}

Test(sack, impossible_acks_are_discarded_and_their_ground_is_counted)
{
	skip_fsns(5);
	transmit(0, 2);
	EXPECT(!receive(0, ack_of(4, 0, now)) && counters.ack_drop_stale == 1);
	EXPECT(!receive(0, ack_of(7, 0, now)) && counters.ack_drop_cumulative == 1);
	EXPECT(!receive(0, ack_of(5, 0x2, now)) && counters.ack_drop_max_fsn == 1);
	EXPECT(!receive(0, (struct mroce_ack){.cumulative_fsn = 6, .max_fsn = 5}));
	EXPECT_EQ(counters.ack_drop_order, 1);
}

Test(sack, age_discards_an_ack_only_once_fsns_could_have_wrapped)
{
	uint64_t long_ago = now;

	now += MROCE_S;
	transmit(0, 1);
	EXPECT(receive(0, ack_of(0, 0, long_ago)));
	skip_fsns(0x8000);
	transmit(0, 1);
	EXPECT(!receive(0, ack_of(packets[1].fsn, 0, long_ago)) && counters.ack_drop_age == 1);
}
