/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/xdp_nexthop.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/ethernet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "datapath/netif.h"
#include "util/addr.h"
#include "util/clock.h"

#define SETS 1024
#define WAYS 4
#define LIFETIME MROCE_S
#define UNRESOLVED_LIFETIME MROCE_MS
#define CONFIRMED (NUD_REACHABLE | NUD_PERMANENT | NUD_NOARP)
#define USABLE (CONFIRMED | NUD_STALE | NUD_DELAY | NUD_PROBE)

struct entry {
	uint8_t ip[16];
	uint64_t expiry;
	uint8_t mac[ETH_ALEN];
	bool direct;
};

struct mroce_nexthops {
	struct metaroce_port port;
	bool pinned;
	int fd;
	struct entry entries[SETS][WAYS];
};

/* A request, and then its reply. Both fixed parts are twelve bytes long. */
struct message {
	struct nlmsghdr header;
	union {
		struct rtmsg route;
		struct ndmsg neighbour;
	};
	uint8_t attributes[1024];
};

int mroce_nexthops_open(const struct metaroce_port *port, bool pinned,
			struct mroce_nexthops **nexthops)
{
	int fd = mroce_netlink_open(0);

	if (fd < 0)
		return fd;
	*nexthops = calloc(1, sizeof(**nexthops));
	if (!*nexthops) {
		close(fd);
		return -ENOMEM;
	}
	(*nexthops)->port = *port;
	(*nexthops)->pinned = pinned;
	(*nexthops)->fd = fd;
	return 0;
}

void mroce_nexthops_close(struct mroce_nexthops *nexthops)
{
	if (nexthops)
		close(nexthops->fd);
	free(nexthops);
}

static struct nlmsghdr request_header(uint16_t type)
{
	return (struct nlmsghdr){.nlmsg_len = offsetof(struct message, attributes),
				 .nlmsg_type = type,
				 .nlmsg_flags = NLM_F_REQUEST};
}

static void put(struct message *message, uint16_t type, const void *value, size_t size)
{
	struct rtattr attribute = {.rta_len = (uint16_t)RTA_LENGTH(size), .rta_type = type};
	uint8_t *at = (uint8_t *)message + message->header.nlmsg_len;

	memcpy(at, &attribute, sizeof(attribute));
	memcpy(at + sizeof(attribute), value, size);
	message->header.nlmsg_len += RTA_SPACE(size);
}

static void put_ip(struct message *message, uint16_t type, const uint8_t ip[16])
{
	size_t skip = mroce_ip_is_v4(ip) ? 12 : 0;

	put(message, type, ip + skip, 16 - skip);
}

/* The attribute of this type and size, or NULL. */
static const uint8_t *get(const struct message *message, uint16_t type, size_t size)
{
	int left = (int)(message->header.nlmsg_len - offsetof(struct message, attributes));

	for (const struct rtattr *at = (const void *)message->attributes; RTA_OK(at, left);
	     at = RTA_NEXT(at, left)) {
		if (at->rta_type == type && at->rta_len == RTA_LENGTH(size))
			return RTA_DATA(at);
	}
	return NULL;
}

/* The kernel has answered by the time that send returns. */
static bool ask(int fd, struct message *message, uint16_t reply_type)
{
	ssize_t length = send(fd, message, message->header.nlmsg_len, 0);

	if (length > 0)
		length = recv(fd, message, sizeof(*message), 0);
	return length > 0 && message->header.nlmsg_type == reply_type &&
	       message->header.nlmsg_len <= (size_t)length;
}

/* Finds the gateway to ip, or ip itself; false unless the route leaves by our interface. */
static bool find_route(const struct mroce_nexthops *nexthops, const uint8_t ip[16], uint8_t via[16])
{
	const uint32_t *ifindex = &nexthops->port.ifindex;
	bool v4 = mroce_ip_is_v4(ip);
	struct message message = {.header = request_header(RTM_GETROUTE),
				  .route = {.rtm_family = v4 ? AF_INET : AF_INET6,
					    .rtm_dst_len = v4 ? 32 : 128,
					    .rtm_src_len = v4 ? 32 : 128}};
	const uint8_t *value;

	put_ip(&message, RTA_DST, ip);
	put_ip(&message, RTA_SRC, nexthops->port.ip);
	if (nexthops->pinned)
		put(&message, RTA_OIF, ifindex, sizeof(*ifindex));
	if (!ask(nexthops->fd, &message, RTM_NEWROUTE) || message.route.rtm_type != RTN_UNICAST)
		return false;
	value = get(&message, RTA_OIF, sizeof(*ifindex));
	if (!value || memcmp(value, ifindex, sizeof(*ifindex)) != 0)
		return false;
	memcpy(via, ip, 16);
	value = get(&message, RTA_GATEWAY, v4 ? 4 : 16);
	if (value)
		memcpy(via + (v4 ? 12 : 0), value, v4 ? 4 : 16);
	/* An IPv4 route through an IPv6 gateway. */
	value = get(&message, RTA_VIA, sizeof(struct rtvia) + 16);
	if (value)
		memcpy(via, value + sizeof(struct rtvia), 16);
	return true;
}

/* Returns the neighbour's NUD_* state. */
static unsigned int find_neighbour(const struct mroce_nexthops *nexthops, const uint8_t ip[16],
				   uint8_t mac[ETH_ALEN])
{
	struct message message = {
		.header = request_header(RTM_GETNEIGH),
		.neighbour = {.ndm_family = mroce_ip_is_v4(ip) ? AF_INET : AF_INET6,
			      .ndm_ifindex = (int)nexthops->port.ifindex}};
	const uint8_t *value;

	put_ip(&message, NDA_DST, ip);
	value = ask(nexthops->fd, &message, RTM_NEWNEIGH) ? get(&message, NDA_LLADDR, ETH_ALEN)
							  : NULL;
	if (!value)
		return NUD_NONE;
	memcpy(mac, value, ETH_ALEN);
	return message.neighbour.ndm_state;
}

/* The entry for ip, or else an expired one in the place of the oldest. */
static struct entry *entry_for(struct mroce_nexthops *nexthops, const uint8_t ip[16])
{
	uint64_t halves[2];
	struct entry *oldest;
	struct entry *set;

	memcpy(halves, ip, sizeof(halves));
	set = nexthops->entries[mroce_hash(mroce_hash(halves[0]) ^ halves[1]) % SETS];
	oldest = set;
	for (struct entry *entry = set; entry < set + WAYS; entry++) {
		if (!memcmp(entry->ip, ip, sizeof(entry->ip)))
			return entry;
		if (entry->expiry < oldest->expiry)
			oldest = entry;
	}
	memcpy(oldest->ip, ip, sizeof(oldest->ip));
	oldest->expiry = 0;
	return oldest;
}

const uint8_t *mroce_nexthops_find(struct mroce_nexthops *nexthops, const uint8_t ip[16])
{
	struct entry *entry = entry_for(nexthops, ip);
	unsigned int state;
	uint8_t via[16];
	uint64_t now = mroce_monotonic();
	bool routed;

	if (now < entry->expiry)
		return entry->direct ? entry->mac : NULL;
	routed = find_route(nexthops, ip, via);
	state = routed ? find_neighbour(nexthops, via, entry->mac) : NUD_NONE;
	entry->direct = state & USABLE;
	entry->expiry = now + (routed && !entry->direct ? UNRESOLVED_LIFETIME : LIFETIME);
	return state & CONFIRMED ? entry->mac : NULL;
}
