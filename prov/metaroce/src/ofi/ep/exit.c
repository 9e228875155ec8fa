/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/ep/exit.h"

#include <pthread.h>
#include <unistd.h>

/* A program that exits with endpoints open may be failing, and must not be held for long. */
#define EXIT_LINGER (2 * MROCE_S)
#define EXIT_LOCK_TRIES 200

static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static struct mroce_list open_eps = {&open_eps, &open_eps};
/* Forks between the first process and this one. */
static unsigned int generation;
static pthread_once_t fork_once = PTHREAD_ONCE_INIT;

/* A child delivers nothing for its parent's endpoints, whose links it may find half made. */
static void disown(void)
{
	pthread_mutex_init(&open_lock, NULL);
	mroce_list_init(&open_eps);
	generation++;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, disown);
}

void mroce_exit_track(struct mroce_fi_ep *ep, bool open)
{
	pthread_once(&fork_once, watch_forks);
	pthread_mutex_lock(&open_lock);
	if (open) {
		ep->generation = generation;
		mroce_list_append(&open_eps, &ep->link);
	} else if (ep->generation == generation) {
		mroce_list_remove(&ep->link);
	}
	pthread_mutex_unlock(&open_lock);
}

/* A signal handler may have called exit while this thread held the lock. */
static bool lock_at_exit(struct mroce_device *device)
{
	for (int i = 0; i < EXIT_LOCK_TRIES; i++) {
		if (mroce_device_try_lock(device))
			return true;
		usleep(500);
	}
	return false;
}

void mroce_exit_flush(void)
{
	uint64_t spent = 0;

	if (pthread_mutex_trylock(&open_lock))
		return;
	mroce_list_for_each (&open_eps, ep, struct mroce_fi_ep, link) {
		uint64_t limit =
			MROCE_MIN(mroce_device_settings(ep->base.device)->linger, EXIT_LINGER);

		if (!lock_at_exit(ep->base.device))
			break;
		spent += mroce_ep_flush(&ep->base, limit - MROCE_MIN(spent, limit));
		mroce_device_yield(ep->base.device);
		mroce_device_unlock(ep->base.device);
	}
	pthread_mutex_unlock(&open_lock);
}
