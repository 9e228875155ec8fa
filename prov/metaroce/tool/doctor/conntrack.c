/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Checks whether connection tracking records our packets. Its rules and its table are for root to
 * read, so this sends datagrams like ours to a socket of its own, and watches the table's size.
 */
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "tool/doctor/doctor.h"
#include "tool/doctor/kernel.h"
#include "util/clock.h"
#include "wire/packet.h"

#define TABLE "/proc/sys/net/netfilter/nf_conntrack_"
#define DYNAMIC_FIRST 49152U
#define DYNAMIC_COUNT 16384U
/* Enough to stand out from the entries that come and go in the millisecond that they take. */
#define PROBES 32
#define PORT_TRIES 1024
/* The listening ports that the remedy covers, unless there are more ranks. */
#define LISTENING_PORTS 1024

/* Returns a socket on the first free port from *addr's, which it updates; or -1. */
static int open_from(struct metaroce_addr *addr)
{
	int fd =
		socket(mroce_ip_is_v4(addr->ip) ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_storage storage;

	for (int i = 0; fd >= 0 && i < PORT_TRIES && addr->udp_port; i++, addr->udp_port++) {
		socklen_t size = (socklen_t)mroce_addr_to_sockaddr(addr, &storage);

		if (!bind(fd, (struct sockaddr *)&storage, size))
			return fd;
	}
	if (fd >= 0)
		close(fd);
	return -1;
}

static void send_probes(const struct metaroce_addr *to)
{
	struct sockaddr_storage storage;
	socklen_t size = (socklen_t)mroce_addr_to_sockaddr(to, &storage);
	/* Not the ports of the last run, whose entries may still be there. */
	uint64_t random = mroce_monotonic();

	for (int i = 0; i < PROBES; i++) {
		struct metaroce_addr from = *to;
		int fd;

		from.udp_port = (uint16_t)(DYNAMIC_FIRST + mroce_random(&random) % DYNAMIC_COUNT);
		fd = open_from(&from);
		if (fd < 0)
			continue;
		sendto(fd, "", 0, MSG_DONTWAIT, (struct sockaddr *)&storage, size);
		close(fd);
	}
}

/* A table that is full cannot grow, and tracks all the same. */
static bool is_tracked(const struct mroce_netif *netif, uint32_t udp_port, long size)
{
	struct metaroce_addr addr = {.udp_port = (uint16_t)udp_port};
	long before;
	long after;
	int fd;

	memcpy(addr.ip, netif->port.ip, sizeof(addr.ip));
	fd = open_from(&addr);
	if (fd < 0)
		return false;
	before = mroce_kernel_number(TABLE "count");
	send_probes(&addr);
	after = mroce_kernel_number(TABLE "count");
	close(fd);
	return after - before >= PROBES / 2 || after >= size;
}

void mroce_doctor_check_conntrack(struct mroce_doctor *doctor, const struct mroce_netif *netif,
				  uint32_t flows)
{
	uint32_t first = doctor->settings.port ? doctor->settings.port : MROCE_UDP_PORT;
	uint32_t last =
		MROCE_MIN(first + MROCE_MAX(doctor->ranks, LISTENING_PORTS) - 1, UINT16_MAX);
	long size = mroce_kernel_number(TABLE "max");
	/* No reply goes to a source port, so each direction has entries of its own. */
	long entries = 2L * flows;

	if (size <= 0 || !is_tracked(netif, first, size))
		return;
	mroce_doctor_say(
		doctor, MROCE_VERDICT_WARN, "conntrack",
		mroce_doctor_remedy("nft 'table inet metaroce { "
				    "chain in { type filter hook prerouting priority raw; udp "
				    "dport %u-%u notrack; }; "
				    "chain out { type filter hook output priority raw; udp dport "
				    "%u-%u notrack; }; }'",
				    first, last, first, last),
		"conntrack records these packets: a busy pair of endpoints takes up to %ld "
		"entries, "
		"so %ld pairs fill the table (nf_conntrack_max is %ld, with %ld in use), and then "
		"the host drops new flows",
		entries, size / entries, size, mroce_kernel_number(TABLE "count"));
}
