/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/udp_source.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "datapath/udp_socket.h"
#include "util/clock.h"

#define PORT_END 65536U
#define DYNAMIC_FIRST 49152U
#define EPHEMERAL_FIRST 32768U
/* Most services, and our own endpoints, listen below this. */
#define LOWEST 8192U
/* However many processes run, other programs keep one part in so many of the ephemeral ports. */
#define SPARED_PART 8

/* In order of preference. */
static const struct range {
	uint32_t first;
	uint32_t end;
} ranges[] = {
	/* What §7.1 recommends. It holds 256 pools of 64. */
	{DYNAMIC_FIRST, PORT_END},
	/* Linux gives none of these to a program that asks for any port. */
	{LOWEST, EPHEMERAL_FIRST},
	{EPHEMERAL_FIRST, DYNAMIC_FIRST},
};

static void spare(struct mroce_udp_search *search, unsigned long first, unsigned long last)
{
	for (unsigned long port = first; port <= last && port < PORT_END; port++)
		search->spared[port / 8] |= (uint8_t)(1 << port % 8);
}

/* NOLINTBEGIN(cert-err34-c): the kernel writes these numbers, and they are ports. */
static void spare_ephemeral(struct mroce_udp_search *search)
{
	FILE *file = fopen("/proc/sys/net/ipv4/ip_local_port_range", "re");
	unsigned long first = EPHEMERAL_FIRST;
	unsigned long last = PORT_END - 1;

	if (!file || fscanf(file, "%lu %lu", &first, &last) == 2)
		spare(search, first, first + (last - first) / SPARED_PART);
	if (file)
		fclose(file);
}

/* The administrator's list reads like 8080,9000-9010. */
static void spare_reserved(struct mroce_udp_search *search)
{
	FILE *file = fopen("/proc/sys/net/ipv4/ip_local_reserved_ports", "re");
	unsigned long first;
	unsigned long last;

	if (!file)
		return;
	for (int got; (got = fscanf(file, "%lu-%lu", &first, &last)) > 0; getc(file))
		spare(search, first, got == 2 ? last : first);
	fclose(file);
}
/* NOLINTEND(cert-err34-c) */

void mroce_udp_search_init(struct mroce_udp_search *search, uint32_t count, bool spread)
{
	uint64_t random = mroce_hash(mroce_monotonic() ^ (uint64_t)getpid() << 32);

	*search = (struct mroce_udp_search){.count = count,
					    .block = (uint32_t)(random >> 33),
					    .spread_at = spread ? DYNAMIC_FIRST : 0};
	spare_ephemeral(search);
	spare_reserved(search);
}

/* Tries each block of the current range, starting with the last sender's, to stay adjacent. */
static int bind_in_range(struct mroce_udp_search *search, const struct mroce_udp_port *port, int fd,
			 uint32_t offset)
{
	const struct range *range = &ranges[search->range];
	uint32_t first = (range->first + search->count - 1) / search->count;
	uint32_t blocks = range->end / search->count - first;

	for (uint32_t i = 0; i < blocks; i++, search->block++) {
		uint32_t udp_port = (first + search->block % blocks) * search->count + offset;
		int error;

		if (search->spared[udp_port / 8] >> udp_port % 8 & 1)
			continue;
		error = mroce_udp_bind(port, fd, (uint16_t)udp_port);
		if (error != -EADDRINUSE)
			return error ? error : (int)udp_port;
	}
	return -EADDRINUSE;
}

/* Takes the index-th of evenly spaced dynamic ports, or the next free one. */
static int bind_spread(struct mroce_udp_search *search, const struct mroce_udp_port *port, int fd,
		       uint32_t index)
{
	/* Odd, so that the low bits vary too. */
	uint32_t stride = ((PORT_END - DYNAMIC_FIRST) / (search->count + 1) - 1) | 1;
	int error = -EADDRINUSE;

	search->spread_at = MROCE_MAX(search->spread_at, DYNAMIC_FIRST + index * stride);
	while (error == -EADDRINUSE && search->spread_at < PORT_END)
		error = mroce_udp_bind(port, fd, (uint16_t)search->spread_at++);
	return error ? error : (int)search->spread_at - 1;
}

int mroce_udp_bind_source(struct mroce_udp_search *search, const struct mroce_udp_port *port,
			  int fd, uint32_t index)
{
	/* A pinned pool's extra sender takes a random offset, so that none runs out first. */
	uint32_t offset = index < search->count ? index : mroce_hash(search->block) % search->count;
	int result = search->spread_at ? bind_spread(search, port, fd, index) : -EADDRINUSE;

	for (size_t i = 0; i < MROCE_COUNT(ranges) && result == -EADDRINUSE; i++) {
		if (i)
			search->range = (search->range + 1) % MROCE_COUNT(ranges);
		result = bind_in_range(search, port, fd, offset);
	}
	return result;
}
