/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What UDP sockets can carry between two cores: an upper bound for any transport above them.
 *
 *   udp_limit ping|stream PAYLOAD DURATION RECEIVER-NETNS SENDER-NETNS RECEIVER-IPV4
 *
 * ping prints the median half round trip in microseconds. stream prints the payload's rate in
 * Gbit/s. It does the work that no transport can avoid: each packet is gathered from a header, a
 * piece of a 16 MiB buffer and a CRC, sent with GSO, received with GRO, checked and copied. There
 * are no ACKs: a window in shared memory keeps the sender from overrunning the receiver, so the
 * path must lose nothing. The receiver runs on CPU 0 and the sender on CPU 1.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/udp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tool/bench/failure.h"
#include "tool/bench/host.h"
#include "util/clock.h"
#include "util/quantity.h"
#include "wire/mcrc.h"

enum {
	HEADER = 64,
	TRAILER = 4,
	UDP_MAX = 65507,
	MAX_SEGMENTS = 64,
	/* Few enough for the buffers to stay in the cache. */
	RECEIVE_BATCH = 4,
	WINDOW = 1 << 20,
	WINDOW_PACKETS = 1024,
	POOL = 16 << 20,
	CACHE_LINE = 64,
	MAX_SAMPLES = 1 << 22,
};

static size_t payload;
static size_t packet;
static uint8_t pool[POOL + UDP_MAX];
/* Payload bytes that the receiver has taken. */
static atomic_size_t *received;

static long must(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void set_option(int fd, int level, int name, int value)
{
	must(setsockopt(fd, level, name, &value, sizeof(value)), "setsockopt");
}

static int open_socket(const char *netns)
{
	int fd;

	if (!mroce_bench_enter_netns(netns))
		errx(1, "%s", mroce_bench_reason());
	fd = (int)must(socket(AF_INET, SOCK_DGRAM, 0), "socket");
	set_option(fd, SOL_SOCKET, SO_RCVBUF, 4 * WINDOW);
	set_option(fd, SOL_SOCKET, SO_SNDBUF, 4 * WINDOW);
	return fd;
}

static uint8_t *next_piece(void)
{
	static size_t offset;

	offset = (offset + payload) % POOL;
	return pool + offset;
}

static void echo(int fd, uint64_t end)
{
	while (mroce_monotonic() < end) {
		struct sockaddr_in from;
		socklen_t size = sizeof(from);

		if (recvfrom(fd, pool, packet, MSG_DONTWAIT, (struct sockaddr *)&from, &size) > 0)
			must(sendto(fd, pool, packet, 0, (struct sockaddr *)&from, size), "sendto");
	}
}

static int compare(const void *a, const void *b)
{
	return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static double ping(int fd, uint64_t end)
{
	static float samples[MAX_SAMPLES];
	size_t count = 0;

	for (uint64_t start; count < MAX_SAMPLES && (start = mroce_monotonic()) < end;) {
		uint64_t now;
		ssize_t got;

		must(send(fd, pool, packet, 0), "send");
		do {
			got = recv(fd, pool, packet, MSG_DONTWAIT);
			now = mroce_monotonic();
		} while (got < 0 && now < end);
		if (got > 0)
			samples[count++] = (float)(now - start) / 2 / MROCE_US;
	}
	if (!count)
		errx(1, "no reply");
	qsort(samples, count, sizeof(*samples), compare);
	return samples[count / 2];
}

static void sink(int fd, uint64_t end)
{
	static uint8_t slots[RECEIVE_BATCH][UDP_MAX];
	struct mmsghdr messages[RECEIVE_BATCH];
	struct iovec iov[RECEIVE_BATCH];

	for (int i = 0; i < RECEIVE_BATCH; i++) {
		iov[i] = (struct iovec){slots[i], UDP_MAX};
		messages[i].msg_hdr = (struct msghdr){.msg_iov = &iov[i], .msg_iovlen = 1};
	}
	while (mroce_monotonic() < end) {
		int count = recvmmsg(fd, messages, RECEIVE_BATCH, MSG_DONTWAIT, NULL);
		size_t bytes = 0;

		/* All packets have one size, so GRO's control message is not needed. */
		for (int i = 0; i < count; i++) {
			for (size_t at = 0; at < messages[i].msg_len; at += packet) {
				if (!mroce_mcrc_valid(slots[i] + at, packet))
					errx(1, "a packet is corrupt");
				memcpy(next_piece(), slots[i] + at + HEADER, payload);
				bytes += payload;
			}
		}
		if (bytes)
			*received += bytes;
	}
}

static size_t send_batch(int fd)
{
	static uint8_t frames[MAX_SEGMENTS][HEADER + TRAILER];
	size_t segments = MROCE_MIN(UDP_MAX / packet, MAX_SEGMENTS);
	struct iovec iov[3 * MAX_SEGMENTS];
	struct msghdr message = {.msg_iov = iov, .msg_iovlen = 3 * segments};

	for (size_t i = 0; i < segments; i++) {
		uint8_t *data = next_piece();

		/* The CRC is the first to touch the data, and would wait for memory. */
		for (size_t at = 0; at < payload; at += CACHE_LINE)
			__builtin_prefetch(data + payload + at);
		mroce_mcrc_store(frames[i] + HEADER,
				 mroce_mcrc(mroce_mcrc(0, frames[i], HEADER), data, payload));
		iov[3 * i] = (struct iovec){frames[i], HEADER};
		iov[3 * i + 1] = (struct iovec){data, payload};
		iov[3 * i + 2] = (struct iovec){frames[i] + HEADER, TRAILER};
	}
	if (sendmsg(fd, &message, MSG_DONTWAIT) >= 0)
		return segments * payload;
	if (errno != EAGAIN && errno != ENOBUFS)
		err(1, "sendmsg");
	return 0;
}

static double source(int fd, uint64_t end)
{
	size_t window = MROCE_MIN(WINDOW, WINDOW_PACKETS * payload);
	uint64_t start = mroce_monotonic();
	size_t sent = 0;

	while (mroce_monotonic() < end) {
		if (sent < *received + window)
			sent += send_batch(fd);
	}
	return 8 * (double)*received / (double)(end - start);
}

static void run(bool stream, int receiver, int sender, uint64_t duration)
{
	uint64_t end = mroce_monotonic() + duration;
	pid_t child = (pid_t)must(fork(), "fork");
	double figure;
	int status;

	if (!mroce_bench_pin(child != 0))
		errx(1, "%s", mroce_bench_reason());
	memset(pool, 0x5a, sizeof(pool));
	if (!child) {
		(stream ? sink : echo)(receiver, end);
		return;
	}
	figure = (stream ? source : ping)(sender, end);
	if (wait(&status) < 0 || status)
		errx(1, "the receiver failed");
	printf("%.6g\n", figure);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = {.sin_family = AF_INET};
	socklen_t size = sizeof(address);
	uint64_t duration;
	uint64_t bytes;
	uint32_t stream;
	int receiver;
	int sender;

	if (argc != 7 || !mroce_parse_choice(argv[1], "ping|stream", &stream) ||
	    !mroce_parse_bytes(argv[2], &bytes) || !bytes || bytes > UDP_MAX / 2 ||
	    !mroce_parse_time(argv[3], &duration) || duration < 100 * MROCE_MS ||
	    inet_pton(AF_INET, argv[6], &address.sin_addr) != 1)
		errx(2, "usage: ping|stream PAYLOAD DURATION RECEIVER-NETNS SENDER-NETNS "
			"RECEIVER-IPV4, with 1 to 32753 bytes and 100ms or more");
	payload = bytes;
	packet = HEADER + payload + TRAILER;
	received = mmap(NULL, sizeof(*received), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	if (received == MAP_FAILED)
		err(1, "mmap");

	/* Binding first proves that the address is the receiver's. */
	receiver = open_socket(argv[4]);
	must(bind(receiver, (struct sockaddr *)&address, size), "bind");
	must(getsockname(receiver, (struct sockaddr *)&address, &size), "getsockname");
	sender = open_socket(argv[5]);
	must(connect(sender, (struct sockaddr *)&address, size), "connect");
	if (stream) {
		set_option(receiver, SOL_UDP, UDP_GRO, 1);
		set_option(sender, SOL_UDP, UDP_SEGMENT, (int)packet);
	}
	run(stream, receiver, sender, duration);
	return 0;
}
