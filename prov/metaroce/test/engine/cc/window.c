/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/cc/window.h"

#include <math.h>

#include "engine/cc/algorithms.h"
#include "test/engine/fixture.h"

static struct mroce_window window = {
	.settings = &settings, .algorithm = &mroce_cc_baseline, .counters = &counters};
static struct mroce_window_bounds bounds = {
	.min_rtt = RTT, .link_mbps = 100000, .flow_windows = 100000};

static void init(void)
{
	fixture_init();
	mroce_window_start(&window, MTU, &bounds);
}

TestSuite(cc_window, .init = init);

/* Returns QWND, all of which the flows hold. */
static uint32_t respond(struct mroce_feedback feedback)
{
	struct mroce_window_use use = {.granted = (uint32_t)window.controls.qwnd,
				       .keeps_unused = true};

	mroce_window_respond(&window, &feedback, &use);
	return (uint32_t)window.controls.qwnd;
}

Test(cc_window, grows_by_a_packet_for_each_window_but_only_when_full)
{
	EXPECT_EQ(respond((struct mroce_feedback){.acked = 64}), 64);
	EXPECT_EQ(respond((struct mroce_feedback){.acked = 63, .window_limited = true}), 64);
	EXPECT_EQ(respond((struct mroce_feedback){.acked = 1, .window_limited = true}), 65);
}

Test(cc_window, marks_and_losses_shrink_it_down_to_the_minimum)
{
	EXPECT_EQ(respond((struct mroce_feedback){.acked = 8, .marked = 8}), 60);
	EXPECT_EQ(respond((struct mroce_feedback){.lost = 10}), 50);
	EXPECT_EQ(respond((struct mroce_feedback){.lost = 100}), settings.qwnd_min);
}

Test(cc_window, approaches_a_target_rate_gradually_and_ignores_marks_meanwhile)
{
	mroce_window_cap(&window, 1, &bounds);
	mroce_window_cap(&window, 0, &bounds);
	/* What 1 Gb/s carries in the RTT and omega. */
	EXPECT_EQ(window.qwnd_max, 33);
	EXPECT_EQ(respond((struct mroce_feedback){.acked = 8, .marked = 8}), 60);
	EXPECT_EQ(respond((struct mroce_feedback){.acked = 200}), 33);
}

Test(cc_window, fast_start_sends_no_more_than_the_peer_can_buffer)
{
	bounds.buffer_bytes = 10ULL * MTU;
	mroce_window_cap(&window, 0, &bounds);
	EXPECT_EQ(mroce_window_initial(&window), 10);
}

static void evaluate_wildly(void *state, const struct metaroce_cc_signals *signals,
			    struct metaroce_cc_controls *controls)
{
	(void)state;
	EXPECT_EQ(signals->counts.delivered, 5);
	*controls = (struct metaroce_cc_controls){.qwnd = 1e12, .beta = NAN, .gamma = -1};
}

Test(cc_window, an_algorithm_sees_the_round_and_is_kept_within_bounds)
{
	static const struct metaroce_cc_ops wild = {.evaluate = evaluate_wildly};

	window.algorithm = &wild;
	respond((struct mroce_feedback){.acked = 5});
	mroce_window_run(&window, false, &(struct metaroce_cc_signals){.now = now});
	EXPECT(window.controls.qwnd == window.qwnd_max && window.controls.gamma == 1);
	EXPECT(window.controls.beta >= 0 && window.controls.beta <= 1);
	EXPECT(!window.round.counts.delivered && window.round.started_at == now);
}

Test(cc_window, the_pacer_saves_up_only_a_little_while_idle)
{
	window.controls.rate_limit = 1000000;
	mroce_window_pace(&window, 1000, RTT, now);
	mroce_window_pace(&window, 1000, RTT, now);
	EXPECT_EQ(window.paced_until, now + 2 * MROCE_MS - RTT / 16);
}
