/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/ep/ep.h"

#include <stdlib.h>
#include <string.h>

#include "ofi/core/address.h"
#include "ofi/core/endpoints.h"
#include "ofi/core/tclass.h"
#include "ofi/ep/cm.h"
#include "ofi/ep/control.h"
#include "ofi/ep/store.h"
#include "ofi/ep/tx.h"

#define DEFAULT_MIN_MULTI_RECV 64
#define SPARE_RECEIVES 1024

_Static_assert(MROCE_HELLO_SIZE + MROCE_CM_DATA_SIZE <= MROCE_PRIVATE_MAX,
	       "the handshake must carry our hello and the application's data");
_Static_assert(MROCE_IOV_LIMIT < MROCE_IOV_MAX, "a work request must have room for a header");

void mroce_ep_hello(const struct mroce_ep *ep, const void *data, size_t size,
		    struct mroce_private *hello)
{
	/* fi_cm(3): what does not fit is cut off silently. */
	size = MROCE_MIN(size, MROCE_CM_DATA_SIZE);
	*hello = (struct mroce_private){.length = (uint16_t)(MROCE_HELLO_SIZE + size)};
	mroce_hello_encode(&(struct mroce_hello){ep->framed, ep->eager_limit}, hello->bytes);
	if (size)
		memcpy(hello->bytes + MROCE_HELLO_SIZE, data, size);
}

static void release_service(struct mroce_ep *ep)
{
	struct mroce_domain *domain = ep->domain;

	if (!ep->service)
		return;
	if (ep->service == domain->connected) {
		if (--domain->connected_refs)
			return;
		domain->connected = NULL;
	}
	mroce_service_close(ep->service);
}

int mroce_ep_bind_port(struct mroce_ep *ep, uint16_t udp_port)
{
	struct mroce_service_attr attr = {.kind = MROCE_SERVICE_CONNECTED, .udp_port = udp_port};
	struct mroce_domain *domain = ep->domain;
	struct mroce_service *service = ep->cm ? domain->connected : NULL;
	struct metaroce_addr addr = {0};

	if (ep->service)
		mroce_name_addr(mroce_service_name(ep->service), 0, &addr);
	if (ep->service && addr.udp_port == udp_port) {
		ep->port_chosen = true;
		return 0;
	}
	if (service)
		mroce_name_addr(mroce_service_name(service), 0, &addr);
	if (!service || (udp_port && udp_port != addr.udp_port)) {
		int error;

		if (!ep->cm)
			mroce_mesh_init(ep, &attr);
		error = mroce_service_open(ep->device, &attr, &service);
		if (error)
			return error;
	}
	release_service(ep);
	ep->service = service;
	ep->port_chosen = udp_port;
	if (ep->cm && !domain->connected)
		domain->connected = service;
	domain->connected_refs += service == domain->connected;
	return 0;
}

int mroce_ep_take_name(struct mroce_ep *ep, const struct mroce_name *name)
{
	int error = mroce_ep_bind_port(ep, mroce_name_port(name));

	if (!error && mroce_name_port(name))
		mroce_service_set_id(ep->service, mroce_name_id(name));
	return error;
}

static int bind_cq(struct mroce_ep *ep, struct fid *fid, uint64_t flags)
{
	struct mroce_side *sides[] = {flags & FI_TRANSMIT ? &ep->tx : NULL,
				      flags & FI_RECV ? &ep->rx : NULL};

	if (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION) || !(sides[0] || sides[1]))
		return -FI_EBADFLAGS;
	if ((sides[0] && sides[0]->cq) || (sides[1] && sides[1]->cq))
		return -FI_EINVAL;
	for (size_t i = 0; i < MROCE_COUNT(sides); i++) {
		if (!sides[i])
			continue;
		sides[i]->cq = mroce_cq_hold(fid, ep->domain);
		if (!sides[i]->cq)
			return -FI_EINVAL;
		sides[i]->selective = flags & FI_SELECTIVE_COMPLETION;
	}
	return 0;
}

static int bind_counter(struct mroce_ep *ep, struct fid *fid, uint64_t flags)
{
	static const uint64_t events[MROCE_COUNTS] = {
		[MROCE_COUNT_SEND] = FI_SEND,
		[MROCE_COUNT_RECV] = FI_RECV,
		[MROCE_COUNT_READ] = FI_READ,
		[MROCE_COUNT_WRITE] = FI_WRITE,
		[MROCE_COUNT_REMOTE_READ] = FI_REMOTE_READ,
		[MROCE_COUNT_REMOTE_WRITE] = FI_REMOTE_WRITE,
	};
	uint64_t unknown = flags;

	for (size_t i = 0; i < MROCE_COUNTS; i++) {
		if (flags & events[i] && ep->counters[i])
			return -FI_EINVAL;
		unknown &= ~events[i];
	}
	if (unknown)
		return -FI_EBADFLAGS;
	for (size_t i = 0; i < MROCE_COUNTS; i++) {
		if (!(flags & events[i]))
			continue;
		ep->counters[i] = mroce_cntr_hold(fid, ep->domain);
		if (!ep->counters[i])
			return -FI_EINVAL;
	}
	return 0;
}

static int bind_locked(struct mroce_ep *ep, struct fid *fid, uint64_t flags)
{
	switch (fid->fclass) {
	case FI_CLASS_CQ:
		return bind_cq(ep, fid, flags);
	case FI_CLASS_CNTR:
		return bind_counter(ep, fid, flags);
	case FI_CLASS_AV:
		if (ep->av || ep->cm)
			return -FI_EINVAL;
		ep->av = mroce_av_hold(fid, ep->domain, &ep->watcher);
		return ep->av ? 0 : -FI_EINVAL;
	case FI_CLASS_EQ:
		if (ep->eq)
			return -FI_EINVAL;
		ep->eq = mroce_eq_hold(fid);
		return ep->eq ? 0 : -FI_EINVAL;
	default:
		return -FI_EINVAL;
	}
}

static int ep_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct mroce_ep *ep = mroce_ep_of_fid(fid);
	int error;

	if (!other)
		return -FI_EINVAL;
	mroce_device_lock(ep->device);
	error = ep->enabled ? -FI_EOPBADSTATE : bind_locked(ep, other, flags);
	mroce_device_unlock(ep->device);
	return error;
}

static bool lacks_completions(const struct mroce_ep *ep)
{
	struct mroce_cntr *const *counters = ep->counters;
	bool tx = ep->tx.cq || counters[MROCE_COUNT_SEND] || counters[MROCE_COUNT_READ] ||
		  counters[MROCE_COUNT_WRITE];
	bool rx = ep->rx.cq || counters[MROCE_COUNT_RECV];

	return (!tx && ep->caps & (FI_SEND | FI_READ | FI_WRITE)) ||
	       (!rx && ep->caps & FI_RECV && ep->caps & (FI_MSG | FI_TAGGED));
}

int mroce_ep_enable(struct mroce_ep *ep)
{
	if (!ep->cm && !ep->av)
		return -FI_ENOAV;
	if (lacks_completions(ep))
		return -FI_ENOCQ;
	if (!ep->eq && ep->domain->eq)
		ep->eq = mroce_eq_hold(mroce_eq_fid(ep->domain->eq));
	ep->enabled = true;
	return 0;
}

static void destruct(struct mroce_ep *ep)
{
	mroce_store_destroy(ep);
	mroce_inboxes_close(ep);
	if (ep->cm)
		mroce_cm_close(ep);
	release_service(ep);
	mroce_av_drop(ep->av, &ep->watcher);
	mroce_eq_drop(ep->eq, &ep->fid.fid);
	mroce_cq_drop(ep->tx.cq);
	mroce_cq_drop(ep->rx.cq);
	for (size_t i = 0; i < MROCE_COUNTS; i++)
		mroce_cntr_drop(ep->counters[i]);
	for (size_t i = 0; i < MROCE_COUNT(ep->matchers); i++)
		mroce_matcher_destroy(&ep->matchers[i]);
	mroce_index_destroy(&ep->tx.cancelable);
	mroce_index_destroy(&ep->rx.cancelable);
	mroce_pool_destroy(&ep->tx.pool);
	mroce_pool_destroy(&ep->rx.pool);
	mroce_pool_destroy(&ep->small_copies);
	mroce_pool_destroy(&ep->large_copies);
	mroce_pool_destroy(&ep->control_frames);
	mroce_map_destroy(&ep->awaiting);
	mroce_map_destroy(&ep->by_name);
	free(ep->by_addr);
	ep->domain->refs--;
}

static int ep_close(struct fid *fid)
{
	struct mroce_ep *ep = mroce_ep_of_fid(fid);

	mroce_ep_set_open(ep, false);
	if (ep->cm && ep->cm->serial)
		mroce_connreq_abandon(ep->cm->serial);
	mroce_device_lock(ep->device);
	ep->closing = true;
	mroce_recv_cancel_all(ep);
	mroce_ep_drain(ep);
	destruct(ep);
	mroce_device_unlock(ep->device);
	free(ep);
	return 0;
}

static struct fi_ops fid_ops = {
	.size = offsetof(struct fi_ops, tostr),
	.close = ep_close,
	.bind = ep_bind,
	.control = mroce_ep_control,
	.ops_open = mroce_ep_ops_open,
};

/* A primary capability with no modifier means all of its modifiers. */
static uint64_t implied_caps(uint64_t caps)
{
	const uint64_t rma = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;

	if (caps & (FI_MSG | FI_TAGGED) && !(caps & (FI_SEND | FI_RECV)))
		caps |= FI_SEND | FI_RECV;
	if (caps & (FI_RMA | FI_ATOMIC) && !(caps & rma))
		caps |= rma;
	return caps;
}

static uint32_t tclass_of(const struct mroce_domain *domain, const struct fi_info *info)
{
	return info->tx_attr->tclass ? info->tx_attr->tclass : domain->tclass;
}

static void adopt(struct mroce_ep *ep, const struct fi_info *info)
{
	uint64_t offered = info->ep_attr->type == FI_EP_RDM ? MROCE_RDM_CAPS : MROCE_FRAMED_CAPS;

	ep->caps = implied_caps(info->caps) & offered;
	ep->addr_format = info->addr_format ? info->addr_format : ep->domain->addr_format;
	ep->framed = mroce_info_framed(info);
	ep->rx_cq_data = !ep->framed && (info->mode | info->rx_attr->mode) & FI_RX_CQ_DATA;
	ep->dscp = mroce_tclass_dscp(tclass_of(ep->domain, info),
				     &mroce_device_settings(ep->device)->qp);
	ep->tx.op_flags = info->tx_attr->op_flags;
	ep->rx.op_flags = info->rx_attr->op_flags;
	ep->tx.depth = info->tx_attr->size ? info->tx_attr->size : MROCE_TX_SIZE;
	ep->rx.depth = info->rx_attr->size ? info->rx_attr->size : MROCE_RX_SIZE;
}

static void construct(struct mroce_ep *ep, void *context)
{
	const struct mroce_settings *settings = mroce_device_settings(ep->device);

	ep->fid = (struct fid_ep){
		.fid = {.fclass = FI_CLASS_EP, .context = context, .ops = &fid_ops},
		.ops = &mroce_ep_ops,
		.cm = &mroce_cm_ops,
		.msg = &mroce_msg_ops,
		.rma = &mroce_rma_ops,
		.tagged = &mroce_tagged_ops,
		.atomic = &mroce_atomic_ops,
		.collective = &mroce_collective_ops,
	};
	/* A quarter of the limit is for inboxes, which need several buffers to flow. */
	ep->eager_limit =
		(uint32_t)MROCE_MIN(settings->eager_limit, settings->unexpected_limit / 64);
	if (ep->cm)
		ep->cm->settings.data_dscp = ep->dscp;
	ep->min_multi_recv = DEFAULT_MIN_MULTI_RECV;
	ep->next_key = (uint32_t)mroce_device_random(ep->device);
	mroce_list_init(&ep->peers);
	mroce_index_init(&ep->tx.cancelable);
	mroce_index_init(&ep->rx.cancelable);
	mroce_budget_init(&ep->budget, settings->unexpected_limit / 8 * 5);
	for (size_t i = 0; i < MROCE_COUNT(ep->matchers); i++)
		mroce_matcher_init(&ep->matchers[i]);
	mroce_pool_init(&ep->rx.pool, sizeof(struct mroce_rx), SPARE_RECEIVES);
	mroce_tx_init(ep);
	mroce_control_init(ep);
	mroce_store_init(ep);
	ep->domain->refs++;
}

int mroce_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **fid,
		  void *context)
{
	struct mroce_name source = mroce_info_source(info);
	struct mroce_ep *ep;
	int error = 0;

	if (!mroce_tclass_valid(tclass_of(mroce_domain_of(domain), info)))
		return -FI_EINVAL;
	ep = calloc(1, sizeof(*ep));
	if (!ep)
		return -FI_ENOMEM;
	ep->domain = mroce_domain_of(domain);
	ep->device = ep->domain->device;
	adopt(ep, info);
	if (info->ep_attr->type == FI_EP_MSG)
		error = mroce_cm_open(ep, info, &source);
	mroce_device_lock(ep->device);
	construct(ep, context);
	if (!error)
		error = mroce_ep_take_name(ep, &source);
	if (error)
		destruct(ep);
	mroce_device_unlock(ep->device);
	if (error) {
		free(ep);
		return error;
	}
	mroce_ep_set_open(ep, true);
	*fid = &ep->fid;
	return 0;
}
