/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/ep/control.h"

#include <stdlib.h>
#include <string.h>

#include "ofi/ep/peer.h"

/* Payload that fits a pooled frame. */
#define INLINE_SIZE 32
#define SPARE_FRAMES 256
/* A peer that asks for answers and acknowledges none can hold this much. */
#define UNACKNOWLEDGED_MAX ((size_t)128 << 20)

struct mroce_control_frame {
	struct mroce_wr wr;
	struct mroce_peer *peer;
	struct mroce_control_handle *handle;
	size_t size;
	bool owed;
	uint8_t bytes[];
};

#define POOLED_SIZE (sizeof(struct mroce_control_frame) + MROCE_FRAME_MAX + INLINE_SIZE)

void mroce_control_init(struct mroce_ep *ep)
{
	mroce_pool_init(&ep->control_frames, POOLED_SIZE, SPARE_FRAMES);
}

static void finish(struct mroce_control_frame *control, enum mroce_status status)
{
	struct mroce_peer *peer = control->peer;

	if (control->handle)
		mroce_control_unfollow(control->handle);
	mroce_peer_lane_failed(peer, status);
	peer->control_bytes -= control->size;
	peer->ep->owed -= control->owed;
	if (control->size == POOLED_SIZE)
		mroce_pool_put(&peer->ep->control_frames, control);
	else
		free(control);
}

static void done(struct mroce_wr *wr)
{
	struct mroce_control_frame *control = MROCE_CONTAINER(wr, struct mroce_control_frame, wr);
	struct mroce_control_handle *handle = wr->status ? NULL : control->handle;

	finish(control, wr->status);
	if (handle && handle->acknowledged)
		handle->acknowledged(handle);
}

static struct mroce_control_frame *allocate(struct mroce_peer *peer, size_t payload)
{
	size_t size = POOLED_SIZE + (payload > INLINE_SIZE ? payload : 0);
	struct mroce_control_frame *control;

	if (peer->control_bytes > UNACKNOWLEDGED_MAX)
		return NULL;
	control = size == POOLED_SIZE ? mroce_pool_get(&peer->ep->control_frames) : malloc(size);
	if (!control)
		return NULL;
	control->peer = peer;
	control->size = size;
	peer->control_bytes += size;
	return control;
}

static void post(struct mroce_peer *peer, struct mroce_frame *frame, const void *payload,
		 size_t size, struct mroce_control_handle *handle)
{
	struct mroce_control_frame *control;
	size_t header;

	if (!peer->conn)
		return;
	control = allocate(peer, size);
	if (!control) {
		mroce_peer_fail(peer, MROCE_NO_MEMORY);
		return;
	}
	control->handle = handle;
	if (handle)
		handle->control = control;
	/* The peer's operation waits for these, so a close must too. */
	control->owed = frame->type == MROCE_FRAME_RECEIPT || frame->type == MROCE_FRAME_RESULT ||
			frame->type == MROCE_FRAME_ACCEPT;
	peer->ep->owed += control->owed;
	peer->ep->frames_queued++;
	if (!frame->credit)
		frame->credit = mroce_credit_grant(peer);
	header = mroce_frame_encode(frame, control->bytes);
	if (size)
		memcpy(control->bytes + header, payload, size);
	mroce_wr_prepare(&control->wr, done, MROCE_OP_SEND, mroce_frame_lane(frame->type));
	control->wr.iov[0] = (struct iovec){control->bytes, header + size};
	control->wr.iov_count = 1;
	if (mroce_qp_post_send(peer->qp, &control->wr))
		finish(control, MROCE_NO_MEMORY);
}

void mroce_control_send(struct mroce_peer *peer, struct mroce_frame *frame)
{
	post(peer, frame, NULL, 0, NULL);
}

void mroce_control_send_with(struct mroce_peer *peer, struct mroce_frame *frame,
			     const void *payload, size_t size)
{
	post(peer, frame, payload, size, NULL);
}

void mroce_control_send_followed(struct mroce_peer *peer, struct mroce_frame *frame,
				 struct mroce_control_handle *handle)
{
	mroce_control_unfollow(handle);
	post(peer, frame, NULL, 0, handle);
}

void mroce_control_unfollow(struct mroce_control_handle *handle)
{
	if (handle->control)
		handle->control->handle = NULL;
	handle->control = NULL;
}

bool mroce_control_withdraw(struct mroce_control_handle *handle)
{
	struct mroce_control_frame *control = handle->control;

	if (!control || mroce_qp_withdraw_send(control->peer->qp, &control->wr))
		return false;
	finish(control, MROCE_OK);
	return true;
}
