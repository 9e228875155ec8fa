/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/netif_follow.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "datapath/ifitem.h"
#include "datapath/iftable.h"
#include "datapath/rtnl.h"
#include "util/addr.h"

#define GROUPS                                                                                     \
	(RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE |               \
	 RTMGRP_IPV6_ROUTE)
#define EVERYTHING (MROCE_NETIF_PLANES | MROCE_NETIF_ROUTES)

/* How well an address suits a plane; higher is better. */
enum fit {
	UNFIT,
	OTHER_INTERFACE,
	OWN_INTERFACE,
	OWN_ADDRESS,
};

struct search {
	const struct mroce_netif *planes;
	unsigned int count;
	const struct mroce_netif *plane;
	struct mroce_ifitem item;
	/* The plane as it is now, and the link that it is on. */
	struct mroce_netif best;
	struct mroce_iflink link;
	enum fit fit;
};

static void item_of(const struct mroce_netif *plane, struct mroce_ifitem *item)
{
	mroce_ifitem_parse(plane->item[0] ? plane->item : plane->port.name, item);
}

/* Whether another plane has this address; or, if whole is set, any on its interface. */
static bool is_taken(const struct search *search, const struct mroce_netif *netif, bool whole)
{
	for (unsigned int i = 0; i < search->count; i++) {
		const struct metaroce_port *other = &search->planes[i].port;

		if (other != &search->plane->port && !strcmp(other->name, netif->port.name) &&
		    (whole || !memcmp(other->ip, netif->port.ip, sizeof(other->ip))))
			return true;
	}
	return false;
}

static enum fit fit_of(const struct search *search, const struct mroce_netif *netif)
{
	const struct mroce_netif *plane = search->plane;

	if (mroce_ip_is_v4(netif->port.ip) != mroce_ip_is_v4(plane->port.ip) ||
	    !mroce_ifitem_matches(&search->item, netif) ||
	    mroce_ifitem_excluded(plane->list, netif))
		return UNFIT;
	if (mroce_netif_holds(netif, plane->port.ip))
		return OWN_ADDRESS;
	if (search->link.ifindex && !strcmp(netif->port.name, plane->port.name))
		return is_taken(search, netif, false) ? UNFIT : OWN_INTERFACE;
	/* A plane stays with its interface for as long as that exists. */
	if (search->link.ifindex && !search->fit)
		return UNFIT;
	if (netif->loopback && search->item.type == MROCE_IFITEM_PATTERN)
		return UNFIT;
	return is_taken(search, netif, true) ? UNFIT : OTHER_INTERFACE;
}

/* Looks at the interface of this name, or at all. */
static int search_in(struct search *search, const char *name)
{
	struct mroce_iftable table;
	int error = mroce_iftable_construct(&table, name);

	if (name && table.link_count)
		search->link = table.links[0];
	for (unsigned int i = 0; i < table.address_count; i++) {
		const struct mroce_ifaddr *address = &table.addresses[i];
		const struct mroce_iflink *link = mroce_iftable_link(&table, address->ifindex);
		struct mroce_netif netif;
		enum fit fit;

		mroce_iftable_describe(link, address, &netif);
		fit = fit_of(search, &netif);
		if (fit <= search->fit)
			continue;
		search->fit = fit;
		search->link = *link;
		mroce_ifitem_choose(&search->item, search->plane->list, &netif, &search->best);
	}
	mroce_iftable_destruct(&table);
	return error;
}

static void update(struct mroce_netif *plane, const struct search *search)
{
	const struct mroce_netif *best = &search->best;
	/* A driver may take milliseconds to tell its speed, which changes only with the carrier. */
	bool came_up =
		best->running && (!plane->running || plane->port.ifindex != best->port.ifindex);

	if (came_up)
		plane->mbps = mroce_link_mbps(&search->link);
	plane->port.ifindex = best->port.ifindex;
	plane->port.link_mtu = best->port.link_mtu;
	plane->up = best->up;
	plane->running = best->running;
	if (!search->fit)
		return;
	memcpy(plane->port.name, best->port.name, sizeof(plane->port.name));
	memcpy(plane->label, best->label, sizeof(plane->label));
	memcpy(plane->item, best->item, sizeof(plane->item));
	plane->prefix_bits = best->prefix_bits;
	plane->loopback = best->loopback;
	if (search->fit != OWN_ADDRESS)
		memcpy(plane->port.ip, best->port.ip, sizeof(plane->port.ip));
}

static int follow_one(struct mroce_netif *planes, unsigned int count, struct mroce_netif *plane)
{
	struct search search = {.planes = planes, .count = count, .plane = plane};
	int error;

	item_of(plane, &search.item);
	error = search_in(&search, plane->port.name);
	if (!error && !search.fit && search.item.type != MROCE_IFITEM_NAME)
		error = search_in(&search, NULL);
	if (error)
		return error;
	if (!search.fit)
		mroce_iftable_describe(&search.link, NULL, &search.best);
	update(plane, &search);
	return 0;
}

int mroce_netif_follow(struct mroce_netif *planes, unsigned int count)
{
	int error = 0;

	for (unsigned int i = 0; i < count && !error; i++)
		error = follow_one(planes, count, &planes[i]);
	return error;
}

int mroce_netif_watch_open(void)
{
	struct sockaddr_nl local = {.nl_family = AF_NETLINK, .nl_groups = GROUPS};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
	int error = fd < 0 || bind(fd, (struct sockaddr *)&local, sizeof(local)) ? -errno : 0;

	if (error && fd >= 0)
		close(fd);
	return error ? error : fd;
}

/* netif holds what a notification tells: perhaps no name, and perhaps no address. */
static bool concerns(const struct mroce_netif *plane, const struct mroce_netif *netif)
{
	struct mroce_ifitem item;

	if (plane->port.ifindex == netif->port.ifindex)
		return true;
	if (plane->running)
		return false;
	item_of(plane, &item);
	/* An IPv6 address comes without its interface's name. */
	if (item.type == MROCE_IFITEM_PATTERN && !netif->port.name[0] && !netif->label[0])
		return true;
	return !strcmp(plane->port.name, netif->port.name) || mroce_ifitem_matches(&item, netif);
}

/* Each new container brings routes that lead straight to its own link, and to no peer. */
static unsigned int route_event(const struct nlmsghdr *message, const struct mroce_netif *planes,
				unsigned int count)
{
	const struct rtmsg *route = mnl_nlmsg_get_payload(message);
	uint32_t ifindex;

	if (!mroce_rtnl_is(message, RTM_NEWROUTE, sizeof(*route)) ||
	    route->rtm_table == RT_TABLE_LOCAL)
		return 0;
	ifindex = mroce_rtnl_u32(mroce_rtnl_find(message, sizeof(*route), RTA_OIF));
	if (!ifindex || mroce_rtnl_find(message, sizeof(*route), RTA_GATEWAY) ||
	    mroce_rtnl_find(message, sizeof(*route), RTA_VIA))
		return MROCE_NETIF_ROUTES;
	for (unsigned int i = 0; i < count; i++) {
		if (planes[i].port.ifindex == ifindex)
			return MROCE_NETIF_ROUTES;
	}
	return 0;
}

static unsigned int event_of(const struct nlmsghdr *message, const struct mroce_netif *planes,
			     unsigned int count)
{
	struct mroce_iflink link = {0};
	bool of_link = mroce_iflink_parse(message, &link);
	struct mroce_ifaddr address;
	struct mroce_netif netif;
	unsigned int events = 0;

	if (!of_link && !mroce_ifaddr_parse(message, &address))
		return route_event(message, planes, count);
	if (!of_link)
		link.ifindex = address.ifindex;
	mroce_iftable_describe(&link, of_link ? NULL : &address, &netif);
	for (unsigned int i = 0; i < count; i++) {
		bool new_mtu = of_link && link.mtu != planes[i].port.link_mtu;

		if (concerns(&planes[i], &netif))
			events |= new_mtu ? EVERYTHING : MROCE_NETIF_PLANES;
	}
	return events;
}

unsigned int mroce_netif_watch_read(int fd, const struct mroce_netif *planes, unsigned int count)
{
	_Alignas(struct nlmsghdr) char buffer[MROCE_RTNL_BUFFER];
	unsigned int events = 0;

	for (;;) {
		ssize_t length = recv(fd, buffer, sizeof(buffer), MSG_DONTWAIT | MSG_TRUNC);
		int left = (int)length;

		if (length < 0 && errno != ENOBUFS)
			return events;
		if (length < 0 || length > (ssize_t)sizeof(buffer)) {
			events = EVERYTHING;
			continue;
		}
		for (const struct nlmsghdr *message = (const void *)buffer;
		     mnl_nlmsg_ok(message, left); message = mnl_nlmsg_next(message, &left))
			events |= event_of(message, planes, count);
	}
}
