/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/tx.h"

#include <string.h>

#include "framing/mesh.h"
#include "util/clock.h"
#include "util/iov.h"
#include "util/log.h"

/* Places that a peer may take in a full queue, so that a stalled one does not stop the others. */
#define PEER_SLOTS 16
/* A send keeps its place for a round trip, so a peer may take one for each such part of it. */
#define PLACE_TIME (10 * MROCE_US)
#define REFUSED_FLAGS (FI_COMMIT_COMPLETE | FI_TRIGGER | FI_MULTICAST)
/*
 * A copied send completes at once only towards a peer that has shown life this recently. Otherwise
 * it waits for the next sign, so that a peer that died while the connection was idle is reported.
 */
#define FRESH (20 * MROCE_MS)

_Static_assert(MROCE_IOV_LIMIT < MROCE_IOV_MAX, "a work request must have room for a header");

uint8_t *mroce_tx_buffer(struct mroce_tx *tx, size_t size)
{
	struct mroce_ep *ep = tx->peer->ep;

	tx->copy_pool = size <= MROCE_INJECT_SIZE ? &ep->small_copies
			: size <= ep->copy_limit  ? &ep->large_copies
						  : &ep->late_copies;
	tx->copy = mroce_pool_get(tx->copy_pool);
	return tx->copy ? tx->copy + MROCE_FRAME_MAX : NULL;
}

bool mroce_tx_copy(struct mroce_tx *tx)
{
	uint8_t *bytes;

	if (tx->copy)
		return true;
	bytes = mroce_tx_buffer(tx, tx->length);
	if (!bytes)
		return false;
	mroce_iov_read(tx->iov, tx->iov_count, 0, bytes, tx->length);
	tx->iov[0] = (struct iovec){bytes, tx->length};
	tx->iov_count = tx->length > 0;
	return true;
}

/* The application regards it as done, so a close waits for it. */
static void commit(struct mroce_tx *tx)
{
	tx->peer->ep->committed += !tx->committed;
	tx->committed = true;
}

/* Ahead by FRESH, so that an alive_at of 0 is never fresh. */
static uint64_t coarse_now(void)
{
	return mroce_read_clock(CLOCK_MONOTONIC_COARSE) + FRESH;
}

static bool is_fresh(const struct mroce_peer *peer)
{
	return coarse_now() - peer->alive_at < FRESH;
}

bool mroce_tx_complete_early(struct mroce_tx *tx)
{
	struct mroce_peer *peer = tx->peer;

	/* An injected send has no completion to wait for, so its failure is reported. */
	if (tx->flags & MROCE_LEVELS & ~FI_INJECT_COMPLETE ||
	    (tx->flags & (FI_INJECT | FI_COMPLETION)) == FI_INJECT || !mroce_tx_copy(tx))
		return false;
	commit(tx);
	if (is_fresh(peer)) {
		mroce_tx_report(tx, MROCE_OK);
	} else {
		tx->report_state = MROCE_TX_COPIED;
		peer->unreported++;
	}
	return true;
}

void mroce_tx_peer_alive(struct mroce_peer *peer)
{
	peer->alive_at = coarse_now();
	mroce_list_for_each (&peer->started, tx, struct mroce_tx, link) {
		if (!peer->unreported)
			break;
		if (tx->report_state == MROCE_TX_COPIED)
			mroce_tx_report(tx, MROCE_OK);
	}
}

void mroce_tx_free_slot(struct mroce_tx *tx)
{
	tx->peer->ep->tx.used -= tx->slot;
	tx->peer->slots -= tx->slot;
	tx->slot = false;
}

uint32_t mroce_tx_await(struct mroce_tx *tx, enum mroce_frame_type type)
{
	struct mroce_ep *ep = tx->peer->ep;

	while (mroce_map_find(&ep->awaiting, ep->next_id))
		ep->next_id++;
	mroce_map_insert(&ep->awaiting, &tx->node, ep->next_id);
	tx->awaits = type;
	mroce_peer_watch(tx->peer, true);
	return ep->next_id++;
}

static void stop_awaiting(struct mroce_tx *tx)
{
	if (!tx->awaits)
		return;
	mroce_map_remove(&tx->peer->ep->awaiting, &tx->node);
	tx->awaits = 0;
	mroce_peer_watch(tx->peer, false);
}

bool mroce_tx_input(struct mroce_peer *peer, const struct mroce_frame *frame,
		    const uint8_t *payload, size_t size)
{
	struct mroce_map_node *node = mroce_map_find(&peer->ep->awaiting, frame->id);
	struct mroce_tx *tx = node ? MROCE_CONTAINER(node, struct mroce_tx, node) : NULL;

	if (!tx || tx->peer != peer || tx->awaits != frame->type)
		return false;
	stop_awaiting(tx);
	return tx->ops->answered(tx, frame, payload, size);
}

void mroce_tx_report(struct mroce_tx *tx, enum mroce_status status)
{
	struct mroce_ep *ep = tx->peer->ep;
	struct fi_cq_tagged_entry entry = {.op_context = tx->context, .flags = tx->kind};
	enum mroce_count event = tx->kind & FI_SEND   ? MROCE_COUNT_SEND
				 : tx->kind & FI_READ ? MROCE_COUNT_READ
						      : MROCE_COUNT_WRITE;

	if (tx->report_state == MROCE_TX_REPORTED)
		return;
	tx->peer->unreported -= tx->report_state == MROCE_TX_COPIED;
	tx->report_state = MROCE_TX_REPORTED;
	mroce_index_remove(&ep->tx.cancelable, &tx->by_context);
	mroce_ep_count(ep, event, !status);
	if (status)
		mroce_ep_report(
			ep, &ep->tx, &entry, FI_ADDR_NOTAVAIL,
			&(struct mroce_cq_error){.status = tx->canceled ? MROCE_CANCELED : status,
						 .peer = &tx->peer->name});
	else
		mroce_ep_report(ep, &ep->tx, tx->flags & FI_COMPLETION ? &entry : NULL,
				FI_ADDR_NOTAVAIL, NULL);
}

static void destroy(struct mroce_tx *tx)
{
	struct mroce_ep *ep = tx->peer->ep;

	if (tx->ops->destroy)
		tx->ops->destroy(tx);
	stop_awaiting(tx);
	mroce_tx_free_slot(tx);
	mroce_list_remove(&tx->link);
	mroce_list_remove(&tx->backlog);
	ep->committed -= tx->committed;
	ep->busy--;
	if (tx->copy)
		mroce_pool_put(tx->copy_pool, tx->copy);
	mroce_pool_put(&ep->tx.pool, tx);
}

static void start(struct mroce_tx *tx)
{
	mroce_list_append(&tx->peer->started, &tx->link);
	tx->ops->start(tx);
}

static bool waits_for_started(const struct mroce_tx *tx)
{
	return tx->flags & FI_FENCE && !mroce_list_empty(&tx->peer->started);
}

bool mroce_tx_fenced(const struct mroce_tx *tx)
{
	return waits_for_started(tx) || !mroce_list_empty(&tx->peer->fenced);
}

static void unfence(struct mroce_peer *peer)
{
	/* An operation may finish as it starts, and come back here. */
	if (peer->unfencing || !peer->conn)
		return;
	peer->unfencing = true;
	mroce_list_for_each (&peer->fenced, tx, struct mroce_tx, link) {
		if (waits_for_started(tx))
			break;
		mroce_list_remove(&tx->link);
		start(tx);
	}
	peer->unfencing = false;
}

/*
 * The next connection would hide the gap, so the send fails once more, as an injected one does. A
 * peer that has left may only have omitted its ACK.
 */
void mroce_tx_report_loss(struct mroce_peer *peer, uint64_t kind, enum mroce_status status)
{
	struct mroce_ep *ep = peer->ep;

	if (status == MROCE_PEER_CLOSED || status == MROCE_PEER_EXITED ||
	    status == MROCE_CANCELED || peer->loss_reported || !mroce_ep_reserve(ep, &ep->tx))
		return;
	peer->loss_reported = true;
	mroce_ep_count(ep, MROCE_COUNT_SEND, false);
	mroce_ep_report(ep, &ep->tx, &(struct fi_cq_tagged_entry){.flags = kind}, FI_ADDR_NOTAVAIL,
			&(struct mroce_cq_error){.status = status, .peer = &peer->name});
}

void mroce_tx_finish(struct mroce_tx *tx, enum mroce_status status)
{
	struct mroce_peer *peer = tx->peer;

	if (status && tx->report_state == MROCE_TX_REPORTED && !tx->canceled) {
		char text[MROCE_ADDR_TEXT_SIZE];

		mroce_info("a completed send to %s may not have arrived: %s",
			   mroce_name_text(&peer->name, text), mroce_status_text(status));
		mroce_tx_report_loss(peer, tx->kind, status);
	}
	mroce_tx_report(tx, status);
	destroy(tx);
	if (!mroce_list_empty(&peer->fenced))
		unfence(peer);
}

void mroce_tx_settle(struct mroce_tx *tx)
{
	if (tx->wr_state != MROCE_TX_POSTED && !tx->awaits)
		mroce_tx_finish(tx, tx->status);
}

void mroce_tx_fail_all(struct mroce_peer *peer)
{
	mroce_list_for_each (&peer->started, tx, struct mroce_tx, link)
		mroce_tx_finish(tx, peer->status);
	mroce_list_for_each (&peer->fenced, tx, struct mroce_tx, link)
		mroce_tx_finish(tx, peer->status);
}

void mroce_tx_done(struct mroce_tx *tx, bool hold)
{
	mroce_device_assert_locked(tx->peer->ep->device);
	assert(tx->wr_state == MROCE_TX_POSTED);
	tx->wr_state = MROCE_TX_IDLE;
	if (tx->wr.status == MROCE_OK) {
		tx->begun = true;
		tx->ops->sent(tx);
	} else if (hold || !tx->peer->conn) {
		tx->wr_state = MROCE_TX_HELD;
	} else {
		mroce_tx_finish(tx, tx->wr.status);
	}
}

struct mroce_wr *mroce_tx_wr(struct mroce_tx *tx, enum mroce_op op)
{
	mroce_prepare_wr(&tx->wr, tx->peer->channel->done, op, tx->lane);
	tx->record.header = 0;
	tx->wr.flags = tx->wr_flags;
	tx->wr.rkey = (uint32_t)tx->key;
	tx->wr.address = tx->address;
	return &tx->wr;
}

struct mroce_wr *mroce_tx_piece(struct mroce_tx *tx, enum mroce_op op)
{
	struct mroce_wr *wr = mroce_tx_wr(tx, op);
	size_t size = tx->remaining;

	if (size > MROCE_PLAIN_MAX_MESSAGE && tx->peer->conn)
		size = MROCE_MIN(size, mroce_qp_max_message(tx->peer->qp));
	tx->remaining -= size;
	wr->address += tx->remaining;
	wr->iov_count =
		(uint8_t)mroce_iov_slice(tx->iov, tx->iov_count, tx->remaining, size, wr->iov);
	return wr;
}

bool mroce_tx_post(struct mroce_tx *tx)
{
	assert(tx->wr_state != MROCE_TX_POSTED);
	if (!tx->peer->conn) {
		tx->wr_state = MROCE_TX_HELD;
		return false;
	}
	if (mroce_carrier_post(tx->peer, &tx->wr, tx->record)) {
		mroce_tx_finish(tx, MROCE_REMOTE_INVALID);
		return false;
	}
	tx->wr_state = MROCE_TX_POSTED;
	return true;
}

bool mroce_tx_withdraw(struct mroce_tx *tx)
{
	if (tx->begun || tx->wr_state != MROCE_TX_POSTED)
		return !tx->begun;
	return !mroce_carrier_withdraw(tx->peer, &tx->wr);
}

bool mroce_tx_cancel(struct mroce_ep *ep, void *context)
{
	struct mroce_index_node *node = mroce_index_find(&ep->tx.cancelable, context);
	struct mroce_tx *tx;

	mroce_device_assert_locked(ep->device);
	if (!node)
		return false;
	mroce_index_remove(&ep->tx.cancelable, node);
	tx = MROCE_CONTAINER(node, struct mroce_tx, by_context);
	tx->canceled = true;
	tx->peer->channel->cancel(tx);
	return true;
}

void mroce_tx_frame(struct mroce_tx *tx, const struct mroce_frame *frame, size_t size)
{
	struct mroce_wr *wr = mroce_tx_wr(tx, MROCE_OP_SEND);
	uint8_t *bytes = tx->header + MROCE_RECORD_SIZE;
	size_t header = mroce_frame_encode(frame, bytes);

	assert(tx->lane == mroce_frame_lane(frame->type));
	tx->record = (struct mroce_record){.header = (uint8_t)header,
					   .deferred = size > tx->peer->copy_limit,
					   .length = (uint32_t)size};
	wr->iov_count = 1;
	if (tx->copy && size) {
		uint8_t *first = tx->copy + MROCE_FRAME_MAX - header;

		memcpy(first, bytes, header);
		wr->iov[0] = (struct iovec){first, header + size};
	} else {
		wr->iov[0] = (struct iovec){bytes, header};
		wr->iov_count += mroce_iov_slice(tx->iov, tx->iov_count, 0, size, wr->iov + 1);
	}
}

static uint64_t effective_flags(const struct mroce_ep *ep, const struct mroce_request *request)
{
	uint64_t flags = request->flags;

	if (request->silent)
		return flags | FI_INJECT;
	if (!(flags & MROCE_LEVELS))
		flags |= ep->tx.op_flags & MROCE_LEVELS;
	return mroce_side_flags(&ep->tx, flags);
}

static void construct(struct mroce_tx *tx, struct mroce_peer *peer,
		      const struct mroce_request *request, size_t length)
{
	memset(tx, 0, offsetof(struct mroce_tx, node));
	tx->ops = request->kind & FI_SEND  ? peer->channel->send
		  : request->kind & FI_RMA ? peer->channel->rma
					   : peer->channel->atomic;
	tx->peer = peer;
	mroce_list_init(&tx->link);
	mroce_list_init(&tx->backlog);
	mroce_list_init(&tx->by_context.link);
	tx->kind = request->kind;
	tx->flags = effective_flags(peer->ep, request);
	tx->context = request->context;
	tx->tag = request->tag;
	tx->data = request->data;
	tx->address = request->address;
	tx->key = request->key;
	tx->length = tx->remaining = length;
	tx->lane = request->lane;
	tx->wr_flags = request->wr_flags;
	tx->iov_count =
		(uint8_t)mroce_iov_slice(request->iov, request->iov_count, 0, length, tx->iov);
	tx->slot = true;
	peer->slots++;
	peer->ep->tx.used++;
	peer->ep->busy++;
}

static int check(const struct mroce_ep *ep, const struct mroce_request *request, size_t *length)
{
	size_t limit = ep->channel->max_message;

	if (!ep->enabled)
		return -FI_EOPBADSTATE;
	if (request->flags & REFUSED_FLAGS)
		return -FI_EBADFLAGS;
	if (request->iov_count > MROCE_IOV_LIMIT || (request->iov_count && !request->iov))
		return -FI_EINVAL;
	if (!(request->kind & FI_READ) && (request->silent || request->flags & FI_INJECT))
		limit = MROCE_INJECT_SIZE;
	*length = 0;
	for (size_t i = 0; i < request->iov_count; i++) {
		if (request->iov[i].iov_len > limit - *length)
			return -FI_EMSGSIZE;
		*length += request->iov[i].iov_len;
	}
	return 0;
}

static int find_peer(struct mroce_ep *ep, fi_addr_t addr, struct mroce_peer **peer)
{
	if (ep->av)
		return mroce_mesh_connect(ep, addr, peer);
	*peer = ep->peer;
	return mroce_ep_connected(ep) ? 0 : -FI_ENOTCONN;
}

/* Whether the queue is full only because its framed sends take so long to reach this peer. */
static bool is_far(const struct mroce_peer *peer)
{
	struct mroce_qp_info info;

	if (!peer->conn || peer->shm || !(peer->channel->extras & FI_TAGGED))
		return false;
	mroce_qp_query(peer->qp, &info);
	return peer->slots < info.min_rtt / PLACE_TIME;
}

/*
 * Sends may go past the depth, unless the application asked for a short queue. Those that have
 * credit do so to fill a long link. The others queue up as receives do if the receiver can store no
 * more: it may be retrying sends to us, and post no receive until they are taken.
 */
static bool may_overflow(const struct mroce_peer *peer, const struct mroce_request *request)
{
	const struct mroce_ep *ep = peer->ep;

	if (!(request->kind & FI_SEND) || ep->tx.depth < MROCE_TX_SIZE ||
	    ep->tx.used >= MROCE_RX_SIZE)
		return false;
	return mroce_list_empty(&peer->backlog) ? is_far(peer) : peer->credit.throttled;
}

static bool has_place(const struct mroce_peer *peer, const struct mroce_request *request)
{
	const struct mroce_side *side = &peer->ep->tx;

	return side->used < side->depth || peer->slots < MROCE_MIN(PEER_SLOTS, side->depth) ||
	       may_overflow(peer, request);
}

/*
 * A send that would complete once it is copied needs no state, if the channel can take the copy
 * now. Returns false if it has done nothing.
 */
static bool send_at_once(struct mroce_peer *peer, const struct mroce_request *request,
			 size_t length)
{
	struct mroce_ep *ep = peer->ep;
	struct fi_cq_tagged_entry entry = {.op_context = request->context, .flags = request->kind};
	uint64_t flags = effective_flags(ep, request);

	if (!(request->kind & FI_SEND) ||
	    flags & (FI_FENCE | (MROCE_LEVELS & ~FI_INJECT_COMPLETE)) ||
	    !mroce_list_empty(&peer->fenced) || !is_fresh(peer) || !mroce_ep_reserve(ep, &ep->tx))
		return false;
	if (!peer->channel->put(peer, request, length)) {
		mroce_ep_report(ep, &ep->tx, NULL, FI_ADDR_NOTAVAIL, NULL);
		return false;
	}
	mroce_ep_count(ep, MROCE_COUNT_SEND, true);
	mroce_ep_report(ep, &ep->tx, flags & FI_COMPLETION ? &entry : NULL, FI_ADDR_NOTAVAIL, NULL);
	return true;
}

static int admit(struct mroce_peer *peer, const struct mroce_request *request, size_t length)
{
	struct mroce_ep *ep = peer->ep;
	struct mroce_tx *tx;
	int error;

	if (!has_place(peer, request))
		return -FI_EAGAIN;
	if (peer->carrier == MROCE_CARRIER_SHM && send_at_once(peer, request, length))
		return 0;
	tx = mroce_pool_get(&ep->tx.pool);
	if (!tx)
		return -FI_ENOMEM;
	construct(tx, peer, request, length);
	error = tx->ops->prepare(tx, request);
	if (!error && !mroce_ep_reserve(ep, &ep->tx))
		error = -FI_ENOMEM;
	if (error) {
		destroy(tx);
		return error;
	}
	if (tx->context)
		mroce_index_add(&ep->tx.cancelable, &tx->by_context, tx->context);
	if (tx->flags & FI_INJECT && !(tx->kind & FI_READ))
		commit(tx);
	if (mroce_tx_fenced(tx))
		mroce_list_append(&peer->fenced, &tx->link);
	else
		start(tx);
	return 0;
}

static void copy_late(struct mroce_tx *tx)
{
	if (mroce_tx_complete_early(tx))
		mroce_packer_move(&tx->peer->packer, &tx->wr, tx->iov->iov_base);
	/* So that the time which this took does not hide a stream. */
	mroce_device_note_send(tx->peer->ep->device);
}

ssize_t mroce_tx_call(struct mroce_ep *ep, const struct mroce_request *request)
{
	struct mroce_peer *peer;
	size_t length;
	int error;

	mroce_device_lock(ep->device);
	ep->copy_due = NULL;
	error = check(ep, request, &length);
	error = error ? error : find_peer(ep, request->addr, &peer);
	error = error ? error : admit(peer, request, length);
	if (!error && (peer->carrier != MROCE_CARRIER_SHM || mroce_device_holds_sends(ep->device)))
		mroce_device_submit(ep->device, request->flags & FI_MORE);
	else if (error == -FI_EAGAIN)
		mroce_device_progress(ep->device);
	if (!error && ep->copy_due)
		copy_late(ep->copy_due);
	if (!error)
		mroce_device_progress_if_due(ep->device);
	mroce_device_unlock(ep->device);
	return error;
}
