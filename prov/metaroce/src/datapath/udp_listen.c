/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/udp_listen.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "datapath/udp_socket.h"

int mroce_udp_watch(void *datapath)
{
	struct mroce_udp *udp = datapath;
	int error = 0;

	if (udp->direct && !udp->watched)
		error = mroce_udp_poll_on(udp->watch_fd, udp->direct->fd, NULL);
	udp->watched = !error;
	return error ? error : udp->watch_fd;
}

void mroce_udp_unwatch(void *datapath)
{
	struct mroce_udp *udp = datapath;

	if (udp->direct && udp->watched)
		mroce_udp_poll_off(udp, udp->watch_fd, udp->direct->fd);
	udp->watched = false;
}

/* A socket in an epoll set costs whoever delivers to it a wake-up, so a sole one stays out. */
static void choose_direct(struct mroce_udp *udp)
{
	struct mroce_udp_listener *listener =
		mroce_list_first(&udp->listeners, struct mroce_udp_listener, link);

	if (udp->direct || udp->port_count > 1 || udp->listeners_by_port.count != 1 ||
	    listener->receivers->fd < 0 || getpid() != udp->owner)
		return;
	if (udp->watched && mroce_udp_poll_on(udp->watch_fd, listener->receivers->fd, NULL))
		return;
	udp->direct = listener->receivers;
	mroce_udp_poll_off(udp, udp->ready_fd, udp->direct->fd);
}

static void forget_direct(struct mroce_udp *udp)
{
	if (udp->watched)
		mroce_udp_poll_off(udp, udp->watch_fd, udp->direct->fd);
	udp->direct = NULL;
}

static void count_drops(struct mroce_udp *udp, struct mroce_udp_receiver *receiver)
{
	uint32_t drops;

	if (receiver->fd < 0 || !mroce_udp_read_drops(receiver->fd, &drops))
		return;
	udp->drops += drops - receiver->drops;
	receiver->drops = drops;
}

uint64_t mroce_udp_socket_drops(void *datapath)
{
	struct mroce_udp *udp = datapath;

	mroce_list_for_each (&udp->listeners, listener, struct mroce_udp_listener, link) {
		for (uint32_t i = 0; i < udp->port_count; i++)
			count_drops(udp, &listener->receivers[i]);
	}
	return udp->drops;
}

/* Close the receiver even if this fails. */
static int open_receiver(struct mroce_udp *udp, struct mroce_udp_receiver *receiver)
{
	const struct mroce_udp_port *port = &udp->ports[receiver->port];
	int error;

	receiver->drops = 0;
	receiver->fd = mroce_udp_socket(port->v4, MROCE_UDP_RECEIVER);
	if (receiver->fd < 0)
		return receiver->fd;
	mroce_udp_enter_vrf(port, receiver->fd);
	error = mroce_udp_bind(port, receiver->fd, receiver->udp_port);
	return error ? error : mroce_udp_poll_on(udp->ready_fd, receiver->fd, receiver);
}

static void close_receiver(struct mroce_udp *udp, struct mroce_udp_receiver *receiver)
{
	if (receiver->fd < 0)
		return;
	count_drops(udp, receiver);
	/* Closing is not enough while a forked child holds the socket too. */
	if (udp->direct == receiver)
		forget_direct(udp);
	else
		mroce_udp_poll_off(udp, udp->ready_fd, receiver->fd);
	close(receiver->fd);
	receiver->fd = -1;
}

int mroce_udp_open_receivers(struct mroce_udp_port *port)
{
	struct mroce_udp *udp = port->udp;

	mroce_list_for_each (&udp->listeners, listener, struct mroce_udp_listener, link) {
		struct mroce_udp_receiver *receiver = &listener->receivers[port - udp->ports];
		int error = receiver->fd < 0 ? open_receiver(udp, receiver) : 0;

		if (error)
			return error;
	}
	choose_direct(udp);
	return 0;
}

void mroce_udp_close_receivers(struct mroce_udp_port *port)
{
	struct mroce_udp *udp = port->udp;

	mroce_list_for_each (&udp->listeners, listener, struct mroce_udp_listener, link)
		close_receiver(udp, &listener->receivers[port - udp->ports]);
}

static void close_listener(struct mroce_udp *udp, struct mroce_udp_listener *listener)
{
	for (uint32_t i = 0; i < udp->port_count; i++)
		close_receiver(udp, &listener->receivers[i]);
	mroce_map_remove(&udp->listeners_by_port, &listener->node);
	mroce_list_remove(&listener->link);
	free(listener);
}

void mroce_udp_close_listeners(struct mroce_udp *udp)
{
	mroce_list_for_each (&udp->listeners, listener, struct mroce_udp_listener, link)
		close_listener(udp, listener);
	mroce_map_destroy(&udp->listeners_by_port);
}

int mroce_udp_listen(void *datapath, uint16_t udp_port)
{
	struct mroce_udp *udp = datapath;
	struct mroce_udp_listener *listener;
	int error = 0;

	if (!udp_port)
		return -EINVAL;
	if (mroce_map_find(&udp->listeners_by_port, udp_port))
		return -EADDRINUSE;
	listener = malloc(sizeof(*listener) + udp->port_count * sizeof(*listener->receivers));
	if (!listener)
		return -ENOMEM;
	mroce_list_append(&udp->listeners, &listener->link);
	mroce_map_insert(&udp->listeners_by_port, &listener->node, udp_port);
	for (uint32_t i = 0; i < udp->port_count; i++) {
		listener->receivers[i] = (struct mroce_udp_receiver){
			.fd = -1, .udp_port = udp_port, .port = (uint8_t)i};
		if (!error && udp->ports[i].senders)
			error = open_receiver(udp, &listener->receivers[i]);
	}
	if (!error && udp->direct)
		error = mroce_udp_poll_on(udp->ready_fd, udp->direct->fd, udp->direct);
	if (error)
		close_listener(udp, listener);
	else if (udp->direct)
		forget_direct(udp);
	else
		choose_direct(udp);
	return error;
}

void mroce_udp_unlisten(void *datapath, uint16_t udp_port)
{
	struct mroce_udp *udp = datapath;
	struct mroce_map_node *node = mroce_map_find(&udp->listeners_by_port, udp_port);

	if (node)
		close_listener(udp, MROCE_CONTAINER(node, struct mroce_udp_listener, node));
	choose_direct(udp);
}
