/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/netif.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/addr.h"

/* IFF_RUNNING says the same, but up to a second late. */
static bool has_carrier(unsigned int flags)
{
	return (flags & (IFF_UP | IFF_LOWER_UP | IFF_DORMANT)) == (IFF_UP | IFF_LOWER_UP);
}

int mroce_netif_ethtool(const char *name, void *command)
{
	struct ifreq request = {.ifr_data = command};
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int error;

	if (fd < 0)
		return -errno;
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	error = ioctl(fd, SIOCETHTOOL, &request) ? -errno : 0;
	close(fd);
	return error;
}

static uint32_t link_mbps(const char *name)
{
	static const char *const invented[] = {"veth", "tun", "bridge", "netkit", "openvswitch"};
	struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
	struct ethtool_cmd link = {.cmd = ETHTOOL_GSET};
	uint32_t mbps;

	if (mroce_netif_ethtool(name, &driver))
		return 0;
	for (size_t i = 0; i < MROCE_COUNT(invented); i++) {
		if (!strcmp(driver.driver, invented[i]))
			return 0;
	}
	if (mroce_netif_ethtool(name, &link))
		return 0;
	/* ethtool_cmd_speed overflows an int when the speed is unknown. */
	mbps = (uint32_t)link.speed_hi << 16 | link.speed;
	return mbps == (uint32_t)SPEED_UNKNOWN ? 0 : mbps;
}

static unsigned int prefix_bits(const struct sockaddr *netmask)
{
	struct metaroce_addr mask;
	unsigned int bits = 0;
	bool v4;

	if (!netmask || mroce_addr_from_sockaddr(&mask, netmask))
		return 128;
	v4 = netmask->sa_family == AF_INET;
	for (size_t i = v4 ? 12 : 0; i < sizeof(mask.ip); i++)
		bits += (unsigned int)__builtin_popcount(mask.ip[i]);
	return v4 ? 96 + bits : bits;
}

/* False if the entry is no usable address, or its interface has just gone. */
static bool describe(int fd, const struct ifaddrs *entry, struct mroce_netif *netif)
{
	struct ifreq request = {0};
	struct metaroce_addr addr;

	if (!entry->ifa_addr || mroce_addr_from_sockaddr(&addr, entry->ifa_addr) ||
	    (addr.ip[0] == 0xfe && (addr.ip[1] & 0xc0) == 0x80))
		return false;
	*netif = (struct mroce_netif){.prefix_bits = prefix_bits(entry->ifa_netmask),
				      .loopback = entry->ifa_flags & IFF_LOOPBACK,
				      .up = entry->ifa_flags & IFF_UP,
				      .running = has_carrier(entry->ifa_flags)};
	memcpy(netif->port.ip, addr.ip, sizeof(addr.ip));
	/* An IPv4 address may carry a label, as in eth0:1. */
	snprintf(netif->port.name, sizeof(netif->port.name), "%.*s",
		 (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
	memcpy(request.ifr_name, netif->port.name, sizeof(request.ifr_name));
	if (ioctl(fd, SIOCGIFINDEX, &request))
		return false;
	netif->port.ifindex = (uint32_t)request.ifr_ifindex;
	if (ioctl(fd, SIOCGIFMTU, &request))
		return false;
	netif->port.link_mtu = (uint32_t)request.ifr_mtu;
	netif->mbps = link_mbps(netif->port.name);
	return true;
}

static uint64_t rank(const struct mroce_netif *netif)
{
	return (uint64_t)netif->loopback << 33 | (uint64_t)netif->port.ifindex << 1 |
	       !mroce_ip_is_v4(netif->port.ip);
}

/* Stable, so that an interface's primary address stays ahead of its others. */
static void insert(struct mroce_netif *list, int count, const struct mroce_netif *netif)
{
	for (; count && rank(&list[count - 1]) > rank(netif); count--)
		list[count] = list[count - 1];
	list[count] = *netif;
}

static int collect(const struct ifaddrs *entries, struct mroce_netif **list)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct mroce_netif netif;
	size_t room = 1;
	int count = 0;

	if (fd < 0)
		return -errno;
	for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
		room++;
	*list = calloc(room, sizeof(**list));
	for (const struct ifaddrs *entry = entries; entry && *list; entry = entry->ifa_next) {
		if (describe(fd, entry, &netif))
			insert(*list, count++, &netif);
	}
	close(fd);
	return *list ? count : -ENOMEM;
}

int mroce_netif_list(struct mroce_netif **list)
{
	struct ifaddrs *entries;
	int count;

	*list = NULL;
	if (getifaddrs(&entries))
		return -errno;
	count = collect(entries, list);
	freeifaddrs(entries);
	return count;
}

int mroce_netlink_open(uint32_t groups)
{
	struct sockaddr_nl local = {.nl_family = AF_NETLINK, .nl_groups = groups};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
	int error;

	if (fd < 0)
		return -errno;
	if (!bind(fd, (struct sockaddr *)&local, sizeof(local)))
		return fd;
	error = -errno;
	close(fd);
	return error;
}

int mroce_link_monitor_open(void)
{
	return mroce_netlink_open(RTMGRP_LINK);
}

static void report_all(void (*changed)(void *context, uint32_t ifindex, bool running),
		       void *context)
{
	struct ifaddrs *entries;

	if (getifaddrs(&entries))
		return;
	for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
		const struct sockaddr_ll *link = (const void *)entry->ifa_addr;

		if (link && link->sll_family == AF_PACKET)
			changed(context, (uint32_t)link->sll_ifindex,
				has_carrier(entry->ifa_flags));
	}
	freeifaddrs(entries);
}

void mroce_link_monitor_read(int fd, void (*changed)(void *context, uint32_t ifindex, bool running),
			     void *context)
{
	/* A notification is a datagram of its own; its attributes are cut off unread. */
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} message;
	bool overrun = false;

	for (;;) {
		ssize_t length = recv(fd, &message, sizeof(message), MSG_DONTWAIT);

		if (length < 0 && errno != ENOBUFS)
			break;
		overrun |= length < 0;
		/* A bridge reports on its ports with the same types, but its own family. */
		if (length != (ssize_t)sizeof(message) || message.link.ifi_family != AF_UNSPEC)
			continue;
		if (message.header.nlmsg_type == RTM_NEWLINK)
			changed(context, (uint32_t)message.link.ifi_index,
				has_carrier(message.link.ifi_flags));
		else if (message.header.nlmsg_type == RTM_DELLINK)
			changed(context, (uint32_t)message.link.ifi_index, false);
	}
	if (overrun)
		report_all(changed, context);
}
