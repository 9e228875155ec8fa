/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "device/thread.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "datapath/netif_follow.h"
#include "device/crowding.h"
#include "device/lock.h"
#include "device/monitor.h"
#include "device/planes.h"
#include "device/progress.h"
#include "device/state.h"
#include "util/log.h"

/* The thread takes over once the application has made no progress for this long. */
#define GRACE (120 * MROCE_US)
/*
 * While the application drives the device, it keeps the timer this far ahead: near if it leaves
 * output behind, and else far, as setting a timer can cost 10 us in a virtual machine. Even far,
 * the thread acknowledges what has arrived before the peer's tail-loss probe, due after 400 us.
 */
#define LEAD_NEAR (140 * MROCE_US)
#define LEAD_FAR (300 * MROCE_US)
/*
 * Unbroken traffic would pay for the timer over and over, and for every time that it fires within a
 * long call. So the lead grows to this part of the time that traffic has lasted, but stays below
 * the peer's retransmission timeout.
 */
#define BUSY_FRACTION 16
#define LEAD_MAX (900 * MROCE_US)
/*
 * An application that only waits for a CPU will do the work itself, and in larger batches, while
 * the thread would take the CPU from another rank for each packet. So after such a wait the lead is
 * twice as long as that was, for this time and up to it.
 */
#define CROWDED_MAX (50 * MROCE_MS)
/* A local peer that has a CPU answers sooner than this. */
#define SPIN_MAX (30 * MROCE_US)
/* The timer is pushed back when this part of its lead is left, after a call like the last. */
#define PUSH_FRACTION 4
/*
 * Waking the thread for a local message that nobody waits for would cost both processes more than
 * the message. So those wait for an application that never sleeps, if it returns within this time.
 */
#define LOCAL_PATIENCE (20 * MROCE_MS)
/* Used only if the datapath cannot be watched. */
#define POLL_PERIOD MROCE_MS

enum {
	FD_TIMER,
	FD_DATAPATH,
	FD_SHM,
	FD_NETIF,
	FD_MONITOR,
	FD_COUNT
};

/* A later stall makes the timer fire early by the device's clock, and the thread sets it again. */
static void arm(struct mroce_device *device, uint64_t at)
{
	struct itimerspec spec = {0};

	if (at != MROCE_NEVER)
		spec.it_value = mroce_timespec(at + device->clock.stalled);
	timerfd_settime(device->thread.timer_fd, TFD_TIMER_ABSTIME, &spec, NULL);
	device->thread.armed_at = at;
}

static bool crowded(const struct mroce_device *device)
{
	return device->progress_at < device->thread.crowded_until;
}

static uint64_t take_over_at(const struct mroce_device *device)
{
	return device->progress_at + (crowded(device) ? device->thread.crowded_lead : GRACE);
}

void mroce_thread_note_crowding(struct mroce_device *device, uint64_t pause)
{
	struct mroce_thread *thread = &device->thread;

	thread->crowded_lead =
		MROCE_CLAMP(2 * pause, crowded(device) ? thread->crowded_lead : 0, CROWDED_MAX);
	thread->crowded_until = device->now + CROWDED_MAX;
	mroce_engine_set_crowded(device->engine, thread->crowded_until);
}

void mroce_thread_note_poll(struct mroce_device *device)
{
	uint64_t pause = device->now - device->progress_at;

	if (device->progress_at && pause > LEAD_FAR && mroce_crowded_out(mroce_monotonic()))
		mroce_thread_note_crowding(device, pause);
}

bool mroce_thread_note_idle_poll(struct mroce_device *device, uint64_t pause)
{
	struct mroce_thread *thread = &device->thread;
	uint64_t news_at = MROCE_MAX(device->local_at, device->traffic_at);

	if (!device->shm.count)
		return false;
	if (pause > SPIN_MAX)
		thread->spinning_since = device->now;
	if (device->now - MROCE_MAX(thread->spinning_since, news_at) < SPIN_MAX)
		return false;
	thread->spinning_since = device->now;
	return true;
}

static uint64_t lead_of(struct mroce_device *device, unsigned int pending)
{
	struct mroce_thread *thread = &device->thread;
	uint64_t now = device->now;

	if (crowded(device) && !(pending & MROCE_PROMPT))
		return thread->crowded_lead;
	if (pending & MROCE_PROMPT)
		thread->left_output_at = now;
	if (now - MROCE_MAX(device->traffic_at, device->local_at) > LEAD_MAX)
		thread->busy_since = now;
	return MROCE_CLAMP((now - thread->busy_since) / BUSY_FRACTION,
			   now - thread->left_output_at < LEAD_NEAR ? LEAD_NEAR : LEAD_FAR,
			   LEAD_MAX);
}

/* The application's call has left something for which no bell will ring. */
static bool has_local_work(const struct mroce_device *device)
{
	return device->shm.count && (!device->shm.armed || device->shm.not_ready);
}

/* When there is next something to do, if no packet comes. A worker that is awake sees to timers. */
static uint64_t deadline(const struct mroce_device *device)
{
	if (device->crew.awake)
		return MROCE_NEVER;
	return MROCE_MIN(mroce_manager_deadline(&device->manager),
			 mroce_outlet_deadline(&device->outlet));
}

/* Whether the timer could fire within another call like this one. */
static bool is_near(const struct mroce_device *device, uint64_t lead)
{
	uint64_t call = device->now - (device->turn_ends - MROCE_TURN);

	return device->thread.armed_at < device->now + lead / PUSH_FRACTION + call;
}

bool mroce_thread_is_due(const struct mroce_device *device)
{
	return !device->thread.watching && !device->crew.count && is_near(device, LEAD_NEAR) &&
	       device->now - device->progress_at > GRACE / 2;
}

void mroce_thread_schedule(struct mroce_device *device)
{
	struct mroce_thread *thread = &device->thread;
	unsigned int pending = mroce_device_pending(device);
	uint64_t now = device->now;
	uint64_t lead;
	uint64_t at;

	if (device->forked)
		return;
	lead = lead_of(device, pending);
	if (thread->watching)
		at = MROCE_MIN(deadline(device), pending || device->behind || has_local_work(device)
							 ? now + lead
							 : MROCE_NEVER);
	else
		at = device->progress_at + lead;
	at = MROCE_MIN(at, device->duty.review_at);
	if (at < thread->armed_at ||
	    (!thread->watching && at > thread->armed_at + lead / 2 && is_near(device, lead)))
		arm(device, at);
}

void mroce_thread_take_over(struct mroce_device *device)
{
	device->progress_at = device->thread.crowded_until = 0;
	mroce_thread_schedule(device);
	if (device->thread.watching && !device->forked && !mroce_shm_hub_arm(&device->shm, false))
		arm(device, device->now);
}

bool mroce_device_taken_over(const struct mroce_device *device)
{
	return device->thread.watching;
}

/* While workers are on duty, the datapath is theirs to watch. */
static void set_watching(struct mroce_device *device, bool watching)
{
	struct mroce_thread *thread = &device->thread;

	if (watching == thread->watching)
		return;
	if (!watching && !device->crew.count)
		device->ops->unwatch(device->datapath);
	if (!watching)
		mroce_shm_hub_disarm(&device->shm);
	thread->watching =
		watching && (device->crew.count || device->ops->watch(device->datapath) >= 0);
}

void mroce_thread_stop_watching(struct mroce_device *device)
{
	set_watching(device, false);
}

/*
 * The application uses the lock, so it is not away: it has been off its CPU, perhaps for this very
 * thread. A thread that went on reading would keep it there, and store all that it should receive.
 * One step is still taken, in case its calls are of the kinds that make no progress.
 */
static uint64_t stand_back(struct mroce_device *device)
{
	set_watching(device, false);
	mroce_progress_step(device);
	return take_over_at(device);
}

/* The application is still about. It may wait for this very CPU, so this time does not count. */
static uint64_t help_out(struct mroce_device *device)
{
	uint64_t left = take_over_at(device) - device->now;

	set_watching(device, false);
	mroce_progress_flush(device, MROCE_OUTPUT_ALL);
	return device->now + left;
}

/* Returns when to look at the local peers again, if none rings. */
static uint64_t await_bells(struct mroce_device *device)
{
	uint64_t until = device->progress_at + LOCAL_PATIENCE;
	bool patient = device->shm.count && !device->application_sleeps && device->progress_at &&
		       device->now < until;

	if (!mroce_shm_hub_arm(&device->shm, patient))
		return device->now;
	return patient ? until : MROCE_NEVER;
}

/* Returns when to run next. */
static uint64_t run(struct mroce_device *device, bool readable, bool contended)
{
	uint64_t traffic_at = device->traffic_at;

	if (take_over_at(device) > device->now)
		return help_out(device);
	/* The application has left for long, or left data behind: it may do so again. */
	if (!contended && (device->now - device->progress_at > LEAD_MAX ||
			   mroce_engine_pending(device->engine) & MROCE_OUTPUT_DATA))
		device->thread.busy_since = device->now;
	if (contended && device->progress_at)
		return stand_back(device);
	set_watching(device, true);
	if (mroce_progress_all(device))
		return mroce_device_contended(device) && device->progress_at ? stand_back(device)
									     : device->now;
	/* Readable, yet no packet: it must be an ICMP error. */
	if (readable && device->traffic_at == traffic_at) {
		device->icmp_poll_at = device->now;
		if (mroce_progress_all(device))
			return device->now;
	}
	if (!device->thread.watching)
		return device->now + POLL_PERIOD;
	return MROCE_MIN(await_bells(device), deadline(device));
}

/* Returns false once the thread should end. */
static bool take_turn(struct mroce_device *device, struct pollfd fds[FD_COUNT])
{
	struct mroce_thread *thread = &device->thread;
	bool contended = !mroce_device_try_lock(device);
	bool stop;
	uint64_t at;

	if (contended)
		mroce_device_await_lock(device);
	stop = thread->stop;
	if (fds[FD_NETIF].revents)
		mroce_planes_input(device);
	mroce_duty_review(device);
	at = run(device, fds[FD_DATAPATH].revents, contended && !device->crew.count);
	at = MROCE_MIN(at, device->duty.review_at);
	/* Setting the timer also clears it. Waking early costs less than setting it every time. */
	if (at < thread->armed_at || fds[FD_TIMER].revents)
		arm(device, at);
	fds[FD_DATAPATH].fd = thread->watching && !device->crew.count ? thread->datapath_fd : -1;
	fds[FD_SHM].fd = thread->watching ? device->shm.fd : -1;
	mroce_device_release(device);
	return !stop;
}

static void *thread_main(void *context)
{
	struct mroce_device *device = context;
	struct pollfd fds[FD_COUNT] = {[FD_TIMER] = {device->thread.timer_fd, POLLIN},
				       [FD_DATAPATH] = {device->thread.datapath_fd, POLLIN},
				       [FD_SHM] = {device->shm.fd, POLLIN},
				       [FD_NETIF] = {device->thread.netif_fd, POLLIN},
				       [FD_MONITOR] = {mroce_monitor_fd(device), POLLIN}};

	do {
		poll(fds, FD_COUNT, -1);
		if (fds[FD_MONITOR].revents)
			mroce_monitor_serve(device);
		mroce_duty_prepare(device);
	} while (take_turn(device, fds));
	return NULL;
}

int mroce_thread_open(struct mroce_device *device)
{
	struct mroce_thread *thread = &device->thread;

	thread->datapath_fd = device->ops->watch(device->datapath);
	if (thread->datapath_fd < 0)
		return thread->datapath_fd;
	thread->watching = true;
	thread->armed_at = MROCE_NEVER;
	thread->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (thread->timer_fd < 0)
		return -errno;
	thread->netif_fd = mroce_netif_watch_open();
	if (thread->netif_fd < 0)
		mroce_info("device %s: changes to interfaces will not be followed: %s",
			   device->log.name, strerror(-thread->netif_fd));
	return 0;
}

int mroce_thread_spawn(pthread_t *id, const char *name, void *(*start)(void *), void *context)
{
	sigset_t all;
	sigset_t old;
	int error;

	/* Signals belong to the application's threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = pthread_create(id, NULL, start, context);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!error)
		pthread_setname_np(*id, name);
	return -error;
}

int mroce_thread_start(struct mroce_device *device)
{
	struct mroce_thread *thread = &device->thread;
	int error;

	mroce_device_await_lock(device);
	error = mroce_thread_spawn(&thread->id, "metaroce", thread_main, device);
	thread->running = !error;
	if (!error)
		mroce_duty_review(device);
	/* Workers that are on duty from the start have left the thread something to see to. */
	if (!error && !thread->watching)
		arm(device, device->now);
	mroce_device_release(device);
	return error;
}

void mroce_thread_stop(struct mroce_device *device)
{
	struct mroce_thread *thread = &device->thread;

	if (thread->running && !device->forked) {
		pthread_mutex_lock(&device->lock);
		thread->stop = true;
		arm(device, 1);
		pthread_mutex_unlock(&device->lock);
		pthread_join(thread->id, NULL);
	}
	thread->running = false;
}

void mroce_thread_close(struct mroce_device *device)
{
	struct mroce_thread *thread = &device->thread;

	if (thread->timer_fd >= 0)
		close(thread->timer_fd);
	if (thread->netif_fd >= 0)
		close(thread->netif_fd);
}
