/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Moves packets between the datapath and the engine, on whichever thread holds the lock. */
#include <assert.h>
#include <errno.h>
#include <time.h>

#include "device/internal.h"

#define ALL_PORTS 0xffff
#define ARRIVALS 32
#define BOUNCES 16
/* One call does a bounded amount of work, and sending alternates with receiving. */
#define RECEIVE_ROUNDS 64
#define FLUSH_BATCHES 8
#define FLUSH_BYTES (400 * 1024)
#define BOUNCE_PERIOD (20 * MROCE_MS)
#define LAZY_PERIOD (60 * MROCE_US)
/* Sends this close together are a stream, and up to so many share a system call. */
#define STREAM_GAP (4 * MROCE_US)
#define STREAM_SUBMITS 64
#define WAIT_SLICE (10 * MROCE_MS)
/* Well within the shortest wait before a tail-loss probe. */
#define PATIENT_ACK_DELAY (100 * MROCE_US)

void mroce_progress_flush(struct mroce_device *device, unsigned int kinds)
{
	struct mroce_batch *batch = &device->batch;
	size_t bytes = 0;

	device->held_submits = 0;
	for (int i = 0; mroce_engine_pending(device->engine) & kinds && !device->forked; i++) {
		if (i == FLUSH_BATCHES || bytes >= FLUSH_BYTES) {
			device->holding = true;
			return;
		}
		device->now = mroce_clock();
		mroce_batch_reset(batch);
		mroce_engine_output(device->engine, batch, kinds, ALL_PORTS, device->now);
		if (!batch->burst_count)
			break;
		bytes += batch->bytes;
		device->traffic_at = device->now;
		mroce_engine_counters(device->engine)->drop_send +=
			device->ops->send(device->datapath, batch->bursts, batch->burst_count);
	}
	device->holding = false;
}

/* What leaves while the application is about, and has nothing to reply to. */
static unsigned int due_kinds(struct mroce_device *device)
{
	if (!(mroce_engine_pending(device->engine) & MROCE_OUTPUT_PATIENT_ACKS))
		device->acked_at = device->now;
	return device->now - device->acked_at < PATIENT_ACK_DELAY
		       ? MROCE_OUTPUT_ALL & ~MROCE_OUTPUT_PATIENT_ACKS
		       : MROCE_OUTPUT_ALL;
}

uint64_t mroce_progress_deadline(const struct mroce_device *device)
{
	uint64_t engine = mroce_engine_deadline(device->engine);
	uint64_t conns = mroce_timers_next(&device->conn_timers);
	uint64_t log = mroce_path_log_deadline(&device->path_log);

	return MROCE_MIN(MROCE_MIN(engine, conns), MROCE_MIN(log, device->planes.announce_at));
}

static size_t receive(struct mroce_device *device)
{
	struct metaroce_arrival arrivals[ARRIVALS];
	size_t count = device->ops->receive(device->datapath, arrivals, ARRIVALS);

	if (!count)
		return 0;
	device->now = device->traffic_at = mroce_clock();
	for (size_t i = 0; i < count; i++)
		mroce_engine_input(device->engine, &arrivals[i], device->now);
	return count;
}

/* Whether an error is about a packet of a QP that cannot send it in fragments instead. */
static bool stuck_with_its_mtu(const struct mroce_device *device,
			       const struct metaroce_bounce *bounce)
{
	struct mroce_qp_info info;
	struct mroce_quote quote;
	struct mroce_qp *qp;

	if (!mroce_quote_decode(&quote, bounce->quoted, bounce->quoted_length))
		return false;
	qp = mroce_engine_find_qp(device->engine, quote.src_qp);
	if (qp)
		mroce_qp_query(qp, &info);
	return qp && !mroce_peer_can(&info.peer, MROCE_FEATURE_FRAGMENTS);
}

static void take_bounce(struct mroce_device *device, const struct metaroce_bounce *bounce)
{
	char peer[MROCE_ADDR_TEXT_SIZE];

	if (bounce->error == EMSGSIZE && stuck_with_its_mtu(device, bounce))
		mroce_device_warn(device,
				  "peer %s: the path's MTU is %u, too small for our packets; "
				  "mend it or lower FI_METAROCE_MTU",
				  mroce_addr_text(&bounce->dst, peer), bounce->path_mtu);
	mroce_engine_bounce(device->engine, bounce, device->now);
	mroce_handshake_bounce(device, bounce);
}

static void take_bounces(struct mroce_device *device)
{
	struct metaroce_bounce bounces[BOUNCES];
	size_t count = device->ops->bounces(device->datapath, bounces, BOUNCES);

	device->bounces_at = count == BOUNCES ? device->now : device->now + BOUNCE_PERIOD;
	for (size_t i = 0; i < count; i++)
		take_bounce(device, &bounces[i]);
}

static bool chores_due(const struct mroce_device *device)
{
	return MROCE_MIN(mroce_progress_deadline(device), device->bounces_at) <= device->now;
}

static void do_chores(struct mroce_device *device)
{
	if (device->bounces_at <= device->now)
		take_bounces(device);
	mroce_engine_expire(device->engine, device->now);
	mroce_conns_expire(device);
	mroce_announce_expire(device);
	if (mroce_path_log_deadline(&device->path_log) <= device->now)
		mroce_path_log_flush(device);
}

/*
 * With eager set, it returns at the first completion and leaves the ACKs that can wait, so that
 * the application's reply goes first. Returns whether packets may still be waiting.
 */
static bool progress(struct mroce_device *device, bool eager)
{
	unsigned int kinds = eager ? due_kinds(device) : MROCE_OUTPUT_ALL;
	size_t completions = 0;
	bool more = true;

	if (device->forked)
		return false;
	mroce_progress_flush(device, kinds);
	for (int round = 0; more && round < RECEIVE_ROUNDS; round++) {
		more = receive(device);
		completions += mroce_engine_dispatch(device->engine);
		/* No timer may fire while the ACK that it awaits lies in a socket. */
		if (eager && completions && !chores_due(device))
			break;
		if (more)
			mroce_progress_flush(device, eager && completions ? MROCE_PROMPT : kinds);
	}
	if (chores_due(device)) {
		do_chores(device);
		completions += mroce_engine_dispatch(device->engine);
	}
	mroce_progress_flush(device, eager && completions ? MROCE_PROMPT : kinds);
	if (device->waiters)
		pthread_cond_broadcast(&device->progressed);
	return more;
}

bool mroce_progress_all(struct mroce_device *device)
{
	return progress(device, false) || mroce_engine_pending(device->engine);
}

void mroce_device_progress(struct mroce_device *device)
{
	device->now = mroce_clock();
	progress(device, true);
	device->progress_at = device->now;
	device->submit_at = 0;
}

void mroce_device_progress_lazily(struct mroce_device *device)
{
	device->now = mroce_clock();
	if (device->now - device->progress_at < LAZY_PERIOD)
		return;
	progress(device, true);
	device->progress_at = device->now;
}

void mroce_device_submit(struct mroce_device *device, bool more)
{
	device->now = mroce_clock();
	if ((more || device->now - device->submit_at < STREAM_GAP) &&
	    ++device->held_submits < STREAM_SUBMITS) {
		device->holding = true;
		device->traffic_at = device->now;
	} else {
		mroce_progress_flush(device, due_kinds(device));
		device->now = mroce_clock();
	}
	device->submit_at = device->now;
}

void mroce_device_yield(struct mroce_device *device)
{
	mroce_progress_flush(device, MROCE_OUTPUT_ALL);
	mroce_thread_take_over(device);
}

bool mroce_device_wait(struct mroce_device *device, bool (*done)(void *context), void *context,
		       uint64_t timeout)
{
	uint64_t start = mroce_clock();

	for (;;) {
		uint64_t until;
		struct timespec time;

		mroce_engine_dispatch(device->engine);
		mroce_device_progress(device);
		if (done(context))
			return true;
		if (device->forked || device->now - start >= timeout)
			return false;
		mroce_device_yield(device);
		until = device->now +
			MROCE_MIN(timeout - MROCE_MIN(device->now - start, timeout), WAIT_SLICE);
		time = (struct timespec){(time_t)(until / MROCE_S), (long)(until % MROCE_S)};
		device->waiters++;
		pthread_cond_timedwait(&device->progressed, &device->lock, &time);
		device->waiters--;
	}
}

#ifndef NDEBUG
void mroce_device_assert_locked(const struct mroce_device *device)
{
	assert(pthread_mutex_trylock((pthread_mutex_t *)&device->lock) == EBUSY);
}
#endif

void mroce_device_lock(struct mroce_device *device)
{
	pthread_mutex_lock(&device->lock);
}

bool mroce_device_try_lock(struct mroce_device *device)
{
	return !pthread_mutex_trylock(&device->lock);
}

void mroce_device_unlock(struct mroce_device *device)
{
	mroce_engine_dispatch(device->engine);
	if (!device->holding)
		mroce_progress_flush(device, MROCE_PROMPT);
	mroce_thread_schedule(device);
	pthread_mutex_unlock(&device->lock);
}
