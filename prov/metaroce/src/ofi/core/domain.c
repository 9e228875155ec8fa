/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/domain.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ofi/core/address.h"
#include "ofi/core/av.h"
#include "ofi/core/cntr.h"
#include "ofi/core/cq.h"
#include "ofi/core/endpoints.h"
#include "ofi/core/eq.h"
#include "ofi/core/fid.h"
#include "ofi/core/limits.h"
#include "ofi/core/mr.h"
#include "ofi/core/nic.h"
#include "ofi/core/poll.h"
#include "ofi/core/provider.h"

static struct mroce_domain *domain_of(struct fid *fid)
{
	return MROCE_CONTAINER(fid, struct mroce_domain, fid.fid);
}

void mroce_domain_add_child(struct mroce_domain *domain)
{
	mroce_device_lock(domain->device);
	domain->refs++;
	mroce_device_unlock(domain->device);
}

int mroce_domain_remove_child(struct mroce_domain *domain, const unsigned int *refs)
{
	bool busy;

	mroce_device_lock(domain->device);
	busy = *refs;
	if (!busy)
		domain->refs--;
	mroce_device_unlock(domain->device);
	return busy ? -FI_EBUSY : 0;
}

static int domain_close(struct fid *fid)
{
	struct mroce_domain *domain = domain_of(fid);
	bool busy;

	mroce_device_lock(domain->device);
	busy = domain->refs;
	mroce_device_unlock(domain->device);
	if (busy)
		return -FI_EBUSY;
	mroce_instance_unregister(&domain->instance);
	mroce_device_close(domain->device);
	mroce_eq_drop(domain->eq, fid);
	domain->fabric->refs--;
	free(domain);
	return 0;
}

static int domain_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct mroce_domain *domain = domain_of(fid);
	int ret = -FI_EINVAL;

	/* Registration is synchronous, so FI_REG_MR is not offered. */
	if (flags)
		return -FI_EBADFLAGS;
	mroce_device_lock(domain->device);
	if (!domain->eq) {
		domain->eq = mroce_eq_hold(other);
		ret = domain->eq ? 0 : -FI_EINVAL;
	}
	mroce_device_unlock(domain->device);
	return ret;
}

static int domain_control(struct fid *fid, int command, void *arg)
{
	(void)fid;
	if (command == FI_MAP_RAW_MR)
		return mroce_mr_map_raw(arg);
	return command == FI_UNMAP_KEY ? 0 : -FI_ENOSYS;
}

static int domain_endpoint(struct fid_domain *fid, struct fi_info *info, struct fid_ep **ep,
			   void *context)
{
	if (!mroce_info_complete(info) ||
	    (info->ep_attr->type != FI_EP_RDM && info->ep_attr->type != FI_EP_MSG))
		return -FI_EINVAL;
	return mroce_ep_open(fid, info, ep, context);
}

static int domain_endpoint2(struct fid_domain *fid, struct fi_info *info, struct fid_ep **ep,
			    uint64_t flags, void *context)
{
	return flags ? -FI_EBADFLAGS : domain_endpoint(fid, info, ep, context);
}

static int no_scalable_ep(struct fid_domain *fid, struct fi_info *info, struct fid_ep **ep,
			  void *context)
{
	(void)fid, (void)info, (void)ep, (void)context;
	return -FI_ENOSYS;
}

static int no_stx(struct fid_domain *fid, struct fi_tx_attr *attr, struct fid_stx **stx,
		  void *context)
{
	(void)fid, (void)attr, (void)stx, (void)context;
	return -FI_ENOSYS;
}

static int no_srx(struct fid_domain *fid, struct fi_rx_attr *attr, struct fid_ep **srx,
		  void *context)
{
	(void)fid, (void)attr, (void)srx, (void)context;
	return -FI_ENOSYS;
}

static int no_collective(struct fid_domain *fid, enum fi_collective_op op,
			 struct fi_collective_attr *attr, uint64_t flags)
{
	(void)fid, (void)op, (void)attr, (void)flags;
	return -FI_ENOSYS;
}

static struct fi_ops fid_ops = {
	.size = sizeof(fid_ops),
	.close = domain_close,
	.bind = domain_bind,
	.control = domain_control,
	.ops_open = mroce_domain_ops_open,
};

static struct fi_ops_domain domain_ops = {
	.size = sizeof(domain_ops),
	.av_open = mroce_av_open,
	.cq_open = mroce_cq_open,
	.endpoint = domain_endpoint,
	.scalable_ep = no_scalable_ep,
	.cntr_open = mroce_cntr_open,
	.poll_open = mroce_poll_open,
	.stx_ctx = no_stx,
	.srx_ctx = no_srx,
	.query_atomic = mroce_query_atomic,
	.query_collective = no_collective,
	.endpoint2 = domain_endpoint2,
};

static int find_nic(const struct fi_info *info, const struct mroce_settings *settings,
		    struct mroce_nic *nic)
{
	struct mroce_nic_filter filter = {.ip_version = mroce_nic_ip_version(settings)};
	struct mroce_name source;

	if (!info || !info->domain_attr || !info->domain_attr->name)
		return -FI_EINVAL;
	if (info->addr_format == FI_SOCKADDR_IN || info->addr_format == FI_SOCKADDR_IN6)
		filter.ip_version = info->addr_format == FI_SOCKADDR_IN ? 4 : 6;
	if (info->src_addr) {
		if (mroce_address_read(info->src_addr, info->src_addrlen, &source) < 0)
			return -FI_EINVAL;
		filter.ip_version = source.ip_version;
		if (!mroce_address_wild(&source))
			filter.source = &source;
	}
	return mroce_nic_find(settings, info->domain_attr->name, &filter, nic);
}

static int open_device(const struct fi_info *info, bool passive, struct mroce_nic *nic,
		       struct mroce_device **device)
{
	struct mroce_settings settings;
	struct mroce_device_attr attr = {
		.settings = &settings, .name = nic->name, .ports = nic->ports, .passive = passive};
	int ret = mroce_provider_settings(&settings);

	if (!ret)
		ret = find_nic(info, &settings, nic);
	if (ret)
		return ret;
	attr.port_count = nic->port_count;
	mroce_settle_warning(false);
	ret = mroce_device_open(&attr, device);
	mroce_settle_warning(ret);
	return ret;
}

int mroce_info_open_device(const struct fi_info *info, bool passive, struct mroce_device **device)
{
	struct mroce_nic nic;

	return open_device(info, passive, &nic, device);
}

static int register_instance(struct mroce_domain *domain, const struct mroce_nic *nic)
{
	struct mroce_instance *instance = &domain->instance;

	instance->fabric = &domain->fabric->fid;
	instance->domain = &domain->fid;
	instance->addr_format = domain->addr_format;
	snprintf(instance->fabric_name, sizeof(instance->fabric_name), "%s", mroce_nic_fabric(nic));
	memcpy(instance->name, nic->name, sizeof(instance->name));
	mroce_nic_name(nic, 0, &instance->address);
	mroce_list_init(&instance->link);
	return mroce_instance_register(instance);
}

int mroce_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
		      void *context)
{
	struct mroce_domain *domain = calloc(1, sizeof(*domain));
	struct mroce_nic nic;
	int ret;

	if (!domain)
		return -FI_ENOMEM;
	ret = open_device(info, false, &nic, &domain->device);
	if (ret) {
		free(domain);
		return ret;
	}
	domain->fid.fid = (struct fid){FI_CLASS_DOMAIN, context, &fid_ops};
	domain->fid.ops = &domain_ops;
	domain->fid.mr = &mroce_mr_ops;
	domain->fabric = mroce_fabric_of(fabric);
	domain->fabric->refs++;
	domain->addr_format = info->addr_format ? info->addr_format : MROCE_ADDR_FORMAT;
	domain->ip_version = mroce_ip_is_v4(nic.ports[0].port.ip) ? 4 : 6;
	domain->tclass = info->domain_attr->tclass;
	domain->virtual_addresses = info->domain_attr->mr_mode & (FI_MR_BASIC | FI_MR_VIRT_ADDR);
	domain->provider_keys = info->domain_attr->mr_mode & (FI_MR_BASIC | FI_MR_PROV_KEY);
	ret = register_instance(domain, &nic);
	if (ret)
		domain_close(&domain->fid.fid);
	else
		*fid = &domain->fid;
	return ret;
}
