/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/netif.h"

#include <errno.h>
#include <linux/if.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "datapath/reach.h"
#include "util/addr.h"

int mroce_netif_ioctl(unsigned long command, void *argument)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int error = fd < 0 || ioctl(fd, command, argument) ? -errno : 0;

	if (fd >= 0)
		close(fd);
	return error;
}

int mroce_netif_ethtool(const char *name, void *command)
{
	struct ifreq request = {.ifr_data = command};

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	return mroce_netif_ioctl(SIOCETHTOOL, &request);
}

bool mroce_port_has_address(const struct metaroce_port *port)
{
	static const uint8_t zeros[16];
	size_t skip = mroce_ip_is_v4(port->ip) ? 12 : 0;

	return memcmp(port->ip + skip, zeros, sizeof(zeros) - skip) != 0;
}

bool mroce_netif_has_address(const struct mroce_netif *netif)
{
	return mroce_port_has_address(&netif->port);
}

bool mroce_netif_holds(const struct mroce_netif *netif, const uint8_t ip[16])
{
	bool whole_subnet = netif->loopback && mroce_ip_is_v4(netif->port.ip);

	return mroce_netif_has_address(netif) &&
	       mroce_ip_same_subnet(netif->port.ip, ip, whole_subnet ? netif->prefix_bits : 128);
}

/* Writes an entry for each of the link's addresses, and returns how many. */
static unsigned int list_link(const struct mroce_iftable *table, const struct mroce_iflink *link,
			      struct mroce_netif *list)
{
	struct mroce_netif judged = {0};
	unsigned int count = 0;

	for (unsigned int i = 0; i < table->address_count; i++) {
		const struct mroce_ifaddr *address = &table->addresses[i];
		struct mroce_netif *netif = &list[count];

		if (address->ifindex != link->ifindex)
			continue;
		mroce_iftable_describe(link, address, netif);
		/* Judging costs system calls, so do it once for each IP version. */
		if (!count++ || mroce_ip_is_v4(judged.port.ip) != mroce_ip_is_v4(address->ip)) {
			judged = *netif;
			mroce_reach_judge(table, link, &judged);
		}
		netif->mbps = judged.mbps;
		netif->nominal_mbps = judged.nominal_mbps;
		netif->default_route = judged.default_route;
		netif->reach = mroce_reach_of_address(address, judged.reach);
	}
	return count;
}

static int list_table(const struct mroce_iftable *table, bool bare, struct mroce_netif *list)
{
	unsigned int count = 0;

	for (int loopback = 0; loopback <= 1; loopback++) {
		for (unsigned int i = 0; i < table->link_count; i++) {
			const struct mroce_iflink *link = &table->links[i];

			if (!!(link->flags & IFF_LOOPBACK) != loopback)
				continue;
			count += list_link(table, link, list + count);
			if (bare)
				mroce_iftable_describe(link, NULL, &list[count++]);
		}
	}
	return (int)count;
}

static int list_host(bool bare, struct mroce_netif **list)
{
	struct mroce_iftable table;
	int result = mroce_iftable_construct(&table, NULL);

	*list = NULL;
	if (result)
		return result;
	*list = calloc(table.address_count + (bare ? table.link_count : 0) + 1, sizeof(**list));
	result = *list ? list_table(&table, bare, *list) : -ENOMEM;
	mroce_iftable_destruct(&table);
	return result;
}

int mroce_netif_list(struct mroce_netif **list)
{
	return list_host(false, list);
}

int mroce_netif_survey(struct mroce_netif **list)
{
	return list_host(true, list);
}

const char *mroce_netif_doubt(const struct mroce_netif *netif)
{
	static const char *const doubts[] = {
		[MROCE_REACH_NETWORK] = NULL,
		[MROCE_REACH_TUNNEL] = "it is a tunnel or a point-to-point link",
		[MROCE_REACH_ROUTED] = "it has no link of its own",
		[MROCE_REACH_LINK_LOCAL] = "its address is link-local",
		[MROCE_REACH_GUEST] = "it leads to a container or a virtual machine",
		[MROCE_REACH_BRIDGE] = "it is a bridge that holds no NIC",
		[MROCE_REACH_BMC] = "it is a USB link, as to a BMC",
		[MROCE_REACH_HOST] = "its address is valid on this host only"};

	return doubts[netif->reach];
}
