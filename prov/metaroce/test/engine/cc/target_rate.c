/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/cc/target_rate.h"

#include "test/engine/fixture.h"

TestSuite(target_rate, .init = fixture_init);

Test(target_rate, senders_share_the_link_until_they_finish_or_fall_silent)
{
	struct mroce_window window = {.settings = &settings, .mtu = MTU};
	struct mroce_senders senders = {0};
	struct mroce_sender each[3];

	mroce_list_init(&senders.list);
	for (size_t i = 0; i < MROCE_COUNT(each); i++) {
		each[i].window = &window;
		mroce_list_init(&each[i].link);
		mroce_senders_note(&senders, &each[i], 100, now);
	}
	EXPECT_EQ(mroce_senders_target(&senders, 100000, now), 34);
	mroce_senders_note(&senders, &each[2], 0, now);
	EXPECT_EQ(mroce_senders_target(&senders, 100000, now), 50);
	now += 10 * MROCE_MS;
	mroce_senders_note(&senders, &each[0], 100, now);
	EXPECT(mroce_senders_target(&senders, 100000, now) == 100 && senders.count == 1);
}

Test(target_rate, a_sender_asks_for_something_but_no_more_than_its_links)
{
	EXPECT_EQ(mroce_desired_gbps(0, 25000), 1);
	EXPECT_EQ(mroce_desired_gbps(7, 25000), 7);
	EXPECT_EQ(mroce_desired_gbps(UINT64_MAX, 2500), 3);
}
