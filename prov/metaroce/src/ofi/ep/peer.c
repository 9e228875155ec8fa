/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/ep/peer.h"

#include <stdlib.h>

#include "ofi/core/endpoints.h"
#include "ofi/ep/recv.h"
#include "ofi/ep/send.h"
#include "ofi/ep/store.h"

struct mroce_peer *mroce_peer_alloc(struct mroce_ep *ep, const struct mroce_name *name)
{
	struct mroce_peer *peer = calloc(1, sizeof(*peer));

	if (!peer)
		return NULL;
	peer->ep = ep;
	peer->name = *name;
	peer->addr = FI_ADDR_NOTAVAIL;
	peer->refs = 1;
	mroce_list_init(&peer->started);
	mroce_list_init(&peer->fenced);
	mroce_list_init(&peer->backlog);
	mroce_list_init(&peer->landing);
	mroce_list_init(&peer->credit.holder);
	mroce_list_init(&peer->credit.starved);
	mroce_list_append(&ep->peers, &peer->link);
	return peer;
}

void mroce_peer_put(struct mroce_peer *peer)
{
	if (--peer->refs)
		return;
	if (!peer->ep->cm)
		mroce_mesh_forget(peer);
	mroce_list_remove(&peer->link);
	free(peer);
}

void mroce_peer_attach(struct mroce_peer *peer, struct mroce_conn *conn,
		       const struct mroce_conn_ops *ops)
{
	peer->conn = conn;
	peer->qp = mroce_conn_qp(conn);
	mroce_qp_settings(peer->qp)->data_dscp = peer->ep->dscp;
	peer->status = MROCE_OK;
	peer->eager_limit = peer->ep->eager_limit;
	peer->heard_at = 0;
	peer->loss_reported = false;
	peer->waiters = 0;
	peer->recovery[0] = peer->recovery[1] = (struct mroce_recovery){0};
	peer->ep->connections++;
	mroce_conn_bind(conn, ops, mroce_peer_get(peer));
}

static int heed(struct mroce_peer *peer)
{
	peer->heeded = !peer->ep->rx.cq || mroce_cq_reserve(peer->ep->rx.cq);
	return peer->heeded ? 0 : -FI_ENOMEM;
}

static void stop_heeding(struct mroce_peer *peer)
{
	if (peer->heeded && peer->ep->rx.cq)
		mroce_cq_unreserve(peer->ep->rx.cq);
	peer->heeded = false;
}

int mroce_peer_frame(struct mroce_peer *peer)
{
	int error = mroce_inboxes_open(peer->ep);

	for (unsigned int lane = 0; lane < MROCE_LANES && !error; lane++) {
		struct mroce_tag_attr attr = {.srq = mroce_inbox_srq(peer->ep, lane),
					      .key_space = mroce_peer_key_space(peer)};

		if (lane == MROCE_LANE_RMA || lane == MROCE_LANE_ATOMIC)
			attr.key_space = MROCE_USER_KEY_SPACE;
		error = mroce_qp_add_tag(peer->qp, lane, &attr);
	}
	if (!error)
		error = heed(peer);
	if (!error)
		mroce_credit_start(peer);
	return error;
}

void mroce_peer_greet(struct mroce_peer *peer, const struct mroce_hello *hello)
{
	peer->eager_limit = MROCE_MIN(peer->eager_limit, hello->eager_limit);
	mroce_send_heard(peer);
	mroce_send_resume(peer);
}

void mroce_peer_detach(struct mroce_peer *peer, enum mroce_status status)
{
	struct mroce_conn *conn = peer->conn;

	if (!conn)
		return;
	peer->conn = NULL;
	peer->qp = NULL;
	peer->status = status ? status : MROCE_CANCELED;
	peer->ep->connections--;
	stop_heeding(peer);
	mroce_conn_close(conn);
	mroce_credit_stop(peer);
	mroce_tx_fail_all(peer);
	mroce_landing_fail_all(peer);
	mroce_store_lose_offers(peer);
	mroce_peer_put(peer);
}

void mroce_peer_fail(struct mroce_peer *peer, enum mroce_status status)
{
	if (peer->conn)
		mroce_qp_fail(peer->qp, status);
}

/* The sender has its ACK, so nothing else would tell either application. */
static void report_dropped(struct mroce_peer *peer)
{
	struct mroce_ep *ep = peer->ep;
	struct mroce_cq_error error = {.status = MROCE_NO_MEMORY, .peer = &peer->name};

	peer->heeded = false;
	mroce_cntr_count(ep->counters[MROCE_COUNT_RECV], false);
	if (ep->rx.cq)
		mroce_cq_write_error(ep->rx.cq, &(struct fi_cq_tagged_entry){.flags = FI_RECV},
				     &error);
}

void mroce_peer_fail_input(struct mroce_peer *peer, enum mroce_status status)
{
	if (status == MROCE_NO_MEMORY && peer->heeded && !peer->ep->closing)
		report_dropped(peer);
	stop_heeding(peer);
	mroce_peer_fail(peer, status);
}

void mroce_peer_lane_failed(struct mroce_peer *peer, enum mroce_status status)
{
	switch (status) {
	case MROCE_REMOTE_INVALID:
	case MROCE_REMOTE_ACCESS:
	case MROCE_REMOTE_OPERATION:
	case MROCE_RNR_LIMIT:
	case MROCE_WQE_TIMEOUT:
	case MROCE_NO_MEMORY:
		mroce_peer_fail(peer, status);
		break;
	default:
		/* Success, or the connection is already ending in its own way. */
		break;
	}
}

void mroce_peer_watch(struct mroce_peer *peer, bool on)
{
	bool changed = on ? !peer->waiters++ : !--peer->waiters;

	if (changed && peer->conn)
		mroce_qp_watch(peer->qp, on);
}

void mroce_ep_accessed(struct mroce_qp *qp, enum mroce_op op)
{
	struct mroce_ep *ep = mroce_peer_of(qp)->ep;
	enum mroce_count event =
		op == MROCE_OP_WRITE ? MROCE_COUNT_REMOTE_WRITE : MROCE_COUNT_REMOTE_READ;

	mroce_cntr_count(ep->counters[event], true);
}
