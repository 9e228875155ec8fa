/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Who drives a device, and how far one call goes. The test holds the lock, so no thread does. */
#include <unistd.h>

#include "device/crowding.h"
#include "device/progress.h"
#include "device/state.h"
#include "test/conn/scene.h"

TestSuite(progress, .fini = scene_end);

static struct metaroce_datapath_ops flooded;
/* Receive calls that will yet bring a datagram. */
static unsigned int flood;

/* What each call of the datapath takes at least. A slow machine fits fewer of them into a turn. */
static uint64_t call_time;
static unsigned int batches;

static void take_time(void)
{
	if (call_time)
		usleep((useconds_t)(call_time / MROCE_US));
}

/* Bytes that are no packet, and so complete nothing. */
static size_t receive_noise(void *datapath, struct metaroce_arrival *arrivals, size_t count)
{
	static uint8_t noise[8];

	(void)datapath;
	(void)count;
	take_time();
	arrivals[0] = (struct metaroce_arrival){
		.data = noise, .length = sizeof(noise), .segment_size = sizeof(noise)};
	return flood && flood--;
}

static size_t send_nowhere(void *datapath, uint32_t queue, const struct metaroce_burst *bursts,
			   size_t count, size_t *dropped)
{
	size_t packets = 0;

	(void)datapath, (void)queue;
	take_time();
	batches++;
	while (count--)
		packets += bursts[count].packet_count;
	*dropped += packets;
	return packets;
}

static struct mroce_device *open_flooded(unsigned int datagrams)
{
	if (!a.device)
		open_as(&a, MROCE_SERVICE_MESH);
	flooded = *a.device->ops;
	flooded.receive = receive_noise;
	a.device->ops = &flooded;
	flood = datagrams;
	return a.device;
}

Test(progress, reads_on_until_something_completes_or_nothing_is_left)
{
	struct mroce_device *device = open_flooded(20);

	mroce_device_progress(device);
	/* The turn ends first only if the test was off its CPU. */
	EXPECT((!flood && mroce_device_caught_up(device)) || device->now >= device->turn_ends);
	flood = 1000;
	call_time = 100 * MROCE_US;
	usleep(1000);
	mroce_device_progress(device);
	EXPECT(flood && !mroce_device_caught_up(device));
	flood = 0;
}

Test(progress, a_flood_puts_off_timers_by_time_and_not_by_calls)
{
	struct mroce_device *device = open_flooded(1000);

	call_time = 100 * MROCE_US;
	device->icmp_poll_at = 1;
	mroce_device_progress(device);
	usleep(3000);
	mroce_device_progress(device);
	EXPECT(flood && device->icmp_poll_at > 1);
	flood = 0;
}

Test(progress, a_call_reads_for_one_turn_and_the_thread_does_too)
{
	struct mroce_device *device = open_flooded(1000);

	call_time = MROCE_TURN / 4;
	mroce_device_progress(device);
	EXPECT_WITHIN(flood, 1000 - 4, 1000 - 1);
	flood = 1000;
	EXPECT(mroce_progress_all(device));
	EXPECT_WITHIN(flood, 1000 - 4, 1000 - 1);
	flood = 0;
}

Test(progress, a_call_sends_for_one_turn_and_leaves_the_rest_to_the_thread)
{
	const struct metaroce_datapath_ops *real;
	struct mroce_device *device;

	node_settings()->qp.initial_window = 4 << 20;
	node_settings()->qp.timeout = 30 * MROCE_S;
	expect_working(mesh_dial(), b.links);
	real = a.device->ops;
	device = open_flooded(1000);
	flooded.queue_send = send_nowhere;
	for (int i = 0; i < 32; i++)
		link_send(a.links, 65536);
	call_time = MROCE_TURN;
	batches = 0;
	mroce_device_progress(device);
	mroce_device_yield(device);
	/* One before the arrivals, one after them, and one before the sleep. */
	EXPECT_WITHIN(batches, 1, 3);
	device->ops = real;
	AWAIT(a.sent == a.posted);
}

static unsigned int callbacks;

static void slow_callback(struct mroce_wr *wr)
{
	(void)wr;
	callbacks++;
	usleep(100);
}

Test(progress, callbacks_take_turns_too_and_nothing_is_read_before_they_end)
{
	static struct mroce_wr wrs[200];
	struct mroce_device *device;
	struct mroce_qp *qp;

	expect_working(mesh_dial(), b.links);
	qp = mroce_conn_qp(a.links[0].conn);
	device = open_flooded(1000);
	for (size_t i = 0; i < MROCE_COUNT(wrs); i++) {
		wrs[i].done = slow_callback;
		EXPECT_EQ(mroce_qp_post_send(qp, &wrs[i]), 0);
	}
	mroce_qp_fail(qp, MROCE_CANCELED);
	mroce_device_progress(device);
	mroce_device_progress(device);
	EXPECT_WITHIN(callbacks, 1, MROCE_COUNT(wrs) / 4);
	EXPECT_EQ(flood, 1000 - 1);
	flood = 0;
	AWAIT(callbacks == MROCE_COUNT(wrs));
}

/* How long after the application's last poll the thread would take over. */
static uint64_t lead(struct mroce_device *device)
{
	device->progress_at = device->now;
	device->thread.watching = false;
	device->thread.armed_at = MROCE_NEVER;
	mroce_thread_schedule(device);
	return device->thread.armed_at - device->now;
}

Test(progress, a_long_call_keeps_the_timer_ahead)
{
	struct mroce_device *device = open_flooded(1000);
	uint64_t first;

	mroce_device_begin_hold(device);
	lead(device);
	first = device->thread.armed_at;
	call_time = MROCE_TURN / 20;
	mroce_device_progress(device);
	/* A test that is off its CPU can use up the turn before the timer is near. */
	EXPECT(device->thread.armed_at > first || flood >= 1000 - 5);
	flood = 0;
}

Test(progress, a_send_makes_progress_only_in_place_of_the_thread)
{
	struct mroce_device *device = open_flooded(1000);
	uint64_t ahead;

	mroce_device_begin_hold(device);
	ahead = lead(device);
	mroce_device_progress_if_due(device);
	EXPECT_EQ(flood, 1000);
	usleep((useconds_t)(ahead / MROCE_US));
	mroce_device_tick(device);
	device->thread.watching = true;
	mroce_device_progress_if_due(device);
	EXPECT_EQ(flood, 1000);
	device->thread.watching = false;
	mroce_device_progress_if_due(device);
	EXPECT(flood < 1000);
	flood = 0;
}

Test(progress, a_short_wait_for_a_cpu_keeps_the_thread_away_only_briefly)
{
	struct mroce_device *device = open_flooded(0);

	EXPECT(lead(device) < MROCE_MS);
	mroce_thread_note_crowding(device, MROCE_MS);
	EXPECT_EQ(lead(device), 2 * MROCE_MS);
	mroce_thread_note_crowding(device, MROCE_S);
	mroce_thread_note_crowding(device, MROCE_MS);
	EXPECT_EQ(lead(device), 50 * MROCE_MS);
	usleep(60000);
	mroce_device_tick(device);
	EXPECT(lead(device) < MROCE_MS);
}

Test(progress, a_crowded_application_that_sleeps_gets_its_thread_back)
{
	struct mroce_device *device = open_flooded(0);

	mroce_device_progress(device);
	mroce_thread_note_crowding(device, 20 * MROCE_MS);
	mroce_device_yield(device);
	EXPECT(lead(device) < MROCE_MS);
}

static bool makes_way(struct mroce_device *device, uint64_t after)
{
	device->now += after;
	return mroce_thread_note_idle_poll(device, after);
}

/* Polls a microsecond apart; returns how many it takes until one gives up the CPU, or 0. */
static unsigned int polls_to_make_way(struct mroce_device *device)
{
	for (unsigned int polls = 1; polls < 1000; polls++) {
		if (makes_way(device, MROCE_US))
			return polls;
	}
	return 0;
}

Test(progress, only_a_rank_that_spins_makes_way_for_local_peers)
{
	struct mroce_device *device = open_flooded(0);
	uint64_t now = device->now;

	EXPECT_EQ(polls_to_make_way(device), 0);
	device->shm.count++;
	EXPECT(!makes_way(device, MROCE_MS));
	EXPECT_EQ(polls_to_make_way(device), 30);
	device->local_at = device->now += 20 * MROCE_US;
	EXPECT_EQ(polls_to_make_way(device), 30);
	device->shm.count--;
	device->now = now;
}

Test(progress, sleeping_is_not_waiting_for_a_cpu)
{
	EXPECT(!mroce_crowded_out(mroce_monotonic()));
	for (int i = 0; i < 50; i++)
		usleep(100);
	EXPECT(!mroce_crowded_out(mroce_monotonic()));
}
