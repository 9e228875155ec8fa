/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/receive.h"

#include "framing/mesh.h"
#include "framing/outbox.h"
#include "framing/partial.h"
#include "framing/rendezvous.h"
#include "framing/store.h"
#include "util/iov.h"
#include "util/log.h"

static struct mroce_matcher *matcher_of(const struct mroce_rx *rx)
{
	return &rx->ep->matchers[rx->kind == FI_TAGGED];
}

static void answer(const struct mroce_inbound *message, enum mroce_frame_type type)
{
	if (!message->lost)
		mroce_outbox_send(message->peer,
				  &(struct mroce_frame){.type = type, .id = message->id});
}

static void deliver(struct mroce_rx *rx, const struct mroce_inbound *message)
{
	bool discard = rx->flags & FI_DISCARD;

	if (message->partial) {
		mroce_partial_match(message->partial, rx, message->bytes);
	} else if (!message->offered) {
		if (!discard && !message->written)
			mroce_iov_write(rx->iov, rx->iov_count, 0, message->bytes, message->length);
		if (message->flags & MROCE_FRAME_ON_MATCH)
			answer(message, MROCE_FRAME_RECEIPT);
		mroce_rx_complete(rx, message, MROCE_OK);
	} else if (discard || !rx->capacity || !message->length) {
		answer(message, MROCE_FRAME_ACCEPT);
		mroce_rx_complete(rx, message, MROCE_OK);
	} else if (message->lost) {
		mroce_rx_complete(rx, message, mroce_store_cause(message->peer));
	} else {
		mroce_rendezvous_accept(rx, message);
	}
}

/* The receive that takes a message which rx has matched; NULL if memory has run out. */
static struct mroce_rx *take(struct mroce_rx *rx, uint64_t length)
{
	if (rx->flags & FI_MULTI_RECV)
		return mroce_rx_carve(rx, length);
	rx->retired = true;
	return rx;
}

/* Returns false if memory has run out. */
static bool arrive(const struct mroce_inbound *message)
{
	struct mroce_matcher *matcher =
		&message->peer->ep->matchers[!!(message->flags & MROCE_FRAME_TAGGED)];
	struct mroce_posted *posted =
		mroce_matcher_find_posted(matcher, message->tag, message->peer);
	struct mroce_rx *rx;
	struct mroce_rx *taker;

	if (!posted)
		return mroce_store_add(matcher, message);
	rx = MROCE_CONTAINER(posted, struct mroce_rx, posted);
	taker = take(rx, message->length);
	if (!taker)
		return false;
	if (rx->retired)
		mroce_matcher_remove_posted(matcher, posted);
	deliver(taker, message);
	return true;
}

bool mroce_receive_input(struct mroce_peer *peer, const struct mroce_frame *frame,
			 const uint8_t *payload, size_t size)
{
	bool offered = frame->type == MROCE_FRAME_OFFER;
	struct mroce_inbound message = {
		.peer = peer,
		.tag = frame->tag,
		.data = frame->data,
		.length = offered ? frame->length : size,
		.id = frame->id,
		.flags = frame->flags,
		.offered = offered,
		.bytes = payload,
	};

	if (!mroce_credit_charge(peer, mroce_credit_cost(size)))
		return false;
	if (offered)
		mroce_credit_offered(peer, frame->length);
	if ((!payload && !mroce_partial_begin(&message)) || !arrive(&message))
		mroce_peer_fail_input(peer, MROCE_NO_MEMORY);
	else if (payload && frame->flags & MROCE_FRAME_ON_DELIVERY)
		answer(&message, MROCE_FRAME_RECEIPT);
	mroce_credit_review(peer);
	return true;
}

void mroce_receive_notice(struct mroce_peer *peer, uint64_t length, uint64_t data)
{
	struct mroce_inbound message = {.peer = peer,
					.data = data,
					.length = length,
					.flags = MROCE_FRAME_DATA,
					.written = true};

	if (peer->ep->closing)
		return;
	if (!(peer->ep->rx_cq_data ? arrive(&message) : mroce_rx_announce(&message)))
		mroce_peer_fail_input(peer, MROCE_NO_MEMORY);
}

/* stored is in no list. */
static void deliver_stored(struct mroce_rx *rx, struct mroce_arrived *stored)
{
	struct mroce_inbound message = mroce_store_message(stored);

	if (mroce_store_filling(stored))
		message.partial = mroce_partial_of(stored);
	deliver(rx, &message);
	mroce_store_free(stored);
}

static void peek(struct mroce_rx *rx)
{
	struct mroce_matcher *matcher = matcher_of(rx);
	struct mroce_arrived *stored = mroce_matcher_find_arrived(matcher, &rx->posted);
	struct mroce_inbound message;

	if (!stored) {
		struct fi_cq_tagged_entry entry = {.flags = rx->kind | FI_RECV,
						   .tag = rx->posted.tag};

		mroce_rx_report(rx, &entry, FI_ADDR_NOTAVAIL,
				&(struct mroce_cq_error){.err = FI_ENOMSG});
		return;
	}
	if (rx->flags & (FI_CLAIM | FI_DISCARD))
		mroce_matcher_remove_arrived(matcher, stored);
	if (rx->flags & FI_DISCARD) {
		deliver_stored(rx, stored);
		return;
	}
	if (rx->flags & FI_CLAIM)
		mroce_store_claim(stored, rx->context);
	message = mroce_store_message(stored);
	mroce_rx_complete(rx, &message, MROCE_OK);
}

/* Gives rx the stored messages that it matches; returns whether it still has room. */
static bool match_stored(struct mroce_rx *rx)
{
	struct mroce_matcher *matcher = matcher_of(rx);
	struct mroce_arrived *stored;

	while ((stored = mroce_matcher_find_arrived(matcher, &rx->posted))) {
		struct mroce_rx *taker = take(rx, mroce_store_message(stored).length);
		bool retired = rx->retired;

		if (!taker) {
			/* It may not wait for later messages while this one stays. */
			mroce_rx_cancel(rx);
			return false;
		}
		mroce_matcher_remove_arrived(matcher, stored);
		deliver_stored(taker, stored);
		if (retired)
			return false;
	}
	return true;
}

static void post(struct mroce_rx *rx)
{
	struct mroce_ep *ep = rx->ep;

	mroce_index_add(&ep->rx.cancelable, &rx->by_context, rx->context);
	if (ep->channel->take_receive && ep->channel->take_receive(rx))
		return;
	if (!match_stored(rx))
		return;
	if (ep->state == MROCE_EP_ENDED)
		mroce_rx_cancel(rx);
	else
		mroce_matcher_add_posted(matcher_of(rx), &rx->posted);
}

/* Says so once: a consumer that retries would else hang with no explanation. */
static int refuse_full(struct mroce_ep *ep)
{
	if (!ep->told_full && ep->rx.depth >= MROCE_RX_SIZE)
		mroce_alert("an endpoint has %zu receives posted, and takes no more until some "
			    "complete (rx_attr->size)",
			    ep->rx.used);
	ep->told_full = true;
	return -FI_EAGAIN;
}

static int check(struct mroce_ep *ep, const struct mroce_receive *receive)
{
	uint64_t flags = receive->flags;

	if (!ep->enabled)
		return -FI_EOPBADSTATE;
	if (receive->iov_count > MROCE_IOV_LIMIT || (receive->iov_count && !receive->iov) ||
	    (flags & FI_MULTI_RECV && receive->iov_count != 1))
		return -FI_EINVAL;
	if (flags & FI_TRIGGER || (flags & FI_DISCARD && !(flags & (FI_PEEK | FI_CLAIM))) ||
	    (flags & FI_MULTI_RECV && flags & (FI_PEEK | FI_CLAIM)))
		return -FI_EBADFLAGS;
	if (((receive->kind & FI_TAGGED) | (flags & (FI_MULTI_RECV | FI_PEEK))) &
	    ~ep->channel->extras)
		return -FI_EOPNOTSUPP;
	return ep->rx.used >= ep->rx.depth && !(flags & (FI_PEEK | FI_CLAIM)) ? refuse_full(ep) : 0;
}

/* The context alone names a claim: MPI passes any address. */
static int collect(struct mroce_ep *ep, const struct mroce_receive *receive)
{
	struct mroce_arrived *stored = mroce_store_find_claim(ep, receive->context);
	struct mroce_rx *rx;

	if (!stored)
		return -FI_EINVAL;
	rx = mroce_rx_alloc(ep, receive);
	if (!rx)
		return -FI_ENOMEM;
	mroce_index_add(&ep->rx.cancelable, &rx->by_context, rx->context);
	mroce_list_remove(&stored->order);
	deliver_stored(rx, stored);
	return 0;
}

/* Gives the one peer that the receive takes, with a new reference, or NULL for any. */
static int find_source(struct mroce_ep *ep, const struct mroce_receive *receive,
		       struct mroce_peer **source)
{
	*source = NULL;
	if (!(receive->kind & ep->directed))
		return 0;
	if (receive->addr == FI_ADDR_UNSPEC)
		return ep->source_required ? -FI_EINVAL : 0;
	return mroce_mesh_find(ep, receive->addr, source);
}

static int admit(struct mroce_ep *ep, const struct mroce_receive *receive)
{
	struct mroce_peer *source;
	struct mroce_rx *rx;
	int error = check(ep, receive);

	if (error)
		return error;
	if ((receive->flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM)
		return collect(ep, receive);
	error = find_source(ep, receive, &source);
	if (error)
		return error;
	rx = mroce_rx_alloc(ep, receive);
	if (!rx) {
		if (source)
			mroce_peer_put(source);
		return -FI_ENOMEM;
	}
	rx->posted.source = source;
	if (source)
		rx->posted.source_id = mroce_name_id(ep->owner->name(ep->av, receive->addr));
	if (receive->flags & FI_PEEK)
		peek(rx);
	else
		post(rx);
	return 0;
}

ssize_t mroce_receive_call(struct mroce_ep *ep, const struct mroce_receive *receive)
{
	size_t posts;
	int error;

	mroce_device_lock(ep->device);
	posts = ep->posts;
	error = admit(ep, receive);
	/* Most receives send nothing, and must not hurry an ACK that could ride on a reply. */
	if (ep->posts != posts)
		mroce_device_submit(ep->device, receive->flags & FI_MORE);
	else if (error == -FI_EAGAIN)
		mroce_device_progress(ep->device);
	mroce_device_unlock(ep->device);
	return error;
}

static void cancel_unmatched(struct mroce_rx *rx)
{
	mroce_matcher_remove_posted(matcher_of(rx), &rx->posted);
	mroce_rx_cancel(rx);
}

bool mroce_receive_cancel(struct mroce_ep *ep, void *context)
{
	struct mroce_index_node *node = mroce_index_find(&ep->rx.cancelable, context);
	struct mroce_rx *rx;

	mroce_device_assert_locked(ep->device);
	if (!node)
		return false;
	mroce_index_remove(&ep->rx.cancelable, node);
	rx = MROCE_CONTAINER(node, struct mroce_rx, by_context);
	if (mroce_list_linked(&rx->posted.order)) {
		cancel_unmatched(rx);
		return true;
	}
	/* A multi-receive buffer that is used up is released with its last message. */
	rx->canceled = !(rx->flags & FI_MULTI_RECV);
	if (ep->channel->cancel_receive)
		ep->channel->cancel_receive(rx);
	return true;
}

void mroce_receive_cancel_all(struct mroce_ep *ep)
{
	for (size_t i = 0; i < MROCE_COUNT(ep->matchers); i++) {
		mroce_list_for_each (&ep->matchers[i].posted, rx, struct mroce_rx, posted.order)
			cancel_unmatched(rx);
	}
}
