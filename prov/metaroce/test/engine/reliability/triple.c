/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/engine/reliability/sender.h"

TestSuite(triple, .init = sender_init, .fini = sender_fini);

/* Sends a triple, of which the packets in the mask arrive, and resends the others. */
static void lose_all_but(uint64_t arrived)
{
	bool first = arrived & 1;

	transmit(0, METAROCE_CC_TRIPLE);
	mroce_triple_sent(&flows[0]->sent);
	now += RTT;
	EXPECT(receive(0, ack_of(first ? 0 : UINT16_MAX, arrived >> first, packets[2].at)));
	for (unsigned int i = 0; i < 2; i++) {
		if (!(arrived >> i & 1))
			mroce_tracker_resend(&tracker, flows[0], &packets[i], now);
	}
}

static void expect_counts(uint64_t after, uint64_t echo_at, uint32_t first, uint32_t second,
			  uint32_t both)
{
	now += after;
	EXPECT(receive(0, ack_of(2, 0, echo_at)));
	EXPECT_EQ(tracker.triples.first, first);
	EXPECT_EQ(tracker.triples.second, second);
	EXPECT_EQ(tracker.triples.both, both);
}

Test(triple, that_loses_its_first_packet)
{
	lose_all_but(0x6);
	expect_counts(RTT, now, 1, 0, 0);
}

Test(triple, that_loses_its_second_packet)
{
	lose_all_but(0x5);
	expect_counts(RTT, now, 0, 1, 0);
}

Test(triple, that_loses_both_counts_once)
{
	lose_all_but(0x4);
	expect_counts(RTT, now, 0, 0, 1);
	mroce_tracker_clear_counts(&tracker);
	EXPECT_EQ(tracker.triples.both, 0);
}

Test(triple, whose_second_packet_is_found_lost_first_counts_once_too)
{
	transmit(0, METAROCE_CC_TRIPLE);
	mroce_triple_sent(&flows[0]->sent);
	now += RTT;
	for (int i = 1; i >= 0; i--) {
		mroce_tracker_mark_lost(&tracker, flows[0], &packets[i], MROCE_SENT_TIMEOUT);
		mroce_tracker_resend(&tracker, flows[0], &packets[i], now);
	}
	expect_counts(RTT, now, 0, 0, 1);
}

Test(triple, that_an_hrnr_refused_counts_for_nothing)
{
	transmit(0, METAROCE_CC_TRIPLE);
	mroce_triple_sent(&flows[0]->sent);
	now += RTT;
	for (int i = 0; i < METAROCE_CC_TRIPLE; i++) {
		mroce_tracker_mark_lost(&tracker, flows[0], &packets[i], MROCE_SENT_AFTER_HRNR);
		mroce_tracker_resend(&tracker, flows[0], &packets[i], now);
	}
	expect_counts(RTT, now, 0, 0, 0);
}

Test(triple, whose_first_packet_was_only_overtaken_counts_for_nothing)
{
	lose_all_but(0x6);
	expect_counts(RTT / 10, packets[2].at, 0, 0, 0);
}
