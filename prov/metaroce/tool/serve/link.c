/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/serve/link.h"

#include <arpa/inet.h>
#include <string.h>

#include "util/quantity.h"
#include "wire/packet.h"

static bool parse_ip(uint8_t ip[16], const char *text, size_t length)
{
	char copy[INET6_ADDRSTRLEN];
	struct in_addr v4;

	if (length >= sizeof(copy))
		return false;
	memcpy(copy, text, length);
	copy[length] = '\0';
	if (inet_pton(AF_INET, copy, &v4) != 1)
		return inet_pton(AF_INET6, copy, ip) == 1;
	mroce_ip_from_v4(ip, &v4);
	return true;
}

/* IP, IPv4:PORT, [IPv6] or [IPv6]:PORT. */
static bool parse_address(struct metaroce_addr *addr, const char *text)
{
	bool brackets = text[0] == '[';
	const char *end = strchr(text, brackets ? ']' : ':');
	uint64_t port = MROCE_UDP_PORT;

	if (!parse_ip(addr->ip, text, strlen(text))) {
		if (!end || !parse_ip(addr->ip, text + brackets, (size_t)(end - text) - brackets))
			return false;
		end += brackets;
		if (*end && (*end != ':' || !mroce_parse_number(end + 1, &port)))
			return false;
	}
	addr->udp_port = (uint16_t)port;
	return port <= UINT16_MAX;
}

static bool is_wildcard(const uint8_t ip[16])
{
	static const uint8_t zeros[16];

	return mroce_ip_is_v4(ip) ? !memcmp(ip + 12, zeros, 4) : !memcmp(ip, zeros, 16);
}

static const char *take_address(const char *text, struct metaroce_addr *addr)
{
	if (!parse_address(addr, text))
		return "IP:PORT or [IPv6]:PORT";
	return is_wildcard(addr->ip) ? "one address, not the wildcard" : NULL;
}

static const char *take_qp(const char *text, uint32_t *qp)
{
	return mroce_cli_number(text, 1, UINT32_MAX, qp) ? NULL : "a number from 1 to 4294967295";
}

static const char *take_number(const char *text, uint32_t *number)
{
	return mroce_cli_number(text, 0, UINT32_MAX, number) ? NULL
							     : "a number from 0 to 4294967295";
}

static const char *take_mtu(const char *text, uint32_t *mtu)
{
	if (mroce_cli_number(text, MROCE_MTU_MIN, MROCE_MTU_MAX, mtu) &&
	    mroce_mtu_is_standard(*mtu))
		return NULL;
	return "1024, 2048, 4096 or 8192";
}

const char *mroce_static_link_take(struct mroce_static_link *link, int option, const char *value)
{
	link->given |= (unsigned int)option;
	switch (option) {
	case MROCE_OPTION_BIND:
		return take_address(value, &link->bind);
	case MROCE_OPTION_PEER:
		return take_address(value, &link->peer);
	case MROCE_OPTION_QP:
		return take_qp(value, &link->qp);
	case MROCE_OPTION_PEER_QP:
		return take_number(value, &link->peer_qp);
	case MROCE_OPTION_PSN:
		return take_number(value, &link->psn);
	case MROCE_OPTION_PEER_PSN:
		return take_number(value, &link->peer_psn);
	default:
		return take_mtu(value, &link->mtu);
	}
}

bool mroce_static_link_complete(const struct mroce_static_link *link, const char *command)
{
	static const struct option options[] = {MROCE_LINK_OPTIONS};

	for (const struct option *option = options; option->val != MROCE_OPTION_PSN; option++) {
		if (!(link->given & (unsigned int)option->val))
			return mroce_complain(command, "--%s is missing; see --help", option->name);
	}
	if (!link->bind.udp_port || !link->peer.udp_port)
		return mroce_complain(command, "--bind and --peer take ports from 1 to 65535");
	if (mroce_ip_is_v4(link->bind.ip) != mroce_ip_is_v4(link->peer.ip))
		return mroce_complain(command, "--bind and --peer must be of one IP version");
	if (!memcmp(&link->bind, &link->peer, sizeof(link->bind)))
		return mroce_complain(command, "--bind and --peer must differ");
	return true;
}
