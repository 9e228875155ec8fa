/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "device/progress.h"

#include "device/meter.h"
#include "device/state.h"

/* What leaves while the application is about, and has nothing to reply to. */
#define DUE (MROCE_PROMPT | MROCE_OUTPUT_DUE_ACKS)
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
/* A timer that is due lets arrivals go first for this long, as the ACK that it awaits may lie among
 * them. */
#define TIMER_YIELD (2 * MROCE_MS)
/* After local traffic, polls skip the sockets for this part of their quiet time, up to a limit. */
#define QUIET_FRACTION 8
#define SOCKET_PERIOD_MAX (200 * MROCE_US)
/* The local bytes that a call may move without a look at the clock. */
#define QUICK_BYTES 4096
/* Polls of the sockets include the bells of idle local peers this often, unless packets flow. */
#define BELL_PERIOD (50 * MROCE_US)

static bool turn_is_over(const struct mroce_device *device)
{
	return device->now >= device->turn_ends;
}

void mroce_progress_count_sends(struct mroce_device *device, struct mroce_outlet *outlet)
{
	struct mroce_counters *counters = mroce_engine_counters(device->engine);

	counters->drop_send += outlet->dropped;
	counters->tx_delayed += outlet->delayed;
	outlet->dropped = outlet->delayed = 0;
}

/* Returns its bytes. With none, it still tries the sockets that were full. */
static size_t send_batch(struct mroce_device *device, unsigned int kinds)
{
	struct mroce_batch *batch = &device->batch;
	uint64_t since = device->now;

	mroce_batch_reset(batch);
	mroce_engine_output(device->engine, batch, kinds, MROCE_ALL_PLANES, device->now);
	if (!batch->burst_count && !device->outlet.full)
		return 0;
	device->traffic_at = device->now;
	mroce_outlet_send(&device->outlet, batch->bursts, batch->burst_count, device->now);
	mroce_progress_count_sends(device, &device->outlet);
	mroce_meter_note(device, batch->bytes, since);
	return batch->bytes;
}

/* A worker that is awake comes for the output by itself. Waking one takes longer than a batch. */
static void hand_over(struct mroce_device *device, unsigned int kinds)
{
	if (!device->crew.awake && mroce_engine_pending(device->engine) & kinds)
		send_batch(device, kinds);
	mroce_crew_wake_for_output(&device->crew, device->engine);
	if (device->outlet.full && !device->crew.awake)
		mroce_crew_wake(&device->crew, 1);
}

/* One batch leaves however late it is, so that a flood of arrivals cannot keep their ACKs back. */
static void send_batches(struct mroce_device *device, unsigned int kinds)
{
	size_t bytes = 0;

	if (device->now >= mroce_outlet_deadline(&device->outlet))
		send_batch(device, 0);
	for (int i = 0; mroce_engine_pending(device->engine) & kinds; i++) {
		size_t sent;

		mroce_device_tick(device);
		if (i == FLUSH_BATCHES || bytes >= FLUSH_BYTES || (i && turn_is_over(device))) {
			device->holding = true;
			return;
		}
		sent = send_batch(device, kinds);
		if (!sent)
			break;
		bytes += sent;
	}
}

static void flush(struct mroce_device *device, unsigned int kinds)
{
	mroce_device_assert_locked(device);
	device->held_since = MROCE_NEVER;
	device->holding = false;
	if (device->forked)
		return;
	if (device->crew.count)
		hand_over(device, kinds);
	else
		send_batches(device, kinds);
}

void mroce_progress_flush(struct mroce_device *device, unsigned int kinds)
{
	mroce_device_tick(device);
	mroce_device_begin_turn(device);
	flush(device, kinds);
}

void mroce_progress_halt(struct mroce_device *device)
{
	mroce_crew_halt(&device->crew, device->engine);
	mroce_device_tick(device);
	mroce_device_begin_turn(device);
	send_batches(device, MROCE_OUTPUT_CONTROL);
	device->holding &= !device->crew.count;
}

/* One packet can release all that waited for it, which on a long link is many megabytes. */
void mroce_progress_dispatch(struct mroce_device *device)
{
	while ((device->behind = mroce_engine_dispatch_some(device->engine, CALLBACKS))) {
		mroce_device_tick(device);
		if (turn_is_over(device))
			return;
	}
}

static size_t receive(struct mroce_device *device)
{
	struct metaroce_arrival arrivals[MROCE_ARRIVALS];
	uint64_t since = device->now;
	size_t count = device->ops->receive(device->datapath, arrivals, MROCE_ARRIVALS);
	size_t bytes = 0;

	if (!count)
		return 0;
	mroce_device_tick(device);
	device->traffic_at = device->now;
	for (size_t i = 0; i < count; i++) {
		mroce_engine_input(device->engine, &arrivals[i], device->now);
		bytes += arrivals[i].length;
	}
	mroce_meter_note(device, bytes, since);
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
	if ((more || !mroce_crew_drained(&device->crew, device->timers_due_since)) &&
	    device->now - device->timers_due_since < TIMER_YIELD)
		return;
	device->timers_due_since = 0;
	if (device->icmp_poll_at <= device->now)
		take_icmp_errors(device);
	mroce_manager_expire(&device->manager);
	mroce_progress_dispatch(device);
}

void mroce_progress_settle(struct mroce_device *device)
{
	mroce_progress_dispatch(device);
	if (!device->behind)
		run_timers(device, false);
	if (device->waiters)
		pthread_cond_broadcast(&device->progressed);
}

/* What may leave while packets may be waiting to be read. */
static unsigned int between_arrivals(struct mroce_device *device)
{
	if (device->now - device->caught_up_at < MROCE_ACK_YIELD)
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

	if (device->crew.count) {
		mroce_progress_settle(device);
		return device->behind;
	}
	flush(device, between_arrivals(device));
	more = device->behind || receive(device);
	mroce_progress_dispatch(device);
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

bool mroce_progress_is_local(const struct mroce_device *device)
{
	uint64_t period = MROCE_CLAMP((device->now - device->traffic_at) / QUIET_FRACTION,
				      MROCE_LOCAL_RUN, SOCKET_PERIOD_MAX);

	return device->now - device->local_at < MROCE_LOCAL_RUN &&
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
	mroce_device_begin_turn(device);
	for (;;) {
		more = poll_local(device, eager);
		note_local_traffic(device);
		if (!eager || !mroce_progress_is_local(device)) {
			network = true;
			more |= listen_for_bells(device);
			more |= poll_network(device);
		}
		if (!more || turn_is_over(device) ||
		    (eager ? device->completed : mroce_device_contended(device)))
			break;
		/* A turn can outlast the timer's lead. */
		if (eager) {
			device->progress_at = device->now;
			mroce_thread_schedule(device);
		}
	}
	if (network)
		flush(device, !eager ? MROCE_OUTPUT_ALL : device->completed ? MROCE_PROMPT : DUE);
	if (device->waiters)
		pthread_cond_broadcast(&device->progressed);
	return more;
}

bool mroce_progress_all(struct mroce_device *device)
{
	device->bells_at = 0;
	return progress(device, false) || mroce_device_pending(device);
}

void mroce_progress_finish(struct mroce_device *device)
{
	if (!device->behind)
		mroce_progress_dispatch(device);
	if (!device->holding)
		flush(device, MROCE_PROMPT);
	note_local_traffic(device);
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

	mroce_device_keep_time(device);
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

void mroce_device_progress_if_due(struct mroce_device *device)
{
	if (!device->untimed && mroce_thread_is_due(device))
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
	mroce_device_keep_time(device);
	device->held_since = MROCE_MIN(device->held_since, device->now);
	if ((more || mroce_device_streaming(device)) &&
	    device->now - device->held_since < LAZY_PERIOD) {
		/* Polls make no progress while workers do, and these gather what comes meanwhile.
		 */
		if (device->crew.count)
			mroce_crew_wake_for_output(&device->crew, device->engine);
		else
			device->holding = true;
		device->traffic_at = device->submit_at = device->now;
		return;
	}
	flush(device, DUE);
	mroce_device_note_send(device);
}

void mroce_device_yield(struct mroce_device *device)
{
	mroce_device_keep_time(device);
	device->local_at = 0;
	flush(device, MROCE_OUTPUT_ALL);
	mroce_thread_take_over(device);
}

void mroce_device_prepare_sleep(struct mroce_device *device)
{
	device->application_sleeps = true;
	mroce_device_yield(device);
}
