/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/conform/datagram.h"

#include <net/ethernet.h>
#include <netinet/in.h>

#include "wire/bytes.h"

#define ETHERTYPE_QINQ 0x88a8
#define UDP_SIZE 8
#define NO_ETHERTYPE 0xff

static const struct link {
	uint16_t type;
	uint8_t header_size;
	uint8_t ethertype_offset;
} links[] = {
	{0, 4, NO_ETHERTYPE},	/* BSD loopback */
	{1, 14, 12},		/* Ethernet */
	{12, 0, NO_ETHERTYPE},	/* raw IP, as libpcap numbers it */
	{101, 0, NO_ETHERTYPE}, /* raw IP */
	{113, 16, 14},		/* Linux cooked */
	{228, 0, NO_ETHERTYPE}, /* raw IPv4 */
	{229, 0, NO_ETHERTYPE}, /* raw IPv6 */
	{276, 20, 0},		/* Linux cooked, version 2 */
};

/* What is left of the frame. */
struct rest {
	const uint8_t *at;
	size_t length;
};

static uint16_t be16_at(const uint8_t *at)
{
	return mroce_get16(&at);
}

static bool skip(struct rest *rest, size_t size)
{
	if (size > rest->length)
		return false;
	rest->at += size;
	rest->length -= size;
	return true;
}

static const struct link *find_link(uint32_t type)
{
	for (size_t i = 0; i < MROCE_COUNT(links); i++) {
		if (links[i].type == type)
			return &links[i];
	}
	return NULL;
}

bool mroce_link_type_known(uint32_t link_type)
{
	return find_link(link_type);
}

static bool skip_link(struct rest *rest, const struct link *link)
{
	const uint8_t *header = rest->at;
	uint16_t ethertype;

	if (!link || !skip(rest, link->header_size))
		return false;
	if (link->ethertype_offset == NO_ETHERTYPE)
		return true;
	ethertype = be16_at(header + link->ethertype_offset);
	while ((ethertype == ETHERTYPE_VLAN || ethertype == ETHERTYPE_QINQ) && skip(rest, 4))
		ethertype = be16_at(rest->at - 2);
	return ethertype == ETHERTYPE_IP || ethertype == ETHERTYPE_IPV6;
}

static bool skip_ipv4(struct rest *rest, struct mroce_datagram *datagram)
{
	const uint8_t *ip = rest->at;
	size_t header_size = (size_t)(ip[0] & 0xf) * 4;

	if (rest->length < 20 || header_size < 20 || ip[9] != IPPROTO_UDP ||
	    (be16_at(ip + 6) & 0x1fff))
		return false;
	datagram->tclass = ip[1];
	datagram->hop_limit = 0;
	mroce_ip_from_v4(datagram->src.ip, ip + 12);
	mroce_ip_from_v4(datagram->dst.ip, ip + 16);
	rest->length = MROCE_MIN(rest->length, be16_at(ip + 2));
	return skip(rest, header_size);
}

static bool skip_ipv6(struct rest *rest, struct mroce_datagram *datagram)
{
	const uint8_t *ip = rest->at;
	uint8_t next;

	if (!skip(rest, 40))
		return false;
	datagram->tclass = (uint8_t)(be16_at(ip) >> 4);
	datagram->hop_limit = ip[7];
	memcpy(datagram->src.ip, ip + 8, 16);
	memcpy(datagram->dst.ip, ip + 24, 16);
	rest->length = MROCE_MIN(rest->length, be16_at(ip + 4));
	for (next = ip[6]; next != IPPROTO_UDP && rest->length >= 8;) {
		const uint8_t *extension = rest->at;
		bool options = next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING ||
			       next == IPPROTO_DSTOPTS;

		if (!options && (next != IPPROTO_FRAGMENT || be16_at(extension + 2) >> 3))
			return false;
		if (!skip(rest, options ? 8 + (size_t)extension[1] * 8 : 8))
			return false;
		next = extension[0];
	}
	return next == IPPROTO_UDP;
}

/* RFC 1071. */
static uint16_t add_bytes(uint64_t sum, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i + 1 < length; i += 2)
		sum += be16_at(bytes + i);
	if (length % 2)
		sum += (uint64_t)bytes[length - 1] << 8;
	while (sum >> 16)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return (uint16_t)sum;
}

/* The 0xffff of a mapped IPv4 address is a zero in this arithmetic. */
static bool checksum_fits(const struct mroce_datagram *datagram, const uint8_t *udp, size_t length)
{
	uint16_t field = be16_at(udp + 6);
	uint16_t pseudo = add_bytes(IPPROTO_UDP + length, datagram->src.ip, 16);

	pseudo = add_bytes(pseudo, datagram->dst.ip, 16);
	return !field || field == pseudo || add_bytes(pseudo, udp, length) == UINT16_MAX;
}

bool mroce_datagram_find(uint32_t link_type, const uint8_t *frame, size_t length,
			 struct mroce_datagram *datagram)
{
	struct rest rest = {frame, length};
	unsigned int version;
	size_t udp_length;

	if (!skip_link(&rest, find_link(link_type)) || !rest.length)
		return false;
	version = rest.at[0] >> 4;
	if (!(version == 4 ? skip_ipv4(&rest, datagram)
			   : version == 6 && skip_ipv6(&rest, datagram)))
		return false;
	if (rest.length < UDP_SIZE || be16_at(rest.at + 4) < UDP_SIZE)
		return false;
	udp_length = be16_at(rest.at + 4);
	datagram->src.udp_port = be16_at(rest.at);
	datagram->dst.udp_port = be16_at(rest.at + 2);
	datagram->incomplete = udp_length > rest.length;
	datagram->bad_checksum =
		!datagram->incomplete && !checksum_fits(datagram, rest.at, udp_length);
	datagram->bytes = rest.at + UDP_SIZE;
	datagram->length = MROCE_MIN(udp_length, rest.length) - UDP_SIZE;
	return true;
}
