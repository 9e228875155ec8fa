/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/device/network.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include "device/internal.h"
#include "util/iov.h"

#define LISTENERS 8

struct host {
	struct mroce_list link;
	uint8_t ips[METAROCE_MAX_PORTS][16];
	unsigned int port_count;
	uint16_t listening[LISTENERS];
	struct mroce_list inbox;
	/* The arrivals of the latest receive point into these. */
	struct mroce_list lent;
	struct metaroce_bounce bounce;
};

struct network network;

void network_start(void)
{
	network = (struct network){.on = true, .now = 100 * MROCE_S};
	mroce_list_init(&network.wire);
	mroce_list_init(&network.hosts);
}

static void drop_all(struct mroce_list *list)
{
	mroce_list_for_each (list, packet, struct network_packet, link)
		free(packet);
	mroce_list_init(list);
}

void network_stop(void)
{
	drop_all(&network.wire);
	network.on = false;
}

struct network_packet *network_peek(size_t index)
{
	mroce_list_for_each (&network.wire, packet, struct network_packet, link) {
		if (!index--)
			return packet;
	}
	return NULL;
}

struct network_packet *network_add(const struct metaroce_addr *src, const struct metaroce_addr *dst,
				   const uint8_t *bytes, size_t length)
{
	struct network_packet *packet = malloc(sizeof(*packet) + length);

	if (!packet)
		abort();
	packet->dst = *dst;
	packet->arrival = (struct metaroce_arrival){.src = *src,
						    .udp_port = dst->udp_port,
						    .segment_size = (uint32_t)length,
						    .length = (uint32_t)length,
						    .data = packet->bytes};
	memcpy(packet->bytes, bytes, length);
	mroce_list_append(&network.wire, &packet->link);
	return packet;
}

void network_drop(struct network_packet *packet)
{
	mroce_list_remove(&packet->link);
	free(packet);
}

static uint16_t *slot_of(struct host *host, uint16_t udp_port)
{
	for (size_t i = 0; i < LISTENERS; i++) {
		if (host->listening[i] == udp_port)
			return &host->listening[i];
	}
	return NULL;
}

/* The host with this address that listens on the UDP port, unless that is 0. */
static struct host *host_at(const uint8_t ip[16], uint16_t udp_port, uint8_t *port)
{
	mroce_list_for_each (&network.hosts, host, struct host, link) {
		for (*port = 0; *port < host->port_count; ++*port) {
			if (!memcmp(host->ips[*port], ip, 16) &&
			    (!udp_port || slot_of(host, udp_port)))
				return host;
		}
	}
	return NULL;
}

static void bounce(const struct network_packet *packet, int cause)
{
	struct metaroce_bounce error = {
		.dst = packet->dst,
		.error = cause,
		.path_mtu = network.router_mtu,
		.quoted_length = MROCE_MIN(packet->arrival.length, sizeof(error.quoted))};
	struct host *sender = host_at(packet->arrival.src.ip, 0, &error.port);

	memcpy(error.quoted, packet->bytes, error.quoted_length);
	if (sender)
		sender->bounce = error;
}

void network_deliver(struct network_packet *packet)
{
	struct host *host = host_at(packet->dst.ip, packet->dst.udp_port, &packet->arrival.port);

	mroce_list_remove(&packet->link);
	if (network.router_mtu &&
	    mroce_ip_overhead(packet->dst.ip) + packet->arrival.length > network.router_mtu) {
		bounce(packet, EMSGSIZE);
	} else if (host) {
		mroce_list_append(&host->inbox, &packet->link);
		return;
	} else if (network.icmp) {
		bounce(packet, ECONNREFUSED);
	}
	free(packet);
}

static int host_open(const struct metaroce_datapath_attr *attr, struct metaroce_datapath_caps *caps,
		     void **datapath)
{
	struct host *host = calloc(1, sizeof(*host));

	if (!host)
		return -ENOMEM;
	host->port_count = attr->port_count;
	for (unsigned int i = 0; i < attr->port_count; i++)
		memcpy(host->ips[i], attr->ports[i].ip, 16);
	mroce_list_init(&host->inbox);
	mroce_list_init(&host->lent);
	mroce_list_append(&network.hosts, &host->link);
	*caps = (struct metaroce_datapath_caps){.entropy_count = attr->entropy_count,
						.burst_packets = 1,
						.burst_bytes = 9000,
						.burst_iovs = 16};
	*datapath = host;
	return 0;
}

static void host_close(void *datapath)
{
	struct host *host = datapath;

	drop_all(&host->inbox);
	drop_all(&host->lent);
	mroce_list_remove(&host->link);
	free(host);
}

static int host_listen(void *datapath, uint16_t udp_port)
{
	struct host *host = datapath;
	uint16_t *slot = slot_of(host, 0);
	uint8_t port;

	if (host_at(host->ips[host->port_count - 1], udp_port, &port))
		return -EADDRINUSE;
	if (!slot)
		return -EMFILE;
	*slot = udp_port;
	return 0;
}

static void host_unlisten(void *datapath, uint16_t udp_port)
{
	uint16_t *slot = slot_of(datapath, udp_port);

	if (slot)
		*slot = 0;
}

static size_t host_send(void *datapath, const struct metaroce_burst *bursts, size_t count)
{
	static uint8_t bytes[MROCE_HEADER_MAX + MROCE_PAYLOAD_MAX + 8];
	const struct host *host = datapath;

	if (network.send_fails)
		return count;
	for (const struct metaroce_burst *burst = bursts; burst < bursts + count; burst++) {
		struct metaroce_addr src = {.udp_port = burst->entropy};

		memcpy(src.ip, host->ips[burst->port], sizeof(src.ip));
		network_add(&src, &burst->dst, bytes,
			    mroce_iov_read(burst->iov, burst->iov_count, 0, bytes, sizeof(bytes)));
	}
	return 0;
}

static size_t host_receive(void *datapath, struct metaroce_arrival *arrivals, size_t count)
{
	struct host *host = datapath;
	size_t taken = 0;

	drop_all(&host->lent);
	mroce_list_for_each (&host->inbox, packet, struct network_packet, link) {
		if (taken == count)
			break;
		arrivals[taken++] = packet->arrival;
		mroce_list_remove(&packet->link);
		mroce_list_append(&host->lent, &packet->link);
	}
	return taken;
}

static size_t host_bounces(void *datapath, struct metaroce_bounce *bounces, size_t count)
{
	struct host *host = datapath;

	if (!count || !host->bounce.error)
		return 0;
	*bounces = host->bounce;
	host->bounce.error = 0;
	return 1;
}

/* Any descriptor will do, as no thread polls it. */
static int host_watch(void *datapath)
{
	(void)datapath;
	return 0;
}

static void host_unwatch(void *datapath)
{
	(void)datapath;
}

static int host_set_port(void *datapath, unsigned int index, const struct metaroce_port *port)
{
	memcpy(((struct host *)datapath)->ips[index], port->ip, 16);
	return 0;
}

static uint64_t host_socket_drops(void *datapath)
{
	(void)datapath;
	return 0;
}

static uint16_t host_source_port(const void *datapath, unsigned int index, uint16_t entropy)
{
	(void)datapath, (void)index;
	return entropy;
}

/* The change that the next look at the interfaces finds. */
static struct {
	unsigned int plane;
	const uint8_t *ip;
} change;

void network_set_plane(struct mroce_device *device, unsigned int plane, const uint8_t ip[16])
{
	change.plane = plane;
	change.ip = ip;
	mroce_planes_input(device);
	change.ip = NULL;
}

void network_reroute(struct mroce_device *device)
{
	mroce_planes_input(device);
}

#define WRAP(type, name, ...)                                                                      \
	type __real_##name(__VA_ARGS__);                                                           \
	type __wrap_##name(__VA_ARGS__);                                                           \
	type __wrap_##name(__VA_ARGS__)

WRAP(int, mroce_datapath_select, const char *name, const struct metaroce_datapath_ops **ops,
     void **library)
{
	static const struct metaroce_datapath_ops virtual = {.version = METAROCE_DATAPATH_VERSION,
							     .name = "virtual",
							     .open = host_open,
							     .close = host_close,
							     .listen = host_listen,
							     .unlisten = host_unlisten,
							     .send = host_send,
							     .receive = host_receive,
							     .bounces = host_bounces,
							     .watch = host_watch,
							     .unwatch = host_unwatch};

	if (!network.on)
		return __real_mroce_datapath_select(name, ops, library);
	*ops = &virtual;
	*library = NULL;
	return 0;
}

/* Each reading takes a nanosecond, so that time never stands still. */
WRAP(uint64_t, mroce_clock, void)
{
	return network.on ? ++network.now : __real_mroce_clock();
}

WRAP(ssize_t, getrandom, void *buffer, size_t length, unsigned int flags)
{
	if (!network.on)
		return __real_getrandom(buffer, length, flags);
	for (size_t i = 0; i < length; i++)
		((uint8_t *)buffer)[i] = (uint8_t)mroce_random(&network.random);
	return (ssize_t)length;
}

WRAP(int, mroce_thread_start, struct mroce_device *device)
{
	return network.on ? 0 : __real_mroce_thread_start(device);
}

WRAP(void, mroce_monitor_open, struct mroce_device *device)
{
	if (!network.on)
		__real_mroce_monitor_open(device);
}

WRAP(const struct mroce_datapath_extras *, mroce_datapath_extras,
     const struct metaroce_datapath_ops *ops)
{
	static const struct mroce_datapath_extras virtual = {host_set_port, host_socket_drops,
							     host_source_port};

	return network.on ? &virtual : __real_mroce_datapath_extras(ops);
}

WRAP(unsigned int, mroce_netif_watch_read, int fd, const struct mroce_netif *planes,
     unsigned int count)
{
	if (!network.on)
		return __real_mroce_netif_watch_read(fd, planes, count);
	return change.ip ? MROCE_NETIF_PLANES : MROCE_NETIF_ROUTES;
}

WRAP(int, mroce_netif_follow, struct mroce_netif *planes, unsigned int count)
{
	if (!network.on)
		return __real_mroce_netif_follow(planes, count);
	if (change.ip) {
		memcpy(planes[change.plane].port.ip, change.ip, 16);
		planes[change.plane].running = true;
	}
	return 0;
}

WRAP(uint32_t, mroce_netif_route_mtu, const struct mroce_netif *plane, const uint8_t ip[16])
{
	return network.on ? network.route_mtu : __real_mroce_netif_route_mtu(plane, ip);
}
