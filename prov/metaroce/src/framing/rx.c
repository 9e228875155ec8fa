/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/rx.h"

#include <string.h>

#define PARTS_MAX 16384

struct mroce_rx *mroce_rx_alloc(struct mroce_ep *ep, const struct mroce_receive *receive)
{
	struct mroce_rx *rx = mroce_pool_get(&ep->rx.pool);

	if (!rx)
		return NULL;
	if (!mroce_ep_reserve(ep, &ep->rx)) {
		mroce_pool_put(&ep->rx.pool, rx);
		return NULL;
	}
	memset(rx, 0, offsetof(struct mroce_rx, iov));
	mroce_list_init(&rx->posted.order);
	mroce_list_init(&rx->by_context.link);
	rx->posted.tag = receive->lane ? receive->lane : receive->tag;
	rx->posted.ignore = receive->ignore;
	rx->ep = ep;
	rx->kind = receive->kind;
	rx->flags = mroce_side_flags(&ep->rx, receive->flags);
	rx->context = receive->context;
	rx->lane = receive->lane;
	rx->wr_flags = receive->wr_flags;
	rx->iov_count = (uint8_t)receive->iov_count;
	rx->iov[0] = (struct iovec){0};
	for (size_t i = 0; i < receive->iov_count; i++) {
		rx->iov[i] = receive->iov[i];
		rx->capacity += MROCE_MIN(rx->iov[i].iov_len, SIZE_MAX - rx->capacity);
	}
	ep->rx.used++;
	return rx;
}

/* Tiny messages hardly fill a buffer, yet each takes a CQ entry, and an offer takes a part. */
static bool overloaded(const struct mroce_rx *whole)
{
	return whole->parts >= PARTS_MAX || mroce_ep_backlogged(whole->ep);
}

struct mroce_rx *mroce_rx_carve(struct mroce_rx *whole, uint64_t length)
{
	struct iovec *rest = &whole->iov[0];
	struct iovec front = {rest->iov_base, MROCE_MIN(length, rest->iov_len)};
	struct mroce_receive receive = {.kind = whole->kind,
					.flags = whole->flags & ~FI_MULTI_RECV,
					.iov = &front,
					.iov_count = 1,
					.context = whole->context};
	struct mroce_rx *part = mroce_rx_alloc(whole->ep, &receive);

	if (!part)
		return NULL;
	/* Only the application's own receives count against the queue's depth. */
	whole->ep->rx.used--;
	part->whole = whole;
	whole->parts++;
	rest->iov_base = (char *)rest->iov_base + front.iov_len;
	rest->iov_len -= front.iov_len;
	whole->retired =
		!rest->iov_len || rest->iov_len < whole->ep->min_multi_recv || overloaded(whole);
	return part;
}

/* Uses up its reservation in the CQ, and frees it. entry is NULL if there is nothing to report. */
static void emit(struct mroce_rx *rx, struct fi_cq_tagged_entry *entry, fi_addr_t source,
		 const struct mroce_cq_error *error)
{
	struct mroce_ep *ep = rx->ep;

	mroce_ep_report(ep, &ep->rx, entry, source, error);
	if (rx->posted.source)
		mroce_peer_put(rx->posted.source);
	mroce_index_remove(&ep->rx.cancelable, &rx->by_context);
	ep->rx.used -= !rx->whole;
	mroce_pool_put(&ep->rx.pool, rx);
}

void mroce_rx_cancel(struct mroce_rx *rx)
{
	struct fi_cq_tagged_entry entry = {
		.op_context = rx->context,
		.flags = rx->kind | FI_RECV | (rx->flags & FI_MULTI_RECV),
		.tag = rx->posted.tag,
	};

	rx->retired = true;
	rx->canceled = true;
	if (rx->parts)
		return;
	mroce_ep_count(rx->ep, MROCE_COUNT_RECV, false);
	emit(rx, &entry, FI_ADDR_NOTAVAIL, &(struct mroce_cq_error){.status = MROCE_CANCELED});
}

void mroce_rx_report(struct mroce_rx *rx, struct fi_cq_tagged_entry *entry, fi_addr_t source,
		     const struct mroce_cq_error *error)
{
	struct mroce_rx *whole = rx->whole;
	bool last = whole && !--whole->parts && whole->retired;
	bool wanted = error || rx->flags & FI_COMPLETION;

	entry->op_context = rx->context;
	if (last && !whole->canceled) {
		entry->flags |= FI_MULTI_RECV;
		wanted = true;
	}
	emit(rx, wanted ? entry : NULL, source, error);
	if (last && whole->canceled)
		mroce_rx_cancel(whole);
	else if (last)
		emit(whole, NULL, FI_ADDR_NOTAVAIL, NULL);
}

static fi_addr_t source_of(const struct mroce_peer *peer)
{
	return peer->ep->caps & FI_SOURCE ? peer->addr : FI_ADDR_NOTAVAIL;
}

/* FI_SOURCE_ERR makes an error of what comes from outside the address vector. */
static bool is_stranger(const struct mroce_peer *peer)
{
	return peer->ep->caps & FI_SOURCE_ERR && peer->addr == FI_ADDR_NOTAVAIL;
}

void mroce_rx_complete(struct mroce_rx *rx, const struct mroce_inbound *message,
		       enum mroce_status status)
{
	struct mroce_ep *ep = rx->ep;
	struct mroce_peer *peer = message->peer;
	bool delivered = !message->written && !(rx->flags & (FI_PEEK | FI_DISCARD));
	struct mroce_cq_error error = {.status = status, .peer = &peer->name};
	struct fi_cq_tagged_entry entry = {
		.flags = (message->written ? FI_RMA | FI_REMOTE_WRITE : rx->kind | FI_RECV) |
			 (message->flags & MROCE_FRAME_DATA ? FI_REMOTE_CQ_DATA : 0),
		.len = status ? 0 : message->length,
		.buf = delivered ? rx->iov[0].iov_base : NULL,
		.data = message->data,
		.tag = message->tag,
	};

	if (status && rx->canceled)
		error.status = MROCE_CANCELED;
	/* Nothing else would tell of a write's data. */
	if (message->written)
		rx->flags |= FI_COMPLETION;
	if (delivered && entry.len > rx->capacity) {
		error.status = MROCE_TRUNCATED;
		error.olen = entry.len - rx->capacity;
		entry.len = rx->capacity;
	}
	if (delivered)
		mroce_ep_count(ep, MROCE_COUNT_RECV, !error.status);
	if (!error.status && is_stranger(peer))
		error.err = FI_EADDRNOTAVAIL;
	mroce_rx_report(rx, &entry, source_of(peer), error.status || error.err ? &error : NULL);
}

bool mroce_rx_announce(const struct mroce_inbound *message)
{
	struct mroce_peer *peer = message->peer;
	struct mroce_ep *ep = peer->ep;
	struct mroce_cq_error stranger = {.err = FI_EADDRNOTAVAIL, .peer = &peer->name};
	struct fi_cq_tagged_entry entry = {
		.flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA,
		.len = message->length,
		.data = message->data,
	};

	if (!mroce_ep_reserve(ep, &ep->rx))
		return false;
	mroce_ep_report(ep, &ep->rx, &entry, source_of(peer), is_stranger(peer) ? &stranger : NULL);
	return true;
}
