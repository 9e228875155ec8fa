/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Follows the host's interfaces, so that a plane is used whenever it can be. */
#include <errno.h>
#include <string.h>

#include "device/internal.h"
#include "util/log.h"

#define VIRTUAL_LINK_MBPS 100000

uint32_t mroce_planes_mbps(const struct mroce_device *device, unsigned int port)
{
	if (device->settings.link_rate)
		return device->settings.link_rate;
	return device->ports[port].mbps ? device->ports[port].mbps : VIRTUAL_LINK_MBPS;
}

/* Returns whether any address is new. */
static bool note_addresses(struct mroce_device *device)
{
	struct mroce_plane_addrs *addrs = &device->planes.addrs;
	bool changed = false;

	for (unsigned int i = 0; i < device->port_count; i++) {
		const struct mroce_netif *port = &device->ports[i];

		if (!mroce_netif_has_address(port) ||
		    ((addrs->planes >> i & 1) && !memcmp(addrs->ips[i], port->port.ip, 16)))
			continue;
		addrs->planes |= 1U << i;
		memcpy(addrs->ips[i], port->port.ip, 16);
		changed = true;
	}
	return changed;
}

int mroce_planes_open(struct mroce_device *device)
{
	mroce_list_init(&device->planes.unannounced);
	device->planes.announce_at = MROCE_NEVER;
	note_addresses(device);
	return device->planes.addrs.planes ? 0 : -EADDRNOTAVAIL;
}

static bool needs_new_sockets(const struct metaroce_port *old, const struct metaroce_port *new)
{
	return old->ifindex != new->ifindex || old->link_mtu != new->link_mtu ||
	       memcmp(old->ip, new->ip, sizeof(old->ip));
}

/* Has the datapath follow the plane, which then stays down if that fails. */
static void move_datapath(struct mroce_device *device, unsigned int index,
			  struct mroce_netif *plane)
{
	const struct metaroce_port *old = &device->ports[index].port;
	int error;

	if (!needs_new_sockets(old, &plane->port))
		return;
	/* A plug-in cannot be told, and may still work while the address is the same. */
	if (!device->extras) {
		plane->running &= !memcmp(old->ip, plane->port.ip, sizeof(old->ip));
		memcpy(plane->port.ip, old->ip, sizeof(old->ip));
		return;
	}
	error = device->extras->set_port(device->datapath, index, &plane->port);
	if (!error)
		return;
	mroce_device_warn(device, "plane %s cannot be used: %s", plane->port.name,
			  strerror(-error));
	/* So that the next change tries again. */
	plane->port = *old;
	plane->port.ifindex = 0;
	plane->running = false;
}

static void update(struct mroce_device *device, unsigned int index, struct mroce_netif *plane)
{
	struct mroce_port_state state;

	move_datapath(device, index, plane);
	mroce_engine_query_port(device->engine, index, &state);
	/* A plane is drained so that it may be unplugged. */
	if (plane->running != device->ports[index].running && !state.drained)
		mroce_device_warn(device, "link %s is %s", plane->port.name,
				  plane->running ? "up" : "down");
	device->ports[index] = *plane;
	mroce_engine_set_speed(device->engine, index, mroce_planes_mbps(device, index));
	mroce_engine_set_link(device->engine, index, plane->running, device->now);
}

static void follow(struct mroce_device *device)
{
	struct mroce_netif planes[METAROCE_MAX_PORTS];

	memcpy(planes, device->ports, device->port_count * sizeof(*planes));
	if (mroce_netif_follow(planes, device->port_count))
		return;
	for (unsigned int i = 0; i < device->port_count; i++)
		update(device, i, &planes[i]);
	if (note_addresses(device))
		mroce_announce_all(device);
}

void mroce_planes_start(struct mroce_device *device)
{
	for (unsigned int i = 0; i < device->port_count; i++)
		mroce_engine_set_link(device->engine, i, device->ports[i].running, device->now);
	follow(device);
}

void mroce_planes_input(struct mroce_device *device)
{
	unsigned int changes =
		mroce_netif_watch_read(device->thread.netif_fd, device->ports, device->port_count);

	if (changes & MROCE_NETIF_PLANES)
		follow(device);
	if (changes)
		mroce_engine_routes_changed(device->engine);
}
