/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The udp datapath's life cycle, and the sets of sockets that it polls. */
#include "datapath/udp.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "datapath/netif.h"
#include "util/addr.h"

#define ENTROPY_MAX 4096

int mroce_udp_poll_on(int set, int fd, void *data)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = data};

	return epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

/* A forked child shares its parent's sets, and must leave them alone. */
static void poll_off(const struct mroce_udp *udp, int set, int fd)
{
	if (getpid() == udp->owner)
		epoll_ctl(set, EPOLL_CTL_DEL, fd, NULL);
}

static int compare_ips(const void *a, const void *b)
{
	return memcmp(a, b, 16);
}

bool mroce_udp_is_local(const struct mroce_udp *udp, const uint8_t ip[16])
{
	return bsearch(ip, udp->local_ips, udp->local_count, 16, compare_ips);
}

static int arrivals_fd(const struct mroce_udp *udp)
{
	return udp->lone ? udp->lone->fd : udp->ready_fd;
}

static int udp_watch(void *datapath)
{
	struct mroce_udp *udp = datapath;
	int error = udp->watched ? 0 : mroce_udp_poll_on(udp->watch_fd, arrivals_fd(udp), NULL);

	udp->watched = !error;
	return error ? error : udp->watch_fd;
}

static void udp_unwatch(void *datapath)
{
	struct mroce_udp *udp = datapath;

	if (udp->watched)
		poll_off(udp, udp->watch_fd, arrivals_fd(udp));
	udp->watched = false;
}

/* A socket in an epoll set costs whoever delivers to it a wake-up, so a lone one stays out. */
static void set_lone(struct mroce_udp *udp, struct mroce_udp_socket *lone)
{
	bool watched = udp->watched && getpid() == udp->owner;

	udp_unwatch(udp);
	udp->lone = lone;
	if (lone)
		poll_off(udp, udp->ready_fd, lone->fd);
	if (watched)
		udp_watch(udp);
}

static void find_lone(struct mroce_udp *udp)
{
	if (!udp->lone && udp->port_count == 1 && udp->listeners && !udp->listeners->next)
		set_lone(udp, udp->listeners->sockets);
}

static void close_listener(struct mroce_udp *udp, struct mroce_udp_listener **link)
{
	struct mroce_udp_listener *listener = *link;

	if (udp->lone == listener->sockets)
		set_lone(udp, NULL);
	for (uint32_t i = 0; i < udp->port_count && listener->sockets[i].fd >= 0; i++) {
		/* Closing is not enough while a forked child holds the socket too. */
		poll_off(udp, udp->ready_fd, listener->sockets[i].fd);
		close(listener->sockets[i].fd);
	}
	*link = listener->next;
	free(listener);
}

static int udp_listen(void *datapath, uint16_t udp_port)
{
	struct mroce_udp *udp = datapath;
	struct mroce_udp_listener *listener;
	int error = 0;

	if (!udp_port)
		return -EINVAL;
	listener = malloc(sizeof(*listener));
	if (!listener)
		return -ENOMEM;
	listener->next = udp->listeners;
	udp->listeners = listener;
	for (uint32_t i = 0; i < udp->port_count && !error; i++) {
		struct mroce_udp_socket *receiver = &listener->sockets[i];

		*receiver = (struct mroce_udp_socket){
			.fd = -1, .udp_port = udp_port, .port = (uint8_t)i};
		error = mroce_udp_open_receiver(&udp->ports[i], receiver);
	}
	for (uint32_t i = 0; i < udp->port_count && !error; i++)
		error = mroce_udp_poll_on(udp->ready_fd, listener->sockets[i].fd,
					  &listener->sockets[i]);
	if (!error && udp->lone)
		error = mroce_udp_poll_on(udp->ready_fd, udp->lone->fd, udp->lone);
	if (error) {
		close_listener(udp, &udp->listeners);
		return error;
	}
	if (udp->lone)
		set_lone(udp, NULL);
	find_lone(udp);
	return 0;
}

static void udp_unlisten(void *datapath, uint16_t udp_port)
{
	struct mroce_udp *udp = datapath;
	struct mroce_udp_listener **link = &udp->listeners;

	while (*link && (*link)->sockets[0].udp_port != udp_port)
		link = &(*link)->next;
	if (*link)
		close_listener(udp, link);
	find_lone(udp);
}

static void udp_close(void *datapath)
{
	struct mroce_udp *udp = datapath;

	while (udp->listeners)
		close_listener(udp, &udp->listeners);
	for (uint32_t i = 0; i < udp->port_count; i++) {
		mroce_udp_close_senders(&udp->ports[i]);
		free(udp->ports[i].senders);
	}
	if (udp->ready_fd >= 0)
		close(udp->ready_fd);
	if (udp->watch_fd >= 0)
		close(udp->watch_fd);
	free(udp->local_ips);
	free(udp->buffer);
	free(udp);
}

/* A lone port follows the routing table, unless that has another interface to the same subnet. */
static bool needs_pin(const struct mroce_udp *udp, const struct metaroce_port *port,
		      const struct mroce_netif *host, int count)
{
	bool pin = udp->port_count > 1;

	for (int i = 0; i < count; i++) {
		if (host[i].port.ifindex == port->ifindex && host[i].loopback)
			return false;
		pin |= host[i].port.ifindex != port->ifindex && !host[i].loopback &&
		       mroce_ip_same_subnet(host[i].port.ip, port->ip, host[i].prefix_bits);
	}
	return pin;
}

static int survey_host(struct mroce_udp *udp)
{
	struct mroce_netif *host;
	int count = mroce_netif_list(&host);

	if (count < 0)
		return count;
	udp->local_ips = calloc((size_t)count + 1, sizeof(*udp->local_ips));
	if (udp->local_ips) {
		for (int i = 0; i < count; i++)
			memcpy(udp->local_ips[udp->local_count++], host[i].port.ip, 16);
		qsort(udp->local_ips, udp->local_count, 16, compare_ips);
	}
	for (uint32_t i = 0; i < udp->port_count; i++)
		udp->ports[i].pinned = needs_pin(udp, &udp->ports[i].netif, host, count);
	free(host);
	return udp->local_ips ? 0 : -ENOMEM;
}

static int construct(struct mroce_udp *udp, struct mroce_udp_support *support)
{
	int error;

	udp->ready_fd = epoll_create1(EPOLL_CLOEXEC);
	udp->watch_fd = udp->ready_fd < 0 ? -1 : epoll_create1(EPOLL_CLOEXEC);
	error = udp->watch_fd < 0 ? -errno : mroce_udp_open_slots(udp);
	if (!error)
		error = survey_host(udp);
	if (!error)
		error = mroce_udp_probe(udp->ports[0].v4, support);
	if (error)
		return mroce_datapath_fail(udp->log, error, "udp: cannot open the datapath");
	for (uint32_t i = 0; i < udp->port_count; i++) {
		udp->ports[i].gso = support->gso;
		error = mroce_udp_open_senders(udp, &udp->ports[i]);
		if (error)
			return mroce_datapath_fail(
				udp->log, error,
				"udp: cannot open %u sending sockets on %s; see ulimit -n and "
				"FI_METAROCE_SOURCE_PORTS",
				udp->entropy_count, udp->ports[i].netif.name);
	}
	return 0;
}

static int create(const struct metaroce_datapath_attr *attr, bool spread,
		  struct metaroce_datapath_caps *caps, void **datapath)
{
	struct mroce_udp_support support = {0};
	struct mroce_udp *udp;
	int error;

	if (!attr->port_count || attr->port_count > METAROCE_MAX_PORTS)
		return mroce_datapath_fail(attr->log, -EINVAL, "udp: a device has 1 to %d ports",
					   METAROCE_MAX_PORTS);
	udp = calloc(1, sizeof(*udp));
	if (!udp)
		return -ENOMEM;
	udp->log = attr->log;
	udp->spread = spread;
	udp->owner = getpid();
	udp->port_count = attr->port_count;
	udp->entropy_count = MROCE_CLAMP(attr->entropy_count, 1, ENTROPY_MAX);
	for (uint32_t i = 0; i < udp->port_count; i++) {
		udp->ports[i].netif = attr->ports[i];
		udp->ports[i].v4 = mroce_ip_is_v4(attr->ports[i].ip);
	}
	error = construct(udp, &support);
	if (error) {
		udp_close(udp);
		return error;
	}
	caps->entropy_count = udp->entropy_count;
	caps->burst_packets = MROCE_UDP_BURST_PACKETS;
	caps->burst_bytes = MROCE_UDP_BURST_BYTES;
	caps->burst_iovs = UIO_MAXIOV;
	caps->rx_buffer_bytes = support.rx_buffer_bytes;
	snprintf(caps->description, sizeof(caps->description), "GSO %s, GRO %s",
		 support.gso ? "on" : "off", support.gro ? "on" : "off");
	*datapath = udp;
	return 0;
}

static int udp_open(const struct metaroce_datapath_attr *attr, struct metaroce_datapath_caps *caps,
		    void **datapath)
{
	return create(attr, false, caps, datapath);
}

int mroce_udp_open_spread(const struct metaroce_datapath_attr *attr,
			  struct metaroce_datapath_caps *caps, void **datapath)
{
	return create(attr, true, caps, datapath);
}

const struct metaroce_datapath_ops mroce_udp_datapath = {
	.version = METAROCE_DATAPATH_VERSION,
	.name = "udp",
	.open = udp_open,
	.close = udp_close,
	.listen = udp_listen,
	.unlisten = udp_unlisten,
	.send = mroce_udp_send,
	.receive = mroce_udp_receive,
	.bounces = mroce_udp_bounces,
	.watch = udp_watch,
	.unwatch = udp_unwatch,
};
