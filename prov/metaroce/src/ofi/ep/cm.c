/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/ep/cm.h"

#include <rdma/fi_cm.h>
#include <stdlib.h>
#include <string.h>

#include "ofi/core/address.h"
#include "ofi/ep/recv.h"

int mroce_cm_open(struct mroce_ep *ep, const struct fi_info *info, struct mroce_name *source)
{
	struct mroce_cm *cm = calloc(1, sizeof(*cm));

	if (!cm)
		return -FI_ENOMEM;
	ep->cm = cm;
	cm->settings = mroce_device_settings(ep->device)->qp;
	cm->events[0] = mroce_event_alloc();
	cm->events[1] = mroce_event_alloc();
	if (!cm->events[0] || !cm->events[1])
		return -FI_ENOMEM;
	if (info->dest_addr &&
	    mroce_address_read(info->dest_addr, info->dest_addrlen, &cm->destination) < 0)
		return -FI_EINVAL;
	if (!info->handle)
		return 0;
	/* The port in a request's fi_info is the listener's, which keeps it. */
	*source = (struct mroce_name){0};
	if (mroce_connreq_take(info->handle, cm))
		return 0;
	return mroce_pep_yield_name(info->handle, source);
}

void mroce_cm_close(struct mroce_ep *ep)
{
	if (ep->peer)
		mroce_peer_put(ep->peer);
	free(ep->cm->events[0]);
	free(ep->cm->events[1]);
	free(ep->cm->tags);
	free(ep->cm);
}

static struct mroce_event *take_event(struct mroce_cm *cm, size_t index)
{
	struct mroce_event *event = cm->events[index];

	cm->events[index] = NULL;
	return event;
}

/* The application's part of a peer's private data. */
static size_t user_size(const struct mroce_private *data)
{
	if (!data || data->length < MROCE_HELLO_SIZE)
		return 0;
	return MROCE_MIN((size_t)data->length - MROCE_HELLO_SIZE, MROCE_CM_DATA_SIZE);
}

static int add_tag(struct mroce_qp *qp, const struct fi_metaroce_tag_attr *tag)
{
	struct mroce_tag_attr attr = {
		.key_space = MROCE_USER_KEY_SPACE,
		.unordered_send = tag->options & FI_METAROCE_TAG_UNORDERED_SEND,
		.unordered_receive = tag->options & FI_METAROCE_TAG_UNORDERED_RECV,
	};
	int error = mroce_qp_add_tag(qp, tag->tag, &attr);

	if (error || !(tag->options & FI_METAROCE_TAG_PSN))
		return error;
	error = mroce_qp_reset_send(qp, tag->tag, tag->psn);
	return error ? error : mroce_qp_reset_recv(qp, tag->tag, tag->peer_psn);
}

static int make_plain(struct mroce_ep *ep)
{
	bool has_default = false;
	int error = 0;

	for (size_t i = 0; i < ep->cm->tag_count && !error; i++) {
		has_default |= !ep->cm->tags[i].tag;
		error = add_tag(ep->peer->qp, &ep->cm->tags[i]);
	}
	if (!error && !has_default)
		error = add_tag(ep->peer->qp, &(struct fi_metaroce_tag_attr){0});
	if (!error)
		mroce_plain_post_waiting(ep);
	return error;
}

/* Makes the QP framed if either side asks for that, and else plain. */
static enum mroce_status negotiate(struct mroce_ep *ep, const struct mroce_private *peer_data)
{
	struct mroce_hello hello;

	if (!mroce_hello_decode(peer_data->bytes, peer_data->length, &hello) ||
	    (hello.framed && ep->cm->tag_count))
		return MROCE_INCOMPATIBLE;
	ep->framed |= hello.framed;
	if (ep->framed ? mroce_peer_frame(ep->peer) : make_plain(ep))
		return MROCE_NO_MEMORY;
	mroce_peer_greet(ep->peer, &hello);
	return MROCE_OK;
}

static void tell_connected(struct mroce_ep *ep, const void *data, size_t size)
{
	mroce_eq_post_cm(ep->eq, take_event(ep->cm, 0), FI_CONNECTED, &ep->fid.fid, NULL, data,
			 size);
}

static void established(struct mroce_conn *conn, const struct mroce_private *peer_data)
{
	struct mroce_peer *peer = mroce_conn_context(conn);
	struct mroce_ep *ep = peer->ep;
	bool active = ep->cm->state == MROCE_CM_CONNECTING;
	enum mroce_status status = active ? negotiate(ep, peer_data) : MROCE_OK;

	if (status) {
		mroce_peer_fail(peer, status);
		return;
	}
	ep->cm->state = MROCE_CM_CONNECTED;
	/* An idle connection must learn of a dead peer too, to report FI_SHUTDOWN. */
	mroce_peer_watch(peer, true);
	if (active)
		tell_connected(ep, peer_data->bytes + MROCE_HELLO_SIZE, user_size(peer_data));
}

void mroce_cm_end(struct mroce_ep *ep, enum mroce_status status,
		  const struct mroce_private *peer_data)
{
	struct mroce_cm *cm = ep->cm;
	bool was_connected = mroce_cm_connected(ep);
	bool tell = ep->peer && ep->eq && !mroce_cm_ended(ep) && !ep->closing;
	/* It may lie in the connection, which closes first: completions precede the event. */
	struct mroce_private data = peer_data ? *peer_data : (struct mroce_private){0};

	cm->state = MROCE_CM_ENDED;
	if (ep->peer)
		mroce_peer_detach(ep->peer, status);
	mroce_recv_cancel_all(ep);
	if (tell && was_connected)
		mroce_eq_post_cm(ep->eq, take_event(cm, 1), FI_SHUTDOWN, &ep->fid.fid, NULL, NULL,
				 0);
	else if (tell)
		mroce_eq_post_error(ep->eq, take_event(cm, 1), &ep->fid.fid, ep->peer->status,
				    &ep->peer->name, data.bytes + MROCE_HELLO_SIZE,
				    user_size(&data));
}

static bool has_extra_tags(const struct mroce_cm *cm)
{
	return cm->tag_count > 1 || (cm->tag_count && cm->tags[0].tag);
}

/* The requester ends it, as only it knows that the NAK has arrived and the cause is reported. */
void mroce_cm_tag_failed(struct mroce_ep *ep)
{
	struct mroce_qp_info info;

	if (!ep->peer->conn || has_extra_tags(ep->cm))
		return;
	mroce_qp_query(ep->peer->qp, &info);
	if (info.peer.features)
		mroce_conn_disconnect(ep->peer->conn);
}

static void ended(struct mroce_conn *conn, enum mroce_status status,
		  const struct mroce_private *peer_data)
{
	struct mroce_peer *peer = mroce_conn_context(conn);

	mroce_cm_end(peer->ep, status, peer_data);
}

static const struct mroce_conn_ops conn_ops = {.established = established, .ended = ended};

/* Gives the endpoint its peer, and a connection that has not started. */
static int open_conn(struct mroce_ep *ep, const struct mroce_name *name, uint32_t qp_number)
{
	struct mroce_conn *conn;
	int error = ep->cm->state == MROCE_CM_IDLE ? mroce_ep_enable(ep) : -FI_EOPBADSTATE;

	if (!error)
		error = mroce_conn_open(ep->service, NULL, qp_number, &conn);
	if (error)
		return error;
	ep->peer = mroce_peer_alloc(ep, name);
	if (!ep->peer) {
		mroce_conn_close(conn);
		return -FI_ENOMEM;
	}
	mroce_peer_attach(ep->peer, conn, &conn_ops);
	*mroce_qp_settings(ep->peer->qp) = ep->cm->settings;
	return 0;
}

/* Undoes open_conn, so that the application may try again. */
static void abandon(struct mroce_ep *ep)
{
	mroce_peer_detach(ep->peer, MROCE_CANCELED);
	mroce_peer_put(ep->peer);
	ep->peer = NULL;
}

int mroce_cm_start_static(struct mroce_ep *ep, const struct mroce_name *name, uint32_t qp_number,
			  const struct mroce_qp_peer *remote)
{
	int error = open_conn(ep, name, qp_number);

	if (error)
		return error;
	error = make_plain(ep);
	if (!error)
		error = mroce_conn_start_static(ep->peer->conn, remote);
	if (error)
		abandon(ep);
	else
		ep->cm->state = MROCE_CM_CONNECTED;
	return error;
}

static int connect_locked(struct mroce_ep *ep, const struct mroce_name *name, const void *param,
			  size_t size)
{
	struct mroce_private data;
	int error = ep->cm->serial ? -FI_EOPBADSTATE : open_conn(ep, name, 0);

	if (error)
		return error;
	mroce_ep_hello(ep, param, size, &data);
	error = mroce_conn_connect(ep->peer->conn, name, &data);
	if (error)
		abandon(ep);
	else
		ep->cm->state = MROCE_CM_CONNECTING;
	return error;
}

static int accept_locked(struct mroce_ep *ep, const void *param, size_t size)
{
	struct mroce_cm *cm = ep->cm;
	struct mroce_private data;
	enum mroce_status status;
	int error = cm->serial ? open_conn(ep, &cm->offer.name, 0) : -FI_EOPBADSTATE;

	if (error)
		return error;
	status = negotiate(ep, &cm->offer.private_data);
	if (status) {
		abandon(ep);
		return status == MROCE_NO_MEMORY ? -FI_ENOMEM : -FI_EOPNOTSUPP;
	}
	mroce_ep_hello(ep, param, size, &data);
	error = mroce_conn_accept(ep->peer->conn, &cm->offer, &data);
	if (error) {
		abandon(ep);
		return error;
	}
	cm->state = MROCE_CM_ACCEPTING;
	/* Now, as over TCP: applications expect it before the same peer's next request. */
	tell_connected(ep, NULL, 0);
	return 0;
}

static int check_handshake(const struct mroce_ep *ep, const void *param, size_t size)
{
	if (!ep->cm)
		return -FI_ENOSYS;
	if (size && !param)
		return -FI_EINVAL;
	return ep->eq || ep->domain->eq ? 0 : -FI_ENOEQ;
}

static int ep_connect(struct fid_ep *fid, const void *addr, const void *param, size_t size)
{
	struct mroce_ep *ep = mroce_ep_of(fid);
	struct mroce_name name;
	int error = check_handshake(ep, param, size);

	if (error)
		return error;
	name = ep->cm->destination;
	if ((addr && mroce_address_read(addr, SIZE_MAX, &name) < 0) || !mroce_name_valid(&name))
		return -FI_EINVAL;
	mroce_device_lock(ep->device);
	error = connect_locked(ep, &name, param, size);
	mroce_device_yield(ep->device);
	mroce_device_unlock(ep->device);
	return error;
}

static int ep_accept(struct fid_ep *fid, const void *param, size_t size)
{
	struct mroce_ep *ep = mroce_ep_of(fid);
	int error = check_handshake(ep, param, size);

	if (error)
		return error;
	mroce_device_lock(ep->device);
	error = accept_locked(ep, param, size);
	mroce_device_yield(ep->device);
	mroce_device_unlock(ep->device);
	if (!error)
		mroce_connreq_forget(ep->cm->serial);
	return error;
}

static int ep_shutdown(struct fid_ep *fid, uint64_t flags)
{
	struct mroce_ep *ep = mroce_ep_of(fid);
	int error = 0;

	if (!ep->cm)
		return -FI_ENOSYS;
	if (flags)
		return -FI_EBADFLAGS;
	mroce_device_lock(ep->device);
	if (ep->cm->state == MROCE_CM_IDLE)
		error = -FI_ENOTCONN;
	else
		mroce_ep_drain(ep);
	mroce_device_unlock(ep->device);
	return error;
}

static bool has_ip(const struct mroce_name *own, const struct metaroce_addr *addr)
{
	static const uint8_t zeros[16];
	size_t skipped = mroce_ip_is_v4(addr->ip) ? 12 : 0;
	struct metaroce_addr first;

	mroce_name_addr(own, 0, &first);
	return !memcmp(addr->ip + skipped, zeros, sizeof(zeros) - skipped) ||
	       !memcmp(addr->ip, first.ip, sizeof(first.ip));
}

static int ep_setname(fid_t fid, void *addr, size_t size)
{
	struct mroce_ep *ep = mroce_ep_of_fid(fid);
	struct metaroce_addr wanted;
	struct mroce_name name;
	int error;

	if (!addr || mroce_address_read(addr, size, &name) < 0)
		return -FI_EINVAL;
	mroce_name_addr(&name, 0, &wanted);
	mroce_device_lock(ep->device);
	if (ep->enabled)
		error = -FI_EOPBADSTATE;
	else if (!has_ip(mroce_service_name(ep->service), &wanted))
		error = -FI_EADDRNOTAVAIL;
	else
		error = wanted.udp_port ? mroce_ep_take_name(ep, &name) : 0;
	mroce_device_unlock(ep->device);
	return error;
}

static int ep_getname(fid_t fid, void *addr, size_t *size)
{
	struct mroce_ep *ep = mroce_ep_of_fid(fid);
	struct mroce_name name;

	mroce_device_lock(ep->device);
	/* As with a socket, an accepted endpoint has the name by which its peer knows it. */
	name = ep->cm && ep->cm->serial ? ep->cm->listener : *mroce_service_name(ep->service);
	mroce_device_unlock(ep->device);
	return mroce_address_write(ep->addr_format, &name, addr, size);
}

static int ep_getpeer(struct fid_ep *fid, void *addr, size_t *size)
{
	struct mroce_ep *ep = mroce_ep_of(fid);
	int error = -FI_ENOTCONN;

	mroce_device_lock(ep->device);
	if (ep->peer)
		error = mroce_address_write(ep->addr_format, &ep->peer->name, addr, size);
	mroce_device_unlock(ep->device);
	return error;
}

static int no_listen(struct fid_pep *fid)
{
	(void)fid;
	return -FI_ENOSYS;
}

static int no_reject(struct fid_pep *fid, fid_t handle, const void *param, size_t size)
{
	(void)fid, (void)handle, (void)param, (void)size;
	return -FI_ENOSYS;
}

int mroce_no_join(struct fid_ep *fid, const void *addr, uint64_t flags, struct fid_mc **mc,
		  void *context)
{
	(void)fid, (void)addr, (void)flags, (void)mc, (void)context;
	return -FI_ENOSYS;
}

struct fi_ops_cm mroce_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = ep_setname,
	.getname = ep_getname,
	.getpeer = ep_getpeer,
	.connect = ep_connect,
	.listen = no_listen,
	.accept = ep_accept,
	.reject = no_reject,
	.shutdown = ep_shutdown,
	.join = mroce_no_join,
};
