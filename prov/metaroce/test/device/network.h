/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Real devices on virtual time and with no socket or thread. While the network is on, the linker's
 * wrappers give each device that opens this datapath, this clock and repeatable random numbers.
 */
#ifndef MROCE_TEST_NETWORK_H
#define MROCE_TEST_NETWORK_H

#include "device/device.h"
#include "util/list.h"

struct network_packet {
	struct mroce_list link;
	struct metaroce_addr dst;
	/* src.udp_port is the entropy. */
	struct metaroce_arrival arrival;
	uint8_t bytes[];
};

struct network {
	bool on;
	uint64_t now;
	uint64_t random;
	/* Sent, and waiting for the caller's verdict. */
	struct mroce_list wire;
	struct mroce_list hosts;
	/* A packet to a closed port draws an ICMP error. */
	bool icmp;
	bool send_fails;
	/* What the hosts' routes say, and a router's link that answers longer packets by ICMP; or
	 * 0. */
	uint32_t route_mtu;
	uint32_t router_mtu;
};

extern struct network network;

void network_start(void);
/* Its devices must be closed. */
void network_stop(void);
/* The packet that many from the head of the wire, or NULL. */
struct network_packet *network_peek(size_t index);
/* Puts a packet on the wire. */
struct network_packet *network_add(const struct metaroce_addr *src, const struct metaroce_addr *dst,
				   const uint8_t *bytes, size_t length);
/* Each takes the packet off the wire. */
void network_deliver(struct network_packet *packet);
void network_drop(struct network_packet *packet);
/* Gives a plane of the device a link and an address. */
void network_set_plane(struct mroce_device *device, unsigned int plane, const uint8_t ip[16]);
/* Tells the device that network.route_mtu has changed. */
void network_reroute(struct mroce_device *device);

#endif
