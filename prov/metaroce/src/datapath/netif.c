/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/netif.h"

#include <errno.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "datapath/iftable.h"
#include "datapath/route.h"
#include "util/addr.h"
#include "util/quantity.h"

#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>

/* For virtio, ENA and others that tell none: ahead of a management port, behind a fast NIC. */
#define UNKNOWN_MBPS 10000
/* The kernel stacks links no deeper. */
#define MAX_DEPTH 8

/* Links whose far end is a program or another namespace of this host. tun stands for tap here. */
#define PATCH_KINDS "veth|netkit|tun|openvswitch"
#define TUNNEL_KINDS "vxlan|geneve|gretap|ip6gretap|erspan|ip6erspan"
#define STACKED_KINDS "vlan|macvlan|macvtap|ipvlan|ipvtap|macsec"
#define USB_HOST_DRIVERS "cdc_ether|cdc_eem|cdc_ncm|cdc_subset|rndis_host"

struct verdict {
	enum mroce_reach reach;
	uint32_t mbps;
};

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

static bool is_among(const char *word, const char *words)
{
	uint32_t index;

	return mroce_parse_choice(word, words, &index);
}

static uint32_t reported_mbps(const struct mroce_iflink *link)
{
	struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};
	uint32_t mbps;

	if (mroce_netif_ethtool(link->name, &settings))
		return 0;
	/* ethtool_cmd_speed overflows an int when the speed is unknown. */
	mbps = (uint32_t)settings.speed_hi << 16 | settings.speed;
	return mbps == (uint32_t)SPEED_UNKNOWN ? 0 : mbps;
}

uint32_t mroce_link_mbps(const struct mroce_iflink *link)
{
	return is_among(link->kind, PATCH_KINDS "|bridge") ? 0 : reported_mbps(link);
}

static bool is_usb_host_link(const struct mroce_iflink *link)
{
	struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};

	return !link->kind[0] && !mroce_netif_ethtool(link->name, &driver) &&
	       is_among(driver.driver, USB_HOST_DRIVERS);
}

static bool is_broadcast_medium(const struct mroce_iflink *link)
{
	return (link->type == ARPHRD_ETHER || link->type == ARPHRD_INFINIBAND) &&
	       !(link->flags & IFF_POINTOPOINT);
}

/* Whether the host has a working NIC. A container has none, and reaches the network by a veth. */
static bool has_hardware(const struct mroce_iftable *table)
{
	for (unsigned int i = 0; i < table->link_count; i++) {
		const struct mroce_iflink *link = &table->links[i];

		if (!link->kind[0] && is_broadcast_medium(link) && link->flags & IFF_RUNNING &&
		    !is_usb_host_link(link))
			return true;
	}
	return false;
}

static enum mroce_reach reach_of_kind(const struct mroce_iflink *link)
{
	if (link->flags & IFF_LOOPBACK || is_among(link->kind, "dummy|vrf"))
		return MROCE_REACH_ROUTED;
	if (!is_broadcast_medium(link) || is_among(link->kind, TUNNEL_KINDS))
		return MROCE_REACH_TUNNEL;
	if (is_among(link->kind, PATCH_KINDS))
		return MROCE_REACH_GUEST;
	return is_usb_host_link(link) ? MROCE_REACH_BMC : MROCE_REACH_NETWORK;
}

/* A bridge is as good as its best member, and a VLAN as the link under it. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it. */
static struct verdict judge_link(const struct mroce_iftable *table, const struct mroce_iflink *link,
				 unsigned int depth)
{
	const struct mroce_iflink *lower = mroce_iftable_link(table, link->lower);
	struct verdict best = {.reach = MROCE_REACH_BRIDGE};

	if (lower && is_among(link->kind, STACKED_KINDS) && depth < MAX_DEPTH)
		return judge_link(table, lower, depth + 1);
	if (strcmp(link->kind, "bridge") != 0)
		return (struct verdict){reach_of_kind(link), reported_mbps(link)};
	for (unsigned int i = 0; i < table->link_count && depth < MAX_DEPTH; i++) {
		const struct mroce_iflink *member = &table->links[i];
		struct verdict verdict;

		if (member->master != link->ifindex || reach_of_kind(member) > MROCE_REACH_TUNNEL)
			continue;
		verdict = judge_link(table, member, depth + 1);
		if (verdict.reach < best.reach ||
		    (verdict.reach == best.reach && verdict.mbps > best.mbps))
			best = verdict;
	}
	return best;
}

/*
 * Whether a link that seems to end within this machine leads to the network after all. An address
 * without a subnet marks the host's end of a routed guest's link, which does not.
 */
static bool is_way_out(const struct mroce_iftable *table, const struct mroce_netif *netif,
		       enum mroce_reach reach)
{
	if (netif->default_route)
		return reach > MROCE_REACH_LINK_LOCAL;
	return reach == MROCE_REACH_GUEST && !netif->enslaved && netif->prefix_bits < 128 &&
	       !has_hardware(table);
}

/* Sets mbps, nominal_mbps, default_route and reach of a netif that describes this link. */
static void judge(const struct mroce_iftable *table, const struct mroce_iflink *link,
		  struct mroce_netif *netif)
{
	struct verdict verdict = judge_link(table, link, 0);

	netif->mbps = mroce_link_mbps(link);
	netif->nominal_mbps = verdict.mbps ? verdict.mbps : UNKNOWN_MBPS;
	netif->default_route = mroce_route_is_default(netif);
	netif->reach =
		is_way_out(table, netif, verdict.reach) ? MROCE_REACH_NETWORK : verdict.reach;
}

static enum mroce_reach reach_of_address(const struct mroce_ifaddr *address, enum mroce_reach link)
{
	if (address->scope >= RT_SCOPE_HOST)
		return MROCE_REACH_HOST;
	return mroce_ip_is_link_local(address->ip) ? MROCE_MAX(link, MROCE_REACH_LINK_LOCAL) : link;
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
			judge(table, link, &judged);
		}
		netif->mbps = judged.mbps;
		netif->nominal_mbps = judged.nominal_mbps;
		netif->default_route = judged.default_route;
		netif->reach = reach_of_address(address, judged.reach);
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
