/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/ping/target.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tool/common/cli.h"
#include "tool/ping/local.h"
#include "util/addr.h"
#include "wire/packet.h"

#define FAIL(...) (snprintf(reason, MROCE_REASON_SIZE, __VA_ARGS__), false)
#define ITEM_SIZE 300
#define SEPARATORS ", \t\r\n"

/* Takes the next item from a list of interfaces or hosts; false at its end. */
static bool next_item(const char **list, char *item, size_t size)
{
	size_t length;

	*list += strspn(*list, SEPARATORS);
	length = strcspn(*list, SEPARATORS);
	snprintf(item, size, "%.*s", (int)length, *list);
	*list += length;
	return length;
}

/* Cuts HOST:PORT or [HOST]:PORT up in place, and returns the host; NULL if it is malformed. */
static char *split(char *text, uint32_t *udp_port)
{
	char *end = strchr(text, *text == '[' ? ']' : ':');

	if (*text == '[') {
		if (!end || (end[1] && end[1] != ':'))
			return NULL;
		*end++ = '\0';
		text++;
	}
	/* With a second colon it is a bare IPv6 address. */
	if (!end || !*end || strchr(end + 1, ':'))
		return text;
	*end = '\0';
	return mroce_cli_number(end + 1, 1, UINT16_MAX, udp_port) ? text : NULL;
}

static bool add_address(struct mroce_targets *targets, const struct sockaddr *address,
			uint16_t udp_port, char *reason)
{
	struct metaroce_addr peer;

	mroce_addr_from_sockaddr(&peer, address);
	peer.udp_port = udp_port;
	if (targets->count == METAROCE_MAX_PORTS)
		return FAIL("a peer has %d addresses at most", METAROCE_MAX_PORTS);
	targets->planes[targets->count++] = (struct mroce_target){.peer = peer};
	return true;
}

static bool add_host(struct mroce_targets *targets, const char *item, unsigned int ip_version,
		     char *reason)
{
	struct addrinfo hints = {.ai_socktype = SOCK_DGRAM};
	uint32_t udp_port = MROCE_UDP_PORT;
	int family = AF_INET6;
	char text[ITEM_SIZE];
	struct addrinfo *list;
	const char *host;
	bool fits = true;
	int error;

	snprintf(text, sizeof(text), "%s", item);
	host = split(text, &udp_port);
	if (!host || !*host)
		return FAIL("\"%s\" is not HOST or HOST:PORT, with a port from 1 to 65535", item);
	if (ip_version)
		hints.ai_family = ip_version == 4 ? AF_INET : AF_INET6;
	error = getaddrinfo(host, NULL, &hints, &list);
	if (error)
		return FAIL("cannot resolve \"%s\": %s", host, gai_strerror(error));
	for (const struct addrinfo *entry = list; entry; entry = entry->ai_next)
		family = entry->ai_family == AF_INET ? AF_INET : family;
	for (const struct addrinfo *entry = list; entry && fits; entry = entry->ai_next)
		fits = entry->ai_family != family ||
		       add_address(targets, entry->ai_addr, (uint16_t)udp_port, reason);
	freeaddrinfo(list);
	return fits;
}

/* Connecting a UDP socket looks the route up, and sends nothing. */
static void follow_route(struct mroce_target *target, const struct mroce_netif *host, int count)
{
	struct sockaddr_storage storage;
	struct sockaddr *address = (struct sockaddr *)&storage;
	socklen_t size = (socklen_t)mroce_addr_to_sockaddr(&target->peer, &storage);
	int fd = socket(storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct metaroce_addr source;

	if (fd < 0)
		return;
	if (connect(fd, address, size) || getsockname(fd, address, &size) ||
	    mroce_addr_from_sockaddr(&source, address))
		count = 0;
	close(fd);
	for (int i = 0; i < count; i++) {
		if (!memcmp(host[i].port.ip, source.ip, sizeof(source.ip)))
			target->local = host[i].port;
	}
}

bool mroce_targets_follow_routes(struct mroce_targets *targets)
{
	struct mroce_netif *host;
	int count = mroce_netif_list(&host);
	bool changed = false;

	for (unsigned int i = 0; i < targets->count; i++) {
		uint32_t ifindex = targets->planes[i].local.ifindex;

		follow_route(&targets->planes[i], host, count);
		changed |= targets->planes[i].local.ifindex != ifindex;
	}
	free(host);
	return changed;
}

static bool use_interface(struct mroce_target *target, const char *name,
			  const struct mroce_netif *host, int count, char *reason)
{
	bool v4 = mroce_ip_is_v4(target->peer.ip);

	for (int i = 0; i < count; i++) {
		if (!strcmp(host[i].port.name, name) && mroce_ip_is_v4(host[i].port.ip) == v4) {
			target->local = host[i].port;
			return true;
		}
	}
	return FAIL("\"%s\" is no interface with an IPv%d address", name, v4 ? 4 : 6);
}

static unsigned int count_items(const char *list)
{
	unsigned int count = 0;
	char item[ITEM_SIZE];

	while (list && next_item(&list, item, sizeof(item)))
		count++;
	return count;
}

void mroce_target_use_plane(struct mroce_target *target, const struct mroce_netif *plane)
{
	target->local = plane->port.ifindex && mroce_netif_has_address(plane)
				? plane->port
				: (struct metaroce_port){0};
}

/* As the provider pairs them: a plane on the target's subnet, or else the one in its position. */
static void use_planes(struct mroce_targets *targets, const struct mroce_nic *own)
{
	uint16_t paired = 0;
	uint16_t taken = 0;

	for (unsigned int shift = 0; shift < METAROCE_MAX_PORTS; shift++) {
		for (unsigned int i = 0; i < targets->count; i++) {
			unsigned int index = (i + shift) % METAROCE_MAX_PORTS;
			const struct mroce_netif *plane = &own->ports[index];

			if (index >= own->port_count || (paired >> i & 1) || (taken >> index & 1) ||
			    !mroce_ip_same_subnet(plane->port.ip, targets->planes[i].peer.ip,
						  plane->prefix_bits) ||
			    !mroce_netif_has_address(plane))
				continue;
			mroce_target_use_plane(&targets->planes[i], plane);
			paired |= 1U << i;
			taken |= 1U << index;
		}
	}
	for (unsigned int i = 0; i < MROCE_MIN(targets->count, own->port_count); i++) {
		if (!((paired | taken) >> i & 1))
			mroce_target_use_plane(&targets->planes[i], &own->ports[i]);
	}
}

static bool of_one_version(const struct mroce_targets *targets)
{
	for (unsigned int i = 1; i < targets->count; i++) {
		if (mroce_ip_is_v4(targets->planes[i].peer.ip) !=
		    mroce_ip_is_v4(targets->planes[0].peer.ip))
			return false;
	}
	return true;
}

/* complete says that the targets are all the peer's planes, in its order. */
static bool find_ports(struct mroce_targets *targets, const char *interfaces, bool complete,
		       char *reason)
{
	struct mroce_netif *host;
	char name[ITEM_SIZE];
	struct mroce_nic own;
	bool found = true;
	int count;

	if (interfaces && count_items(interfaces) != targets->count)
		return FAIL("name one interface for each of the peer's %u addresses",
			    targets->count);
	count = mroce_netif_list(&host);
	if (count < 0)
		return FAIL("cannot list the interfaces: %s", strerror(-count));
	for (unsigned int i = 0; i < targets->count && found; i++) {
		if (interfaces && next_item(&interfaces, name, sizeof(name)))
			found = use_interface(&targets->planes[i], name, host, count, reason);
		else
			follow_route(&targets->planes[i], host, count);
	}
	free(host);
	if (interfaces || !of_one_version(targets))
		return found;
	mroce_local_planes(mroce_ip_is_v4(targets->planes[0].peer.ip) ? 4 : 6, &own);
	if (complete || own.port_count == targets->count)
		use_planes(targets, &own);
	return true;
}

bool mroce_targets_pair(struct mroce_targets *targets, const struct metaroce_addr *planes,
			unsigned int count, char reason[MROCE_REASON_SIZE])
{
	struct mroce_targets all = {.count = count};

	for (unsigned int i = 0; i < count; i++)
		all.planes[i].peer = planes[i];
	if (!find_ports(&all, NULL, true, reason))
		return false;
	targets->count = 0;
	for (unsigned int i = 0; i < count; i++) {
		if (planes[i].udp_port)
			targets->planes[targets->count++] = all.planes[i];
	}
	return targets->count || FAIL("the peer has no address on any plane");
}

bool mroce_targets_find(struct mroce_targets *targets, char *const *words, int word_count,
			const char *interfaces, unsigned int ip_version,
			char reason[MROCE_REASON_SIZE])
{
	char item[ITEM_SIZE];

	targets->count = 0;
	targets->chosen = interfaces;
	for (int i = 0; i < word_count; i++) {
		for (const char *list = words[i]; next_item(&list, item, sizeof(item));) {
			if (!add_host(targets, item, ip_version, reason))
				return false;
		}
	}
	if (!targets->count)
		return FAIL("name a peer; see --help");
	return find_ports(targets, interfaces, false, reason);
}
