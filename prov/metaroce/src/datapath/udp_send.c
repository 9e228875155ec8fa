/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The udp datapath's send side. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <string.h>

#include "datapath/udp.h"
#include "util/addr.h"
#include "util/iov.h"

/* Sends in a row with one traffic class, after which the socket is set to it. */
#define TCLASS_RUN 16
#define ATTEMPTS 4

struct message {
	struct msghdr header;
	struct sockaddr_storage destination;
	_Alignas(struct cmsghdr) char control[2 * CMSG_SPACE(sizeof(int))];
};

static struct mroce_udp_socket *sender_for(const struct mroce_udp *udp,
					   const struct mroce_udp_port *port,
					   const struct metaroce_burst *burst)
{
	if (port->pinned && mroce_udp_is_local(udp, burst->dst.ip))
		return &port->senders[udp->entropy_count];
	return &port->senders[burst->entropy % udp->entropy_count];
}

static void add_control(struct message *message, int level, int type, const void *value,
			size_t size)
{
	struct cmsghdr *control = (void *)(message->control + message->header.msg_controllen);

	memset(control, 0, CMSG_SPACE(sizeof(int)));
	control->cmsg_len = CMSG_LEN(size);
	control->cmsg_level = level;
	control->cmsg_type = type;
	memcpy(CMSG_DATA(control), value, size);
	message->header.msg_controllen += CMSG_SPACE(size);
}

/* Whether the socket itself gives this class, which spares the kernel a control message. */
static bool has_tclass(const struct mroce_udp_port *port, struct mroce_udp_socket *sender,
		       uint8_t tclass)
{
	if (tclass == sender->tclass) {
		sender->other_run = 0;
		return true;
	}
	sender->other_run = tclass == sender->other_tclass ? sender->other_run + 1 : 1;
	sender->other_tclass = tclass;
	if (sender->other_run != TCLASS_RUN || mroce_udp_set_tclass(port, sender->fd, tclass))
		return false;
	sender->tclass = tclass;
	return true;
}

static int send_once(int fd, const struct msghdr *header)
{
	ssize_t sent;

	if (header->msg_iovlen == 1 && !header->msg_controllen)
		sent = sendto(fd, header->msg_iov->iov_base, header->msg_iov->iov_len, 0,
			      (const struct sockaddr *)header->msg_name, header->msg_namelen);
	else
		sent = sendmsg(fd, header, 0);
	return sent < 0 ? errno : 0;
}

/*
 * An ICMP error about an earlier datagram, to any destination, fails the socket's next send. That
 * clears it, and it stays in the error queue, so the send is tried again. Returns an errno.
 */
static int send_message(int fd, const struct msghdr *header)
{
	int error = send_once(fd, header);

	for (int i = 1; error && error != EAGAIN && error != ENOBUFS && i < ATTEMPTS; i++)
		error = send_once(fd, header);
	return error;
}

static size_t send_singly(int fd, struct msghdr header, const struct metaroce_burst *burst)
{
	struct iovec slice[UIO_MAXIOV];
	size_t dropped = 0;

	header.msg_iov = slice;
	for (size_t offset = 0; offset < burst->length; offset += burst->segment_size) {
		header.msg_iovlen = mroce_iov_slice(burst->iov, burst->iov_count, offset,
						    burst->segment_size, slice);
		dropped += send_message(fd, &header) != 0;
	}
	return dropped;
}

static size_t send_segments(const struct mroce_udp *udp, struct mroce_udp_port *port, int fd,
			    struct message *message, const struct metaroce_burst *burst)
{
	size_t plain = message->header.msg_controllen;
	uint16_t segment_size = (uint16_t)burst->segment_size;
	size_t dropped;
	int error;

	add_control(message, SOL_UDP, UDP_SEGMENT, &segment_size, sizeof(segment_size));
	error = send_message(fd, &message->header);
	if (error != EIO && error != EINVAL)
		return error ? burst->packet_count : 0;

	/* The route or the driver refuses GSO, if the same datagrams all pass one by one. */
	message->header.msg_controllen = plain;
	dropped = send_singly(fd, message->header, burst);
	if (!dropped) {
		port->gso = false;
		mroce_datapath_fail(udp->log, -error, "udp: %s refuses GSO, so it will be slower",
				    port->netif.name);
	}
	return dropped;
}

static size_t send_burst(struct mroce_udp *udp, const struct metaroce_burst *burst)
{
	struct mroce_udp_port *port = &udp->ports[burst->port];
	struct mroce_udp_socket *sender = sender_for(udp, port, burst);
	int tclass = burst->tclass;
	struct message message;

	message.header = (struct msghdr){
		.msg_name = &message.destination,
		.msg_namelen = (socklen_t)mroce_addr_to_sockaddr(&burst->dst, &message.destination),
		.msg_iov = (struct iovec *)burst->iov,
		.msg_iovlen = burst->iov_count,
		.msg_control = message.control};
	if (!has_tclass(port, sender, burst->tclass))
		add_control(&message, port->v4 ? SOL_IP : SOL_IPV6, port->v4 ? IP_TOS : IPV6_TCLASS,
			    &tclass, sizeof(tclass));
	if (burst->packet_count == 1)
		return send_message(sender->fd, &message.header) != 0;
	if (port->gso)
		return send_segments(udp, port, sender->fd, &message, burst);
	return send_singly(sender->fd, message.header, burst);
}

size_t mroce_udp_send(void *datapath, const struct metaroce_burst *bursts, size_t count)
{
	size_t dropped = 0;

	for (size_t i = 0; i < count; i++)
		dropped += send_burst(datapath, &bursts[i]);
	return dropped;
}
