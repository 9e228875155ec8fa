/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/reach.h"

#include <net/if.h>
#include <net/if_arp.h>
#include <string.h>

#include "datapath/route.h"
#include "util/addr.h"
#include "util/quantity.h"

#include <linux/ethtool.h>
#include <linux/rtnetlink.h>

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

void mroce_reach_judge(const struct mroce_iftable *table, const struct mroce_iflink *link,
		       struct mroce_netif *netif)
{
	struct verdict verdict = judge_link(table, link, 0);

	netif->mbps = mroce_link_mbps(link);
	netif->nominal_mbps = verdict.mbps ? verdict.mbps : UNKNOWN_MBPS;
	netif->default_route = mroce_route_is_default(netif);
	netif->reach =
		is_way_out(table, netif, verdict.reach) ? MROCE_REACH_NETWORK : verdict.reach;
}

enum mroce_reach mroce_reach_of_address(const struct mroce_ifaddr *address, enum mroce_reach link)
{
	if (address->scope >= RT_SCOPE_HOST)
		return MROCE_REACH_HOST;
	return mroce_ip_is_link_local(address->ip) ? MROCE_MAX(link, MROCE_REACH_LINK_LOCAL) : link;
}
