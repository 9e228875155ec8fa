/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/addr.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

static const uint8_t v4_prefix[12] = {[10] = 0xff, [11] = 0xff};

bool mroce_ip_is_v4(const uint8_t ip[16])
{
	return !memcmp(ip, v4_prefix, sizeof(v4_prefix));
}

bool mroce_ip_is_link_local(const uint8_t ip[16])
{
	if (mroce_ip_is_v4(ip))
		return ip[12] == 169 && ip[13] == 254;
	return ip[0] == 0xfe && (ip[1] & 0xc0) == 0x80;
}

uint32_t mroce_ip_overhead(const uint8_t ip[16])
{
	return (mroce_ip_is_v4(ip) ? 20 : 40) + 8;
}

void mroce_ip_from_v4(uint8_t ip[16], const void *v4)
{
	memcpy(ip, v4_prefix, sizeof(v4_prefix));
	memcpy(ip + sizeof(v4_prefix), v4, 4);
}

bool mroce_ip_same_subnet(const uint8_t a[16], const uint8_t b[16], unsigned int prefix_bits)
{
	unsigned int bytes = prefix_bits / 8;
	unsigned int bits = prefix_bits % 8;

	return !memcmp(a, b, bytes) && (!bits || !((a[bytes] ^ b[bytes]) >> (8 - bits)));
}

int mroce_addr_from_sockaddr(struct metaroce_addr *addr, const struct sockaddr *from)
{
	const struct sockaddr_in *in = (const void *)from;
	const struct sockaddr_in6 *in6 = (const void *)from;

	if (from->sa_family == AF_INET) {
		mroce_ip_from_v4(addr->ip, &in->sin_addr);
		addr->udp_port = ntohs(in->sin_port);
	} else if (from->sa_family == AF_INET6) {
		memcpy(addr->ip, &in6->sin6_addr, sizeof(addr->ip));
		addr->udp_port = ntohs(in6->sin6_port);
	} else {
		return -EAFNOSUPPORT;
	}
	return 0;
}

size_t mroce_addr_to_sockaddr(const struct metaroce_addr *addr, struct sockaddr_storage *to)
{
	struct sockaddr_in in = {.sin_family = AF_INET, .sin_port = htons(addr->udp_port)};
	struct sockaddr_in6 in6 = {.sin6_family = AF_INET6, .sin6_port = in.sin_port};

	if (mroce_ip_is_v4(addr->ip)) {
		memcpy(&in.sin_addr, addr->ip + sizeof(v4_prefix), sizeof(in.sin_addr));
		memcpy(to, &in, sizeof(in));
		return sizeof(in);
	}
	memcpy(&in6.sin6_addr, addr->ip, sizeof(addr->ip));
	memcpy(to, &in6, sizeof(in6));
	return sizeof(in6);
}

const char *mroce_addr_text(const struct metaroce_addr *addr, char text[MROCE_ADDR_TEXT_SIZE])
{
	bool v4 = mroce_ip_is_v4(addr->ip);
	char ip[INET6_ADDRSTRLEN];

	inet_ntop(v4 ? AF_INET : AF_INET6, addr->ip + (v4 ? sizeof(v4_prefix) : 0), ip, sizeof(ip));
	if (addr->udp_port)
		snprintf(text, MROCE_ADDR_TEXT_SIZE, v4 ? "%s:%u" : "[%s]:%u", ip, addr->udp_port);
	else
		snprintf(text, MROCE_ADDR_TEXT_SIZE, "%s", ip);
	return text;
}
