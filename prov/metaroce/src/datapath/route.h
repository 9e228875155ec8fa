/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Looks routes up in the kernel's tables. Nothing is sent. */
#ifndef MROCE_ROUTE_H
#define MROCE_ROUTE_H

#include "datapath/netif.h"

struct mnl_socket;

/* Whether a default route for packets from this address leaves by its own interface. */
bool mroce_route_is_default(const struct mroce_netif *netif);
/* Whether ip is an address of this host; false if unknown. */
bool mroce_route_is_local(const uint8_t ip[16]);
/*
 * Finds the gateway to ip, or ip itself; false unless the route leaves by the port's interface.
 * pinned considers only the routes through that interface.
 */
bool mroce_route_next_hop(struct mnl_socket *socket, const struct metaroce_port *port, bool pinned,
			  const uint8_t ip[16], uint8_t next_hop[16]);
/*
 * The kernel's MTU from a plane to ip: the least of the link's, the route's and what ICMP has
 * reported; 0 if unknown. For an address of this host, the link is loopback.
 */
uint32_t mroce_netif_route_mtu(const struct mroce_netif *plane, const uint8_t ip[16]);

#endif
