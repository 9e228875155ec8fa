/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Local and remote senders together, each in a thread and a domain of its own. CI runs these under
 * ThreadSanitizer too.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "test/ofi/node.h"

/* The odd ones are remote. */
#define SENDERS 4
#define MESSAGES 60
#define LONGEST (512 * KIB)
#define ADDITIONS 300

static struct sender {
	struct node node;
	pthread_t thread;
} senders[SENDERS];

static void start_senders(void *(*body)(void *node))
{
	for (size_t i = 0; i < SENDERS; i++) {
		struct node *node = &senders[i].node;

		OK(node_open(node, (struct setup){.remote = i % 2}));
		node->peer = node_insert(node, &bob);
		EXPECT_EQ(node_insert(&bob, node), i);
	}
	for (size_t i = 0; i < SENDERS; i++)
		OK(pthread_create(&senders[i].thread, NULL, body, &senders[i].node));
}

static void finish_senders(void)
{
	for (size_t i = 0; i < SENDERS; i++) {
		struct node *node = &senders[i].node;

		OK(pthread_join(senders[i].thread, NULL));
		EXPECT_EQ(!node_counter(node, "local_tx_bytes"), i % 2);
		/* A local one has sent only its two SHARE frames. */
		EXPECT_EQ(node_counter(node, "tx_data") - node_counter(node, "retransmits") > 2,
			  i % 2);
		node_close(node);
	}
}

static size_t length_of(uint64_t i)
{
	return LONGEST >> i * 7 % 20;
}

static void *send_all(void *context)
{
	uint8_t *source = pattern_new(LONGEST + MESSAGES, 1);
	struct op sent[MESSAGES] = {0};
	struct node *node = context;

	for (uint64_t i = 0; i < MESSAGES; i++)
		POST(node,
		     fi_tsend(node->ep, source + i, length_of(i), NULL, node->peer, i, &sent[i]));
	for (size_t i = 0; i < MESSAGES; i++)
		AWAIT(node, &sent[i]);
	free(source);
	return NULL;
}

CASE(local_threads, one_wildcard_receive_sees_local_and_remote_senders_in_order)
{
	uint8_t *source = pattern_new(LONGEST + MESSAGES, 1);
	uint8_t *sink = blank_new(LONGEST);
	uint64_t next[SENDERS] = {0};

	OK(node_open(&bob, (struct setup){.caps = FI_SOURCE}));
	start_senders(send_all);
	for (size_t i = 0; i < (size_t)SENDERS * MESSAGES; i++) {
		struct op received = {0};
		uint64_t number;

		OK(fi_trecv(bob.ep, sink, LONGEST, NULL, FI_ADDR_UNSPEC, 0, UINT64_MAX, &received));
		AWAIT(&bob, &received);
		EXPECT_WITHIN(received.source, 0, SENDERS - 1);
		number = next[received.source]++;
		EXPECT_EQ(received.entry.tag, number);
		EXPECT_EQ(received.entry.len, length_of(number));
		EXPECT(!memcmp(sink, source + number, length_of(number)));
	}
	finish_senders();
	free(source);
	free(sink);
}

static struct target sum;
static _Atomic bool seen[SENDERS * ADDITIONS];

/* A sum of 64 bits is the wire's own atomic. One of the low half goes as a frame. */
static void *add_all(void *context)
{
	static const uint64_t one = 1;
	struct node *node = context;
	uint64_t found[ADDITIONS];
	struct op ops[ADDITIONS] = {0};

	for (size_t i = 0; i < ADDITIONS; i++) {
		found[i] = 0;
		POST(node,
		     fi_fetch_atomic(node->ep, &one, 1, NULL, &found[i], NULL, node->peer, 0,
				     sum.key, i % 3 ? FI_UINT64 : FI_UINT32, FI_SUM, &ops[i]));
		if (i >= 4)
			AWAIT(node, &ops[i - 4]);
	}
	for (size_t i = ADDITIONS - 4; i < ADDITIONS; i++)
		AWAIT(node, &ops[i]);
	for (size_t i = 0; i < ADDITIONS; i++)
		EXPECT(found[i] < MROCE_COUNT(seen) && !atomic_exchange(&seen[found[i]], true));
	return NULL;
}

CASE(local_threads, atomics_of_local_and_remote_senders_each_see_a_value_of_their_own)
{
	OK(node_open(&bob, (struct setup){0}));
	sum = target_open(&bob, sizeof(uint64_t), 0);
	memset(sum.bytes, 0, sizeof(uint64_t));
	start_senders(add_all);
	finish_senders();
	CLOSE(sum.mr);
	EXPECT_EQ(*(uint64_t *)(void *)sum.bytes, SENDERS * ADDITIONS);
	target_close(&sum);
}
