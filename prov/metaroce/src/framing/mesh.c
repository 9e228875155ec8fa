/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/mesh.h"

#include <stdlib.h>
#include <string.h>

/* Peers probed for each new connection: two, so that dead ones go faster than new ones come. */
#define PROBES 2

/* The next peer at a name's location: pass NULL for the first. */
static struct mroce_peer *next_at(const struct mroce_ep *ep, const struct mroce_name *name,
				  struct mroce_peer *peer)
{
	struct mroce_map_node *node = peer ? mroce_map_find_next(&peer->node)
					   : mroce_map_find(&ep->by_name, mroce_name_hash(name));

	for (; node; node = mroce_map_find_next(node)) {
		peer = MROCE_CONTAINER(node, struct mroce_peer, node);
		if (mroce_name_same_location(&peer->name, name))
			return peer;
	}
	return NULL;
}

static struct mroce_peer *find_equal(const struct mroce_ep *ep, const struct mroce_name *name)
{
	struct mroce_peer *peer = NULL;

	while ((peer = next_at(ep, name, peer)) && !mroce_name_equal(&peer->name, name))
		;
	return peer;
}

static struct mroce_name without_id(struct mroce_name name)
{
	mroce_name_set_id(&name, 0);
	return name;
}

/* The peer that an address stands for now, or NULL. */
static struct mroce_peer *lookup(const struct mroce_ep *ep, const struct mroce_name *name)
{
	struct mroce_peer *peer = NULL;

	while ((peer = next_at(ep, name, peer))) {
		if (peer->conn && !mroce_conn_connecting(peer->conn) &&
		    mroce_name_covers(name, &peer->name))
			return peer;
	}
	return find_equal(ep, name);
}

static fi_addr_t address_of(const struct mroce_ep *ep, const struct mroce_name *name)
{
	return ep->owner->address(ep->av, name);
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

/* Looks up its fi_addr_t: by its full name, or failing that by its host and port. */
static void readdress(struct mroce_peer *peer)
{
	struct mroce_name location = without_id(peer->name);

	unaddress(peer);
	peer->addr = address_of(peer->ep, &peer->name);
	if (peer->addr == FI_ADDR_NOTAVAIL)
		peer->addr = address_of(peer->ep, &location);
}

static void set_id(struct mroce_peer *peer, uint64_t id)
{
	mroce_name_set_id(&peer->name, id);
	readdress(peer);
}

/* Returns a new reference to known, or else to another peer for name; or NULL. */
static struct mroce_peer *obtain(struct mroce_ep *ep, const struct mroce_name *name,
				 struct mroce_peer *known)
{
	struct mroce_name location = without_id(*name);
	struct mroce_peer *peer;

	if (known)
		return mroce_peer_get(known);
	/* Any endpoint there may take the unconnected peer of an address without an ID. */
	peer = find_equal(ep, &location);
	if (peer && !peer->conn && peer->addr != FI_ADDR_NOTAVAIL)
		return mroce_peer_get(peer);
	peer = mroce_peer_alloc(ep, name);
	if (!peer)
		return NULL;
	readdress(peer);
	if (!ep->by_name.count)
		ep->owner->watch(ep->av, ep);
	mroce_map_insert(&ep->by_name, &peer->node, mroce_name_hash(name));
	return peer;
}

void mroce_mesh_forget(struct mroce_peer *peer)
{
	unaddress(peer);
	mroce_map_remove(&peer->ep->by_name, &peer->node);
	if (!peer->ep->by_name.count)
		mroce_list_remove(&peer->ep->av_link);
}

int mroce_mesh_find(struct mroce_ep *ep, fi_addr_t addr, struct mroce_peer **peer)
{
	const struct mroce_name *name;

	*peer = cached(ep, addr);
	if (*peer && (*peer)->conn) {
		mroce_peer_get(*peer);
		return 0;
	}
	name = ep->owner->name(ep->av, addr);
	if (!name)
		return -FI_EINVAL;
	*peer = obtain(ep, name, lookup(ep, name));
	if (!*peer)
		return -FI_ENOMEM;
	if ((*peer)->addr == addr)
		cache(ep, addr, *peer);
	return 0;
}

static void established(struct mroce_conn *conn, const struct mroce_private *peer_data)
{
	struct mroce_peer *peer = mroce_conn_context(conn);
	struct mroce_hello hello;

	set_id(peer, mroce_name_id(mroce_conn_peer(conn)));
	if (mroce_hello_decode(peer_data, &hello) && hello.framed)
		mroce_peer_greet(peer, &hello);
	else
		mroce_peer_fail(peer, MROCE_INCOMPATIBLE);
}

static void ended(struct mroce_conn *conn, enum mroce_status status,
		  const struct mroce_private *peer_data)
{
	struct mroce_peer *peer = mroce_peer_get(mroce_conn_context(conn));
	struct mroce_name location = without_id(peer->name);

	(void)peer_data;
	mroce_peer_detach(peer, status);
	if (address_of(peer->ep, &location) != FI_ADDR_NOTAVAIL && !find_equal(peer->ep, &location))
		set_id(peer, 0);
	mroce_peer_put(peer);
}

static const struct mroce_conn_ops conn_ops = {.established = established, .ended = ended};

/* Nothing else notices a peer that died idle, and it would keep its QP and its credit for ever. */
static void probe_in_turn(struct mroce_ep *ep)
{
	if (ep->connections < ep->credit.size / 4 / MROCE_CREDIT_FLOOR)
		return;
	for (int i = 0; i < PROBES; i++) {
		struct mroce_peer *peer = mroce_list_first(&ep->peers, struct mroce_peer, link);

		mroce_list_rotate(&ep->peers, &peer->link);
		if (peer->conn)
			mroce_conn_probe(peer->conn);
	}
}

/*
 * Whether another of our addresses is being connected that may prove to be the same endpoint, which
 * would take only one connection from us.
 */
static bool alias_connecting(const struct mroce_ep *ep, const struct mroce_name *name)
{
	for (struct mroce_peer *peer = NULL; (peer = next_at(ep, name, peer));) {
		if (peer->conn && mroce_conn_connecting(peer->conn) &&
		    (mroce_name_covers(name, &peer->name) || mroce_name_covers(&peer->name, name)))
			return true;
	}
	return false;
}

static int open_conn(struct mroce_peer *peer, const struct mroce_name *name)
{
	struct mroce_conn *conn;
	int error = alias_connecting(peer->ep, name)
			    ? -FI_EAGAIN
			    : mroce_conn_open(peer->ep->service, name, 0, &conn);

	if (error)
		return error;
	set_id(peer, mroce_name_id(name));
	probe_in_turn(peer->ep);
	mroce_peer_attach(peer, conn, &conn_ops);
	error = mroce_peer_open(peer, peer->ep->channel);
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
		error = open_conn(*peer, ep->owner->name(ep->av, addr));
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
	if (ep->connections >= MROCE_CONNECTIONS_MAX || mroce_credit_pool_exhausted(&ep->credit))
		return -FI_EAGAIN;
	peer = obtain(ep, mroce_conn_peer(conn), find_equal(ep, mroce_conn_peer(conn)));
	if (!peer)
		return -FI_ENOMEM;
	if (peer->conn) {
		error = -FI_EBUSY;
	} else {
		mroce_peer_attach(peer, conn, &conn_ops);
		if (mroce_peer_open(peer, peer->ep->channel))
			mroce_peer_fail(peer, MROCE_NO_MEMORY);
	}
	mroce_peer_put(peer);
	return error;
}

void mroce_mesh_readdress(struct mroce_ep *ep, const struct mroce_name *name, fi_addr_t removed)
{
	mroce_device_assert_locked(ep->device);
	for (struct mroce_peer *peer = NULL; (peer = next_at(ep, name, peer));) {
		/* The peer may still send, so the connection stays; we check that it lives. */
		if (removed != FI_ADDR_NOTAVAIL && peer->addr == removed && peer->conn)
			mroce_qp_confirm(peer->qp);
		readdress(peer);
	}
}

void mroce_mesh_init(struct mroce_ep *ep, struct mroce_service_attr *attr)
{
	attr->kind = MROCE_SERVICE_MESH;
	attr->context = ep;
	attr->incoming = incoming;
	mroce_ep_hello(ep, NULL, 0, &attr->private_data);
}
