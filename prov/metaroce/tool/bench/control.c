/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/bench/control.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tool/bench/failure.h"

/* The last byte of a type is the version of this protocol. */
#define TYPE_DATA 0x4d424401U
#define TYPE_FAILURE 0x4d424601U

/* A server that was started a moment ago may not listen yet. */
#define CONNECT_TRIES 40
#define CONNECT_PAUSE_US 50000

struct header {
	uint32_t type;
	uint32_t size;
};

static bool resolve(const char *host, uint16_t port, struct addrinfo **list)
{
	struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE};
	char service[8];
	int error;

	snprintf(service, sizeof(service), "%u", port);
	error = getaddrinfo(host, service, &hints, list);
	return !error || MROCE_BENCH_FAIL("cannot resolve %s: %s", host, gai_strerror(error));
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

static bool start_listening(int fd, const struct addrinfo *address)
{
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (address->ai_family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	return !bind(fd, address->ai_addr, address->ai_addrlen) && !listen(fd, 1);
}

static bool start_calling(int fd, const struct addrinfo *address)
{
	return !connect(fd, address->ai_addr, address->ai_addrlen);
}

/* Gives a socket for the first address that can be started, or the last negative errno. */
static int open_socket(const struct addrinfo *list, int family, uint64_t timeout,
		       bool (*start)(int fd, const struct addrinfo *address))
{
	struct timeval limit = {(time_t)(timeout / MROCE_S),
				(suseconds_t)(timeout % MROCE_S / MROCE_US)};
	int error = EAFNOSUPPORT;

	for (; list; list = list->ai_next) {
		int fd;

		if (family != AF_UNSPEC && list->ai_family != family)
			continue;
		fd = socket(list->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
		if (fd < 0)
			continue;
		set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
		setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
		if (start(fd, list))
			return fd;
		error = errno == EINPROGRESS ? ETIMEDOUT : errno;
		close(fd);
	}
	return -error;
}

bool mroce_bench_control_connect(struct mroce_bench_control *control, const char *host,
				 uint16_t port)
{
	struct addrinfo *list;

	if (!resolve(host, port, &list))
		return false;
	for (int tries = 0; tries < CONNECT_TRIES; tries++) {
		control->fd = open_socket(list, AF_UNSPEC, control->timeout, start_calling);
		if (control->fd != -ECONNREFUSED)
			break;
		usleep(CONNECT_PAUSE_US);
	}
	freeaddrinfo(list);
	return control->fd >= 0 ||
	       MROCE_BENCH_FAIL("cannot reach %s on TCP port %u: %s; is metaroce bench --listen "
				"running there?",
				host, port, strerror(-control->fd));
}

bool mroce_bench_control_accept(struct mroce_bench_control *control, const char *address,
				uint16_t port)
{
	struct addrinfo *list;
	int listener;

	if (!resolve(address, port, &list))
		return false;
	/* An IPv6 socket takes both kinds of client. */
	listener = open_socket(list, AF_INET6, control->timeout, start_listening);
	if (listener < 0)
		listener = open_socket(list, AF_UNSPEC, control->timeout, start_listening);
	freeaddrinfo(list);
	if (listener < 0)
		return MROCE_BENCH_FAIL("cannot listen on TCP port %u: %s", port,
					strerror(-listener));
	control->fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	if (control->fd < 0)
		mroce_bench_blame("accept: %s", strerror(errno));
	close(listener);
	return control->fd >= 0;
}

bool mroce_bench_control_source(const struct mroce_bench_control *control, char host[NI_MAXHOST])
{
	static const char mapped[] = "::ffff:";
	struct sockaddr_storage address = {0};
	socklen_t size = sizeof(address);

	if (getsockname(control->fd, (struct sockaddr *)&address, &size) ||
	    address.ss_family == AF_UNIX ||
	    getnameinfo((struct sockaddr *)&address, size, host, NI_MAXHOST, NULL, 0,
			NI_NUMERICHOST))
		return false;
	if (!strncmp(host, mapped, strlen(mapped)))
		memmove(host, host + strlen(mapped), strlen(host) - strlen(mapped) + 1);
	return true;
}

static bool put(struct mroce_bench_control *control, uint32_t type, const void *data, size_t size)
{
	struct header header = {htonl(type), htonl((uint32_t)size)};
	struct iovec iov[] = {{&header, sizeof(header)}, {(void *)data, size}};
	struct msghdr message = {.msg_iov = iov, .msg_iovlen = MROCE_COUNT(iov)};

	return sendmsg(control->fd, &message, MSG_NOSIGNAL) == (ssize_t)(sizeof(header) + size);
}

bool mroce_bench_control_put(struct mroce_bench_control *control, const void *data, size_t size)
{
	return put(control, TYPE_DATA, data, size) ||
	       (mroce_bench_control_alive(control) &&
		MROCE_BENCH_FAIL("%s has gone", control->peer));
}

static ssize_t peek_type(const struct mroce_bench_control *control, uint32_t *type)
{
	uint32_t raw = 0;
	ssize_t got = recv(control->fd, &raw, sizeof(raw), MSG_PEEK | MSG_DONTWAIT);

	*type = ntohl(raw);
	return got;
}

void mroce_bench_control_put_failure(struct mroce_bench_control *control)
{
	uint32_t type;

	if (peek_type(control, &type) > 0 && type == TYPE_FAILURE) {
		mroce_bench_forget_reason();
		mroce_bench_control_alive(control);
		return;
	}
	put(control, TYPE_FAILURE, mroce_bench_reason(), strlen(mroce_bench_reason()));
}

bool mroce_bench_control_ready(const struct mroce_bench_control *control, uint64_t wait)
{
	struct pollfd watch = {.fd = control->fd, .events = POLLIN};

	return poll(&watch, 1, (int)(wait / MROCE_MS)) > 0;
}

static bool read_all(struct mroce_bench_control *control, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got;

		if (!mroce_bench_control_ready(control, control->timeout))
			return MROCE_BENCH_FAIL("%s has said nothing for %g s", control->peer,
						(double)control->timeout / MROCE_S);
		got = recv(control->fd, (char *)data + done, size - done, 0);
		if (got <= 0)
			return MROCE_BENCH_FAIL("%s has gone", control->peer);
		done += (size_t)got;
	}
	return true;
}

static bool take_failure(struct mroce_bench_control *control, size_t size)
{
	char reason[MROCE_BENCH_REASON_SIZE] = "";

	if (!read_all(control, reason, MROCE_MIN(size, sizeof(reason) - 1)))
		return false;
	for (char *c = reason; *c; c++)
		*c = isprint((unsigned char)*c) ? *c : '?';
	return MROCE_BENCH_FAIL("%s failed: %s", control->peer, reason);
}

static bool stranger(const struct mroce_bench_control *control)
{
	return MROCE_BENCH_FAIL("%s is not this version of metaroce bench", control->peer);
}

bool mroce_bench_control_get(struct mroce_bench_control *control, void *data, size_t *size)
{
	struct header header;

	if (!read_all(control, &header, sizeof(header)))
		return false;
	if (ntohl(header.type) == TYPE_FAILURE)
		return take_failure(control, ntohl(header.size));
	if (ntohl(header.type) != TYPE_DATA || ntohl(header.size) > *size)
		return stranger(control);
	*size = ntohl(header.size);
	return read_all(control, data, *size);
}

bool mroce_bench_control_put_word(struct mroce_bench_control *control, uint64_t word)
{
	word = htobe64(word);
	return mroce_bench_control_put(control, &word, sizeof(word));
}

bool mroce_bench_control_get_word(struct mroce_bench_control *control, uint64_t *word)
{
	size_t size = sizeof(*word);

	*word = 0;
	if (!mroce_bench_control_get(control, word, &size))
		return false;
	*word = be64toh(*word);
	return size == sizeof(*word) || stranger(control);
}

bool mroce_bench_control_alive(struct mroce_bench_control *control)
{
	uint32_t type;
	size_t size = 0;
	ssize_t got = peek_type(control, &type);

	if (got < 0 ? errno == EAGAIN : got > 0 && type != TYPE_FAILURE)
		return true;
	return mroce_bench_control_get(control, NULL, &size);
}
