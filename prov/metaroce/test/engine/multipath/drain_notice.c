/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/engine/multipath/planes.h"

TestSuite(drain_notice, .init = planes_init, .fini = planes_fini);

static uint64_t drain(unsigned int port, bool drained)
{
	mroce_ports_set_drained(&ports, port, drained);
	mroce_ports_update(&ports, now);
	return mroce_drain_tell(&paths, now);
}

Test(drain_notice, is_repeated_for_ten_seconds)
{
	uint64_t start = now;

	for (uint64_t at = drain(0, true); at != MROCE_NEVER; at = mroce_drain_expire(&paths, now))
		now = at;
	EXPECT(asked.echoes == 11 && (now - start) / MROCE_S == 10);
}

Test(drain_notice, only_the_receipt_of_the_latest_ends_the_repeats)
{
	uint8_t notice[MROCE_DRAIN_NOTICE_SIZE];

	drain(0, true);
	mroce_drain_write_notice(&paths, notice);
	drain(0, false);
	mroce_drain_take_receipt(&paths, notice);
	EXPECT(mroce_drain_expire(&paths, now) != MROCE_NEVER);
	mroce_drain_write_notice(&paths, notice);
	mroce_drain_take_receipt(&paths, notice);
	EXPECT(mroce_drain_expire(&paths, now) == MROCE_NEVER);
}

Test(drain_notice, an_older_one_is_ignored_and_stranding_is_reported_once)
{
	mroce_drain_take_notice(&paths, (uint8_t[]){0, 2, 0, 0x2}, 0x1, now);
	mroce_drain_take_notice(&paths, (uint8_t[]){0, 1, 0, 0}, 0x3, now);
	EXPECT(mroce_drain_ports(&paths) == 0x2 && paths.usable == 0x1 && !asked.reports);
	drain(0, true);
	mroce_drain_review(&paths);
	EXPECT(asked.reports == 1 && asked.report.event == MROCE_PLANES_STRANDED);
}

Test(drain_notice, one_that_restores_a_port_and_drains_another_strands_nothing)
{
	mroce_drain_take_notice(&paths, (uint8_t[]){0, 1, 0, 0x2}, 0x1, now);
	mroce_drain_take_notice(&paths, (uint8_t[]){0, 3, 0, 0x1}, 0x2, now);
	EXPECT(paths.usable == 0x2 && !asked.reports);
}
