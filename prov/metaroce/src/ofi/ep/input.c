/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Hands what has landed in an inbox to the part that deals with it. */
#include <endian.h>

#include "ofi/core/endpoints.h"
#include "ofi/ep/atomic.h"
#include "ofi/ep/recover.h"
#include "ofi/ep/recv.h"
#include "ofi/ep/send.h"

/* No Write went before it that the region could have counted. As with a Read, it needs none. */
static void count_empty_write(struct mroce_peer *peer, const struct mroce_frame *notice)
{
	struct mroce_region *region =
		mroce_region_check(mroce_device_engine(peer->ep->device), MROCE_USER_KEY_SPACE,
				   notice->key, MROCE_ACCESS_WRITE, notice->address, 0);

	if (region && region->accessed)
		region->accessed(region, peer->qp, MROCE_OP_WRITE);
	else
		mroce_ep_accessed(peer->qp, MROCE_OP_WRITE);
}

static bool take_frame(struct mroce_peer *peer, const struct mroce_frame *frame,
		       const uint8_t *payload, size_t size)
{
	switch (frame->type) {
	case MROCE_FRAME_EAGER:
	case MROCE_FRAME_OFFER:
		return mroce_recv_input(peer, frame, payload, size);
	case MROCE_FRAME_ACCEPT:
	case MROCE_FRAME_RECEIPT:
	case MROCE_FRAME_RESULT:
		return mroce_tx_input(peer, frame, payload, size);
	case MROCE_FRAME_RESET:
	case MROCE_FRAME_RESUME:
		return mroce_recover_input(peer, frame);
	case MROCE_FRAME_NOTICE:
		if (!frame->length)
			count_empty_write(peer, frame);
		if (frame->flags & MROCE_FRAME_DATA)
			mroce_recv_notice(peer, frame->length, frame->data);
		return true;
	case MROCE_FRAME_ATOMIC:
		return mroce_atomic_serve(peer, frame, payload, size);
	default:
		return mroce_credit_input(peer, frame);
	}
}

static bool take_send(struct mroce_peer *peer, unsigned int lane, const uint8_t *bytes, size_t size)
{
	struct mroce_frame frame;
	size_t header = mroce_frame_decode(bytes, size, &frame);

	if (!header || mroce_frame_lane(frame.type) != lane)
		return false;
	if (frame.credit && !mroce_credit_gain(peer, frame.credit))
		return false;
	if (!take_frame(peer, &frame, bytes + header, size - header))
		return false;
	mroce_send_heard(peer);
	mroce_send_resume(peer);
	return true;
}

bool mroce_input(struct mroce_peer *peer, const struct mroce_wr *wr)
{
	if (wr->op == MROCE_OP_SEND)
		return take_send(peer, wr->tag, wr->iov[0].iov_base, wr->length);
	if (wr->op != MROCE_OP_WRITE)
		return false;
	if (wr->tag == MROCE_LANE_BULK)
		return mroce_landing_input(peer, be32toh(wr->immediate));
	if (wr->tag != MROCE_LANE_RMA)
		return false;
	mroce_recv_notice(peer, wr->length, be32toh(wr->immediate));
	return true;
}
