/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/iftable_ioctl.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "util/addr.h"

#include <linux/ethtool.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>

/* A virtual link's driver is named after its kind, and sits on no bus but tun's own. */
static void read_kind(struct mroce_iflink *link)
{
	struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};

	if (!mroce_netif_ethtool(link->name, &driver) &&
	    (!driver.bus_info[0] || !strcmp(driver.bus_info, "N/A") ||
	     !strcmp(driver.driver, "tun")))
		snprintf(link->kind, sizeof(link->kind), "%.15s", driver.driver);
}

static bool read_link(struct ifreq request, struct mroce_iflink *link)
{
	struct ifreq mtu = request;
	struct ifreq flags = request;
	struct ifreq hardware = request;

	if (mroce_netif_ioctl(SIOCGIFINDEX, &request) || mroce_netif_ioctl(SIOCGIFMTU, &mtu) ||
	    mroce_netif_ioctl(SIOCGIFFLAGS, &flags) || mroce_netif_ioctl(SIOCGIFHWADDR, &hardware))
		return false;
	link->ifindex = (uint32_t)request.ifr_ifindex;
	link->mtu = (uint32_t)mtu.ifr_mtu;
	/* These 16 bits have no room for the carrier itself. */
	link->flags = (uint16_t)flags.ifr_flags;
	if (link->flags & IFF_RUNNING)
		link->flags |= IFF_LOWER_UP;
	link->type = hardware.ifr_hwaddr.sa_family;
	read_kind(link);
	return true;
}

static bool read_address(struct ifreq request, struct mroce_ifaddr *address)
{
	struct sockaddr_in in;

	memcpy(address->label, request.ifr_name, sizeof(address->label));
	memcpy(&in, &request.ifr_addr, sizeof(in));
	mroce_ip_from_v4(address->ip, &in.sin_addr);
	if (ntohl(in.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET)
		address->scope = RT_SCOPE_HOST;
	if (mroce_netif_ioctl(SIOCGIFNETMASK, &request))
		return false;
	memcpy(&in, &request.ifr_netmask, sizeof(in));
	address->prefix_bits = 96U + (unsigned int)__builtin_popcount(in.sin_addr.s_addr);
	return true;
}

/* An interface's entries follow one another. One that has just gone is left out. */
static int add_entry(struct mroce_iftable *table, const struct ifreq *entry, const char *name)
{
	struct mroce_ifaddr address = {0};
	struct mroce_iflink link = {0};

	snprintf(link.name, sizeof(link.name), "%.*s", (int)strcspn(entry->ifr_name, ":"),
		 entry->ifr_name);
	if ((name && strcmp(name, link.name) != 0) || !read_link(*entry, &link) ||
	    !read_address(*entry, &address))
		return 0;
	address.ifindex = link.ifindex;
	if ((!table->link_count || table->links[table->link_count - 1].ifindex != link.ifindex) &&
	    !mroce_iftable_add_link(table, &link))
		return -ENOMEM;
	return mroce_iftable_add_address(table, &address) ? 0 : -ENOMEM;
}

int mroce_iftable_read_by_ioctl(struct mroce_iftable *table, const char *name)
{
	struct ifconf list = {0};
	int error = mroce_netif_ioctl(SIOCGIFCONF, &list);

	if (error)
		return error;
	list.ifc_req = calloc(1, (size_t)list.ifc_len + 1);
	if (!list.ifc_req)
		return -ENOMEM;
	error = mroce_netif_ioctl(SIOCGIFCONF, &list);
	for (size_t i = 0; !error && i < (size_t)list.ifc_len / sizeof(*list.ifc_req); i++)
		error = add_entry(table, &list.ifc_req[i], name);
	free(list.ifc_req);
	return error;
}
