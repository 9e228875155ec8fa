/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/reliability/timeout.h"

#include "test/engine/reliability/sender.h"

TestSuite(timeout, .init = sender_init, .fini = sender_fini);

static struct mroce_timeout fired;
static unsigned int count;

static void record(struct mroce_tracker *owner, const struct mroce_timeout *timeout, uint64_t at)
{
	EXPECT(owner == &tracker && at == now);
	fired = *timeout;
	count++;
}

/* Runs the timers until some fire, and returns how many did. fired is the last of them. */
static unsigned int await_timers(void)
{
	count = 0;
	for (int scans = 0; !count; scans++) {
		struct mroce_timeout_scan scan = {.now = now = MROCE_MAX(now, tracker.timer_at),
						  .fired = record};

		EXPECT(scans < 8);
		mroce_timeout_expire(&tracker, &scan);
	}
	return count;
}

Test(timeout, a_probe_resends_the_newest_packet_and_then_an_rto_the_oldest)
{
	transmit(0, 3);
	await_timers();
	EXPECT(!fired.rto && tracker.lost == 1 && (packets[2].flags & MROCE_SENT_TAIL_PROBE));
	EXPECT_EQ(now, packets[0].at + settings.tail_probe);
	await_timers();
	EXPECT(fired.rto && tracker.lost == 2 && (packets[0].flags & MROCE_SENT_TIMEOUT));
}

Test(timeout, the_loss_that_it_finds_may_be_an_acks)
{
	transmit(0, 3);
	await_timers();
	EXPECT(tracker.losses == 1 && tracker.unanswered == 1);
	mroce_tracker_clear_counts(&tracker);
	EXPECT_EQ(tracker.unanswered, 0);
}

Test(timeout, rtos_are_linear_and_then_double_up_to_the_maximum)
{
	static const uint64_t waits_ms[] = {1, 1, 1, 1, 1, 2, 4, 8, 16, 32, 64, 100, 100};

	transmit(0, 1);
	await_timers();
	for (size_t i = 0; i < MROCE_COUNT(waits_ms); i++) {
		uint64_t before = now;

		await_timers();
		EXPECT_EQ(now - before, waits_ms[i] * MROCE_MS);
		EXPECT_EQ(fired.timeouts, i + 1);
	}
}

Test(timeout, in_a_silence_the_flows_take_turns)
{
	transmit(0, 1);
	transmit(1, 1);
	for (unsigned int i = 0; i < 6; i++) {
		EXPECT_EQ(await_timers(), 1);
		EXPECT(!fired.overtaken && fired.flow_id == i % 2 && fired.silent_timeouts == i);
	}
	EXPECT(receive(0, ack_of(0, 0, now - RTT)));
	EXPECT_EQ(tracker.silent_timeouts, 0);
}

Test(timeout, a_flow_that_a_later_packet_overtook_is_no_silence)
{
	transmit(0, 1);
	now++;
	transmit(1, 1);
	now += RTT;
	EXPECT(receive(1, ack_of(0, 0, packets[1].at)));
	await_timers();
	EXPECT(fired.overtaken && fired.flow_id == 0 && !tracker.silent_timeouts);
}

Test(timeout, no_timer_fires_during_an_hrnr_and_its_end_resends_all)
{
	struct mroce_timeout_scan scan = {.now = now + MROCE_S, .held = true, .fired = record};

	transmit(0, 2);
	transmit(1, 1);
	mroce_timeout_expire(&tracker, &scan);
	EXPECT_EQ(count, 0);
	mroce_timeout_resend_all(&tracker, scan.now);
	EXPECT(tracker.lost == 3 && !tracker.timed_out);
	EXPECT_EQ(tracker.timer_at, scan.now + settings.tail_probe);
}
