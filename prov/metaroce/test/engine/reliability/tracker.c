/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/engine/reliability/sender.h"

TestSuite(tracker, .init = sender_init, .fini = sender_fini);

Test(tracker, una_skips_released_fsns_only_from_the_front)
{
	transmit(0, 3);
	mroce_tracker_remove(&tracker, flows[0], &packets[1], now);
	EXPECT(!mroce_outflow_find(flows[0], 1));
	EXPECT_EQ(mroce_outflow_load(flows[0]).in_flight, 2);
	EXPECT_EQ(mroce_outflow_load(flows[0]).span, 3);
	mroce_tracker_remove(&tracker, flows[0], &packets[0], now);
	EXPECT_EQ(mroce_outflow_una(flows[0]), 2);
}

Test(tracker, a_packet_marked_twice_is_resent_once)
{
	transmit(0, 1);
	mroce_tracker_mark_lost(&tracker, flows[0], &packets[0], 0);
	mroce_tracker_mark_lost(&tracker, flows[0], &packets[0], MROCE_SENT_TIMEOUT);
	EXPECT(tracker.lost == 1 && tracker.timed_out == 1);
	EXPECT_EQ(mroce_tracker_resend(&tracker, flows[0], &packets[0], now),
		  MROCE_SENT_LOST | MROCE_SENT_TIMEOUT);
	EXPECT(!tracker.lost && !tracker.timed_out && mroce_list_empty(&tracker.resend));
	EXPECT(counters.retransmits_timeout == 1 && !counters.retransmits_sack);
}
