/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Receives of a plain endpoint, which go to its QP as they are. */
#include <endian.h>
#include <rdma/fi_ext_metaroce.h>

#include "ofi/ep/recv.h"
#include "util/iov.h"

static void describe(const struct mroce_rx *rx, struct fi_cq_tagged_entry *entry)
{
	const struct mroce_wr *wr = &rx->wr;

	entry->len = wr->length;
	if (wr->op == MROCE_OP_SEND)
		entry->buf = rx->iov[0].iov_base;
	else if (wr->op == MROCE_OP_READ && wr->length)
		entry->flags = FI_RMA | FI_REMOTE_READ;
	else
		/* A write of no bytes travels as a read (§8.2.3). */
		entry->flags = FI_RMA | FI_REMOTE_WRITE;
	if (wr->flags & MROCE_WR_IMMEDIATE) {
		entry->flags |= FI_REMOTE_CQ_DATA;
		entry->data = be32toh(wr->immediate);
	} else if (wr->flags & MROCE_WR_INVALIDATE) {
		entry->flags |= FI_METAROCE_INVALIDATED;
		entry->data = wr->rkey;
	}
}

static void finish(struct mroce_rx *rx, enum mroce_status status)
{
	struct mroce_ep *ep = rx->ep;
	struct fi_cq_tagged_entry entry = {.flags = FI_MSG | FI_RECV, .tag = rx->lane};
	struct mroce_cq_error error = {.status = status, .peer = &ep->peer->name};

	if (!status) {
		describe(rx, &entry);
	} else if (status == MROCE_TRUNCATED) {
		entry.buf = rx->iov[0].iov_base;
		entry.len = rx->capacity;
		error.olen = rx->wr.overflow;
	} else if (rx->canceled) {
		error.status = MROCE_CANCELED;
	} else {
		error.err = FI_ECANCELED;
	}
	if (!ep->closing && entry.flags & FI_RECV)
		mroce_cntr_count(ep->counters[MROCE_COUNT_RECV], !status);
	/* Nothing else would tell of an RMA's data. */
	if (entry.flags & FI_RMA)
		rx->flags |= FI_COMPLETION;
	mroce_rx_report(rx, &entry, FI_ADDR_NOTAVAIL, status ? &error : NULL);
}

static bool post_waiting(struct mroce_rx *rx)
{
	if (!mroce_plain_post(rx))
		return false;
	mroce_matcher_remove_posted(&rx->ep->matchers[0], &rx->posted);
	return true;
}

/* Each Tag has room of its own, so one that is full holds no other back. */
static void refill(struct mroce_ep *ep, unsigned int lane)
{
	struct mroce_posted *posted;

	do {
		posted = mroce_matcher_find_posted(&ep->matchers[0], lane, NULL);
	} while (posted && post_waiting(MROCE_CONTAINER(posted, struct mroce_rx, posted)));
}

static void done(struct mroce_wr *wr)
{
	struct mroce_rx *rx = MROCE_CONTAINER(wr, struct mroce_rx, wr);
	struct mroce_ep *ep = rx->ep;
	unsigned int lane = rx->lane;

	finish(rx, wr->status);
	if (ep->peer->conn)
		refill(ep, lane);
}

bool mroce_plain_post(struct mroce_rx *rx)
{
	struct mroce_qp *qp = rx->ep->peer->qp;
	struct mroce_wr *wr = &rx->wr;

	mroce_wr_prepare(wr, done, MROCE_OP_SEND, rx->lane);
	wr->flags = rx->wr_flags;
	wr->iov_count = (uint8_t)mroce_iov_slice(rx->iov, rx->iov_count, 0,
						 mroce_qp_max_message(qp), wr->iov);
	return !mroce_qp_post_recv(qp, wr);
}

void mroce_plain_post_waiting(struct mroce_ep *ep)
{
	mroce_list_for_each (&ep->matchers[0].posted, rx, struct mroce_rx, posted.order)
		post_waiting(rx);
}
