/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/address.h"

#include <netdb.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ofi/core/limits.h"
#include "util/quantity.h"

#define SCHEME "fi_sockaddr"

static int read_sockaddr(const void *address, size_t size, struct mroce_name *name)
{
	struct sockaddr_storage aligned;
	struct metaroce_addr addr;
	size_t length;

	memcpy(&aligned.ss_family, address, sizeof(aligned.ss_family));
	if (aligned.ss_family != AF_INET && aligned.ss_family != AF_INET6)
		return -FI_EINVAL;
	length = aligned.ss_family == AF_INET ? sizeof(struct sockaddr_in)
					      : sizeof(struct sockaddr_in6);
	if (size < length)
		return -FI_EINVAL;
	memcpy(&aligned, address, length);
	mroce_addr_from_sockaddr(&addr, (const struct sockaddr *)&aligned);
	mroce_name_init(name, &addr);
	return (int)length;
}

int mroce_address_read(const void *address, size_t size, struct mroce_name *name)
{
	if (!address || size < sizeof(struct sockaddr_in))
		return -FI_EINVAL;
	if (*(const uint8_t *)address != MROCE_NAME_MAGIC)
		return read_sockaddr(address, size, name);
	if (size < sizeof(*name))
		return -FI_EINVAL;
	memcpy(name, address, sizeof(*name));
	return mroce_name_valid(name) ? (int)sizeof(*name) : -FI_EINVAL;
}

int mroce_address_write(uint32_t format, const struct mroce_name *name, void *address, size_t *size)
{
	struct sockaddr_storage socket_address;
	const void *bytes = name;
	size_t room = address ? *size : 0;

	*size = sizeof(*name);
	if (mroce_format_is_either_ip(format) || format == FI_SOCKADDR_IN ||
	    format == FI_SOCKADDR_IN6) {
		struct metaroce_addr addr;

		mroce_name_addr(name, 0, &addr);
		*size = mroce_addr_to_sockaddr(&addr, &socket_address);
		bytes = &socket_address;
	}
	if (room)
		memcpy(address, bytes, MROCE_MIN(room, *size));
	return room < *size ? -FI_ETOOSMALL : 0;
}

int mroce_address_replace(uint32_t format, const struct mroce_name *name, void **address,
			  size_t *size)
{
	void *copy = malloc(sizeof(*name));

	if (!copy)
		return -FI_ENOMEM;
	free(*address);
	*address = copy;
	*size = sizeof(*name);
	return mroce_address_write(format, name, copy, size);
}

void mroce_address_text(const struct mroce_name *name, char text[MROCE_ADDRESS_MAX])
{
	char addr[MROCE_ADDR_TEXT_SIZE];

	snprintf(text, MROCE_ADDRESS_MAX, SCHEME "_in%s://%s", name->ip_version == 4 ? "" : "6",
		 mroce_name_text(name, addr));
}

bool mroce_address_wild(const struct mroce_name *name)
{
	static const uint8_t zeros[16];

	return !memcmp(name->ips, zeros, name->ip_version == 4 ? 4 : sizeof(zeros));
}

static int resolve(const char *node, const char *service, uint64_t flags, unsigned int ip_version,
		   struct mroce_name *name)
{
	struct addrinfo hints = {.ai_socktype = SOCK_DGRAM};
	const struct addrinfo *best;
	struct addrinfo *list;
	uint64_t port;
	int ret;

	/* getaddrinfo would take it modulo 65536. */
	if (service && mroce_parse_number(service, &port) && port > UINT16_MAX)
		return -FI_EINVAL;
	if (ip_version)
		hints.ai_family = ip_version == 4 ? AF_INET : AF_INET6;
	hints.ai_flags = (flags & FI_SOURCE ? AI_PASSIVE : 0) |
			 (flags & FI_NUMERICHOST ? AI_NUMERICHOST : 0);
	ret = getaddrinfo(node, service, &hints, &list);
	if (ret)
		return ret == EAI_MEMORY ? -FI_ENOMEM : -FI_EADDRNOTAVAIL;
	best = list;
	for (const struct addrinfo *other = list->ai_next; other; other = other->ai_next)
		if (best->ai_family != AF_INET && other->ai_family == AF_INET)
			best = other;
	ret = mroce_address_read(best->ai_addr, best->ai_addrlen, name);
	freeaddrinfo(list);
	return MROCE_MIN(ret, 0);
}

/* text is "HOST", "HOST:PORT", "[HOST]:PORT" or ":PORT", and is cut up in place. */
static int resolve_text(char *text, uint64_t flags, unsigned int ip_version,
			struct mroce_name *name)
{
	char *host = text;
	char *port;

	if (*host == '[') {
		text = strchr(++host, ']');
		if (!text)
			return -FI_EINVAL;
		*text++ = '\0';
	}
	port = strchr(text, ':');
	/* More than one colon: a bare IPv6 address. */
	if (port && strchr(port + 1, ':'))
		port = NULL;
	if (port)
		*port++ = '\0';
	return resolve(*host ? host : NULL, port, flags, ip_version, name);
}

int mroce_address_resolve(const char *node, const char *service, uint64_t flags,
			  unsigned int ip_version, struct mroce_name *name)
{
	const char *rest = node ? strstr(node, "://") : NULL;
	char text[NI_MAXHOST];

	if (!rest)
		return resolve(node, service, flags, ip_version, name);
	if (service || strncmp(node, SCHEME, strlen(SCHEME)) != 0 ||
	    !mroce_parse_text(rest + strlen("://"), text, sizeof(text)))
		return -FI_EINVAL;
	return resolve_text(text, flags, ip_version, name);
}

struct mroce_name mroce_info_source(const struct fi_info *info)
{
	struct mroce_name name;

	return mroce_address_read(info->src_addr, info->src_addrlen, &name) < 0
		       ? (struct mroce_name){0}
		       : name;
}
