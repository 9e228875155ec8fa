/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/outbox.h"

#include <stdlib.h>
#include <string.h>

#include "framing/peer.h"

/* Payload that fits a pooled frame. */
#define INLINE_SIZE 32
#define SPARE_FRAMES 256
/* A peer that asks for answers and acknowledges none can hold this much. */
#define UNACKNOWLEDGED_MAX ((size_t)128 << 20)

struct mroce_outbox_frame {
	struct mroce_wr wr;
	struct mroce_list link;
	struct mroce_peer *peer;
	struct mroce_outbox_handle *handle;
	size_t size;
	bool committed;
	uint8_t bytes[];
};

#define POOLED_SIZE                                                                                \
	(sizeof(struct mroce_outbox_frame) + MROCE_RECORD_SIZE + MROCE_FRAME_MAX + INLINE_SIZE)

void mroce_outbox_init(struct mroce_ep *ep)
{
	mroce_pool_init(&ep->outbox_frames, POOLED_SIZE, SPARE_FRAMES);
}

static void finish(struct mroce_outbox_frame *queued, enum mroce_status status)
{
	struct mroce_peer *peer = queued->peer;

	if (queued->handle)
		mroce_outbox_unfollow(queued->handle);
	mroce_peer_lane_failed(peer, status);
	mroce_list_remove(&queued->link);
	peer->outbox_bytes -= queued->size;
	peer->ep->committed -= queued->committed;
	if (queued->size == POOLED_SIZE)
		mroce_pool_put(&peer->ep->outbox_frames, queued);
	else
		free(queued);
}

static void done(struct mroce_wr *wr)
{
	struct mroce_outbox_frame *queued = MROCE_CONTAINER(wr, struct mroce_outbox_frame, wr);
	struct mroce_outbox_handle *handle = wr->status ? NULL : queued->handle;

	finish(queued, wr->status);
	if (handle && handle->acknowledged)
		handle->acknowledged(handle);
}

static struct mroce_outbox_frame *allocate(struct mroce_peer *peer, size_t payload)
{
	size_t size = POOLED_SIZE + (payload > INLINE_SIZE ? payload : 0);
	struct mroce_outbox_frame *queued;

	if (peer->outbox_bytes > UNACKNOWLEDGED_MAX)
		return NULL;
	queued = size == POOLED_SIZE ? mroce_pool_get(&peer->ep->outbox_frames) : malloc(size);
	if (!queued)
		return NULL;
	queued->peer = peer;
	queued->size = size;
	mroce_list_append(&peer->outbox, &queued->link);
	peer->outbox_bytes += size;
	return queued;
}

static void post(struct mroce_peer *peer, struct mroce_frame *frame, const void *payload,
		 size_t size, struct mroce_outbox_handle *handle)
{
	struct mroce_outbox_frame *queued;
	struct mroce_record record;
	uint8_t *bytes;
	size_t header;

	if (!peer->conn)
		return;
	queued = allocate(peer, size);
	if (!queued) {
		mroce_peer_fail(peer, MROCE_NO_MEMORY);
		return;
	}
	queued->handle = handle;
	if (handle)
		handle->frame = queued;
	/* The peer's operation waits for these, so a close must too. */
	queued->committed = frame->type == MROCE_FRAME_RECEIPT ||
			    frame->type == MROCE_FRAME_RESULT ||
			    frame->type == MROCE_FRAME_ACCEPT || frame->type == MROCE_FRAME_SHARE;
	peer->ep->committed += queued->committed;
	if (!frame->credit)
		frame->credit = mroce_credit_grant(peer);
	bytes = queued->bytes + MROCE_RECORD_SIZE;
	header = mroce_frame_encode(frame, bytes);
	if (size)
		memcpy(bytes + header, payload, size);
	mroce_prepare_wr(&queued->wr, done, MROCE_OP_SEND, mroce_frame_lane(frame->type));
	queued->wr.iov[0] = (struct iovec){bytes, header + size};
	queued->wr.iov_count = 1;
	record = (struct mroce_record){.header = (uint8_t)header, .length = (uint32_t)size};
	/* A SHARE frame chooses the carrier, so it waits for none. */
	if (frame->type == MROCE_FRAME_SHARE ? mroce_qp_post_send(peer->qp, &queued->wr)
					     : mroce_carrier_post(peer, &queued->wr, record))
		finish(queued, MROCE_NO_MEMORY);
}

void mroce_outbox_send(struct mroce_peer *peer, struct mroce_frame *frame)
{
	post(peer, frame, NULL, 0, NULL);
}

void mroce_outbox_send_with(struct mroce_peer *peer, struct mroce_frame *frame, const void *payload,
			    size_t size)
{
	post(peer, frame, payload, size, NULL);
}

void mroce_outbox_send_followed(struct mroce_peer *peer, struct mroce_frame *frame,
				struct mroce_outbox_handle *handle)
{
	mroce_outbox_unfollow(handle);
	post(peer, frame, NULL, 0, handle);
}

void mroce_outbox_unfollow(struct mroce_outbox_handle *handle)
{
	if (handle->frame)
		handle->frame->handle = NULL;
	handle->frame = NULL;
}

bool mroce_outbox_withdraw(struct mroce_outbox_handle *handle)
{
	struct mroce_outbox_frame *queued = handle->frame;

	if (!queued || mroce_carrier_withdraw(queued->peer, &queued->wr))
		return false;
	finish(queued, MROCE_OK);
	return true;
}

#ifndef NDEBUG
size_t mroce_outbox_check(const struct mroce_peer *peer)
{
	size_t committed = 0;
	size_t bytes = 0;

	mroce_list_for_each (&peer->outbox, queued, struct mroce_outbox_frame, link) {
		committed += queued->committed;
		bytes += queued->size;
	}
	assert(bytes == peer->outbox_bytes);
	return committed;
}
#endif
