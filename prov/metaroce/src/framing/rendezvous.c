/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/rendezvous.h"

#include "framing/outbox.h"

static struct mroce_engine *engine_of(const struct mroce_peer *peer)
{
	return mroce_device_engine(peer->ep->device);
}

void mroce_rendezvous_accept(struct mroce_rx *rx, const struct mroce_inbound *message)
{
	struct mroce_peer *peer = message->peer;
	struct mroce_frame frame = {.type = MROCE_FRAME_ACCEPT,
				    .id = message->id,
				    .length = MROCE_MIN(message->length, rx->capacity)};
	size_t rest = frame.length;

	/* The key opens no byte past the message. */
	for (size_t i = 0; i < rx->iov_count; i++) {
		rx->iov[i].iov_len = MROCE_MIN(rx->iov[i].iov_len, rest);
		rest -= rx->iov[i].iov_len;
	}
	rx->message = *message;
	rx->region = (struct mroce_region){
		.iov = rx->iov, .iov_count = rx->iov_count, .access = MROCE_ACCESS_WRITE};
	do {
		frame.key = rx->ep->next_key++;
	} while (mroce_region_register(engine_of(peer), &rx->region, mroce_peer_key_space(peer),
				       frame.key) == -EEXIST);
	mroce_list_append(&peer->placing, &rx->link);
	rx->ep->busy++;
	mroce_peer_watch(peer, true);
	mroce_outbox_send(peer, &frame);
}

static void finish(struct mroce_rx *rx, enum mroce_status status)
{
	struct mroce_inbound message = rx->message;

	mroce_region_deregister(engine_of(message.peer), &rx->region);
	mroce_list_remove(&rx->link);
	rx->ep->busy--;
	mroce_peer_watch(message.peer, false);
	mroce_rx_complete(rx, &message, status);
}

bool mroce_rendezvous_input(struct mroce_peer *peer, uint32_t key)
{
	struct mroce_region *region = mroce_region_check(
		engine_of(peer), mroce_peer_key_space(peer), key, MROCE_ACCESS_WRITE, 0, 1);
	struct mroce_rx *rx;

	if (!region)
		return false;
	rx = MROCE_CONTAINER(region, struct mroce_rx, region);
	assert(rx->message.peer == peer);
	finish(rx, MROCE_OK);
	return true;
}

void mroce_rendezvous_fail_all(struct mroce_peer *peer)
{
	mroce_list_for_each (&peer->placing, rx, struct mroce_rx, link)
		finish(rx, peer->status);
}
