/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/partial.h"

#include "framing/outbox.h"
#include "framing/store.h"
#include "util/iov.h"

bool mroce_partial_begin(struct mroce_inbound *message)
{
	struct mroce_peer *peer = message->peer;

	message->partial = mroce_pool_get(&peer->ep->partials);
	if (!message->partial)
		return false;
	*message->partial = (struct mroce_partial){.message = *message};
	mroce_list_append(&peer->partials, &message->partial->link);
	mroce_peer_watch(peer, true);
	return true;
}

struct mroce_partial *mroce_partial_of(const struct mroce_arrived *stored)
{
	mroce_list_for_each (&stored->source->partials, partial, struct mroce_partial, link) {
		if (partial->stored == stored)
			return partial;
	}
	return NULL;
}

void mroce_partial_match(struct mroce_partial *partial, struct mroce_rx *rx, const uint8_t *bytes)
{
	if (!(rx->flags & FI_DISCARD))
		mroce_iov_write(rx->iov, rx->iov_count, 0, bytes, partial->received);
	partial->rx = rx;
	partial->stored = NULL;
	mroce_list_append(&partial->message.peer->placing, &rx->link);
	rx->ep->busy++;
}

static void finish(struct mroce_partial *partial, enum mroce_status status)
{
	struct mroce_peer *peer = partial->message.peer;

	mroce_list_remove(&partial->link);
	mroce_peer_watch(peer, false);
	if (partial->rx) {
		mroce_list_remove(&partial->rx->link);
		peer->ep->busy--;
		mroce_rx_complete(partial->rx, &partial->message, status);
	}
	mroce_pool_put(&peer->ep->partials, partial);
}

size_t mroce_partial_target(const struct mroce_partial *partial, size_t size, struct iovec *iov)
{
	const struct mroce_rx *rx = partial->rx;

	if (rx && rx->flags & FI_DISCARD)
		return 0;
	if (rx)
		return mroce_iov_slice(rx->iov, rx->iov_count, partial->received, size, iov);
	*iov = (struct iovec){mroce_store_bytes(partial->stored) + partial->received, size};
	return 1;
}

void mroce_partial_advance(struct mroce_partial *partial, size_t size)
{
	const struct mroce_inbound *message = &partial->message;

	partial->received += size;
	if (mroce_partial_left(partial))
		return;
	if (!partial->rx)
		mroce_store_filled(partial->stored);
	if (message->flags & (MROCE_FRAME_ON_DELIVERY | (partial->rx ? MROCE_FRAME_ON_MATCH : 0)))
		mroce_outbox_send(message->peer, &(struct mroce_frame){.type = MROCE_FRAME_RECEIPT,
								       .id = message->id});
	finish(partial, MROCE_OK);
}

void mroce_partial_write(struct mroce_partial *partial, const uint8_t *bytes, size_t size)
{
	struct iovec iov[MROCE_IOV_LIMIT];

	mroce_iov_write(iov, mroce_partial_target(partial, size, iov), 0, bytes, size);
	mroce_partial_advance(partial, size);
}

void mroce_partial_fail_all(struct mroce_peer *peer)
{
	mroce_list_for_each (&peer->partials, partial, struct mroce_partial, link)
		finish(partial, peer->status);
}
