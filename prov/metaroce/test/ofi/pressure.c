/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Applications that are slow, careless or greedy. */
#include <pthread.h>

#include "test/ofi/node.h"

ALL_CASES(pressure, a_receiver_may_compute_for_longer_than_the_timeout)
{
	bool slow = getenv("METAROCE_TEST_SLOW");
	uint8_t *source = pattern_new(MIB, 1);
	uint8_t *sink = blank_new(MIB);
	struct op sent[3] = {0}, received = {0};

	if (!slow)
		setenv("FI_METAROCE_TIMEOUT", "1500ms", 1);
	pair_open((struct setup){.kind = kind});
	for (size_t i = 0; i < 3; i++)
		OK(fi_send(alice.ep, source, MIB >> 10 * i, NULL, alice.peer, &sent[i]));
	for (uint64_t end = now_ms() + (slow ? 60000 : 2500); now_ms() < end;)
		node_poll(&alice, 100);
	for (size_t i = 0; i < 3; i++) {
		OK(fi_recv(bob.ep, sink, MIB, NULL, FI_ADDR_UNSPEC, &received));
		AWAIT(&bob, &received);
		AWAIT(&alice, &sent[i]);
		EXPECT_EQ(received.entry.len, MIB >> 10 * i);
		EXPECT(pattern_intact(sink, MIB, 1));
	}
	free(source);
	free(sink);
}

#define MILLION 1000000

static _Atomic uint64_t flooded;

static void *flood(void *unused)
{
	uint64_t i;
	struct iovec iov = {&i, sizeof(i)};
	struct fi_msg_tagged message = {
		.msg_iov = &iov, .iov_count = 1, .addr = alice.peer, .tag = 1};

	for (i = 0; i < MILLION; flooded = ++i)
		POST(&alice, fi_tsendmsg(alice.ep, &message, FI_INJECT | FI_MORE));
	return unused;
}

RDM_CASES(pressure, a_million_unexpected_messages_stay_within_the_bound)
{
	struct node carol;
	pthread_t thread;
	size_t heap;

	host_keep_windows_open();
	pair_open((struct setup){0});
	OK(node_open(&carol, (struct setup){0}));
	node_pass(&alice, alice.peer, &bob, 8);
	heap = heap_in_use();
	OK(pthread_create(&thread, NULL, flood, NULL));
	for (uint64_t seen = UINT64_MAX; seen != flooded; sleep_ms(300))
		seen = flooded;
	/* The sender's queue is on this heap too. */
	EXPECT_WITHIN(heap_in_use(), 0, heap + 66 * MIB);
	carol.peer = node_insert(&carol, &bob);
	node_pass(&carol, carol.peer, &bob, 8);
	node_pass(&carol, carol.peer, &bob, MIB);
	for (uint64_t first = 0; first < MILLION; first += 100) {
		static struct op ops[100];
		uint64_t values[100];

		for (size_t i = 0; i < 100; i++)
			OK(fi_trecv(bob.ep, &values[i], 8, NULL, FI_ADDR_UNSPEC, 1, 0, &ops[i]));
		for (size_t i = 0; i < 100; i++) {
			AWAIT(&bob, &ops[i]);
			EXPECT_EQ(values[i], first + i);
		}
	}
	OK(pthread_join(thread, NULL));
	node_close(&carol);
}

FRAMED_CASES(pressure, the_last_message_can_be_received_first)
{
	enum {
		COUNT = 1000,
		LENGTH = 8000
	};
	static struct op sent[COUNT];
	uint8_t *source = pattern_new(COUNT + LENGTH, 1);
	uint8_t *sink = blank_new(LENGTH);

	setenv("FI_METAROCE_UNEXPECTED_LIMIT", "2m", 1);
	pair_open((struct setup){.kind = kind});
	for (size_t i = 0; i < COUNT; i++)
		POST(&alice, fi_tsend(alice.ep, source + i, LENGTH, NULL, alice.peer, i, &sent[i]));
	for (size_t i = COUNT; i-- > 0;) {
		struct op received = {0};

		OK(fi_trecv(bob.ep, sink, LENGTH, NULL, FI_ADDR_UNSPEC, i, 0, &received));
		AWAIT(&bob, &received);
		AWAIT(&alice, &sent[i]);
		EXPECT(!memcmp(sink, source + i, LENGTH));
	}
	free(source);
	free(sink);
}

RDM_CASES(pressure, empty_messages_do_not_fill_an_unread_queue_without_bound)
{
	enum {
		BACKLOG = 65536
	};
	static char sink[KIB];
	struct fi_msg message = {.msg_iov = &(struct iovec){sink, sizeof(sink)}, .iov_count = 1};
	struct fi_cq_tagged_entry entry;
	struct op op = {0};

	host_keep_windows_open();
	pair_open((struct setup){.tx_flags = FI_DELIVERY_COMPLETE});
	OK(fi_recvmsg(bob.ep, &message, FI_MULTI_RECV));
	for (size_t i = 0; i <= BACKLOG; i++)
		POST(&alice, fi_inject(alice.ep, NULL, 0, alice.peer));
	POST(&alice, fi_send(alice.ep, "x", 1, NULL, alice.peer, &op));
	AWAIT(&alice, &op);
	for (size_t i = 0; i <= BACKLOG; i++) {
		EXPECT_EQ(fi_cq_read(bob.cq, &entry, 1), 1);
		EXPECT_EQ(!!(entry.flags & FI_MULTI_RECV), i == BACKLOG);
	}
	OK(fi_recv(bob.ep, sink, 1, NULL, FI_ADDR_UNSPEC, &op));
	AWAIT(&bob, &op);
	EXPECT_EQ(sink[0], 'x');
}

static void truncate_one(size_t length, size_t room, bool early)
{
	uint8_t *source = pattern_new(length, 1);
	uint8_t *sink = blank_new(length);
	struct op received = {0}, sent = {0};

	if (!early)
		OK(fi_recv(bob.ep, sink, room, NULL, FI_ADDR_UNSPEC, &received));
	OK(fi_send(alice.ep, source, length, NULL, alice.peer, &sent));
	if (early && node_pending(&bob, &received))
		OK(fi_recv(bob.ep, sink, room, NULL, FI_ADDR_UNSPEC, &received));
	AWAIT_ERROR(&bob, &received, FI_ETRUNC);
	EXPECT(blank_intact(sink + room, length - room));
	if (bob.setup.kind == PLAIN) {
		AWAIT_ERROR(&alice, &sent, ANY_ERROR);
	} else {
		EXPECT(received.entry.len == room && received.olen == length - room);
		EXPECT(!memcmp(sink, source, room));
		AWAIT(&alice, &sent);
	}
	free(source);
	free(sink);
}

ALL_CASES(pressure, a_short_receive_is_not_overrun_under_loss)
{
	host_lose(5);
	pair_open((struct setup){.kind = kind});
	truncate_one(100 * KIB, 50 * KIB + 1, false);
	if (kind == PLAIN)
		return;
	for (int early = 0; early < 2; early++) {
		truncate_one(100, 99, early);
		truncate_one(100, 0, early);
		truncate_one(MIB, 1, early);
		truncate_one(MIB, 0, early);
		node_pass(&alice, alice.peer, &bob, MIB);
	}
}

/* Good writes surround the bad one, and must not suffer from it. */
static void write_badly(const struct target *victim, size_t length, uint64_t address, uint64_t key)
{
	struct target good = target_open(&bob, 2 * length, 0);
	uint8_t *source = pattern_new(length, 1);
	struct op ops[3] = {0};

	OK(fi_write(alice.ep, source, length, NULL, alice.peer, 0, good.key, &ops[0]));
	OK(fi_write(alice.ep, source, length, NULL, alice.peer, address, key, &ops[1]));
	if (alice.setup.kind != PLAIN) {
		POST(&alice, fi_write(alice.ep, source, length, NULL, alice.peer, length, good.key,
				      &ops[2]));
		AWAIT(&alice, &ops[2]);
		EXPECT(pattern_intact(good.bytes + length, length, 1));
	}
	AWAIT(&alice, &ops[0]);
	AWAIT_ERROR(&alice, &ops[1], FI_EACCES);
	EXPECT(pattern_intact(good.bytes, length, 1));
	EXPECT(blank_intact(victim->bytes, 100 * KIB + 1));
	target_close(&good);
	free(source);
}

ALL_CASES(pressure, a_bad_write_touches_nothing_under_loss)
{
	struct target open, read_only;

	host_lose(5);
	pair_open((struct setup){.kind = kind});
	open = target_open(&bob, 100 * KIB, 0);
	read_only = target_open(&bob, 100 * KIB, FI_REMOTE_READ);
	/* Only its last byte is out of range. */
	write_badly(&open, 100 * KIB, 1, open.key);
	if (kind != PLAIN) {
		write_badly(&open, 8, 0, 0xbad);
		write_badly(&open, 8, UINT64_MAX - 3, open.key);
		write_badly(&read_only, 50 * KIB, 0, read_only.key);
		node_pass(&alice, alice.peer, &bob, MIB);
	}
	target_close(&open);
	target_close(&read_only);
}

#define SENDERS 8
#define DEPTH 8
#define MESSAGES 100
#define LENGTH (70 * KIB)

struct sender {
	struct node node;
	uint64_t sent;
	pthread_t thread;
};

static ssize_t send_next(struct sender *sender)
{
	static const uint8_t source[LENGTH];
	ssize_t ret = fi_senddata(sender->node.ep, source, sender->sent % 2 ? 8 : LENGTH, NULL,
				  sender->sent, sender->node.peer, NULL);

	sender->sent += !ret;
	return ret;
}

static void *send_the_rest(void *context)
{
	struct sender *sender = context;

	while (sender->sent < MESSAGES)
		POST(&sender->node, send_next(sender));
	while (sender->node.unasked.done < MESSAGES)
		node_poll(&sender->node, 100);
	return NULL;
}

static void start_sender(struct sender *sender)
{
	OK(node_open(&sender->node, (struct setup){.tx_size = DEPTH, .cq_size = 4}));
	sender->node.peer = node_insert(&sender->node, &bob);
	node_insert(&bob, &sender->node);
	while (!send_next(sender))
		EXPECT(sender->sent < MESSAGES);
	EXPECT(sender->sent >= DEPTH);
	EXPECT_EQ(send_next(sender), -FI_EAGAIN);
	OK(pthread_create(&sender->thread, NULL, send_the_rest, sender));
}

RDM_CASES(pressure, many_senders_past_their_depth_all_get_through_under_loss)
{
	static struct sender senders[SENDERS];
	static uint8_t sink[LENGTH];
	uint64_t next[SENDERS] = {0};

	host_lose(100);
	OK(node_open(&bob, (struct setup){.caps = FI_SOURCE, .cq_size = 4}));
	for (size_t i = 0; i < SENDERS; i++)
		start_sender(&senders[i]);
	host_lose(1);
	for (size_t i = 0; i < (size_t)SENDERS * MESSAGES; i++) {
		struct op received = {0};

		OK(fi_recv(bob.ep, sink, LENGTH, NULL, FI_ADDR_UNSPEC, &received));
		AWAIT(&bob, &received);
		EXPECT_WITHIN(received.source, 0, SENDERS - 1);
		EXPECT_EQ(received.entry.data, next[received.source]++);
	}
	for (size_t i = 0; i < SENDERS; i++) {
		OK(pthread_join(senders[i].thread, NULL));
		node_close(&senders[i].node);
	}
}
