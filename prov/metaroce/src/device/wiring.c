/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Which of the peer's addresses each of our ports can reach (§7.5.2). Ports on one subnet are
 * paired, as when hosts are cabled to each other; the others pair by position, as planes do.
 * A wrong guess only looks like a dead plane.
 */
#include <string.h>

#include "device/internal.h"

struct wiring {
	const uint8_t (*ips)[16];
	unsigned int count;
	uint16_t taken;
	struct mroce_qp_peer *peer;
};

static void pair(struct wiring *wiring, unsigned int local, unsigned int remote)
{
	if (remote >= wiring->count || (wiring->peer->ports >> local & 1) ||
	    (wiring->taken >> remote & 1))
		return;
	wiring->taken |= 1U << remote;
	wiring->peer->ports |= 1U << local;
	wiring->peer->wiring[local].remote_port = (uint8_t)remote;
	memcpy(wiring->peer->wiring[local].ip, wiring->ips[remote], 16);
}

static void pair_on_link(struct wiring *wiring, const struct mroce_netif *port, unsigned int local)
{
	/* From its own position on, so that planes in one subnet still pair in order. */
	for (unsigned int i = 0; i < wiring->count; i++) {
		unsigned int remote = (local + i) % wiring->count;

		if (mroce_ip_same_subnet(port->port.ip, wiring->ips[remote], port->prefix_bits))
			pair(wiring, local, remote);
	}
}

void mroce_wiring_build(const struct mroce_device *device, const uint8_t (*ips)[16],
			unsigned int count, const struct metaroce_arrival *arrival,
			struct mroce_qp_peer *peer)
{
	struct wiring wiring = {.ips = ips, .count = count, .peer = peer};

	peer->ports = 0;
	for (unsigned int i = 0; arrival && i < count; i++) {
		if (!memcmp(ips[i], arrival->src.ip, 16))
			pair(&wiring, arrival->port, i);
	}
	for (unsigned int port = 0; port < device->port_count; port++)
		pair_on_link(&wiring, &device->ports[port], port);
	for (unsigned int port = 0; port < device->port_count; port++)
		pair(&wiring, port, port);
}
