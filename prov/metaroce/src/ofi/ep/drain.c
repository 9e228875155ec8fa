/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The end of an endpoint's connections, at fi_close or fi_shutdown. */
#include "ofi/ep/cm.h"

/* Transfers that the application abandons may never be matched, so they get only this long. */
#define GRACE (200 * MROCE_MS)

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
