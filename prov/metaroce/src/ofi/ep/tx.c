/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/ep/tx.h"

#include <string.h>

#include "ofi/ep/cm.h"
#include "ofi/ep/recover.h"
#include "util/iov.h"
#include "util/log.h"

/* Places that a peer may take in a full queue, so that a stalled one does not stop the others. */
#define PEER_SLOTS 16
#define SPARE_LARGE_BYTES ((size_t)4 << 20)
#define REFUSED_FLAGS (FI_COMMIT_COMPLETE | FI_TRIGGER | FI_MULTICAST)

void mroce_tx_init(struct mroce_ep *ep)
{
	mroce_pool_init(&ep->tx.pool, sizeof(struct mroce_tx), MROCE_TX_SIZE);
	mroce_pool_init(&ep->small_copies, MROCE_FRAME_MAX + MROCE_INJECT_SIZE, MROCE_TX_SIZE);
	mroce_pool_init(&ep->large_copies, MROCE_FRAME_MAX + ep->eager_limit,
			SPARE_LARGE_BYTES / ep->eager_limit);
}

uint8_t *mroce_tx_buffer(struct mroce_tx *tx, size_t size)
{
	struct mroce_ep *ep = tx->peer->ep;

	tx->copy_pool = size <= MROCE_INJECT_SIZE ? &ep->small_copies : &ep->large_copies;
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

void mroce_tx_owe(struct mroce_tx *tx)
{
	tx->peer->ep->owed += !tx->owed;
	tx->owed = true;
}

void mroce_tx_vacate(struct mroce_tx *tx)
{
	tx->peer->ep->tx.used -= tx->slot;
	tx->peer->slots -= tx->slot;
	tx->slot = false;
}

uint32_t mroce_tx_await(struct mroce_tx *tx)
{
	struct mroce_ep *ep = tx->peer->ep;

	while (mroce_map_find(&ep->awaiting, ep->next_id))
		ep->next_id++;
	mroce_map_insert(&ep->awaiting, &tx->node, ep->next_id);
	tx->awaiting = true;
	mroce_peer_watch(tx->peer, true);
	return ep->next_id++;
}

static void stop_awaiting(struct mroce_tx *tx)
{
	if (!tx->awaiting)
		return;
	mroce_map_remove(&tx->peer->ep->awaiting, &tx->node);
	tx->awaiting = false;
	mroce_peer_watch(tx->peer, false);
}

bool mroce_tx_input(struct mroce_peer *peer, const struct mroce_frame *frame,
		    const uint8_t *payload, size_t size)
{
	struct mroce_map_node *node = mroce_map_find(&peer->ep->awaiting, frame->id);
	struct mroce_tx *tx = node ? MROCE_CONTAINER(node, struct mroce_tx, node) : NULL;

	if (!tx || tx->peer != peer)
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

	if (tx->reported)
		return;
	tx->reported = true;
	mroce_index_remove(&ep->tx.cancelable, &tx->by_context);
	if (status && tx->canceled)
		status = MROCE_CANCELED;
	tx->peer->unreported -= tx->early;
	if (!ep->closing)
		mroce_cntr_count(ep->counters[event], !status);
	if (!ep->tx.cq)
		return;
	if (ep->closing || (!status && !(tx->flags & FI_COMPLETION)))
		mroce_cq_unreserve(ep->tx.cq);
	else if (!status)
		mroce_cq_write(ep->tx.cq, &entry, FI_ADDR_NOTAVAIL);
	else
		mroce_cq_write_error(
			ep->tx.cq, &entry,
			&(struct mroce_cq_error){.status = status, .peer = &tx->peer->name});
}

static void destroy(struct mroce_tx *tx)
{
	struct mroce_ep *ep = tx->peer->ep;

	if (tx->ops->destroy)
		tx->ops->destroy(tx);
	stop_awaiting(tx);
	mroce_tx_vacate(tx);
	mroce_list_remove(&tx->link);
	mroce_list_remove(&tx->backlog);
	ep->owed -= tx->owed;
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
 * A send that has completed is lost, and the next connection would hide the gap; so it fails once
 * more, as an injected one does. A peer that has left may only have omitted its ACK.
 */
static void report_loss(struct mroce_tx *tx, enum mroce_status status)
{
	struct mroce_peer *peer = tx->peer;
	struct mroce_cq *cq = peer->ep->tx.cq;

	if (status == MROCE_PEER_CLOSED || status == MROCE_PEER_EXITED ||
	    status == MROCE_CANCELED || peer->loss_reported || (cq && !mroce_cq_reserve(cq)))
		return;
	peer->loss_reported = true;
	tx->reported = tx->early = false;
	tx->context = NULL;
}

void mroce_tx_finish(struct mroce_tx *tx, enum mroce_status status)
{
	struct mroce_peer *peer = tx->peer;

	if (status && tx->reported && !tx->canceled) {
		char text[MROCE_ADDR_TEXT_SIZE];

		mroce_info("a completed send to %s may not have arrived: %s",
			   mroce_name_text(&peer->name, text), mroce_status_text(status));
		report_loss(tx, status);
	}
	mroce_tx_report(tx, status);
	destroy(tx);
	if (!mroce_list_empty(&peer->fenced))
		unfence(peer);
}

void mroce_tx_settle(struct mroce_tx *tx)
{
	if (!tx->posted && !tx->awaiting)
		mroce_tx_finish(tx, tx->status);
}

void mroce_tx_fail_all(struct mroce_peer *peer)
{
	mroce_list_for_each (&peer->started, tx, struct mroce_tx, link)
		mroce_tx_finish(tx, peer->status);
	mroce_list_for_each (&peer->fenced, tx, struct mroce_tx, link)
		mroce_tx_finish(tx, peer->status);
}

static void done(struct mroce_wr *wr)
{
	struct mroce_tx *tx = MROCE_CONTAINER(wr, struct mroce_tx, wr);
	struct mroce_peer *peer = tx->peer;
	bool flushed = wr->status == MROCE_FLUSHED || wr->status == MROCE_FLUSHED_COMPLETE;

	tx->posted = false;
	tx->begun |= wr->status == MROCE_OK;
	if (peer->ep->framed)
		mroce_recover_completed(peer, wr);
	else if (wr->status)
		mroce_cm_tag_failed(peer->ep);
	if (wr->status == MROCE_OK)
		tx->ops->sent(tx);
	else if (!peer->conn || (flushed && peer->ep->framed))
		/* The lane's recovery posts it again, or the connection's end gives the cause. */
		tx->held = true;
	else
		mroce_tx_finish(tx, wr->status);
}

struct mroce_wr *mroce_tx_wr(struct mroce_tx *tx, enum mroce_op op, unsigned int lane)
{
	mroce_wr_prepare(&tx->wr, done, op, tx->peer->ep->framed ? lane : tx->lane);
	tx->wr.flags = tx->wr_flags;
	tx->wr.rkey = (uint32_t)tx->key;
	tx->wr.address = tx->address;
	return &tx->wr;
}

struct mroce_wr *mroce_tx_piece(struct mroce_tx *tx, enum mroce_op op, unsigned int lane)
{
	struct mroce_wr *wr = mroce_tx_wr(tx, op, lane);
	size_t size = tx->remaining;

	if (size > MROCE_PLAIN_MAX_MESSAGE && tx->peer->conn)
		size = MROCE_MIN(size, mroce_qp_max_message(tx->peer->qp));
	tx->remaining -= size;
	wr->address += tx->remaining;
	wr->iov_count =
		(uint8_t)mroce_iov_slice(tx->iov, tx->iov_count, tx->remaining, size, wr->iov);
	return wr;
}

void mroce_tx_post(struct mroce_tx *tx)
{
	struct mroce_peer *peer = tx->peer;
	bool framed = peer->ep->framed;

	tx->held = !peer->conn || (framed && !mroce_recover_open(peer, tx->wr.tag));
	if (tx->held)
		return;
	if (mroce_qp_post_send(peer->qp, &tx->wr)) {
		mroce_tx_finish(tx, MROCE_REMOTE_INVALID);
		return;
	}
	tx->posted = true;
	if (framed)
		mroce_recover_posted(peer, tx->wr.tag);
}

void mroce_tx_post_frame(struct mroce_tx *tx, const struct mroce_frame *frame, size_t size)
{
	struct mroce_wr *wr = mroce_tx_wr(tx, MROCE_OP_SEND, mroce_frame_lane(frame->type));
	size_t header = mroce_frame_encode(frame, tx->header);

	wr->iov_count = 1;
	if (tx->copy && size) {
		uint8_t *first = tx->copy + MROCE_FRAME_MAX - header;

		memcpy(first, tx->header, header);
		wr->iov[0] = (struct iovec){first, header + size};
	} else {
		wr->iov[0] = (struct iovec){tx->header, header};
		wr->iov_count += mroce_iov_slice(tx->iov, tx->iov_count, 0, size, wr->iov + 1);
	}
	mroce_tx_post(tx);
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
	size_t limit = ep->framed ? MROCE_FRAMED_MAX_MESSAGE : MROCE_PLAIN_MAX_MESSAGE;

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
	if (!ep->cm)
		return mroce_mesh_connect(ep, addr, peer);
	*peer = ep->peer;
	return mroce_cm_connected(ep) ? 0 : -FI_ENOTCONN;
}

/*
 * A receiver that can store no more may be retrying sends to us, and post no receive until they are
 * taken. So sends to it queue up as receives do, unless the application asked for a short queue.
 */
static bool may_overflow(const struct mroce_peer *peer, const struct mroce_request *request)
{
	const struct mroce_ep *ep = peer->ep;

	return request->kind & FI_SEND && peer->credit.tight && !mroce_list_empty(&peer->backlog) &&
	       ep->tx.depth >= MROCE_TX_SIZE && ep->tx.used < MROCE_RX_SIZE;
}

static bool has_place(const struct mroce_peer *peer, const struct mroce_request *request)
{
	const struct mroce_side *side = &peer->ep->tx;

	return side->used < side->depth || peer->slots < MROCE_MIN(PEER_SLOTS, side->depth) ||
	       may_overflow(peer, request);
}

static int admit(struct mroce_ep *ep, const struct mroce_request *request,
		 const struct mroce_tx_ops *ops)
{
	struct mroce_peer *peer;
	struct mroce_tx *tx;
	size_t length;
	int error = check(ep, request, &length);

	if (!error)
		error = find_peer(ep, request->addr, &peer);
	if (error)
		return error;
	if (!has_place(peer, request))
		return -FI_EAGAIN;
	tx = mroce_pool_get(&ep->tx.pool);
	if (!tx)
		return -FI_ENOMEM;
	construct(tx, peer, request, length);
	tx->ops = ops;
	error = ops->prepare ? ops->prepare(tx, request) : 0;
	if (!error && ep->tx.cq && !mroce_cq_reserve(ep->tx.cq))
		error = -FI_ENOMEM;
	if (error) {
		destroy(tx);
		return error;
	}
	if (tx->context)
		mroce_index_add(&ep->tx.cancelable, &tx->by_context, tx->context);
	if (tx->flags & FI_INJECT && !(tx->kind & FI_READ))
		mroce_tx_owe(tx);
	if (mroce_tx_fenced(tx))
		mroce_list_append(&peer->fenced, &tx->link);
	else
		start(tx);
	return 0;
}

ssize_t mroce_tx_call(struct fid_ep *fid, const struct mroce_request *request,
		      const struct mroce_tx_ops *ops)
{
	struct mroce_ep *ep = mroce_ep_of(fid);
	int error;

	mroce_device_lock(ep->device);
	error = admit(ep, request, ops);
	if (!error)
		mroce_device_submit(ep->device, request->flags & FI_MORE);
	else if (error == -FI_EAGAIN)
		mroce_device_progress(ep->device);
	mroce_device_unlock(ep->device);
	return error;
}
