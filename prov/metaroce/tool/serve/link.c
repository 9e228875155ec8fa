/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/serve/link.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "util/quantity.h"
#include "wire/packet.h"

bool mroce_complain(const char *command, const char *format, ...)
{
	va_list arguments;

	fprintf(stderr, "metaroce %s: ", command);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	return false;
}

bool mroce_option_in_range(const char *command, const char *name, const char *text, uint64_t low,
			   uint64_t high, uint64_t *value)
{
	if (mroce_parse_number(text, value) && *value >= low && *value <= high)
		return true;
	return mroce_complain(command,
			      "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not \"%s\"",
			      name, low, high, text);
}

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

static bool take_address(const char *command, const char *name, struct metaroce_addr *addr)
{
	if (!parse_address(addr, optarg))
		return mroce_complain(command, "--%s takes IP:PORT or [IPv6]:PORT, not \"%s\"",
				      name, optarg);
	if (is_wildcard(addr->ip))
		return mroce_complain(command, "--%s takes one address, not the wildcard \"%s\"",
				      name, optarg);
	return true;
}

static bool take_word(const char *command, const char *name, uint32_t low, uint32_t *word)
{
	uint64_t value;

	if (!mroce_option_in_range(command, name, optarg, low, UINT32_MAX, &value))
		return false;
	*word = (uint32_t)value;
	return true;
}

static bool take_mtu(const char *command, uint32_t *mtu)
{
	uint64_t value;

	if (!mroce_parse_bytes(optarg, &value) || value < MROCE_MTU_MIN || value > MROCE_MTU_MAX ||
	    (value & (value - 1)))
		return mroce_complain(command, "--mtu takes 1024, 2048, 4096 or 8192, not \"%s\"",
				      optarg);
	*mtu = (uint32_t)value;
	return true;
}

bool mroce_static_link_option(struct mroce_static_link *link, int option, char **argv)
{
	const char *command = argv[0];

	link->given |= (unsigned int)option;
	switch (option) {
	case MROCE_OPTION_BIND:
		return take_address(command, "bind", &link->bind);
	case MROCE_OPTION_PEER:
		return take_address(command, "peer", &link->peer);
	case MROCE_OPTION_QP:
		return take_word(command, "qp", 1, &link->qp);
	case MROCE_OPTION_PEER_QP:
		return take_word(command, "peer-qp", 1, &link->peer_qp);
	case MROCE_OPTION_PSN:
		return take_word(command, "psn", 0, &link->psn);
	case MROCE_OPTION_PEER_PSN:
		return take_word(command, "peer-psn", 0, &link->peer_psn);
	case MROCE_OPTION_MTU:
		return take_mtu(command, &link->mtu);
	case ':':
		return mroce_complain(command, "%s needs a value", argv[optind - 1]);
	default:
		if (optopt > ' ' && optopt <= '~' && strncmp(argv[optind - 1], "--", 2) != 0)
			return mroce_complain(command, "-%c is not an option; see --help", optopt);
		return mroce_complain(command, "%s is not an option; see --help", argv[optind - 1]);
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
