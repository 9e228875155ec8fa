/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "device/planes.h"

#include <string.h>

#include "conn/wiring.h"
#include "datapath/netif_follow.h"
#include "device/state.h"
#include "util/log.h"

#define VIRTUAL_LINK_MBPS 100000

uint32_t mroce_planes_mbps(const struct mroce_device *device, unsigned int plane)
{
	if (device->settings.link_rate)
		return device->settings.link_rate;
	return device->netifs[plane].mbps ? device->netifs[plane].mbps : VIRTUAL_LINK_MBPS;
}

uint32_t mroce_device_mtu(const struct mroce_netif *ports, unsigned int count, uint64_t limit)
{
	uint32_t mtu = limit ? (uint32_t)limit : MROCE_MTU_MAX;

	/* A plane that has yet to join may not have been given its MTU either. */
	for (unsigned int i = 0; i < count; i++) {
		if (mroce_netif_has_address(&ports[i]) && ports[i].port.link_mtu)
			mtu = mroce_mtu_within(mtu, ports[i].port.link_mtu, ports[i].port.ip);
	}
	return mtu;
}

bool mroce_planes_describe(struct mroce_device *device)
{
	struct mroce_planes *planes = &device->planes;
	struct mroce_plane_addrs *addrs = &planes->addrs;
	struct mroce_plane_addrs before = *addrs;
	bool changed = false;

	planes->mtu = mroce_device_mtu(device->netifs, planes->count, 0);
	planes->running = 0;
	for (unsigned int i = 0; i < planes->count; i++) {
		const struct mroce_netif *netif = &device->netifs[i];

		planes->names[i] = netif->port.name;
		planes->prefix_bits[i] = netif->prefix_bits;
		planes->running |= (unsigned int)netif->running << i;
		if (!mroce_netif_has_address(netif) ||
		    ((addrs->planes >> i & 1) && !memcmp(addrs->ips[i], netif->port.ip, 16)))
			continue;
		addrs->planes |= 1U << i;
		memcpy(addrs->ips[i], netif->port.ip, 16);
		planes->former = before;
		changed = true;
	}
	return changed;
}

static bool needs_new_sockets(const struct metaroce_port *old, const struct metaroce_port *new)
{
	return old->ifindex != new->ifindex || old->link_mtu != new->link_mtu ||
	       memcmp(old->ip, new->ip, sizeof(old->ip)) != 0;
}

/* Has the datapath follow the plane, which then stays down if that fails. */
static void move_datapath(struct mroce_device *device, unsigned int index,
			  struct mroce_netif *plane)
{
	const struct metaroce_port *old = &device->netifs[index].port;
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
	mroce_warn_limited(&device->log, device->now, "plane %s cannot be used: %s",
			   plane->port.name, strerror(-error));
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
	if (plane->running != device->netifs[index].running && !state.drained)
		mroce_warn_limited(&device->log, device->now, "link %s is %s", plane->port.name,
				   plane->running ? "up" : "down");
	device->netifs[index] = *plane;
	mroce_engine_set_speed(device->engine, index, mroce_planes_mbps(device, index));
	mroce_engine_set_link(device->engine, index, plane->running, device->now);
}

static void follow(struct mroce_device *device)
{
	struct mroce_netif planes[METAROCE_MAX_PORTS];

	memcpy(planes, device->netifs, device->planes.count * sizeof(*planes));
	if (mroce_netif_follow(planes, device->planes.count))
		return;
	for (unsigned int i = 0; i < device->planes.count; i++)
		update(device, i, &planes[i]);
	if (mroce_planes_describe(device))
		mroce_announce_all(&device->manager);
}

void mroce_planes_start(struct mroce_device *device)
{
	for (unsigned int i = 0; i < device->planes.count; i++)
		mroce_engine_set_link(device->engine, i, device->netifs[i].running, device->now);
	follow(device);
}

void mroce_planes_input(struct mroce_device *device)
{
	unsigned int changes = mroce_netif_watch_read(device->thread.netif_fd, device->netifs,
						      device->planes.count);

	if (changes & MROCE_NETIF_PLANES)
		follow(device);
	if (changes)
		mroce_engine_routes_changed(device->engine);
}
