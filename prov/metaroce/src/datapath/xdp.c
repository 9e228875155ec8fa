/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The xdp datapath: AF_XDP sockets, on top of a udp datapath that does what needs the kernel. That
 * one reserves the UDP ports, collects ICMP errors, reaches this host's own addresses, and sends
 * while a neighbour is being resolved.
 */
#include <errno.h>
#include <linux/ethtool.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "datapath/netif.h"
#include "datapath/udp_listen.h"
#include "datapath/udp_pool.h"
#include "datapath/udp_receive.h"
#include "datapath/udp_send.h"
#include "datapath/udp_socket.h"
#include "datapath/xdp_frame.h"
#include "datapath/xdp_nexthop.h"
#include "datapath/xdp_program.h"
#include "datapath/xdp_queue.h"
#include "util/iov.h"
#include "wire/packet.h"

/* Past this, drivers spread a packet over several buffers. */
#define SINGLE_BUFFER_MTU 3000
#define CHAIN_BYTES ((size_t)MROCE_XDP_CHAIN_MAX * MROCE_XDP_FRAME_SIZE)
#define JOIN_BYTES (3 * CHAIN_BYTES)
/* Under load, one receive in so many looks at the kernel's sockets first. */
#define KERNEL_TURN 32
/* Receive frames for each queue. They are locked in memory, so many queues get fewer each. */
#define RX_FRAMES 2048
#define RX_FRAMES_FEW 1024
#define MANY_QUEUES 4

/* All zero while the port has no address or no interface. */
struct port {
	bool open;
	bool multi_buffer;
	uint8_t mac[ETH_ALEN];
	struct mroce_xdp_program program;
	struct mroce_nexthops *nexthops;
	uint32_t rx_frames;
	/* One for each receive queue; the first also sends. */
	uint32_t queue_count;
	uint32_t next_queue;
	struct mroce_xdp_queue *queues;
};

struct xdp {
	/* First, so that the udp datapath's functions serve this one too. */
	struct mroce_udp udp;
	int watch_fd;
	unsigned int turn;
	uint32_t next_port;
	/* What the queues that are closed had dropped. */
	uint64_t drops;
	struct port ports[METAROCE_MAX_PORTS];
	/* Packets that came in several frames are joined here. */
	size_t joined;
	uint8_t join[JOIN_BYTES];
};

/* The slices of a burst's list, taken in order. */
struct cursor {
	const struct iovec *iov;
	size_t offset;
};

static void gather(struct cursor *from, const struct iovec *pieces, size_t count, size_t offset,
		   size_t length)
{
	while (length) {
		size_t step = MROCE_MIN(length, from->iov->iov_len - from->offset);

		if (step)
			mroce_iov_write(pieces, count, offset,
					(uint8_t *)from->iov->iov_base + from->offset, step);
		offset += step;
		length -= step;
		from->offset += step;
		if (from->offset == from->iov->iov_len)
			*from = (struct cursor){from->iov + 1, 0};
	}
}

static void flush_port(struct port *port)
{
	if (port->open)
		mroce_xdp_queue_flush(port->queues);
}

static size_t send_burst(struct xdp *xdp, const struct metaroce_burst *burst)
{
	const struct mroce_udp_port *kernel = &xdp->udp.ports[burst->port];
	size_t headers = kernel->v4 ? MROCE_XDP_HEADER_V4 : MROCE_XDP_HEADER_V6;
	struct mroce_xdp_frame frame = {.dst = burst->dst, .tclass = burst->tclass};
	struct port *port = &xdp->ports[burst->port];
	struct cursor cursor = {burst->iov, 0};
	size_t left = burst->length;
	const uint8_t *mac = NULL;

	/* The kernel sends what is too long, so that it reports the MTU, and what is local. */
	if (port->open && headers + burst->segment_size <= ETH_HLEN + kernel->netif.link_mtu &&
	    !mroce_udp_is_local(&xdp->udp, burst->dst.ip))
		mac = mroce_nexthops_find(port->nexthops, burst->dst.ip);
	if (!mac) {
		flush_port(port);
		return mroce_udp_send(&xdp->udp, burst, 1);
	}
	memcpy(frame.dst_mac, mac, ETH_ALEN);
	memcpy(frame.src_mac, port->mac, ETH_ALEN);
	memcpy(frame.src.ip, kernel->netif.ip, sizeof(frame.src.ip));
	frame.src.udp_port = kernel->senders[burst->entropy % xdp->udp.entropy_count].udp_port;
	for (size_t sent = 0; sent < burst->packet_count; sent++) {
		size_t length = MROCE_MIN(left, burst->segment_size);
		struct iovec pieces[MROCE_XDP_CHAIN_MAX];
		size_t count = mroce_xdp_queue_stage(port->queues, headers + length, pieces);

		if (!count)
			return burst->packet_count - sent;
		gather(&cursor, pieces, count, headers, length);
		mroce_xdp_frame_seal(&frame, pieces, count);
		left -= length;
	}
	return 0;
}

static void flush(struct xdp *xdp)
{
	for (uint32_t i = 0; i < xdp->udp.port_count; i++)
		flush_port(&xdp->ports[i]);
}

static size_t xdp_send(void *datapath, const struct metaroce_burst *bursts, size_t count)
{
	size_t dropped = 0;

	for (size_t i = 0; i < count; i++)
		dropped += send_burst(datapath, &bursts[i]);
	flush(datapath);
	return dropped;
}

static size_t read_queue(struct xdp *xdp, struct mroce_xdp_queue *queue, uint8_t port,
			 struct metaroce_arrival *arrivals, size_t room)
{
	struct iovec pieces[MROCE_XDP_CHAIN_MAX];
	size_t got = 0;

	mroce_xdp_queue_recycle(queue);
	while (got < room && xdp->joined + CHAIN_BYTES <= JOIN_BYTES) {
		size_t count = mroce_xdp_queue_take(queue, pieces);
		uint8_t *bytes = xdp->join + xdp->joined;
		size_t length;

		if (!count)
			break;
		if (count == 1)
			bytes = pieces->iov_base;
		length = count == 1 ? pieces->iov_len
				    : mroce_iov_read(pieces, count, 0, bytes, CHAIN_BYTES);
		if (!mroce_xdp_frame_parse(bytes, length, &arrivals[got]))
			continue;
		arrivals[got++].port = port;
		xdp->joined += count == 1 ? 0 : length;
	}
	return got;
}

/* Each call starts at another port and queue, so that none starves. */
static size_t read_queues(struct xdp *xdp, struct metaroce_arrival *arrivals, size_t count)
{
	size_t got = 0;

	xdp->joined = 0;
	for (uint32_t i = 0; i < xdp->udp.port_count; i++) {
		uint32_t index = (xdp->next_port + i) % xdp->udp.port_count;
		struct port *port = &xdp->ports[index];

		for (uint32_t j = 0; j < port->queue_count; j++)
			got += read_queue(xdp,
					  &port->queues[(port->next_queue + j) % port->queue_count],
					  (uint8_t)index, arrivals + got, count - got);
		port->next_queue += !i;
	}
	xdp->next_port++;
	return got;
}

static size_t xdp_receive(void *datapath, struct metaroce_arrival *arrivals, size_t count)
{
	struct xdp *xdp = datapath;
	bool kernel_first = ++xdp->turn % KERNEL_TURN == 0;
	size_t got = kernel_first ? mroce_udp_receive(&xdp->udp, arrivals, count) : 0;

	got += read_queues(xdp, arrivals + got, count - got);
	if (got)
		return got;
	flush(xdp);
	return kernel_first ? 0 : mroce_udp_receive(&xdp->udp, arrivals, count);
}

static int xdp_watch(void *datapath)
{
	struct xdp *xdp = datapath;
	int fd = mroce_udp_watch(&xdp->udp);

	return fd < 0 ? fd : xdp->watch_fd;
}

static void xdp_unlisten(void *datapath, uint16_t udp_port)
{
	struct xdp *xdp = datapath;

	/* A forked child shares its parent's maps. */
	for (uint32_t i = 0; i < xdp->udp.port_count && getpid() == xdp->udp.owner; i++) {
		if (xdp->ports[i].open)
			mroce_xdp_program_unlisten(&xdp->ports[i].program, udp_port);
	}
	mroce_udp_unlisten(&xdp->udp, udp_port);
}

static int xdp_listen(void *datapath, uint16_t udp_port)
{
	struct xdp *xdp = datapath;
	int error = mroce_udp_listen(&xdp->udp, udp_port);

	for (uint32_t i = 0; i < xdp->udp.port_count && !error; i++) {
		if (xdp->ports[i].open)
			error = mroce_xdp_program_listen(&xdp->ports[i].program, udp_port);
		if (error)
			xdp_unlisten(xdp, udp_port);
	}
	return error;
}

static void close_port(struct xdp *xdp, struct port *port)
{
	if (port->open)
		mroce_xdp_program_close(&port->program, getpid() == xdp->udp.owner);
	for (uint32_t i = 0; port->queues && i < port->queue_count; i++) {
		struct mroce_xdp_queue *queue = &port->queues[i];

		if (queue->socket) {
			xdp->drops += mroce_xdp_queue_drops(queue);
			mroce_udp_poll_off(&xdp->udp, xdp->watch_fd, queue->fd);
		}
		mroce_xdp_queue_close(queue);
	}
	free(port->queues);
	mroce_nexthops_close(port->nexthops);
	*port = (struct port){0};
}

static void xdp_close(void *datapath)
{
	struct xdp *xdp = datapath;

	for (uint32_t i = 0; i < xdp->udp.port_count; i++)
		close_port(xdp, &xdp->ports[i]);
	if (xdp->watch_fd >= 0)
		close(xdp->watch_fd);
	mroce_udp_datapath.close(xdp);
}

static bool read_mac(struct port *port, const struct mroce_udp_port *kernel)
{
	struct ifreq request = {0};

	memcpy(request.ifr_name, kernel->netif.name, sizeof(request.ifr_name));
	if (ioctl(kernel->senders->fd, SIOCGIFHWADDR, &request) ||
	    request.ifr_hwaddr.sa_family != ARPHRD_ETHER)
		return false;
	memcpy(port->mac, request.ifr_hwaddr.sa_data, ETH_ALEN);
	return true;
}

static int inspect(struct port *port, const struct mroce_udp_port *kernel, mroce_log_fn *log)
{
	struct ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
	struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
	const char *name = kernel->netif.name;

	if (!read_mac(port, kernel))
		return mroce_datapath_fail(log, -EOPNOTSUPP, "xdp: %s is no Ethernet interface",
					   name);
	/* A bond takes the program, but its members' packets never reach a socket on the bond. */
	if (!mroce_netif_ethtool(name, &driver) && !strcmp(driver.driver, "bonding"))
		return mroce_datapath_fail(log, -EOPNOTSUPP,
					   "xdp: %s is a bond, on which AF_XDP cannot receive; use "
					   "the udp datapath, or its members as planes",
					   name);
	mroce_netif_ethtool(name, &channels);
	port->queue_count = MROCE_MAX(channels.rx_count + channels.combined_count, 1);
	port->rx_frames = port->queue_count > MANY_QUEUES ? RX_FRAMES_FEW : RX_FRAMES;
	port->multi_buffer = kernel->netif.link_mtu > SINGLE_BUFFER_MTU;
	return 0;
}

static int open_queues(struct xdp *xdp, struct port *port, const char *interface)
{
	int error = 0;

	port->queues = calloc(port->queue_count, sizeof(*port->queues));
	if (!port->queues)
		return -ENOMEM;
	for (uint32_t i = 0; i < port->queue_count && !error; i++) {
		struct mroce_xdp_queue *queue = &port->queues[i];
		struct mroce_xdp_queue_attr attr = {.interface = interface,
						    .index = i,
						    .rx_frames = port->rx_frames,
						    .sends = !i,
						    .multi_buffer = port->multi_buffer};

		error = mroce_xdp_queue_open(queue, &attr);
		if (!error)
			error = mroce_xdp_program_add_socket(&port->program, i, queue->fd);
		if (!error)
			error = mroce_udp_poll_on(xdp->watch_fd, queue->fd, NULL);
	}
	return error;
}

static int listen_on_all(const struct xdp *xdp, struct port *port)
{
	mroce_list_for_each (&xdp->udp.listeners, listener, struct mroce_udp_listener, link) {
		int error = mroce_xdp_program_listen(&port->program, (uint16_t)listener->node.key);

		if (error)
			return mroce_datapath_fail(xdp->udp.log, error,
						   "xdp: cannot listen on so many UDP ports");
	}
	return 0;
}

/* It stays closed while it has no address or no interface. Close it if this fails. */
static int open_port(struct xdp *xdp, struct port *port, const struct mroce_udp_port *kernel)
{
	mroce_log_fn *log = xdp->udp.log;
	int error;

	if (!kernel->senders || !kernel->netif.ifindex)
		return 0;
	error = inspect(port, kernel, log);
	if (error)
		return error;
	port->open = true;
	error = mroce_xdp_program_open(&port->program, &kernel->netif, port->queue_count,
				       port->multi_buffer, log);
	if (error)
		return error;
	error = open_queues(xdp, port, kernel->netif.name);
	if (!error)
		error = mroce_nexthops_open(&kernel->netif, kernel->pinned, &port->nexthops);
	if (error)
		mroce_datapath_fail(
			log, error,
			"xdp: cannot open AF_XDP sockets on %s; they need free queues, "
			"CAP_NET_RAW, locked memory (ulimit -l), and Linux 6.6 for jumbo "
			"frames",
			kernel->netif.name);
	return error ? error : listen_on_all(xdp, port);
}

/* Whether the open port's program, queues and routes still fit the kernel's port. */
static bool still_serves(const struct port *port, const struct mroce_udp_port *before,
			 const struct mroce_udp_port *now)
{
	return now->senders && now->netif.ifindex == before->netif.ifindex &&
	       now->pinned == before->pinned &&
	       !memcmp(now->netif.ip, before->netif.ip, sizeof(now->netif.ip)) &&
	       (port->multi_buffer || now->netif.link_mtu <= SINGLE_BUFFER_MTU);
}

/* The kernel's listeners take what arrives while the program is off the interface. */
static int xdp_set_port(void *datapath, unsigned int index, const struct metaroce_port *netif)
{
	struct xdp *xdp = datapath;
	struct mroce_udp_port *kernel;
	struct mroce_udp_port before;
	struct port *port;
	int error;

	if (index >= xdp->udp.port_count)
		return -EINVAL;
	port = &xdp->ports[index];
	kernel = &xdp->udp.ports[index];
	before = *kernel;
	error = mroce_udp_extras.set_port(&xdp->udp, index, netif);
	if (port->open && still_serves(port, &before, kernel) && read_mac(port, kernel))
		return 0;
	close_port(xdp, port);
	error = error ? error : open_port(xdp, port, kernel);
	if (error) {
		close_port(xdp, port);
		mroce_udp_close_port(kernel);
	}
	return error;
}

static uint64_t xdp_socket_drops(void *datapath)
{
	struct xdp *xdp = datapath;
	uint64_t drops = xdp->drops + mroce_udp_socket_drops(&xdp->udp);

	for (const struct port *port = xdp->ports; port < xdp->ports + METAROCE_MAX_PORTS; port++) {
		for (uint32_t i = 0; i < port->queue_count; i++)
			drops += mroce_xdp_queue_drops(&port->queues[i]);
	}
	return drops;
}

static void describe(const struct xdp *xdp, struct metaroce_datapath_caps *caps)
{
	unsigned int zero_copy = 0;
	unsigned int queues = 0;

	for (const struct port *port = xdp->ports; port < xdp->ports + xdp->udp.port_count;
	     port++) {
		uint64_t frames = port->open ? port->rx_frames : RX_FRAMES_FEW;

		/* Even the smallest MTU takes a frame a packet. Local peers use the sockets. */
		caps->rx_buffer_bytes = MROCE_MIN(caps->rx_buffer_bytes, frames * MROCE_MTU_MIN);
		for (uint32_t i = 0; i < port->queue_count; i++, queues++)
			zero_copy += port->queues[i].zero_copy;
	}
	snprintf(caps->description, sizeof(caps->description),
		 "AF_XDP, queues with zero copy %u, in copy mode %u", zero_copy,
		 queues - zero_copy);
}

static int xdp_open(const struct metaroce_datapath_attr *attr, struct metaroce_datapath_caps *caps,
		    void **datapath)
{
	void *created = NULL;
	int error = mroce_udp_create(attr, sizeof(struct xdp), false, caps, &created);
	struct xdp *xdp = created;

	if (error)
		return error;
	xdp->watch_fd = epoll_create1(EPOLL_CLOEXEC);
	error = xdp->watch_fd < 0 ? -errno
				  : mroce_udp_poll_on(xdp->watch_fd, xdp->udp.watch_fd, NULL);
	for (uint32_t i = 0; i < attr->port_count && !error; i++)
		error = open_port(xdp, &xdp->ports[i], &xdp->udp.ports[i]);
	if (error) {
		xdp_close(xdp);
		return error;
	}
	describe(xdp, caps);
	*datapath = xdp;
	return 0;
}

const struct metaroce_datapath_ops mroce_xdp_datapath = {
	.version = METAROCE_DATAPATH_VERSION,
	.name = "xdp",
	.open = xdp_open,
	.close = xdp_close,
	.listen = xdp_listen,
	.unlisten = xdp_unlisten,
	.send = xdp_send,
	.receive = xdp_receive,
	.bounces = mroce_udp_bounces,
	.watch = xdp_watch,
	.unwatch = mroce_udp_unwatch,
};

const struct mroce_datapath_extras mroce_xdp_extras = {
	.set_port = xdp_set_port,
	.socket_drops = xdp_socket_drops,
	.source_port = mroce_udp_source_port,
};
