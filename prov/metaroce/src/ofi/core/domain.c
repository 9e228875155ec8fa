/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/domain.h"

#include <rdma/fi_errno.h>

#include "ofi/core/address.h"
#include "ofi/core/provider.h"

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

int mroce_info_open_device(const struct fi_info *info, bool passive, struct mroce_nic *nic,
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
