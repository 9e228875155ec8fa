/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The end of an endpoint's connections, at fi_close, fi_shutdown or exit. */
#include <pthread.h>
#include <unistd.h>

#include "ofi/core/endpoints.h"
#include "ofi/ep/cm.h"

/* Transfers that the application abandons may never be matched, so they get only this long. */
#define GRACE (200 * MROCE_MS)
/* A program that exits with endpoints open may be failing, and must not be held for long. */
#define EXIT_PATIENCE (2 * MROCE_S)
#define EXIT_LOCK_TRIES 200

static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static struct mroce_list open_eps = {&open_eps, &open_eps};
/* Forks between the first process and this one. */
static unsigned int generation;
static pthread_once_t fork_once = PTHREAD_ONCE_INIT;

/* An acceptance is owed too: the peer should see the connection before its end. */
static bool paid(void *context)
{
	const struct mroce_ep *ep = context;

	return !ep->owed && !(ep->cm && ep->cm->state == MROCE_CM_ACCEPTING);
}

static bool idle(void *context)
{
	const struct mroce_ep *ep = context;

	return !ep->busy && paid(context);
}

static bool disconnected(void *context)
{
	const struct mroce_ep *ep = context;

	return !ep->connections;
}

static void disconnect(struct mroce_peer *peer)
{
	mroce_conn_disconnect(peer->conn);
}

static void cut(struct mroce_peer *peer)
{
	mroce_peer_detach(peer, MROCE_CANCELED);
}

static void each_connected(struct mroce_ep *ep, void (*action)(struct mroce_peer *peer))
{
	mroce_list_for_each (&ep->peers, peer, struct mroce_peer, link) {
		if (peer->conn)
			action(peer);
	}
}

static void wait_until(struct mroce_ep *ep, bool (*done)(void *context), uint64_t deadline)
{
	uint64_t now = mroce_device_now(ep->device);

	if (now < deadline && !done(ep))
		mroce_device_wait(ep->device, done, ep, deadline - now);
}

static void linger(struct mroce_ep *ep)
{
	uint64_t limit = mroce_device_settings(ep->device)->linger;
	uint64_t start;

	/* Also brings the device's clock up to date. */
	mroce_device_wait(ep->device, idle, ep, 0);
	start = mroce_device_now(ep->device);
	wait_until(ep, idle, start + MROCE_MIN(GRACE, limit));
	wait_until(ep, paid, start + limit);
	each_connected(ep, disconnect);
	wait_until(ep, disconnected, start + limit);
}

void mroce_ep_drain(struct mroce_ep *ep)
{
	if (ep->connections)
		linger(ep);
	if (ep->cm)
		mroce_cm_end(ep, MROCE_CANCELED, NULL);
	each_connected(ep, cut);
	mroce_device_yield(ep->device);
}

/* A child owes nothing for its parent's endpoints, whose links it may find half made. */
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

void mroce_ep_set_open(struct mroce_ep *ep, bool open)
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

void mroce_eps_finish(void)
{
	uint64_t spent = 0;

	if (pthread_mutex_trylock(&open_lock))
		return;
	mroce_list_for_each (&open_eps, ep, struct mroce_ep, link) {
		uint64_t limit =
			MROCE_MIN(mroce_device_settings(ep->device)->linger, EXIT_PATIENCE);
		uint64_t start;

		if (!lock_at_exit(ep->device))
			break;
		mroce_device_wait(ep->device, paid, ep, 0);
		start = mroce_device_now(ep->device);
		wait_until(ep, paid, start + limit - MROCE_MIN(spent, limit));
		spent += mroce_device_now(ep->device) - start;
		mroce_device_yield(ep->device);
		mroce_device_unlock(ep->device);
	}
	pthread_mutex_unlock(&open_lock);
}
