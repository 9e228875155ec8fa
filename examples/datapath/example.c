/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A small datapath plug-in on plain sockets: one source port, and one datagram a call.
 *
 *   cc -shared -fPIC -o example.so example.c
 *   FI_METAROCE_DATAPATH=./example.so fi_pingpong -p metaroce
 *
 * Its sockets are all IPv6 ones, which take IPv4-mapped addresses just as the interface holds them.
 */
#include <errno.h>
#include <metaroce/datapath.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define DATAGRAM_MAX 9216

struct receiver {
	struct receiver *next;
	int fd;
	uint8_t port;
	uint16_t udp_port;
};

struct example {
	uint32_t port_count;
	struct metaroce_port ports[METAROCE_MAX_PORTS];
	int senders[METAROCE_MAX_PORTS];
	struct receiver *receivers;
	int epoll_fd;
	pid_t owner;
	uint8_t buffer[DATAGRAM_MAX];
};

/* The same setting for both IP versions. */
static void set_option(int fd, int ipv4_name, int ipv6_name, int value)
{
	setsockopt(fd, IPPROTO_IP, ipv4_name, &value, sizeof(value));
	setsockopt(fd, IPPROTO_IPV6, ipv6_name, &value, sizeof(value));
}

static struct sockaddr_in6 socket_address(const uint8_t ip[16], uint16_t udp_port)
{
	struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(udp_port)};

	memcpy(&address.sin6_addr, ip, 16);
	return address;
}

static int open_socket(const struct metaroce_port *port, uint16_t udp_port)
{
	struct sockaddr_in6 local = socket_address(port->ip, udp_port);
	int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int error;

	if (fd < 0)
		return -errno;
	/* A plane may be down at first. */
	set_option(fd, IP_FREEBIND, IPV6_FREEBIND, 1);
	set_option(fd, IP_MTU_DISCOVER, IPV6_MTU_DISCOVER, IP_PMTUDISC_PROBE);
	set_option(fd, IP_RECVTOS, IPV6_RECVTCLASS, 1);
	setsockopt(fd, IPPROTO_UDP, UDP_NO_CHECK6_RX, &(int){1}, sizeof(int));
	if (!bind(fd, (struct sockaddr *)&local, sizeof(local)))
		return fd;
	error = -errno;
	close(fd);
	return error;
}

static void example_unlisten(void *datapath, uint16_t udp_port)
{
	struct example *example = datapath;
	struct receiver **link = &example->receivers;

	while (*link) {
		struct receiver *receiver = *link;

		if (receiver->udp_port != udp_port) {
			link = &receiver->next;
			continue;
		}
		*link = receiver->next;
		/* A forked child shares the socket and the set, and must leave the set alone. */
		if (example->owner == getpid())
			epoll_ctl(example->epoll_fd, EPOLL_CTL_DEL, receiver->fd, NULL);
		close(receiver->fd);
		free(receiver);
	}
}

static int add_receiver(struct example *example, uint8_t port, uint16_t udp_port)
{
	int fd = open_socket(&example->ports[port], udp_port);
	struct epoll_event event = {.events = EPOLLIN};
	struct receiver *receiver;

	if (fd < 0)
		return fd;
	receiver = malloc(sizeof(*receiver));
	if (!receiver) {
		close(fd);
		return -ENOMEM;
	}
	*receiver = (struct receiver){example->receivers, fd, port, udp_port};
	example->receivers = receiver;
	event.data.ptr = receiver;
	return epoll_ctl(example->epoll_fd, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

static int example_listen(void *datapath, uint16_t udp_port)
{
	struct example *example = datapath;
	const struct receiver *before = example->receivers;
	int error = 0;

	for (uint8_t port = 0; port < example->port_count && !error; port++)
		error = add_receiver(example, port, udp_port);
	if (error && example->receivers != before)
		example_unlisten(example, udp_port);
	return error;
}

static void example_close(void *datapath)
{
	struct example *example = datapath;

	while (example->receivers)
		example_unlisten(example, example->receivers->udp_port);
	for (uint32_t i = 0; i < example->port_count; i++)
		close(example->senders[i]);
	if (example->epoll_fd >= 0)
		close(example->epoll_fd);
	free(example);
}

static int add_port(struct example *example, const struct metaroce_port *port)
{
	int fd = open_socket(port, 0);

	if (fd < 0)
		return fd;
	example->ports[example->port_count] = *port;
	example->senders[example->port_count++] = fd;
	return 0;
}

static int example_open(const struct metaroce_datapath_attr *attr,
			struct metaroce_datapath_caps *caps, void **datapath)
{
	struct example *example = calloc(1, sizeof(*example));
	int error;

	if (!example)
		return -ENOMEM;
	example->owner = getpid();
	example->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	error = example->epoll_fd < 0 ? -errno : 0;
	for (uint32_t i = 0; i < attr->port_count && !error; i++)
		error = add_port(example, &attr->ports[i]);
	if (error) {
		attr->log(METAROCE_LOG_WARN, "example: cannot open its sockets");
		example_close(example);
		return error;
	}
	caps->entropy_count = 1;
	caps->burst_packets = 1;
	caps->burst_bytes = DATAGRAM_MAX;
	caps->burst_iovs = 16;
	snprintf(caps->description, sizeof(caps->description), "no offloads");
	*datapath = example;
	return 0;
}

static size_t example_send(void *datapath, const struct metaroce_burst *bursts, size_t count)
{
	const struct example *example = datapath;
	size_t dropped = 0;

	for (const struct metaroce_burst *burst = bursts; burst < bursts + count; burst++) {
		struct sockaddr_in6 to = socket_address(burst->dst.ip, burst->dst.udp_port);
		struct msghdr message = {.msg_name = &to,
					 .msg_namelen = sizeof(to),
					 .msg_iov = (struct iovec *)burst->iov,
					 .msg_iovlen = burst->iov_count};
		int fd = example->senders[burst->port];

		set_option(fd, IP_TOS, IPV6_TCLASS, burst->tclass);
		dropped += sendmsg(fd, &message, 0) < 0;
	}
	return dropped;
}

static size_t example_receive(void *datapath, struct metaroce_arrival *arrivals, size_t count)
{
	struct example *example = datapath;
	struct iovec data = {example->buffer, sizeof(example->buffer)};
	struct sockaddr_in6 from;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct msghdr message = {&from, sizeof(from), &data, 1, control, sizeof(control), 0};
	const struct receiver *receiver;
	const struct cmsghdr *class;
	struct epoll_event event;
	ssize_t length;

	if (!count || epoll_wait(example->epoll_fd, &event, 1, 0) != 1)
		return 0;
	receiver = event.data.ptr;
	length = recvmsg(receiver->fd, &message, 0);
	if (length < 0)
		return 0;
	*arrivals = (struct metaroce_arrival){.src.udp_port = ntohs(from.sin6_port),
					      .port = receiver->port,
					      .udp_port = receiver->udp_port,
					      .segment_size = length ? (uint32_t)length : 1,
					      .length = (uint32_t)length,
					      .data = example->buffer};
	memcpy(arrivals->src.ip, &from.sin6_addr, 16);
	class = CMSG_FIRSTHDR(&message);
	if (class && class->cmsg_level == IPPROTO_IP)
		arrivals->tclass = *CMSG_DATA(class);
	else if (class)
		arrivals->tclass = (uint8_t) * (const int *)(const void *)CMSG_DATA(class);
	return 1;
}

/* Optional: without bounces, a peer that has exited is found by its silence. */
static size_t example_bounces(void *datapath, struct metaroce_bounce *bounces, size_t count)
{
	(void)datapath;
	(void)bounces;
	(void)count;
	return 0;
}

static int example_watch(void *datapath)
{
	return ((struct example *)datapath)->epoll_fd;
}

static void example_unwatch(void *datapath)
{
	(void)datapath;
}

const struct metaroce_datapath_ops *metaroce_datapath_entry(uint32_t version)
{
	static const struct metaroce_datapath_ops ops = {
		.version = METAROCE_DATAPATH_VERSION,
		.name = "example",
		.open = example_open,
		.close = example_close,
		.listen = example_listen,
		.unlisten = example_unlisten,
		.send = example_send,
		.receive = example_receive,
		.bounces = example_bounces,
		.watch = example_watch,
		.unwatch = example_unwatch,
	};

	return version == METAROCE_DATAPATH_VERSION ? &ops : NULL;
}
