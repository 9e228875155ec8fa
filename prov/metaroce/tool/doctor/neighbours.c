/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that the kernel's table of neighbours holds all the hosts on this one's subnets. */
#include <stdlib.h>
#include <string.h>

#include "tool/doctor/doctor.h"
#include "tool/doctor/kernel.h"

/* Twice this is the most that a remedy proposes. */
#define HOSTS_MAX (1L << 16)

/* Sums the last column, table_fulls, over the processors. A container does not see the file. */
static unsigned long count_overflows(const char *path)
{
	FILE *file = fopen(path, "re");
	char line[MROCE_KERNEL_LINE_SIZE];
	unsigned long sum = 0;

	if (!file)
		return 0;
	while (fgets(line, sizeof(line), file)) {
		const char *column = strrchr(line, ' ');

		sum += column ? strtoul(column, NULL, 16) : 0;
	}
	fclose(file);
	return sum;
}

/* The other hosts that its subnet has room for. An IPv6 subnet's size says nothing. */
static long count_hosts(const struct mroce_netif *netif)
{
	unsigned int bits = 128 - netif->prefix_bits;

	return mroce_ip_is_v4(netif->port.ip) && bits > 1 ? (1L << MROCE_MIN(bits, 30)) - 3 : 0;
}

static void check_table(struct mroce_doctor *doctor, bool v4, long hosts)
{
	const char *family = v4 ? "ipv4" : "ipv6";
	long limit = mroce_kernel_number("/proc/sys/net/%s/neigh/default/gc_thresh3", family);
	unsigned long overflows =
		count_overflows(v4 ? "/proc/net/stat/arp_cache" : "/proc/net/stat/ndisc_cache");
	long wanted = MROCE_MAX(MROCE_MIN(hosts, HOSTS_MAX), limit);
	const char *remedy =
		mroce_doctor_remedy("sysctl -w net.%s.neigh.default.gc_thresh{2=%ld,3=%ld}", family,
				    wanted, 2 * wanted);

	if (limit < 0 || limit >= HOSTS_MAX)
		return;
	if (hosts > limit)
		mroce_doctor_say(
			doctor, MROCE_VERDICT_WARN, "neighbour", remedy,
			"net.%s.neigh.default.gc_thresh3 is %ld, and the subnets have room "
			"for %ld hosts; sends fail once a job has more neighbours",
			family, limit, hosts);
	else if (overflows)
		mroce_doctor_say(doctor, MROCE_VERDICT_WARN, "neighbour", remedy,
				 "net.%s.neigh.default.gc_thresh3 is %ld, and the table has been "
				 "full %lu times since boot; sends to new neighbours fail then",
				 family, limit, overflows);
}

void mroce_doctor_check_neighbours(struct mroce_doctor *doctor, const struct mroce_nic *nics,
				   int count)
{
	/* By whether they are of IPv4. */
	bool used[2] = {false};
	long hosts[2] = {0};

	for (const struct mroce_nic *nic = nics; nic < nics + count; nic++) {
		for (const struct mroce_netif *netif = nic->ports;
		     netif < nic->ports + nic->port_count; netif++) {
			bool v4 = mroce_ip_is_v4(netif->port.ip);

			if (netif->loopback || !mroce_netif_has_address(netif))
				continue;
			used[v4] = true;
			hosts[v4] += count_hosts(netif);
		}
	}
	for (int v4 = 1; v4 >= 0; v4--) {
		if (used[v4])
			check_table(doctor, v4, hosts[v4]);
	}
}
