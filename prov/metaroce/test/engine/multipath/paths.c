/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/engine/multipath/planes.h"

TestSuite(paths, .init = planes_init, .fini = planes_fini);

Test(paths, a_link_goes_at_once_and_returns_after_the_debounce)
{
	mroce_ports_set_link(&ports, 0, false, now);
	EXPECT(mroce_ports_update(&ports, now) && ports.ready == 0x2);
	mroce_ports_set_link(&ports, 0, true, now);
	EXPECT(!mroce_ports_update(&ports, now) && ports.timer_at == now + settings.port_debounce);
	EXPECT(mroce_ports_update(&ports, ports.timer_at) && ports.ready == 0x3);
}

Test(paths, the_peers_bad_news_counts_at_once_and_its_good_news_later)
{
	mroce_paths_remote(&paths, 0x2, now);
	mroce_paths_remote(&paths, 0x3, now + settings.port_debounce - 1);
	EXPECT_EQ(paths.usable, 0x2);
	mroce_paths_remote(&paths, 0x3, now + settings.port_debounce);
	EXPECT_EQ(paths.usable, 0x3);
}

Test(paths, rtos_change_the_entropy_and_then_the_port)
{
	struct mroce_flow *flow = mroce_paths_open_flow(&paths, 0);
	struct mroce_flow before;

	EXPECT(mroce_paths_assign(&paths, flow));
	before = *flow;
	mroce_paths_take_next(&paths, flow, &(struct mroce_timeout){.rto = true, .timeouts = 1});
	EXPECT(flow->port == before.port && flow->entropy != before.entropy);
	mroce_paths_take_next(&paths, flow, &(struct mroce_timeout){.rto = true, .timeouts = 2});
	EXPECT(flow->port != before.port);
}
