/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The scripted peer's sockets. All that crosses them also goes through the rules of §9.2. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tool/conform/rig/rig.h"
#include "util/clock.h"
#include "wire/mcrc.h"

/* glibc lacks it, and before Linux 6.17 <linux/in6.h> hides it from users of <netinet/in.h>. */
#ifndef IPV6_FLOWINFO
#define IPV6_FLOWINFO 11
#endif

#define LISTENER MROCE_RIG_SOURCES
#define RECEIVE_BUFFER (8 << 20)
#define READS_AT_ONCE 256
#define FLOW_LABEL_MASK 0xfffff

static bool is_v4(const struct mroce_rig *rig)
{
	return mroce_ip_is_v4(rig->link.bind.ip);
}

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

static int open_socket(struct mroce_rig *rig, unsigned int index)
{
	struct metaroce_addr addr = rig->link.bind;
	struct sockaddr_storage name;
	bool v4 = is_v4(rig);
	int fd = socket(v4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	rig->sockets[index] = fd;
	if (index != LISTENER)
		addr.udp_port = 0;
	if (fd < 0 ||
	    bind(fd, (struct sockaddr *)&name, (socklen_t)mroce_addr_to_sockaddr(&addr, &name)) ||
	    (v4 ? set_option(fd, IPPROTO_IP, IP_RECVTOS, 1)
		: set_option(fd, IPPROTO_IPV6, IPV6_RECVTCLASS, 1)))
		return -errno;
	if (index == MROCE_RIG_NO_CHECKSUM &&
	    (v4 ? set_option(fd, SOL_SOCKET, SO_NO_CHECK, 1)
		: set_option(fd, IPPROTO_UDP, UDP_NO_CHECK6_TX, 1)))
		return -errno;
	if (!v4) {
		set_option(fd, IPPROTO_IPV6, IPV6_FLOWINFO, 1);
		set_option(fd, IPPROTO_IPV6, IPV6_RECVHOPLIMIT, 1);
		set_option(fd, IPPROTO_UDP, UDP_NO_CHECK6_RX, 1);
	}
	/* What a smaller buffer drops, the target sends again. */
	if (set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, RECEIVE_BUFFER))
		set_option(fd, SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER);
	return 0;
}

int mroce_rig_open(struct mroce_rig *rig)
{
	int error = 0;

	for (size_t i = 0; i < MROCE_RIG_NOISE; i++)
		rig->noise[i] = (uint8_t)mroce_random(&rig->random);
	memset(rig->sockets, -1, sizeof(rig->sockets));
	for (unsigned int i = LISTENER + 1; i-- && !error;)
		error = open_socket(rig, i);
	return error;
}

void mroce_rig_close(struct mroce_rig *rig)
{
	for (unsigned int i = 0; i <= LISTENER; i++) {
		if (rig->sockets[i] >= 0)
			close(rig->sockets[i]);
	}
	mroce_rig_forget(rig);
	mroce_rules_close(rig->rules);
}

static void trace(const struct mroce_rig *rig, const char *way, const struct mroce_packet *packet)
{
	char text[MROCE_DESCRIPTION_SIZE];

	if (rig->verbose)
		fprintf(stderr, "%14.6f %s %s\n", (double)mroce_monotonic() / MROCE_S, way,
			mroce_describe(packet, text));
}

static void send_datagram(struct mroce_rig *rig, const uint8_t *bytes, size_t length)
{
	struct mroce_datagram datagram = {
		.src = rig->link.bind,
		.dst = rig->link.peer,
		.bytes = bytes,
		.length = length,
	};
	int fd = rig->sockets[rig->script.source];
	struct sockaddr_storage to;
	size_t size = mroce_addr_to_sockaddr(&rig->link.peer, &to);

	set_option(fd, is_v4(rig) ? IPPROTO_IP : IPPROTO_IPV6, is_v4(rig) ? IP_TOS : IPV6_TCLASS,
		   rig->script.mark_ce ? MROCE_ECN_CE : MROCE_ECN_ECT0);
	mroce_rules_check(rig->rules, &datagram, false);
	if (sendto(fd, bytes, length, 0, (struct sockaddr *)&to, (socklen_t)size) < 0)
		mroce_rig_fail(rig, "cannot send to the target: %s", strerror(errno));
}

void mroce_rig_emit(struct mroce_rig *rig, struct mroce_packet *packet)
{
	uint8_t bytes[MROCE_RIG_DATAGRAM_MAX];
	size_t length;

	if (!packet->dst_qp)
		packet->dst_qp = rig->link.peer_qp;
	if (!packet->src_qp)
		packet->src_qp = rig->link.qp;
	if (mroce_carries_meth(packet))
		packet->data.timestamp = (uint32_t)mroce_monotonic();
	else if (packet->opcode == MROCE_CONTROL)
		packet->control.timestamp = (uint32_t)mroce_monotonic();
	length = mroce_packet_encode(packet, bytes) - MROCE_MCRC_SIZE;
	if (rig->script.mangle)
		length = rig->script.mangle(bytes, length);
	mroce_mcrc_store(bytes + length, mroce_mcrc(0, bytes, length) ^ rig->script.spoil_mcrc);
	trace(rig, rig->script.mangle || rig->script.spoil_mcrc ? "altered" : "sent   ", packet);
	send_datagram(rig, bytes, length + MROCE_MCRC_SIZE);
}

static void keep_payload(struct mroce_rig *rig, struct mroce_heard *heard, const uint8_t *payload)
{
	uint8_t *copy = malloc(heard->packet.payload_length + 1);

	if (!copy)
		mroce_rig_fail(rig, "out of memory");
	heard->packet.payload = memcpy(copy, payload, heard->packet.payload_length);
}

static void take(struct mroce_rig *rig, struct mroce_heard fresh)
{
	const uint8_t *payload = fresh.packet.payload;
	struct mroce_heard *heard = &rig->heard[rig->heard_count];
	bool ours = fresh.packet.dst_qp == rig->link.qp && fresh.packet.src_qp == rig->link.peer_qp;

	trace(rig, "heard  ", &fresh.packet);
	if (rig->heard_count == MROCE_RIG_HEARD_MAX)
		mroce_rig_fail(rig, "the target sent over %d packets", MROCE_RIG_HEARD_MAX);
	*heard = fresh;
	heard->packet.payload = NULL;
	rig->heard_count++;
	if (mroce_carries_meth(&heard->packet)) {
		mroce_rig_check(rig, ours, heard, "data came with the wrong QP numbers");
		mroce_rig_take_data(rig, heard);
	} else if (heard->packet.opcode == MROCE_ACK && ours) {
		mroce_rig_take_ack(rig, heard);
	}
	if (heard->taken || heard->packet.opcode == MROCE_CONTROL)
		keep_payload(rig, heard, payload);
}

/* Returns the IPv6 flow label. */
static uint32_t read_outer_headers(struct msghdr *message, struct mroce_datagram *datagram)
{
	uint32_t label = 0;

	for (struct cmsghdr *c = CMSG_FIRSTHDR(message); c; c = CMSG_NXTHDR(message, c)) {
		uint32_t value;

		if (c->cmsg_level == IPPROTO_IP) {
			datagram->tclass = *CMSG_DATA(c);
			continue;
		}
		memcpy(&value, CMSG_DATA(c), sizeof(value));
		if (c->cmsg_type == IPV6_TCLASS)
			datagram->tclass = (uint8_t)value;
		else if (c->cmsg_type == IPV6_HOPLIMIT)
			datagram->hop_limit = (uint8_t)value;
		else if (c->cmsg_type == IPV6_FLOWINFO)
			label = ntohl(value) & FLOW_LABEL_MASK;
	}
	return label;
}

static bool receive(struct mroce_rig *rig, unsigned int index)
{
	uint8_t bytes[UINT16_MAX];
	_Alignas(struct cmsghdr) char control[3 * CMSG_SPACE(sizeof(int))];
	struct sockaddr_storage from;
	struct iovec iov = {bytes, sizeof(bytes)};
	struct msghdr message = {
		.msg_name = &from,
		.msg_namelen = sizeof(from),
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	ssize_t length = recvmsg(rig->sockets[index], &message, MSG_DONTWAIT);
	struct mroce_datagram datagram = {.dst = rig->link.bind, .bytes = bytes};
	struct mroce_heard heard = {.at = mroce_monotonic(), .misdirected = index != LISTENER};

	if (length < 0 || mroce_addr_from_sockaddr(&datagram.src, (struct sockaddr *)&from))
		return false;
	/* A target with several ports may send from any of its addresses. */
	memcpy(datagram.src.ip, rig->link.peer.ip, sizeof(datagram.src.ip));
	datagram.length = (size_t)length;
	heard.entropy =
		(uint64_t)read_outer_headers(&message, &datagram) << 16 | datagram.src.udp_port;
	heard.tclass = datagram.tclass;
	mroce_rules_check(rig->rules, &datagram, true);
	if (mroce_packet_decode(&heard.packet, bytes, datagram.length) == MROCE_DECODED)
		take(rig, heard);
	return true;
}

void mroce_rig_pump(struct mroce_rig *rig, uint64_t deadline)
{
	uint64_t now = mroce_monotonic();
	uint64_t wait = deadline > now ? deadline - now : 0;
	struct timespec timeout = {(time_t)(wait / MROCE_S), (long)(wait % MROCE_S)};
	struct pollfd fds[LISTENER + 1];

	rig->polled_at = now;
	for (unsigned int i = 0; i <= LISTENER; i++)
		fds[i] = (struct pollfd){.fd = rig->sockets[i], .events = POLLIN};
	if (ppoll(fds, LISTENER + 1, &timeout, NULL) <= 0)
		return;
	for (unsigned int i = 0; i <= LISTENER; i++) {
		unsigned int reads = 0;

		while (fds[i].revents && reads < READS_AT_ONCE && receive(rig, i))
			reads++;
	}
}

void mroce_rig_drain(struct mroce_rig *rig)
{
	for (unsigned int i = 0; i <= LISTENER; i++) {
		unsigned int reads = 0;

		while (reads < MROCE_RIG_HEARD_MAX &&
		       recv(rig->sockets[i], NULL, 0, MSG_DONTWAIT) >= 0)
			reads++;
	}
}
