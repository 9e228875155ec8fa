/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The peers of an FI_EP_RDM endpoint: found by address or by name, and connected on first use. */
#include <stdlib.h>
#include <string.h>

#include "ofi/ep/peer.h"

/* For each new connection. More than one, so that the dead go faster than they come. */
#define PROBES 2

static struct mroce_peer *lookup(const struct mroce_ep *ep, const struct mroce_name *name)
{
	struct mroce_map_node *node = mroce_map_find(&ep->by_name, mroce_name_hash(name));

	for (; node; node = mroce_map_find_next(node)) {
		struct mroce_peer *peer = MROCE_CONTAINER(node, struct mroce_peer, node);

		if (mroce_name_equal(&peer->name, name))
			return peer;
	}
	return NULL;
}

/* Returns a new reference, or NULL. */
static struct mroce_peer *obtain(struct mroce_ep *ep, const struct mroce_name *name)
{
	struct mroce_peer *peer = lookup(ep, name);

	if (peer)
		return mroce_peer_get(peer);
	peer = mroce_peer_alloc(ep, name);
	if (!peer)
		return NULL;
	peer->addr = mroce_av_find(ep->av, name);
	mroce_map_insert(&ep->by_name, &peer->node, mroce_name_hash(name));
	return peer;
}

static struct mroce_peer *cached(const struct mroce_ep *ep, fi_addr_t addr)
{
	return addr < ep->by_addr_size ? ep->by_addr[addr] : NULL;
}

/* Without memory, the peer is found by its name each time. */
static void cache(struct mroce_ep *ep, fi_addr_t addr, struct mroce_peer *peer)
{
	if (addr >= ep->by_addr_size) {
		size_t size = MROCE_MAX(addr + 1, 2 * ep->by_addr_size);
		struct mroce_peer **grown = realloc(ep->by_addr, size * sizeof(void *));

		if (!grown)
			return;
		memset(grown + ep->by_addr_size, 0, (size - ep->by_addr_size) * sizeof(void *));
		ep->by_addr = grown;
		ep->by_addr_size = size;
	}
	ep->by_addr[addr] = peer;
}

static void unaddress(struct mroce_peer *peer)
{
	if (cached(peer->ep, peer->addr))
		peer->ep->by_addr[peer->addr] = NULL;
	peer->addr = FI_ADDR_NOTAVAIL;
}

void mroce_mesh_forget(struct mroce_peer *peer)
{
	unaddress(peer);
	mroce_map_remove(&peer->ep->by_name, &peer->node);
}

int mroce_mesh_find(struct mroce_ep *ep, fi_addr_t addr, struct mroce_peer **peer)
{
	const struct mroce_name *name;

	*peer = cached(ep, addr);
	if (*peer) {
		mroce_peer_get(*peer);
		return 0;
	}
	name = mroce_av_name(ep->av, addr);
	if (!name)
		return -FI_EINVAL;
	*peer = obtain(ep, name);
	if (!*peer)
		return -FI_ENOMEM;
	cache(ep, addr, *peer);
	return 0;
}

static void established(struct mroce_conn *conn, const struct mroce_private *peer_data)
{
	struct mroce_peer *peer = mroce_conn_context(conn);
	struct mroce_hello hello;

	if (mroce_hello_decode(peer_data->bytes, peer_data->length, &hello) && hello.framed)
		mroce_peer_greet(peer, &hello);
	else
		mroce_peer_fail(peer, MROCE_INCOMPATIBLE);
}

static void ended(struct mroce_conn *conn, enum mroce_status status,
		  const struct mroce_private *peer_data)
{
	(void)peer_data;
	mroce_peer_detach(mroce_conn_context(conn), status);
}

static const struct mroce_conn_ops conn_ops = {.established = established, .ended = ended};

/* Nothing else notices a peer that died idle, and it would keep its QP and its credit for ever. */
static void probe_in_turn(struct mroce_ep *ep)
{
	if (ep->connections < ep->budget.size / 4 / MROCE_CREDIT_FLOOR)
		return;
	for (int i = 0; i < PROBES; i++) {
		struct mroce_peer *peer = mroce_list_first(&ep->peers, struct mroce_peer, link);

		mroce_list_remove(&peer->link);
		mroce_list_append(&ep->peers, &peer->link);
		if (peer->conn)
			mroce_conn_probe(peer->conn);
	}
}

static int open_conn(struct mroce_peer *peer, const struct mroce_name *name)
{
	struct mroce_conn *conn;
	int error = mroce_conn_open(peer->ep->service, name, 0, &conn);

	if (error)
		return error;
	probe_in_turn(peer->ep);
	mroce_peer_attach(peer, conn, &conn_ops);
	error = mroce_peer_frame(peer);
	if (error) {
		/* The peer may have asked first, and be sending already. */
		mroce_peer_fail(peer, MROCE_NO_MEMORY);
		mroce_peer_detach(peer, MROCE_NO_MEMORY);
	}
	return error;
}

int mroce_mesh_connect(struct mroce_ep *ep, fi_addr_t addr, struct mroce_peer **peer)
{
	int error;

	*peer = cached(ep, addr);
	if (*peer && (*peer)->conn)
		return 0;
	error = mroce_mesh_find(ep, addr, peer);
	if (error)
		return error;
	if (!(*peer)->conn)
		error = open_conn(*peer, mroce_av_name(ep->av, addr));
	mroce_peer_put(*peer);
	return error;
}

static int incoming(void *context, struct mroce_conn *conn)
{
	struct mroce_ep *ep = context;
	struct mroce_peer *peer;
	int error = 0;

	if (!ep->enabled || ep->closing)
		return -FI_EAGAIN;
	probe_in_turn(ep);
	if (ep->connections >= MROCE_CONNECTIONS_MAX || mroce_budget_exhausted(&ep->budget))
		return -FI_EAGAIN;
	peer = obtain(ep, mroce_conn_peer(conn));
	if (!peer)
		return -FI_ENOMEM;
	if (peer->conn) {
		error = -FI_EBUSY;
	} else {
		mroce_peer_attach(peer, conn, &conn_ops);
		if (mroce_peer_frame(peer))
			mroce_peer_fail(peer, MROCE_NO_MEMORY);
	}
	mroce_peer_put(peer);
	return error;
}

static void inserted(struct mroce_av_watcher *watcher, fi_addr_t addr,
		     const struct mroce_name *name)
{
	struct mroce_peer *peer = lookup(MROCE_CONTAINER(watcher, struct mroce_ep, watcher), name);

	if (peer)
		peer->addr = addr;
}

/* The connection stays, as the peer may still send; but if the peer has gone, we find out now. */
static void removed(struct mroce_av_watcher *watcher, fi_addr_t addr, const struct mroce_name *name)
{
	struct mroce_peer *peer = lookup(MROCE_CONTAINER(watcher, struct mroce_ep, watcher), name);

	(void)addr;
	if (!peer)
		return;
	unaddress(peer);
	if (peer->conn)
		mroce_qp_confirm(peer->qp);
}

void mroce_mesh_init(struct mroce_ep *ep, struct mroce_service_attr *attr)
{
	ep->watcher.inserted = inserted;
	ep->watcher.removed = removed;
	attr->kind = MROCE_SERVICE_MESH;
	attr->context = ep;
	attr->incoming = incoming;
	mroce_ep_hello(ep, NULL, 0, &attr->private_data);
}
