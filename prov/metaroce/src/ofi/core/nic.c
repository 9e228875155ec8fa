/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/nic.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/*
 * aws-ofi-nccl counts the entries of the first one's fabric as its NICs, so devices that cannot
 * reach one another's peers are on different fabrics.
 */
const char *mroce_netdev_fabric(const struct mroce_nic *nic)
{
	const struct mroce_netif *first = mroce_nic_first(nic);

	if (first->loopback && first->reach == MROCE_REACH_HOST)
		return "metaroce-loopback";
	return mroce_ip_is_v4(first->port.ip) ? "metaroce-ipv4" : "metaroce-ipv6";
}

void mroce_netdev_name(const struct mroce_nic *nic, uint16_t udp_port, struct mroce_name *name)
{
	struct metaroce_addr addr = {.udp_port = udp_port};
	const struct mroce_netif *first = mroce_nic_first(nic);

	memcpy(addr.ip, first->port.ip, sizeof(addr.ip));
	mroce_name_init(name, &addr);
	for (const struct mroce_netif *plane = first + 1; plane < nic->ports + nic->port_count;
	     plane++) {
		if (mroce_netif_has_address(plane))
			mroce_name_add(name, plane->port.ip);
	}
}

/* Connecting a UDP socket looks the route up, and sends nothing. */
bool mroce_netdev_route(const struct mroce_name *destination, struct mroce_name *source)
{
	struct sockaddr_storage storage;
	struct sockaddr *address = (struct sockaddr *)&storage;
	struct metaroce_addr addr;
	socklen_t size;
	bool found;
	int fd;

	mroce_name_addr(destination, 0, &addr);
	size = (socklen_t)mroce_addr_to_sockaddr(&addr, &storage);
	fd = socket(storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return false;
	found = !connect(fd, address, size) && !getsockname(fd, address, &size) &&
		!mroce_addr_from_sockaddr(&addr, address);
	close(fd);
	if (found)
		mroce_name_init(source, &addr);
	return found;
}
