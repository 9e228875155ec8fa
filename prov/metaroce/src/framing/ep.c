/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/ep.h"

#include <stdlib.h>

#include "framing/partial.h"
#include "framing/store.h"
#include "framing/tx.h"

#define COPY_LIMIT (16U << 10)
#define EAGER_LIMIT (1U << 20)
#define SPARE_RECEIVES 1024
#define SPARE_LARGE_BYTES ((size_t)4 << 20)
/* Transfers that the application abandons may never be matched, so they get only this long. */
#define GRACE (200 * MROCE_MS)

static void set_limits(struct mroce_ep *ep, const struct mroce_settings *settings)
{
	/* Inboxes and credit both need room for several messages. */
	uint64_t most = settings->unexpected_limit / 64;
	bool chosen = settings->eager_limit != MROCE_AUTO;

	ep->copy_limit = (uint32_t)MROCE_MIN(chosen ? settings->eager_limit : COPY_LIMIT, most);
	ep->eager_limit = (uint32_t)MROCE_MIN(chosen ? settings->eager_limit : EAGER_LIMIT, most);
}

void mroce_ep_init(struct mroce_ep *ep)
{
	const struct mroce_settings *settings = mroce_device_settings(ep->device);
	size_t late_limit;

	set_limits(ep, settings);
	late_limit = MROCE_MIN(ep->eager_limit, MROCE_MEDIUM_MAX);
	ep->next_key = (uint32_t)mroce_device_random(ep->device);
	mroce_list_init(&ep->peers);
	mroce_list_init(&ep->av_link);
	mroce_index_init(&ep->tx.cancelable);
	mroce_index_init(&ep->rx.cancelable);
	mroce_credit_init(ep, settings->unexpected_limit);
	for (size_t i = 0; i < MROCE_COUNT(ep->matchers); i++)
		mroce_matcher_init(&ep->matchers[i]);
	mroce_pool_init(&ep->rx.pool, sizeof(struct mroce_rx), SPARE_RECEIVES);
	mroce_pool_init(&ep->tx.pool, sizeof(struct mroce_tx), MROCE_TX_SIZE);
	mroce_pool_init(&ep->small_copies, MROCE_FRAME_MAX + MROCE_INJECT_SIZE, MROCE_TX_SIZE);
	mroce_pool_init(&ep->large_copies, MROCE_FRAME_MAX + ep->copy_limit,
			SPARE_LARGE_BYTES / ep->copy_limit);
	mroce_pool_init(&ep->late_copies, MROCE_FRAME_MAX + late_limit,
			SPARE_LARGE_BYTES / late_limit);
	mroce_pool_init(&ep->partials, sizeof(struct mroce_partial), SPARE_RECEIVES);
	mroce_packer_init(ep);
	mroce_unpacker_init(ep);
	mroce_outbox_init(ep);
	mroce_store_init(ep);
}

void mroce_ep_destroy(struct mroce_ep *ep)
{
	mroce_device_assert_locked(ep->device);
	mroce_store_destroy(ep);
	mroce_inboxes_close(ep);
	if (ep->peer)
		mroce_peer_put(ep->peer);
	assert(mroce_list_empty(&ep->peers) && !ep->busy && !ep->committed && !ep->rx.used);
	for (size_t i = 0; i < MROCE_COUNT(ep->matchers); i++)
		mroce_matcher_destroy(&ep->matchers[i]);
	mroce_index_destroy(&ep->tx.cancelable);
	mroce_index_destroy(&ep->rx.cancelable);
	mroce_pool_destroy(&ep->tx.pool);
	mroce_pool_destroy(&ep->rx.pool);
	mroce_pool_destroy(&ep->small_copies);
	mroce_pool_destroy(&ep->large_copies);
	mroce_pool_destroy(&ep->late_copies);
	mroce_pool_destroy(&ep->outbox_frames);
	mroce_pool_destroy(&ep->packs);
	mroce_pool_destroy(&ep->pack_copies);
	mroce_pool_destroy(&ep->gathers);
	mroce_pool_destroy(&ep->partials);
	mroce_map_destroy(&ep->awaiting);
	mroce_map_destroy(&ep->by_name);
	free(ep->by_addr);
	free(ep->tags);
}

enum mroce_status mroce_ep_negotiate(struct mroce_ep *ep, const struct mroce_private *peer_data)
{
	struct mroce_hello hello;

	if (!mroce_hello_decode(peer_data, &hello) || (hello.framed && ep->tag_count))
		return MROCE_INCOMPATIBLE;
	if (hello.framed)
		ep->channel = &mroce_framed_channel;
	if (mroce_peer_open(ep->peer, ep->channel))
		return MROCE_NO_MEMORY;
	mroce_peer_greet(ep->peer, &hello);
	return MROCE_OK;
}

/* An acceptance counts too: the peer should see the connection before its end. */
static bool delivered(void *context)
{
	const struct mroce_ep *ep = context;

	return !ep->committed && ep->state != MROCE_EP_ACCEPTING;
}

static bool is_local(const struct mroce_peer *peer)
{
	return peer->conn && peer->carrier == MROCE_CARRIER_SHM;
}

/* A QP finishes the requests that its peer has begun as it disconnects. Shared memory cannot. */
static bool idle(void *context)
{
	const struct mroce_ep *ep = context;

	if (ep->busy || !delivered(context))
		return false;
	mroce_list_for_each (&ep->peers, peer, struct mroce_peer, link) {
		if (is_local(peer) && mroce_shm_serving(peer->shm))
			return false;
	}
	return true;
}

static bool disconnected(void *context)
{
	return !((const struct mroce_ep *)context)->connections;
}

static void wait_until(struct mroce_ep *ep, bool (*done)(void *context), uint64_t deadline)
{
	uint64_t now = mroce_device_now(ep->device);

	if (now < deadline && !done(ep))
		mroce_device_wait(ep->device, done, ep, deadline - now);
}

/* Makes progress once, which brings the device's clock up to date. */
static uint64_t start_waiting(struct mroce_ep *ep, bool (*done)(void *context))
{
	mroce_device_wait(ep->device, done, ep, 0);
	return mroce_device_now(ep->device);
}

uint64_t mroce_ep_flush(struct mroce_ep *ep, uint64_t timeout)
{
	uint64_t start = start_waiting(ep, delivered);

	wait_until(ep, delivered, start + timeout);
	return mroce_device_now(ep->device) - start;
}

void mroce_ep_linger(struct mroce_ep *ep)
{
	uint64_t limit = mroce_device_settings(ep->device)->linger;
	uint64_t start;

	if (!ep->connections)
		return;
	start = start_waiting(ep, idle);
	wait_until(ep, idle, start + MROCE_MIN(GRACE, limit));
	wait_until(ep, delivered, start + limit);
	mroce_list_for_each (&ep->peers, peer, struct mroce_peer, link) {
		if (is_local(peer)) {
			mroce_shm_drain(peer->shm);
			mroce_shm_leave(peer->shm, false);
		}
		if (peer->conn)
			mroce_conn_disconnect(peer->conn);
	}
	wait_until(ep, disconnected, start + limit);
}

void mroce_ep_abort(struct mroce_ep *ep)
{
	mroce_list_for_each (&ep->peers, peer, struct mroce_peer, link)
		mroce_peer_detach(peer, MROCE_CANCELED);
}
