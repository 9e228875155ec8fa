/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/info.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>

#include "ofi/core/address.h"
#include "ofi/core/attr.h"
#include "ofi/core/limits.h"
#include "ofi/core/locality.h"
#include "ofi/core/provider.h"
#include "util/log.h"

/* libfabric's private flag on the queries with which ofi_rxm and ofi_rxd look for a base. */
#define LAYERING_QUERY (1ULL << 59)

struct query {
	uint32_t version;
	/* A shallow copy, with zeroed attributes where the caller gave none. */
	struct fi_info hints;
	struct mroce_settings settings;
	/* 4 or 6, or 0 while either will do. */
	unsigned int ip_version;
	/* Each has an ip_version of 0 if it was not given. */
	struct mroce_name source;
	struct mroce_name destination;
	/* Where the next entry goes. */
	struct fi_info **tail;
};

static void copy_hints(struct query *query, const struct fi_info *hints)
{
	static struct fi_tx_attr tx;
	static struct fi_rx_attr rx;
	static struct fi_ep_attr ep;
	static struct fi_domain_attr domain;
	static struct fi_fabric_attr fabric;
	struct fi_info *copy = &query->hints;

	if (hints)
		*copy = *hints;
	copy->tx_attr = copy->tx_attr ? copy->tx_attr : &tx;
	copy->rx_attr = copy->rx_attr ? copy->rx_attr : &rx;
	copy->ep_attr = copy->ep_attr ? copy->ep_attr : &ep;
	copy->domain_attr = copy->domain_attr ? copy->domain_attr : &domain;
	copy->fabric_attr = copy->fabric_attr ? copy->fabric_attr : &fabric;
}

static int refuse(const char *what)
{
	mroce_info("fi_getinfo: cannot meet %s", what);
	return -FI_ENODATA;
}

/* False if something else has chosen the other version. */
static bool choose_ip_version(struct query *query, unsigned int ip_version)
{
	if (query->ip_version && query->ip_version != ip_version)
		return false;
	query->ip_version = ip_version;
	return true;
}

static bool read_format(struct query *query)
{
	switch (query->hints.addr_format) {
	case FI_FORMAT_UNSPEC:
	case MROCE_ADDR_FORMAT:
	case FI_SOCKADDR:
		return true;
	case FI_SOCKADDR_IN:
		return choose_ip_version(query, 4);
	case FI_SOCKADDR_IN6:
		return choose_ip_version(query, 6);
	default:
		return false;
	}
}

static bool read_hinted(struct query *query, const void *address, size_t size,
			struct mroce_name *name)
{
	return !address || (mroce_address_read(address, size, name) >= 0 &&
			    choose_ip_version(query, name->ip_version));
}

/* node and service take the place of the hinted address on their side. */
static int read_addresses(struct query *query, const char *node, const char *service,
			  uint64_t flags)
{
	const struct fi_info *hints = &query->hints;
	struct mroce_name *named = NULL;

	if (node || service)
		named = flags & FI_SOURCE ? &query->source : &query->destination;
	if (!read_format(query))
		return refuse("addr_format");
	if (named != &query->source &&
	    !read_hinted(query, hints->src_addr, hints->src_addrlen, &query->source))
		return refuse("src_addr");
	if (named != &query->destination &&
	    !read_hinted(query, hints->dest_addr, hints->dest_addrlen, &query->destination))
		return refuse("dest_addr");
	if (!named)
		return 0;
	if (mroce_address_resolve(node, service, flags, query->ip_version, named))
		return refuse("node and service");
	/* A port alone leaves the version open. */
	if ((node || named == &query->destination) && !choose_ip_version(query, named->ip_version))
		return refuse("node's IP version");
	return 0;
}

/*
 * aws-ofi-nccl counts the entries of the first one's fabric as its NICs, so devices that cannot
 * reach one another's peers are on different fabrics.
 */
static const char *fabric_name(const struct mroce_nic *nic)
{
	if (nic->ports[0].loopback)
		return "metaroce-loopback";
	return mroce_ip_is_v4(nic->ports[0].port.ip) ? "metaroce-ipv4" : "metaroce-ipv6";
}

static int set_addresses(const struct query *query, const struct mroce_nic *nic,
			 struct fi_info *info)
{
	struct metaroce_addr asked = {0};
	struct mroce_name source;
	int ret;

	if (query->source.ip_version)
		mroce_name_addr(&query->source, 0, &asked);
	mroce_nic_name(nic, asked.udp_port, &source);
	info->addr_format = query->hints.addr_format;
	if (info->addr_format == FI_FORMAT_UNSPEC)
		info->addr_format = MROCE_ADDR_FORMAT;
	else if (info->addr_format == FI_SOCKADDR)
		info->addr_format = source.ip_version == 4 ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
	ret = mroce_address_replace(info->addr_format, &source, &info->src_addr,
				    &info->src_addrlen);
	if (ret || !query->destination.ip_version)
		return ret;
	return mroce_address_replace(info->addr_format, &query->destination, &info->dest_addr,
				     &info->dest_addrlen);
}

static int add_entry(struct query *query, const struct mroce_nic *nic, enum fi_ep_type type,
		     bool local_only)
{
	enum fi_ep_type wanted = query->hints.ep_attr->type;
	struct fi_info *info;
	const char *unmet;

	if (wanted != FI_EP_UNSPEC && wanted != type)
		return 0;
	info = fi_allocinfo();
	if (!info)
		return -FI_ENOMEM;
	unmet = mroce_attr_answer(query->version, &query->hints, type, local_only, info);
	if (unmet) {
		mroce_info("fi_getinfo: %s on %s cannot meet %s",
			   type == FI_EP_RDM ? "FI_EP_RDM" : "FI_EP_MSG", nic->name, unmet);
		fi_freeinfo(info);
		return 0;
	}
	*query->tail = info;
	query->tail = &info->next;
	info->handle = query->hints.handle;
	info->domain_attr->name = strdup(nic->name);
	info->fabric_attr->name = strdup(fabric_name(nic));
	if (!info->domain_attr->name || !info->fabric_attr->name)
		return -FI_ENOMEM;
	/* MPICH spreads over all that have a PCI address, which is safe only among chosen ones. */
	if ((query->settings.iface[0] || query->settings.planes[0]) &&
	    mroce_locality_describe(nic, &query->settings, &info->nic))
		return -FI_ENOMEM;
	return set_addresses(query, nic, info);
}

static bool name_differs(const char *hint, const char *name)
{
	return hint && strcmp(hint, name) != 0;
}

static int add_nic(struct query *query, const struct mroce_nic *nic, bool local_only)
{
	int ret;

	if (name_differs(query->hints.domain_attr->name, nic->name) ||
	    name_differs(query->hints.fabric_attr->name, fabric_name(nic)))
		return 0;
	ret = add_entry(query, nic, FI_EP_RDM, local_only);
	return ret ? ret : add_entry(query, nic, FI_EP_MSG, local_only);
}

/* The source address chooses; failing that the route, if it leaves by a device on offer. */
static int list_nics(const struct query *query, struct mroce_nic **nics)
{
	struct mroce_nic_filter filter = {.ip_version = query->ip_version};
	struct mroce_name routed;

	if (query->source.ip_version && !mroce_address_wild(&query->source)) {
		filter.source = &query->source;
	} else if (query->destination.ip_version && !query->hints.domain_attr->name &&
		   mroce_nic_route(&query->destination, &routed)) {
		int count;

		filter.source = &routed;
		count = mroce_nic_list(&query->settings, &filter, nics);
		if (count)
			return count;
		free(*nics);
		filter.source = NULL;
	}
	return mroce_nic_list(&query->settings, &filter, nics);
}

static int add_nics(struct query *query)
{
	struct mroce_nic *nics;
	int count = list_nics(query, &nics);
	int ret = MROCE_MIN(count, 0);

	/*
	 * Open MPI deals its ranks out over all entries that look alike. Loopback must not be among
	 * them beside a real device; alone or by name it stands in for a network.
	 */
	for (int i = 0; i < count && !ret; i++)
		ret = add_nic(query, &nics[i],
			      i && nics[i].ports[0].loopback && !query->hints.domain_attr->name &&
				      !query->hints.fabric_attr->name);
	free(nics);
	return ret;
}

int mroce_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		  const struct fi_info *hints, struct fi_info **info)
{
	struct query query = {.version = version, .tail = info};
	int ret;

	*info = NULL;
	if (flags & LAYERING_QUERY)
		return -FI_ENODATA;
	copy_hints(&query, hints);
	ret = mroce_provider_settings(&query.settings);
	if (ret)
		return ret;
	query.ip_version = mroce_nic_ip_version(&query.settings);
	ret = read_addresses(&query, node, service, flags);
	if (!ret)
		ret = add_nics(&query);
	if (ret) {
		fi_freeinfo(*info);
		*info = NULL;
		return ret;
	}
	return *info ? 0 : -FI_ENODATA;
}
