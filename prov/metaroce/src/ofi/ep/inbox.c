/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/ep/inbox.h"

#include <stdlib.h>

#include "ofi/ep/peer.h"

#define FIRST_BUFFERS 4

struct buffer {
	struct mroce_wr wr;
	struct mroce_inbox *inbox;
	uint8_t bytes[];
};

static void landed(struct mroce_wr *wr);

/* No credit pays for a write's CQ data, so it waits at the sender while the application lags. */
static bool lagging(const struct mroce_ep *ep)
{
	if (ep->rx_cq_data && !mroce_list_empty(&ep->matchers[0].arrived))
		return true;
	return ep->rx.cq && mroce_cq_backlogged(ep->rx.cq);
}

static bool accepting(const struct mroce_inbox *inbox)
{
	const struct mroce_ep *ep = inbox->ep;

	if (!inbox->limit)
		return false;
	return inbox != &ep->inboxes[MROCE_INBOX_NOTICES] || ep->closing || !lagging(ep);
}

static void post(struct buffer *buffer)
{
	mroce_wr_prepare(&buffer->wr, landed, MROCE_OP_SEND, 0);
	buffer->wr.iov[0] = (struct iovec){buffer->bytes, buffer->inbox->buffer_size};
	buffer->wr.iov_count = 1;
	mroce_srq_post(buffer->inbox->srq, &buffer->wr);
}

static void landed(struct mroce_wr *wr)
{
	struct buffer *buffer = MROCE_CONTAINER(wr, struct buffer, wr);
	struct mroce_inbox *inbox = buffer->inbox;

	if (wr->status == MROCE_OK) {
		struct mroce_peer *peer = mroce_peer_of(wr->qp);

		if (peer->heeded && !mroce_input(peer, wr))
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
	error = mroce_srq_open(mroce_device_engine(ep->device), &inbox->srq);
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
		open_inbox(ep, MROCE_INBOX_MESSAGES, MROCE_FRAME_MAX + ep->eager_limit, limit / 4);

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
