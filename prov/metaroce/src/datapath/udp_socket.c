/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens the udp datapath's sockets. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "datapath/udp.h"
#include "util/addr.h"
#include "util/clock.h"

/* The dynamic ports (§7.1.1). */
#define SOURCE_FIRST 49152U
#define SOURCE_COUNT 16384U
/* The kernel cuts these down to net.core.rmem_max and wmem_max. They are limits, not memory. */
#define RECEIVE_BUFFER (64 << 20)
#define SEND_BUFFER (8 << 20)
/* A sender receives nothing, but its queued ICMP errors are charged to its receive buffer. */
#define ERROR_BUFFER (16 << 10)

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) ? -errno : 0;
}

static int set_ip_option(bool v4, int fd, int name_v4, int name_v6, int value)
{
	return set_option(fd, v4 ? SOL_IP : SOL_IPV6, v4 ? name_v4 : name_v6, value);
}

int mroce_udp_set_tclass(const struct mroce_udp_port *port, int fd, uint8_t tclass)
{
	return set_ip_option(port->v4, fd, IP_TOS, IPV6_TCLASS, tclass);
}

static int open_socket(bool v4)
{
	int fd = socket(v4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	/* An IPv6 address is unusable while its link is down. The IPv4 option serves both. */
	set_option(fd, SOL_IP, IP_FREEBIND, 1);
	return fd;
}

static int bind_socket(const struct mroce_udp_port *port, int fd, uint16_t udp_port)
{
	struct metaroce_addr addr = {.udp_port = udp_port};
	struct sockaddr_storage local;
	socklen_t length;

	memcpy(addr.ip, port->netif.ip, sizeof(addr.ip));
	length = (socklen_t)mroce_addr_to_sockaddr(&addr, &local);
	return bind(fd, (struct sockaddr *)&local, length) ? -errno : 0;
}

int mroce_udp_probe(bool v4, struct mroce_udp_support *support)
{
	int fd = open_socket(v4);
	int size = 0;
	socklen_t length = sizeof(size);

	if (fd < 0)
		return fd;
	support->gso = !set_option(fd, SOL_UDP, UDP_SEGMENT, 0);
	support->gro = !set_option(fd, SOL_UDP, UDP_GRO, 1);
	set_option(fd, SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER);
	getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, &length);
	/* A payload of 2^n bytes and its headers take a block of twice that, and an sk_buff. */
	support->rx_buffer_bytes = (uint64_t)size * 7 / 16;
	close(fd);
	return 0;
}

int mroce_udp_open_receiver(const struct mroce_udp_port *port, struct mroce_udp_socket *receiver)
{
	int fd = open_socket(port->v4);
	int error;

	if (fd < 0)
		return fd;
	set_option(fd, SOL_UDP, UDP_GRO, 1);
	/* A NIC may leave the checksum zero (§4.1), which Linux refuses over IPv6 unless told. */
	set_option(fd, SOL_UDP, UDP_NO_CHECK6_RX, 1);
	set_option(fd, SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER);
	error = set_ip_option(port->v4, fd, IP_RECVTOS, IPV6_RECVTCLASS, 1);
	if (!error)
		error = bind_socket(port, fd, receiver->udp_port);
	if (error)
		close(fd);
	else
		receiver->fd = fd;
	return error;
}

static int pin(const struct mroce_udp_port *port, int fd)
{
	const char *name = port->netif.name;

	if (!setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, name, (socklen_t)strlen(name)))
		return 0;
	/* That needs a privilege before Linux 5.7. This does not, but IPv6 takes it as a hint. */
	return set_ip_option(port->v4, fd, IP_UNICAST_IF, IPV6_UNICAST_IF,
			     (int)htonl(port->netif.ifindex));
}

static int configure_sender(const struct mroce_udp_port *port, int fd, bool pinned)
{
	/* Not PMTUDISC_DO: what one narrow path reports would stop the sends on all the others. */
	int error =
		set_ip_option(port->v4, fd, IP_MTU_DISCOVER, IPV6_MTU_DISCOVER, IP_PMTUDISC_PROBE);

	set_option(fd, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER);
	set_option(fd, SOL_SOCKET, SO_RCVBUF, ERROR_BUFFER);
	if (!error && !port->v4)
		error = set_option(fd, SOL_IPV6, IPV6_DONTFRAG, 1);
	if (!error)
		error = set_ip_option(port->v4, fd, IP_RECVERR, IPV6_RECVERR, 1);
	if (!error && pinned)
		error = pin(port, fd);
	return error;
}

static int add_sender(struct mroce_udp *udp, struct mroce_udp_port *port, uint16_t udp_port)
{
	struct mroce_udp_socket *sender = &port->senders[port->sender_count];
	int fd = open_socket(port->v4);
	int error;

	if (fd < 0)
		return fd;
	error = bind_socket(port, fd, udp_port);
	if (!error)
		error = configure_sender(port, fd,
					 port->pinned && port->sender_count < udp->entropy_count);
	if (!error)
		error = mroce_udp_poll_on(udp->watch_fd, fd, sender);
	if (error) {
		close(fd);
		return error;
	}
	*sender = (struct mroce_udp_socket){
		.fd = fd, .udp_port = udp_port, .port = (uint8_t)(port - udp->ports)};
	port->sender_count++;
	return 0;
}

void mroce_udp_close_senders(struct mroce_udp_port *port)
{
	while (port->sender_count)
		close(port->senders[--port->sender_count].fd);
}

/* Tries one block of ports for each pool's worth of the range, from a random one on. */
static int take_block(struct mroce_udp *udp, struct mroce_udp_port *port, uint32_t wanted)
{
	uint32_t blocks = SOURCE_COUNT / wanted;
	uint64_t start;
	int error = -EADDRINUSE;

	start = mroce_hash(mroce_monotonic() ^ (uint64_t)udp->owner << 32) >> 1;
	for (uint32_t i = 0; i < blocks && error == -EADDRINUSE; i++) {
		uint32_t first = SOURCE_FIRST + (uint32_t)((start + i) % blocks) * wanted;

		mroce_udp_close_senders(port);
		error = 0;
		while (!error && port->sender_count < wanted)
			error = add_sender(udp, port, (uint16_t)(first + port->sender_count));
	}
	return error;
}

/* Takes every stride-th port, or the next free one. */
static int take_any(struct mroce_udp *udp, struct mroce_udp_port *port, uint32_t wanted,
		    uint32_t stride)
{
	for (uint32_t i = 0; i < SOURCE_COUNT && port->sender_count < wanted;) {
		int error = add_sender(udp, port, (uint16_t)(SOURCE_FIRST + i));

		if (error && error != -EADDRINUSE)
			return error;
		i = MROCE_MAX(i + 1, port->sender_count * stride);
	}
	return port->sender_count < wanted ? -EADDRINUSE : 0;
}

int mroce_udp_open_senders(struct mroce_udp *udp, struct mroce_udp_port *port)
{
	uint32_t wanted = udp->entropy_count + port->pinned;
	/* Odd, so that the low bits vary too. */
	uint32_t stride = (SOURCE_COUNT / (udp->entropy_count + 1) - 1) | 1;
	int error;

	port->senders = calloc(wanted, sizeof(*port->senders));
	if (!port->senders)
		return -ENOMEM;
	/* A peer derives an ACK's source port from ours, and consecutive ones spread it evenly. */
	error = udp->spread ? -EADDRINUSE : take_block(udp, port, wanted);
	if (error == -EADDRINUSE)
		error = take_any(udp, port, wanted, udp->spread ? stride : 1);
	if (error)
		mroce_udp_close_senders(port);
	return error;
}
