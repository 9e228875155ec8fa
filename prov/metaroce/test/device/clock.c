/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Time in which a device could not run is not its peers' silence. */
#include "device/clock.h"

#include <unistd.h>

#include "device/state.h"
#include "test/conn/scene.h"

#define START (1000 * MROCE_S)
#define HOUR (3600 * MROCE_S)

static struct mroce_clock started(void)
{
	struct mroce_clock clock = {.due = MROCE_NEVER};

	EXPECT_EQ(mroce_clock_read(&clock, START), START);
	return clock;
}

Test(clock, loses_nothing_while_idle_or_a_little_late)
{
	struct mroce_clock clock = started();
	uint64_t late = START + 2 * HOUR + MROCE_CLOCK_MAX_LATE;

	mroce_clock_sleep(&clock, MROCE_NEVER);
	EXPECT_EQ(mroce_clock_read(&clock, START + HOUR), START + HOUR);
	mroce_clock_sleep(&clock, START + 2 * HOUR);
	EXPECT_EQ(mroce_clock_read(&clock, late), late);
}

Test(clock, skips_a_stall_in_a_sleep_and_then_keeps_pace)
{
	struct mroce_clock clock = started();
	uint64_t woken = START + MROCE_S + MROCE_CLOCK_MAX_LATE;

	mroce_clock_sleep(&clock, START + MROCE_S);
	EXPECT_EQ(mroce_clock_read(&clock, START + HOUR), woken);
	EXPECT_EQ(woken + clock.stalled, START + HOUR);
	EXPECT_EQ(mroce_clock_read(&clock, START + HOUR + MROCE_MS), woken + MROCE_MS);
}

Test(clock, skips_a_stall_in_a_call_on_an_idle_device)
{
	struct mroce_clock clock = started();

	mroce_clock_sleep(&clock, MROCE_NEVER);
	mroce_clock_read(&clock, START + MROCE_S);
	EXPECT_EQ(mroce_clock_read(&clock, START + HOUR), START + MROCE_S + MROCE_CLOCK_MAX_LATE);
}

Test(clock, that_is_always_late_still_reaches_a_timeout)
{
	struct mroce_clock clock = started();
	uint64_t monotonic = START;

	for (uint64_t now = START; now < START + 30 * MROCE_S;) {
		mroce_clock_sleep(&clock, now + 250 * MROCE_MS);
		monotonic += 350 * MROCE_MS;
		now = mroce_clock_read(&clock, monotonic);
	}
	EXPECT_EQ(monotonic - START, 35 * MROCE_S);
}

TestSuite(stall, .fini = scene_end);

static void outlast_the_timeout(void)
{
	usleep((useconds_t)(node_settings()->qp.timeout * 5 / 4 / MROCE_US));
}

/* The test holds both locks, so a stalls, and then runs its timers before b can answer. */
static void stall_a(void)
{
	mroce_device_progress(a.device);
	outlast_the_timeout();
	for (int i = 0; i < 3; i++)
		mroce_device_progress(a.device);
	EXPECT(!a.links[0].ended);
}

Test(stall, does_not_end_a_handshake)
{
	mesh_dial();
	stall_a();
	expect_working(a.links, b.links);
}

Test(stall, does_not_end_a_probe)
{
	expect_working(mesh_dial(), b.links);
	mroce_conn_probe(a.links[0].conn);
	stall_a();
	expect_working(a.links, b.links);
}

Test(stall, does_not_fail_a_send)
{
	expect_working(mesh_dial(), b.links);
	link_send(a.links, 8);
	stall_a();
	AWAIT(a.sent == 2);
	EXPECT(!a.failed);
}

Test(stall, leaves_the_timer_to_give_up_a_silent_peer)
{
	expect_working(mesh_dial(), b.links);
	mroce_conn_probe(a.links[0].conn);
	stall_a();
	for (int waited_ms = 0; waited_ms < 30000 && !a.links[0].ended; waited_ms += 100) {
		mroce_device_unlock(a.device);
		usleep(100000);
		mroce_device_lock(a.device);
	}
	EXPECT_EQ(a.links[0].status, MROCE_PEER_SILENT);
}

Test(stall, or_sleep_before_a_watch_is_no_silence)
{
	expect_working(mesh_dial(), b.links);
	mroce_device_unlock(a.device);
	mroce_device_unlock(b.device);
	outlast_the_timeout();
	outlast_the_timeout();
	mroce_device_lock(a.device);
	mroce_device_lock(b.device);
	mroce_qp_watch(mroce_conn_qp(a.links[0].conn), true);
	mroce_device_progress(a.device);
	expect_working(a.links, b.links);
}

/* It may take several messages: a's pacer can hold one, and one sent twice is answered at once. */
static void leave_b_owing_an_ack(void)
{
	for (int step = 0; !(mroce_engine_pending(b.engine) & MROCE_OUTPUT_DUE_ACKS); step++) {
		EXPECT(step < 100000);
		usleep(100);
		if (b.received == a.posted)
			link_send(a.links, 1);
		mroce_device_tick(a.device);
		mroce_device_progress(a.device);
		mroce_device_progress(b.device);
	}
}

/* B takes in a message and then computes, with the ACK still waiting for a reply to ride on. */
Test(stall, of_the_application_delays_no_ack_past_the_peers_probe)
{
	struct mroce_settings defaults;
	struct mroce_thread *thread;

	mroce_settings_init(&defaults);
	expect_working(mesh_dial(), b.links);
	leave_b_owing_an_ack();
	/* As on a quiet host, and at the start of the traffic. */
	thread = &b.device->thread;
	thread->crowded_until = thread->left_output_at = 0;
	thread->busy_since = b.device->now;
	thread->armed_at = MROCE_NEVER;
	mroce_thread_schedule(b.device);
	EXPECT(thread->armed_at < b.device->now + defaults.qp.tail_probe);
}
