/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What UDP sockets can carry between two cores: an upper bound for any transport above them.
 *
 *   udp_limit MODE PAYLOAD DURATION RECEIVER-NETNS SENDER-NETNS RECEIVER-IPV4 [MESSAGE [BUFFERS]]
 *
 *   ping      prints the median half round trip of a message, in microseconds
 *   exchange  prints the median time in which each side sends the other a message
 *   stream    prints the payload's rate, in Gbit/s
 *
 * All do the work that no transport can avoid: each packet is gathered from a header, PAYLOAD bytes
 * of a buffer and a CRC, sent with GSO, received with GRO, checked and copied. There are no ACKs: a
 * window in shared memory keeps the sender from overrunning the receiver, so the path must lose
 * nothing. The receiver runs on CPU 0 and the sender on CPU 1.
 *
 * MESSAGE is the size of a message, by default 1 MiB for stream and else one packet. A stream fills
 * every packet, so there it only sets the memory that is passed over. That is BUFFERS messages for
 * each direction, by default 16 as in metaroce bench, and at most 16 MiB.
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
	BUFFERS = 16,
	POOL = 16 << 20,
	CACHE_LINE = 64,
	MAX_SAMPLES = 1 << 22,
};

enum mode {
	PING,
	EXCHANGE,
	STREAM
};

static size_t payload;
static size_t packet;
static size_t message_size;
static uint8_t pool[POOL + UDP_MAX];
/* The part of the pool that is in use. */
static size_t span;
/* Payload bytes that this side has sent or taken. */
static size_t moved;
/* Payload bytes that either side has taken. What this lacks of "moved" is in flight. */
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
	set_option(fd, SOL_UDP, UDP_GRO, 1);
	set_option(fd, SOL_UDP, UDP_SEGMENT, (int)packet);
	return fd;
}

static void connect_to(int fd, int peer)
{
	struct sockaddr_in address;
	socklen_t size = sizeof(address);

	must(getsockname(peer, (struct sockaddr *)&address, &size), "getsockname");
	must(connect(fd, (struct sockaddr *)&address, size), "connect");
}

static uint8_t *next_piece(size_t length)
{
	static size_t offset;
	uint8_t *piece = pool + offset;

	offset = offset + length < span ? offset + length : 0;
	return piece;
}

/* The payload of a full GSO send. */
static size_t batch_bytes(void)
{
	return MROCE_MIN(UDP_MAX / packet, MAX_SEGMENTS) * payload;
}

/* Sends up to "bytes" in one call, if the window and the socket have room. */
static void send_batch(int fd, size_t bytes)
{
	static uint8_t frames[MAX_SEGMENTS][HEADER + TRAILER];
	struct iovec iov[3 * MAX_SEGMENTS];
	struct msghdr message = {.msg_iov = iov};

	if (moved >= *received + MROCE_MIN(WINDOW, WINDOW_PACKETS * payload))
		return;
	bytes = MROCE_MIN(bytes, batch_bytes());
	for (size_t i = 0; i * payload < bytes; i++) {
		size_t length = MROCE_MIN(payload, bytes - i * payload);
		uint8_t *data = next_piece(length);

		/* The CRC is the first to touch the data, and would wait for memory. */
		for (size_t at = 0; at < length; at += CACHE_LINE)
			__builtin_prefetch(data + length + at);
		mroce_mcrc_store(frames[i] + HEADER,
				 mroce_mcrc(mroce_mcrc(0, frames[i], HEADER), data, length));
		iov[message.msg_iovlen++] = (struct iovec){frames[i], HEADER};
		iov[message.msg_iovlen++] = (struct iovec){data, length};
		iov[message.msg_iovlen++] = (struct iovec){frames[i] + HEADER, TRAILER};
	}
	if (sendmsg(fd, &message, MSG_DONTWAIT) >= 0)
		moved += bytes;
	else if (errno != EAGAIN && errno != ENOBUFS)
		err(1, "sendmsg");
}

/* Only a batch's last packet can be short, so GRO's control message is not needed. */
static void place_batch(const uint8_t *batch, size_t size)
{
	size_t bytes = 0;

	for (size_t at = 0; at < size; at += packet) {
		size_t length = MROCE_MIN(packet, size - at);

		if (!mroce_mcrc_valid(batch + at, length))
			errx(1, "a packet is corrupt");
		length -= HEADER + TRAILER;
		memcpy(next_piece(length), batch + at + HEADER, length);
		bytes += length;
	}
	moved += bytes;
	*received += bytes;
}

/* Asks for no more batches than "bytes" should take, as each one that is missing costs time. */
static void receive_batches(int fd, size_t bytes)
{
	static uint8_t slots[RECEIVE_BATCH][UDP_MAX];
	size_t wanted = MROCE_MIN((bytes - 1) / batch_bytes() + 1, RECEIVE_BATCH);
	struct mmsghdr messages[RECEIVE_BATCH];
	struct iovec iov[RECEIVE_BATCH];
	int count;

	for (size_t i = 0; i < wanted; i++) {
		iov[i] = (struct iovec){slots[i], UDP_MAX};
		messages[i].msg_hdr = (struct msghdr){.msg_iov = &iov[i], .msg_iovlen = 1};
	}
	count = recvmmsg(fd, messages, (unsigned int)wanted, MSG_DONTWAIT, NULL);
	for (int i = 0; i < count; i++)
		place_batch(slots[i], messages[i].msg_len);
}

/* Repeats the step until "bytes" more have moved. Returns false if the time ends first. */
static bool move(void (*step)(int fd, size_t bytes), int fd, size_t bytes, uint64_t end)
{
	size_t goal = moved + bytes;

	do {
		step(fd, goal - moved);
	} while (moved < goal && mroce_monotonic() < end);
	return moved >= goal;
}

/* Each of these three is one side's part in a round, and returns false if the time ends first. */
typedef bool round_fn(int fd, uint64_t end);

static bool ask(int fd, uint64_t end)
{
	return move(send_batch, fd, message_size, end) &&
	       move(receive_batches, fd, message_size, end);
}

static bool answer(int fd, uint64_t end)
{
	return move(receive_batches, fd, message_size, end) &&
	       move(send_batch, fd, message_size, end);
}

/* As ask, but a full window is waited out by receiving, since both sides may have one. */
static bool exchange(int fd, uint64_t end)
{
	size_t goal = moved + 2 * message_size;

	for (size_t unsent = message_size; unsent;) {
		size_t before = moved;

		send_batch(fd, unsent);
		unsent -= moved - before;
		if (moved == before && goal - moved > unsent)
			receive_batches(fd, goal - moved - unsent);
		if (mroce_monotonic() >= end)
			return false;
	}
	return moved >= goal || move(receive_batches, fd, goal - moved, end);
}

static int compare(const void *a, const void *b)
{
	return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static double time_rounds(round_fn *round, int fd, uint64_t end)
{
	static float samples[MAX_SAMPLES];
	size_t count = 0;

	for (uint64_t start; count < MAX_SAMPLES && (start = mroce_monotonic()) < end;) {
		if (round(fd, end))
			samples[count++] = (float)(mroce_monotonic() - start) / MROCE_US;
	}
	if (!count)
		errx(1, "no reply");
	qsort(samples, count, sizeof(*samples), compare);
	return samples[count / 2];
}

static double source(int fd, uint64_t end)
{
	uint64_t start = mroce_monotonic();

	move(send_batch, fd, SIZE_MAX, end);
	if (!*received)
		errx(1, "nothing arrived");
	return 8 * (double)*received / (double)(end - start);
}

static double lead(enum mode mode, int fd, uint64_t end)
{
	if (mode == STREAM)
		return source(fd, end);
	return mode == PING ? time_rounds(ask, fd, end) / 2 : time_rounds(exchange, fd, end);
}

static void follow(enum mode mode, int fd, uint64_t end)
{
	if (mode == STREAM)
		move(receive_batches, fd, SIZE_MAX, end);
	while (mode != STREAM && (mode == PING ? answer : exchange)(fd, end))
		;
}

/* Returns once the other side has come here too. */
static void meet(int fd)
{
	char byte = 0;

	if (write(fd, &byte, 1) != 1 || read(fd, &byte, 1) != 1)
		errx(1, "the other side failed");
}

static void run(enum mode mode, int receiver, int sender, uint64_t duration)
{
	double figure;
	uint64_t end;
	int pair[2];
	pid_t child;
	int status;

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), "socketpair");
	child = (pid_t)must(fork(), "fork");
	close(pair[!child]);
	if (!mroce_bench_pin(child != 0))
		errx(1, "%s", mroce_bench_reason());
	/* Faulting the pool in can take as long as a short run, so the time starts after it. */
	memset(pool, 0x5a, span + payload);
	meet(pair[child != 0]);
	end = mroce_monotonic() + duration;
	if (!child) {
		follow(mode, receiver, end);
		return;
	}
	figure = lead(mode, sender, end);
	if (wait(&status) < 0 || status)
		errx(1, "the receiver failed");
	printf("%.6g\n", figure);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = {.sin_family = AF_INET};
	uint64_t buffers = BUFFERS;
	uint64_t message = 0;
	uint64_t duration;
	uint64_t bytes;
	uint32_t mode;
	int receiver;
	int sender;

	if (argc < 7 || argc > 9 || !mroce_parse_choice(argv[1], "ping|exchange|stream", &mode) ||
	    !mroce_parse_bytes(argv[2], &bytes) || !bytes || bytes > UDP_MAX / 2 ||
	    !mroce_parse_time(argv[3], &duration) || duration < 50 * MROCE_MS ||
	    inet_pton(AF_INET, argv[6], &address.sin_addr) != 1 ||
	    (argc > 7 &&
	     (!mroce_parse_bytes(argv[7], &message) || !message || message > 1 << 30)) ||
	    (argc > 8 && (!mroce_parse_bytes(argv[8], &buffers) || !buffers || buffers > 1024)))
		errx(2,
		     "usage: ping|exchange|stream PAYLOAD DURATION RECEIVER-NETNS SENDER-NETNS "
		     "RECEIVER-IPV4 [MESSAGE [BUFFERS]], with a payload of 1 to 32753 bytes, 50ms "
		     "or more, a message of 1 byte to 1 GiB, and 1 to 1024 buffers");
	payload = bytes;
	packet = HEADER + payload + TRAILER;
	message_size = mode == STREAM ? POOL / BUFFERS : payload;
	if (message)
		message_size = message;
	span = MROCE_MIN(message_size * buffers * (mode == STREAM ? 1 : 2), POOL);
	received = mmap(NULL, sizeof(*received), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	if (received == MAP_FAILED)
		err(1, "mmap");

	/* Binding first proves that the address is the receiver's. */
	receiver = open_socket(argv[4]);
	must(bind(receiver, (struct sockaddr *)&address, sizeof(address)), "bind");
	sender = open_socket(argv[5]);
	connect_to(sender, receiver);
	connect_to(receiver, sender);
	run(mode, receiver, sender, duration);
	return 0;
}
