/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The thread that drives a device while the application does not. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "device/internal.h"
#include "util/log.h"

/* The thread takes over once the application has made no progress for this long. */
#define GRACE (120 * MROCE_US)
/*
 * While the application drives the device, it keeps the timer this far ahead: near if it leaves
 * output behind, and else far, as setting a timer can cost 10 us in a virtual machine.
 */
#define LEAD_NEAR (140 * MROCE_US)
#define LEAD_FAR (600 * MROCE_US)
/* The timer is pushed back when this part of its lead is left. */
#define PUSH_FRACTION 6
/* Used only if the datapath cannot be watched. */
#define POLL_PERIOD MROCE_MS

static void arm(struct mroce_thread *thread, uint64_t at)
{
	struct itimerspec spec = {0};

	if (at != MROCE_NEVER)
		spec.it_value = (struct timespec){(time_t)(at / MROCE_S), (long)(at % MROCE_S)};
	timerfd_settime(thread->timer_fd, TFD_TIMER_ABSTIME, &spec, NULL);
	thread->armed_at = at;
}

static uint64_t take_over_at(const struct mroce_device *device)
{
	return device->progress_at + GRACE;
}

void mroce_thread_schedule(struct mroce_device *device)
{
	struct mroce_thread *thread = &device->thread;
	unsigned int pending = mroce_engine_pending(device->engine);
	uint64_t now = device->now;
	uint64_t lead;
	uint64_t at;

	if (device->forked)
		return;
	if (pending & MROCE_PROMPT)
		thread->left_output_at = now;
	lead = now - thread->left_output_at < LEAD_NEAR ? LEAD_NEAR : LEAD_FAR;
	if (thread->watching)
		at = MROCE_MIN(mroce_progress_deadline(device), pending ? now + lead : MROCE_NEVER);
	else
		at = device->progress_at + lead;
	if (at < thread->armed_at || (!thread->watching && at > thread->armed_at + lead / 2 &&
				      thread->armed_at < now + lead / PUSH_FRACTION))
		arm(thread, at);
}

void mroce_thread_take_over(struct mroce_device *device)
{
	device->progress_at = 0;
	mroce_thread_schedule(device);
}

static void set_watching(struct mroce_device *device, bool watching)
{
	struct mroce_thread *thread = &device->thread;

	if (watching == thread->watching)
		return;
	if (watching) {
		thread->watching = device->ops->watch(device->datapath) >= 0;
		if (thread->watching)
			ev_io_start(thread->loop, &thread->datapath_watcher);
	} else {
		ev_io_stop(thread->loop, &thread->datapath_watcher);
		device->ops->unwatch(device->datapath);
		thread->watching = false;
	}
}

/* Returns when to run next. */
static uint64_t run(struct mroce_device *device, bool readable)
{
	uint64_t traffic_at = device->traffic_at;

	if (take_over_at(device) > device->now) {
		set_watching(device, false);
		mroce_progress_flush(device, MROCE_OUTPUT_ALL);
		return take_over_at(device);
	}
	set_watching(device, true);
	if (mroce_progress_all(device))
		return device->now;
	/* Readable, yet no packet: it must be a bounce. */
	if (readable && device->traffic_at == traffic_at) {
		device->bounces_at = device->now;
		if (mroce_progress_all(device))
			return device->now;
	}
	return device->thread.watching ? mroce_progress_deadline(device)
				       : device->now + POLL_PERIOD;
}

static void on_event(struct ev_loop *loop, struct ev_io *watcher, int events)
{
	struct mroce_device *device = watcher->data;
	struct mroce_thread *thread = &device->thread;
	uint64_t at;

	(void)events;
	pthread_mutex_lock(&device->lock);
	device->now = mroce_clock();
	if (thread->stop) {
		ev_break(loop, EVBREAK_ALL);
		pthread_mutex_unlock(&device->lock);
		return;
	}
	if (watcher == &thread->netif_watcher)
		mroce_planes_input(device);
	at = run(device, watcher == &thread->datapath_watcher);
	/* Setting the timer also clears it. Waking early costs less than setting it every time. */
	if (at < thread->armed_at || watcher == &thread->timer_watcher)
		arm(thread, at);
	pthread_mutex_unlock(&device->lock);
}

static void start_watcher(struct mroce_device *device, struct ev_io *watcher, int fd)
{
	ev_io_init(watcher, on_event, fd, EV_READ);
	watcher->data = device;
	ev_io_start(device->thread.loop, watcher);
}

int mroce_thread_open(struct mroce_device *device)
{
	struct mroce_thread *thread = &device->thread;
	int datapath_fd = device->ops->watch(device->datapath);

	if (datapath_fd < 0)
		return datapath_fd;
	/* With poll, starting and stopping a watcher costs no system call. */
	thread->loop = ev_loop_new(EVBACKEND_POLL | EVFLAG_NOENV | EVFLAG_NOSIGMASK);
	if (!thread->loop)
		return -ENOMEM;
	thread->netif_fd = -1;
	thread->armed_at = MROCE_NEVER;
	thread->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (thread->timer_fd < 0)
		return -errno;
	start_watcher(device, &thread->timer_watcher, thread->timer_fd);
	start_watcher(device, &thread->datapath_watcher, datapath_fd);
	thread->watching = true;
	thread->netif_fd = mroce_netif_watch_open();
	if (thread->netif_fd >= 0)
		start_watcher(device, &thread->netif_watcher, thread->netif_fd);
	else
		mroce_info("device %s: changes to interfaces will not be followed: %s",
			   device->name, strerror(-thread->netif_fd));
	return 0;
}

static void *thread_main(void *loop)
{
	ev_run(loop, 0);
	return NULL;
}

static void ignore_event(struct ev_loop *loop, struct ev_io *watcher, int events)
{
	(void)loop;
	(void)watcher;
	(void)events;
}

/* libev aborts if it cannot allocate, so it grows its arrays now and not in mid-run. */
static void preallocate(struct mroce_thread *thread)
{
	struct ev_io watchers[16];

	for (size_t i = 0; i < MROCE_COUNT(watchers); i++) {
		ev_io_init(&watchers[i], ignore_event, thread->timer_fd, EV_READ);
		ev_feed_event(thread->loop, &watchers[i], EV_READ);
	}
	ev_run(thread->loop, EVRUN_NOWAIT);
}

int mroce_thread_start(struct mroce_device *device)
{
	struct mroce_thread *thread = &device->thread;
	sigset_t all;
	sigset_t old;
	int error;

	preallocate(thread);
	/* Signals belong to the application's threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = pthread_create(&thread->id, NULL, thread_main, thread->loop);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	thread->running = !error;
	if (!error)
		pthread_setname_np(thread->id, "metaroce");
	return -error;
}

void mroce_thread_stop(struct mroce_device *device)
{
	struct mroce_thread *thread = &device->thread;

	if (!thread->running || device->forked)
		return;
	pthread_mutex_lock(&device->lock);
	thread->stop = true;
	arm(thread, 1);
	pthread_mutex_unlock(&device->lock);
	pthread_join(thread->id, NULL);
}

void mroce_thread_close(struct mroce_device *device)
{
	struct mroce_thread *thread = &device->thread;

	if (!thread->loop)
		return;
	ev_loop_destroy(thread->loop);
	if (thread->timer_fd >= 0)
		close(thread->timer_fd);
	if (thread->netif_fd >= 0)
		close(thread->netif_fd);
}
