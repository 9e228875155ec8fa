/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The monitor's sockets. Only the device's thread touches them, and it never waits for one. */
#include "device/monitor.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "device/monitor_reply.h"
#include "device/state.h"
#include "util/log.h"
#include "util/unix_name.h"

/* One more displaces the oldest. */
#define CLIENTS 8
#define BACKLOG 64
/* The slots of descriptors, after those of the clients. */
#define LISTENER CLIENTS
#define EPOLL (CLIENTS + 1)

/* The sockets are in an epoll set, as the listener must be edge-triggered. */
struct mroce_monitor {
	int fds[EPOLL + 1];
	unsigned int next_client;
	uint32_t serial;
};

static int poll_for(const struct mroce_monitor *monitor, int operation, uint32_t slot)
{
	/* A connection that cannot be accepted, for want of descriptors, must not keep us awake. */
	struct epoll_event event = {EPOLLIN | (slot == LISTENER ? EPOLLET : 0), {.u32 = slot}};

	return epoll_ctl(monitor->fds[EPOLL], operation, monitor->fds[slot], &event);
}

static void drop_client(struct mroce_monitor *monitor, uint32_t slot)
{
	if (monitor->fds[slot] < 0)
		return;
	/* Closing is not enough while a forked child holds the socket too. */
	poll_for(monitor, EPOLL_CTL_DEL, slot);
	close(monitor->fds[slot]);
	monitor->fds[slot] = -1;
}

static bool is_trusted(int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	       (peer.uid == geteuid() || !peer.uid);
}

static void accept_client(struct mroce_monitor *monitor)
{
	int fd = accept4(monitor->fds[LISTENER], NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	uint32_t slot = monitor->next_client % CLIENTS;

	if (fd < 0)
		return;
	/* Has epoll look for the next one, after the device has had its turn. */
	poll_for(monitor, EPOLL_CTL_MOD, LISTENER);
	if (!is_trusted(fd)) {
		close(fd);
		return;
	}
	for (uint32_t i = 0; i < CLIENTS; i++)
		slot = monitor->fds[i] < 0 ? i : slot;
	monitor->next_client += monitor->fds[slot] >= 0;
	drop_client(monitor, slot);
	monitor->fds[slot] = fd;
	if (poll_for(monitor, EPOLL_CTL_ADD, slot))
		drop_client(monitor, slot);
}

/* Returns false if the client has gone, or does not read its replies. */
static bool serve_client(struct mroce_device *device, int fd)
{
	size_t length = offsetof(struct mroce_monitor_reply, rows);
	struct mroce_monitor_request request;
	struct mroce_monitor_reply reply;
	ssize_t got = recv(fd, &request, sizeof(request), MSG_TRUNC);

	if (got <= 0)
		return got && errno == EAGAIN;
	memset(&reply, 0, sizeof(reply));
	reply.version = MROCE_MONITOR_VERSION;
	if (got == sizeof(request) && request.version == MROCE_MONITOR_VERSION)
		length = mroce_monitor_answer(device, device->monitor->serial, &request, &reply);
	else
		reply.error = EPROTO;
	return send(fd, &reply, length, MSG_NOSIGNAL) == (ssize_t)length;
}

int mroce_monitor_fd(const struct mroce_device *device)
{
	return device->monitor ? device->monitor->fds[EPOLL] : -1;
}

void mroce_monitor_serve(struct mroce_device *device)
{
	struct mroce_monitor *monitor = device->monitor;
	struct epoll_event event;

	if (epoll_wait(monitor->fds[EPOLL], &event, 1, 0) != 1)
		return;
	if (event.data.u32 == LISTENER)
		accept_client(monitor);
	else if (!serve_client(device, monitor->fds[event.data.u32]))
		drop_client(monitor, event.data.u32);
}

static bool start_listening(struct mroce_monitor *monitor, uint64_t id)
{
	struct sockaddr_un name;
	socklen_t size = mroce_unix_name(&name, MROCE_MONITOR_PREFIX, id);

	monitor->fds[EPOLL] = epoll_create1(EPOLL_CLOEXEC);
	monitor->fds[LISTENER] = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	return monitor->fds[EPOLL] >= 0 && monitor->fds[LISTENER] >= 0 &&
	       !bind(monitor->fds[LISTENER], (struct sockaddr *)&name, size) &&
	       !listen(monitor->fds[LISTENER], BACKLOG) &&
	       !poll_for(monitor, EPOLL_CTL_ADD, LISTENER);
}

void mroce_monitor_open(struct mroce_device *device)
{
	static atomic_uint serials;
	struct mroce_monitor *monitor = calloc(1, sizeof(*monitor));

	device->monitor = monitor;
	if (monitor) {
		monitor->serial = atomic_fetch_add(&serials, 1);
		memset(monitor->fds, -1, sizeof(monitor->fds));
	}
	if (!monitor || !start_listening(monitor, mroce_device_random(device))) {
		mroce_warn("device %s: metaroce stat will not see it: %m", device->log.name);
		mroce_monitor_close(device);
	}
}

void mroce_monitor_close(struct mroce_device *device)
{
	struct mroce_monitor *monitor = device->monitor;

	/* So that a child's copy takes no connection which nobody would answer. */
	if (monitor && monitor->fds[LISTENER] >= 0 && !device->forked)
		shutdown(monitor->fds[LISTENER], SHUT_RDWR);
	for (size_t i = 0; monitor && i < MROCE_COUNT(monitor->fds); i++) {
		if (monitor->fds[i] >= 0)
			close(monitor->fds[i]);
	}
	free(monitor);
	device->monitor = NULL;
}
