/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Receivers that sleep, spin, compute or fall behind. */
#include <poll.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "test/ofi/node.h"

#define WINDOW_MS 100
/* The entries at which a CQ holds writes with data back. */
#define BACKLOG 65536

static uint64_t cpu_used_us(void)
{
	struct timespec time;

	OK(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time));
	return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

/* Returns once the process has used under 1% of a CPU for a while, which must come about. */
static void await_quiet(void)
{
	uint64_t deadline = now_ms() + PATIENCE / 2;
	uint64_t before;

	do {
		EXPECT(now_ms() < deadline);
		before = cpu_used_us();
		sleep_ms(WINDOW_MS);
	} while (cpu_used_us() - before > WINDOW_MS * 10);
}

static void *send_when_quiet(void *unused)
{
	await_quiet();
	OK(fi_inject(alice.ep, "x", 1, alice.peer));
	return unused;
}

static void wait_on_cq(void)
{
	node_poll(&bob, PATIENCE);
	EXPECT(bob.unasked.done);
}

static void wait_on_counter(void)
{
	OK(fi_cntr_wait(bob.cntr, fi_cntr_read(bob.cntr) + 1, PATIENCE));
}

static void wait_on_descriptor(void)
{
	struct pollfd descriptor = {.events = POLLIN};

	OK(fi_control(&bob.cq->fid, FI_GETWAIT, &descriptor.fd));
	if (!fi_trywait(bob.fabric, &(struct fid *){&bob.cq->fid}, 1))
		EXPECT_EQ(poll(&descriptor, 1, PATIENCE), 1);
}

/* So long that the connection is no longer polled. */
static void poll_in_vain(void)
{
	for (int i = 0; i < 50000; i++)
		EXPECT_EQ(fi_cq_read(bob.cq, NULL, 0), -FI_EAGAIN);
}

static void wake(void (*wait)(void))
{
	pthread_t sender;
	char sink = 0;

	OK(fi_recv(bob.ep, &sink, 1, NULL, FI_ADDR_UNSPEC, NULL));
	OK(pthread_create(&sender, NULL, send_when_quiet, NULL));
	wait();
	OK(pthread_join(sender, NULL));
	AWAIT(&bob, &bob.unasked);
	EXPECT_EQ(sink, 'x');
}

static void sleep_and_wake(void (*wait)(void))
{
	pair_open((struct setup){.wait_obj = FI_WAIT_FD, .cntr_bind_flags = FI_RECV});
	node_pass(&alice, alice.peer, &bob, 8);
	wake(wait);
	poll_in_vain();
	wake(wait);
}

LOCAL_CASE(local_waits, a_blocking_read_uses_no_cpu_and_wakes)
{
	sleep_and_wake(wait_on_cq);
}

LOCAL_CASE(local_waits, a_wait_on_a_counter_uses_no_cpu_and_wakes)
{
	sleep_and_wake(wait_on_counter);
}

LOCAL_CASE(local_waits, a_wait_on_a_descriptor_uses_no_cpu_and_wakes)
{
	sleep_and_wake(wait_on_descriptor);
}

LOCAL_CASE(local_waits, a_receiver_that_only_polls_hears_a_peer_that_was_long_idle)
{
	pair_open((struct setup){0});
	node_pass(&alice, alice.peer, &bob, 8);
	for (int round = 0; round < 3; round++) {
		uint64_t deadline = now_ms() + PATIENCE;
		struct fi_cq_tagged_entry entry;

		OK(fi_recv(bob.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL));
		poll_in_vain();
		OK(fi_inject(alice.ep, NULL, 0, alice.peer));
		while (fi_cq_read(bob.cq, &entry, 1) != 1)
			EXPECT(now_ms() < deadline);
	}
}

/* Bob's last call is in a run of polls, from which his device's thread must take over. */
LOCAL_CASE(local_waits, a_receiver_that_computes_makes_progress)
{
	uint8_t *source = pattern_new(4 * MIB, 1);
	uint8_t *copy = blank_new(4 * MIB);
	struct target target;
	struct op op = {0};

	pair_open((struct setup){0});
	target = target_open(&bob, 4 * MIB, 0);
	for (size_t polls = 0; polls < 40; polls++) {
		size_t length = (size_t)4 << polls % 21;

		node_pass(&alice, alice.peer, &bob, 8);
		OK(fi_recv(bob.ep, target.bytes, length, NULL, FI_ADDR_UNSPEC, NULL));
		for (size_t i = 0; i < polls; i++)
			EXPECT_EQ(fi_cq_read(bob.cq, NULL, 0), -FI_EAGAIN);
		OK(fi_sendmsg(
			alice.ep,
			&(struct fi_msg){.msg_iov = &(struct iovec){source + polls % 2, length - 1},
					 .iov_count = 1,
					 .addr = alice.peer,
					 .context = &op},
			FI_DELIVERY_COMPLETE));
		AWAIT(&alice, &op);
		OK(fi_read(alice.ep, copy, length, NULL, alice.peer, 0, target.key, &op));
		AWAIT(&alice, &op);
		EXPECT(!memcmp(copy, source + polls % 2, length - 1));
		AWAIT(&bob, &bob.unasked);
	}
	target_close(&target);
	free(source);
	free(copy);
}

/* A call would drive the device. So this looks at a receive's buffer, as no application may. */
static __attribute__((no_sanitize("thread"))) uint64_t peek_word(const void *bytes)
{
	return *(const volatile uint64_t *)bytes;
}

/* Bob only polls, so his thread is not woken for what completes at once. It still comes for it. */
LOCAL_CASE(local_waits, a_receiver_that_never_sleeps_gets_its_messages_while_it_computes)
{
	struct fi_cq_tagged_entry entry;
	uint64_t word = 0;
	uint64_t read = 0;
	struct target target;
	struct op op = {0};

	pair_open((struct setup){0});
	target = target_open(&bob, sizeof(word), 0);
	while (++word < 6) {
		OK(fi_recv(bob.ep, target.bytes, sizeof(word), NULL, FI_ADDR_UNSPEC, NULL));
		OK(fi_read(alice.ep, &read, sizeof(read), NULL, alice.peer, 0, target.key, &op));
		AWAIT(&alice, &op);
		EXPECT_EQ(fi_cq_read(bob.cq, &entry, 1), -FI_EAGAIN);
		usleep(2000);
		OK(fi_inject(alice.ep, &word, sizeof(word), alice.peer));
		for (uint64_t end = now_ms() + PATIENCE; peek_word(target.bytes) != word;
		     usleep(500))
			EXPECT(now_ms() < end);
		while (fi_cq_read(bob.cq, &entry, 1) != 1)
			continue;
	}
	target_close(&target);
}

/* Returns the number of the first write that is still held once everything has gone quiet. */
static uint64_t fill_backlog(const struct target *target, struct op *held)
{
	uint64_t i = 0;

	for (; i < BACKLOG; i++)
		POST(&alice, fi_inject_writedata(alice.ep, "x", 1, i, alice.peer, 0, target->key));
	for (;; i++) {
		EXPECT(i < BACKLOG + 100);
		POST(&alice,
		     fi_writedata(alice.ep, "x", 1, NULL, i, alice.peer, 0, target->key, held));
		await_quiet();
		if (node_pending(&alice, held))
			return i;
		AWAIT(&alice, held);
	}
}

LOCAL_CASE(local_waits, a_backlogged_cq_holds_back_writes_with_data_alone_and_lets_them_go_on)
{
	uint8_t *source = pattern_new(3 * MIB, 1);
	struct op held = {0}, behind = {0}, sum = {0};
	struct fi_cq_tagged_entry entry;
	struct target target, word;
	uint64_t last;

	pair_open((struct setup){0});
	target = target_open(&bob, 3 * MIB, 0);
	word = target_open(&bob, 8, 0);
	last = fill_backlog(&target, &held) + 1;
	POST(&alice, fi_writedata(alice.ep, source, 3 * MIB, NULL, last, alice.peer, 0, target.key,
				  &behind));
	POST(&alice, fi_atomic(alice.ep, source, 1, NULL, alice.peer, 0, word.key, FI_UINT64,
			       FI_BOR, &sum));
	AWAIT(&alice, &sum);
	await_quiet();
	EXPECT(node_pending(&alice, &held) && !behind.done);
	for (uint64_t i = 0; i <= last; i++) {
		EXPECT_EQ(fi_cq_sread(bob.cq, &entry, 1, NULL, PATIENCE), 1);
		EXPECT_EQ(entry.data, i);
	}
	EXPECT(pattern_intact(target.bytes, 3 * MIB, 1));
	AWAIT(&alice, &held);
	AWAIT(&alice, &behind);
	target_close(&target);
	target_close(&word);
	free(source);
}
