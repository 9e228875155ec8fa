/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "device/progress.h"

#include <assert.h>
#include <errno.h>
#include <sched.h>
#include <time.h>

#include "device/state.h"

/* What leaves while the application is about, and has nothing to reply to. */
#define DUE (MROCE_PROMPT | MROCE_OUTPUT_DUE_ACKS)
#define ALL_PLANES 0xffff
#define ARRIVALS 32
#define ICMP_ERRORS 16
/* Callbacks between two looks at the clock. */
#define CALLBACKS 16
/* Within a turn, sending makes way for receiving after so much. */
#define FLUSH_BATCHES 8
#define FLUSH_BYTES (400 * 1024)
#define ICMP_POLL_PERIOD (20 * MROCE_MS)
#define LAZY_PERIOD (60 * MROCE_US)
/* Sends this close together are a stream, and those of one LAZY_PERIOD share a system call. */
#define STREAM_GAP (4 * MROCE_US)
/* An ACK that is due lets arrivals go first, for this long. */
#define ACK_YIELD (100 * MROCE_US)
/* So does a timer, as the ACK that it awaits may lie among them. */
#define TIMER_YIELD (2 * MROCE_MS)
#define WAIT_SLICE (10 * MROCE_MS)
/* A system call outlasts a local message, so polls make few for this long after one. */
#define LOCAL_RUN (4 * MROCE_US)
/* They then skip the sockets for this part of the time that those were quiet, up to a limit. */
#define QUIET_FRACTION 8
#define SOCKET_PERIOD_MAX (200 * MROCE_US)
/* Calls in a row that may go without the clock, and the local bytes that each may move. */
#define UNTIMED_MAX 15U
#define QUICK_BYTES 4096
/* Polls of the sockets include the bells of idle local peers this often, unless packets flow. */
#define BELL_PERIOD (50 * MROCE_US)

static void begin_turn(struct mroce_device *device)
{
	device->turn_ends = device->now + MROCE_TURN;
}

static void begin_hold(struct mroce_device *device)
{
	mroce_device_tick(device);
	begin_turn(device);
	device->untimed_left = 0;
}

/* For what needs the time, in a call that has gone without it so far. */
static void keep_time(struct mroce_device *device)
{
	if (device->untimed)
		begin_hold(device);
}

static bool turn_is_over(const struct mroce_device *device)
{
	return device->now >= device->turn_ends;
}

/* One batch leaves however late it is, so that a flood of arrivals cannot keep their ACKs back. */
static void flush(struct mroce_device *device, unsigned int kinds)
{
	struct mroce_batch *batch = &device->batch;
	size_t bytes = 0;

	mroce_device_assert_locked(device);
	device->held_since = MROCE_NEVER;
	for (int i = 0; mroce_engine_pending(device->engine) & kinds && !device->forked; i++) {
		mroce_device_tick(device);
		if (i == FLUSH_BATCHES || bytes >= FLUSH_BYTES || (i && turn_is_over(device))) {
			device->holding = true;
			return;
		}
		mroce_batch_reset(batch);
		mroce_engine_output(device->engine, batch, kinds, ALL_PLANES, device->now);
		if (!batch->burst_count)
			break;
		bytes += batch->bytes;
		device->traffic_at = device->now;
		mroce_engine_counters(device->engine)->drop_send +=
			device->ops->send(device->datapath, batch->bursts, batch->burst_count);
	}
	device->holding = false;
}

void mroce_progress_flush(struct mroce_device *device, unsigned int kinds)
{
	mroce_device_tick(device);
	begin_turn(device);
	flush(device, kinds);
}

/* One packet can release all that waited for it, which on a long link is many megabytes. */
static void dispatch(struct mroce_device *device)
{
	while ((device->behind = mroce_engine_dispatch_some(device->engine, CALLBACKS))) {
		mroce_device_tick(device);
		if (turn_is_over(device))
			return;
	}
}

static size_t receive(struct mroce_device *device)
{
	struct metaroce_arrival arrivals[ARRIVALS];
	size_t count = device->ops->receive(device->datapath, arrivals, ARRIVALS);

	if (!count)
		return 0;
	mroce_device_tick(device);
	device->traffic_at = device->now;
	for (size_t i = 0; i < count; i++)
		mroce_engine_input(device->engine, &arrivals[i], device->now);
	return count;
}

static void take_icmp_errors(struct mroce_device *device)
{
	struct metaroce_bounce bounces[ICMP_ERRORS];
	size_t count = device->ops->bounces(device->datapath, bounces, ICMP_ERRORS);

	device->icmp_poll_at = count == ICMP_ERRORS ? device->now : device->now + ICMP_POLL_PERIOD;
	for (size_t i = 0; i < count; i++)
		mroce_manager_icmp_error(&device->manager, &bounces[i]);
}

/* Runs the timers that are due, once the sockets are empty or a flood has put that off too long. */
static void run_timers(struct mroce_device *device, bool more)
{
	if (MROCE_MIN(mroce_manager_deadline(&device->manager), device->icmp_poll_at) >
	    device->now) {
		device->timers_due_since = 0;
		return;
	}
	if (!device->timers_due_since)
		device->timers_due_since = device->now;
	if (more && device->now - device->timers_due_since < TIMER_YIELD)
		return;
	device->timers_due_since = 0;
	if (device->icmp_poll_at <= device->now)
		take_icmp_errors(device);
	mroce_manager_expire(&device->manager);
	dispatch(device);
}

/* What may leave while packets may be waiting to be read. */
static unsigned int between_arrivals(struct mroce_device *device)
{
	if (device->now - device->caught_up_at < ACK_YIELD)
		return MROCE_PROMPT;
	device->caught_up_at = device->now;
	return DUE;
}

static void note_local_traffic(struct mroce_device *device)
{
	if (device->shm.activity != device->local_activity)
		device->local_at = device->now;
	device->local_activity = device->shm.activity;
}

static uint64_t local_bytes(const struct mroce_device *device)
{
	return device->shm.counters->local_rx_bytes + device->shm.counters->local_tx_bytes;
}

/* Returns whether more may be waiting. It saves the clock if the call ends here, and was quick. */
static bool poll_local(struct mroce_device *device, bool eager)
{
	uint64_t before;

	if (!device->shm.count)
		return false;
	before = local_bytes(device);
	if (!mroce_shm_hub_poll(&device->shm))
		return false;
	if (!eager || !device->completed || local_bytes(device) - before > QUICK_BYTES)
		mroce_device_tick(device);
	return true;
}

/* Returns whether more may be waiting. */
static bool poll_network(struct mroce_device *device)
{
	bool more;

	flush(device, between_arrivals(device));
	more = device->behind || receive(device);
	dispatch(device);
	/* The ACK that a timer awaits cannot be read before the callbacks are done. */
	if (!device->behind)
		run_timers(device, more);
	if (!more && !device->behind)
		device->caught_up_at = device->empty_at = device->now;
	return more || device->behind;
}

static bool listen_for_bells(struct mroce_device *device)
{
	bool network_run = device->now - device->traffic_at < BELL_PERIOD;

	if (!device->shm.count || device->now < device->bells_at)
		return false;
	device->bells_at = device->now + (network_run ? SOCKET_PERIOD_MAX : BELL_PERIOD);
	return mroce_shm_hub_listen(&device->shm);
}

static bool network_can_wait(const struct mroce_device *device)
{
	uint64_t period = MROCE_CLAMP((device->now - device->traffic_at) / QUIET_FRACTION,
				      LOCAL_RUN, SOCKET_PERIOD_MAX);

	return device->now - device->local_at < LOCAL_RUN &&
	       device->now - device->empty_at < period && !device->holding && !device->behind;
}

/*
 * With eager set, it returns at the first completion and leaves the ACKs that can wait, so that
 * the application's reply goes first. Returns whether more may be waiting.
 */
static bool progress(struct mroce_device *device, bool eager)
{
	bool network = false;
	bool more;

	if (device->forked)
		return false;
	device->completed = false;
	begin_turn(device);
	do {
		more = poll_local(device, eager);
		note_local_traffic(device);
		if (!eager || !network_can_wait(device)) {
			network = true;
			more |= listen_for_bells(device);
			more |= poll_network(device);
		}
		if (eager ? device->completed : mroce_device_contended(device))
			break;
	} while (more && !turn_is_over(device));
	if (network)
		flush(device, !eager ? MROCE_OUTPUT_ALL : device->completed ? MROCE_PROMPT : DUE);
	if (device->waiters)
		pthread_cond_broadcast(&device->progressed);
	return more;
}

bool mroce_progress_all(struct mroce_device *device)
{
	device->bells_at = 0;
	return progress(device, false) || mroce_engine_pending(device->engine);
}

void mroce_progress_step(struct mroce_device *device)
{
	progress(device, true);
	device->progress_at = device->now;
}

static __attribute__((noinline)) void progress_in_time(struct mroce_device *device)
{
	bool in_stream = device->held_since != MROCE_NEVER;
	uint64_t pause;

	keep_time(device);
	pause = device->now - device->progress_at;
	mroce_thread_note_poll(device);
	mroce_progress_step(device);
	device->make_way = !device->completed && mroce_thread_note_idle_poll(device, pause);
	/* A stream goes on across one poll. After any other, a send is most likely a reply. */
	if (in_stream)
		mroce_device_note_send(device);
	else
		device->submit_at = 0;
}

void mroce_device_progress(struct mroce_device *device)
{
	mroce_device_assert_locked(device);
	device->completed = false;
	if (!device->untimed || device->waiters || (poll_local(device, true) && !device->completed))
		progress_in_time(device);
}

void mroce_device_progress_lazily(struct mroce_device *device)
{
	if (device->now - device->progress_at >= LAZY_PERIOD)
		mroce_device_progress(device);
}

void mroce_device_note_completion(struct mroce_device *device)
{
	device->completed = true;
}

bool mroce_device_caught_up(const struct mroce_device *device)
{
	return device->untimed || device->now - device->empty_at < LAZY_PERIOD;
}

bool mroce_device_holds_sends(const struct mroce_device *device)
{
	return device->holding;
}

bool mroce_device_streaming(const struct mroce_device *device)
{
	return device->now - device->submit_at < STREAM_GAP;
}

void mroce_device_note_send(struct mroce_device *device)
{
	mroce_device_tick(device);
	device->submit_at = device->now;
}

void mroce_device_submit(struct mroce_device *device, bool more)
{
	mroce_device_assert_locked(device);
	keep_time(device);
	device->held_since = MROCE_MIN(device->held_since, device->now);
	if ((more || mroce_device_streaming(device)) &&
	    device->now - device->held_since < LAZY_PERIOD) {
		device->holding = true;
		device->traffic_at = device->submit_at = device->now;
		return;
	}
	flush(device, DUE);
	mroce_device_note_send(device);
}

void mroce_device_yield(struct mroce_device *device)
{
	keep_time(device);
	device->local_at = 0;
	flush(device, MROCE_OUTPUT_ALL);
	mroce_thread_take_over(device);
}

void mroce_device_prepare_sleep(struct mroce_device *device)
{
	device->application_sleeps = true;
	mroce_device_yield(device);
}

bool mroce_device_wait(struct mroce_device *device, bool (*done)(void *context), void *context,
		       uint64_t timeout)
{
	uint64_t start;

	keep_time(device);
	start = device->now;
	for (;;) {
		uint64_t until;
		struct timespec time;

		dispatch(device);
		mroce_device_tick(device);
		mroce_device_progress(device);
		if (done(context))
			return true;
		if (device->forked || device->now - start >= timeout)
			return false;
		mroce_device_yield(device);
		until = device->now +
			MROCE_MIN(timeout - MROCE_MIN(device->now - start, timeout), WAIT_SLICE);
		time = mroce_timespec(until + device->clock.stalled);
		device->waiters++;
		pthread_cond_timedwait(&device->progressed, &device->lock, &time);
		device->waiters--;
	}
}

#ifndef NDEBUG
void mroce_device_assert_locked(const struct mroce_device *device)
{
	assert(!device->thread.running ||
	       pthread_mutex_trylock((pthread_mutex_t *)&device->lock) == EBUSY);
}
#endif

void mroce_device_await_lock(struct mroce_device *device)
{
	atomic_fetch_add_explicit(&device->contenders, 1, memory_order_relaxed);
	pthread_mutex_lock(&device->lock);
	atomic_fetch_sub_explicit(&device->contenders, 1, memory_order_relaxed);
	begin_hold(device);
}

/*
 * Reading the clock would take a third of a local message's time. So in a run of quick calls with
 * local traffic, most go without. The thread's timer is set meanwhile, in case the run breaks off.
 */
void mroce_device_lock(struct mroce_device *device)
{
	if (pthread_mutex_trylock(&device->lock)) {
		mroce_device_await_lock(device);
	} else if (device->untimed_left) {
		device->untimed_left--;
		device->untimed = true;
	} else {
		begin_hold(device);
	}
}

bool mroce_device_try_lock(struct mroce_device *device)
{
	if (pthread_mutex_trylock(&device->lock))
		return false;
	begin_hold(device);
	return true;
}

/* The allowance doubles while the calls stay quick, so a short run earns only a short one. */
static void allow_untimed_calls(struct mroce_device *device)
{
	bool quick = device->now - device->untimed_since < LOCAL_RUN && network_can_wait(device) &&
		     !device->thread.watching;

	device->untimed_run = quick ? MROCE_MIN(2 * device->untimed_run + 1, UNTIMED_MAX) : 0;
	device->untimed_left = device->untimed_run;
	device->untimed_since = device->now;
}

void mroce_device_release(struct mroce_device *device)
{
	bool make_way = device->make_way;

	device->make_way = false;
	mroce_clock_sleep(&device->clock, device->thread.armed_at);
	pthread_mutex_unlock(&device->lock);
	if (make_way)
		sched_yield();
}

void mroce_device_unlock(struct mroce_device *device)
{
	mroce_device_assert_locked(device);
	if (device->untimed && mroce_engine_idle(device->engine)) {
		pthread_mutex_unlock(&device->lock);
		return;
	}
	keep_time(device);
	if (!device->behind)
		dispatch(device);
	if (!device->holding)
		flush(device, MROCE_PROMPT);
	note_local_traffic(device);
	mroce_thread_schedule(device);
	allow_untimed_calls(device);
	mroce_device_release(device);
}
