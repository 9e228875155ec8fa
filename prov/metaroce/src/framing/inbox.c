/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/inbox.h"

#include <endian.h>
#include <stdlib.h>

#include "framing/atomic.h"
#include "framing/lane.h"
#include "framing/receive.h"
#include "framing/rendezvous.h"
#include "framing/send.h"

#define FIRST_BUFFERS 4

struct buffer {
	struct mroce_wr wr;
	struct mroce_inbox *inbox;
	uint8_t bytes[];
};

/* A write of no bytes is a NOTICE alone, which the engine cannot count. Its key may be any. */
static void count_empty_write(struct mroce_peer *peer, const struct mroce_frame *notice)
{
	struct mroce_region *region =
		mroce_region_check(mroce_device_engine(peer->ep->device), MROCE_USER_KEY_SPACE,
				   notice->key, MROCE_ACCESS_WRITE, notice->address, 0);

	if (region && region->accessed)
		region->accessed(region, peer->qp, MROCE_OP_WRITE);
	else
		mroce_peer_accessed(peer->qp, MROCE_OP_WRITE);
}

static bool take_frame(struct mroce_peer *peer, const struct mroce_frame *frame,
		       const uint8_t *payload, size_t size)
{
	switch (frame->type) {
	case MROCE_FRAME_EAGER:
	case MROCE_FRAME_OFFER:
		return mroce_receive_input(peer, frame, payload, size);
	case MROCE_FRAME_ACCEPT:
	case MROCE_FRAME_RECEIPT:
	case MROCE_FRAME_RESULT:
		return mroce_tx_input(peer, frame, payload, size);
	case MROCE_FRAME_RESET:
	case MROCE_FRAME_RESUME:
		return mroce_lane_input(peer, frame);
	case MROCE_FRAME_NOTICE:
		if (!frame->length)
			count_empty_write(peer, frame);
		if (frame->flags & MROCE_FRAME_DATA)
			mroce_receive_notice(peer, frame->length, frame->data);
		return true;
	case MROCE_FRAME_ATOMIC:
		return mroce_atomic_serve(peer, frame, payload, size);
	case MROCE_FRAME_SHARE:
		return false;
	default:
		return mroce_credit_input(peer, frame);
	}
}

bool mroce_inbox_take(struct mroce_peer *peer, enum mroce_lane lane,
		      const struct mroce_frame *frame, const uint8_t *payload, size_t size)
{
	if (mroce_frame_lane(frame->type) != lane)
		return false;
	if (frame->credit && !mroce_credit_gain(peer, frame->credit))
		return false;
	if (!take_frame(peer, frame, payload, size))
		return false;
	mroce_tx_peer_alive(peer);
	mroce_send_resume(peer);
	return true;
}

bool mroce_inbox_take_immediate(struct mroce_peer *peer, enum mroce_lane lane, uint32_t immediate,
				uint32_t length)
{
	if (lane == MROCE_LANE_BULK)
		return mroce_rendezvous_input(peer, be32toh(immediate));
	if (lane != MROCE_LANE_RMA)
		return false;
	mroce_receive_notice(peer, length, be32toh(immediate));
	return true;
}

static bool take_send(struct mroce_peer *peer, unsigned int lane, const uint8_t *bytes, size_t size)
{
	struct mroce_frame frame;
	size_t header = mroce_frame_decode(bytes, size, &frame);

	if (header && frame.type == MROCE_FRAME_SHARE)
		return lane == MROCE_LANE_CONTROL && peer->channel->share(peer, &frame);
	return header && peer->carrier != MROCE_CARRIER_SHM &&
	       mroce_inbox_take(peer, lane, &frame, bytes + header, size - header);
}

/* Acts on a completed receive; false if the peer broke the rules. */
static bool take(struct mroce_peer *peer, const struct mroce_wr *wr)
{
	if (wr->op == MROCE_OP_SEND)
		return take_send(peer, wr->tag, wr->iov[0].iov_base, wr->length);
	return wr->op == MROCE_OP_WRITE &&
	       mroce_inbox_take_immediate(peer, wr->tag, wr->immediate, wr->length);
}

/* No credit pays for a write's CQ data, so it waits at the sender while the application lags. */
bool mroce_inbox_takes_notices(const struct mroce_ep *ep)
{
	if (ep->closing)
		return true;
	return !(ep->rx_cq_data && !mroce_list_empty(&ep->matchers[0].arrived)) &&
	       !mroce_ep_backlogged(ep);
}

static bool accepting(const struct mroce_inbox *inbox)
{
	const struct mroce_ep *ep = inbox->ep;

	if (!inbox->limit)
		return false;
	return inbox != &ep->inboxes[MROCE_INBOX_NOTICES] || mroce_inbox_takes_notices(ep);
}

static void received(struct mroce_wr *wr);

static void post(struct buffer *buffer)
{
	mroce_prepare_wr(&buffer->wr, received, MROCE_OP_SEND, 0);
	buffer->wr.iov[0] = (struct iovec){buffer->bytes, buffer->inbox->buffer_size};
	buffer->wr.iov_count = 1;
	mroce_srq_post(buffer->inbox->srq, &buffer->wr);
}

static void received(struct mroce_wr *wr)
{
	struct buffer *buffer = MROCE_CONTAINER(wr, struct buffer, wr);
	struct mroce_inbox *inbox = buffer->inbox;

	mroce_device_assert_locked(inbox->ep->device);
	if (wr->status == MROCE_OK) {
		struct mroce_peer *peer = mroce_peer_of(wr->qp);

		if (peer->receiving && !take(peer, wr))
			mroce_peer_fail_input(peer, MROCE_BAD_REQUEST);
	}
	if (accepting(inbox)) {
		post(buffer);
		return;
	}
	inbox->count--;
	free(buffer);
}

static void refill(void *context)
{
	struct mroce_inbox *inbox = context;
	size_t target = MROCE_MIN(inbox->limit, MROCE_MAX(FIRST_BUFFERS, 2 * inbox->count));

	if (!accepting(inbox))
		return;
	for (; inbox->count < target; inbox->count++) {
		struct buffer *buffer = malloc(sizeof(*buffer) + inbox->buffer_size);

		if (!buffer)
			return;
		buffer->inbox = inbox;
		post(buffer);
	}
}

static int open_inbox(struct mroce_ep *ep, unsigned int index, size_t buffer_size, size_t memory)
{
	struct mroce_inbox *inbox = &ep->inboxes[index];
	int error;

	if (inbox->srq)
		return 0;
	error = mroce_srq_open(&inbox->srq);
	if (error)
		return error;
	inbox->ep = ep;
	inbox->buffer_size = buffer_size;
	inbox->limit = MROCE_MAX(memory / (sizeof(struct buffer) + buffer_size), 1);
	mroce_srq_set_refill(inbox->srq, refill, inbox);
	return 0;
}

int mroce_inboxes_open(struct mroce_ep *ep)
{
	size_t limit = mroce_device_settings(ep->device)->unexpected_limit;
	int error =
		open_inbox(ep, MROCE_INBOX_MESSAGES, MROCE_FRAME_MAX + ep->copy_limit, limit / 8);

	if (!error)
		error = open_inbox(ep, MROCE_INBOX_CONTROL, MROCE_FRAME_MAX, limit / 64);
	if (!error)
		error = open_inbox(ep, MROCE_INBOX_NOTICES, MROCE_FRAME_MAX, limit / 64);
	return error;
}

void mroce_inboxes_close(struct mroce_ep *ep)
{
	for (size_t i = 0; i < MROCE_INBOXES; i++) {
		struct mroce_inbox *inbox = &ep->inboxes[i];

		inbox->limit = 0;
		if (inbox->srq)
			mroce_srq_close(inbox->srq);
	}
}

struct mroce_srq *mroce_inbox_srq(struct mroce_ep *ep, enum mroce_lane lane)
{
	static const uint8_t inbox_of[MROCE_LANES] = {
		[MROCE_LANE_MESSAGE] = MROCE_INBOX_MESSAGES,
		[MROCE_LANE_CONTROL] = MROCE_INBOX_CONTROL,
		[MROCE_LANE_BULK] = MROCE_INBOX_CONTROL,
		[MROCE_LANE_RMA] = MROCE_INBOX_NOTICES,
		[MROCE_LANE_ATOMIC] = MROCE_INBOX_MESSAGES,
	};

	return ep->inboxes[inbox_of[lane]].srq;
}
