/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Queues as deep as MPI programs make them. Work that grew quadratically would run out of time. */
#include "test/ofi/node.h"

#define MANY ((size_t)1 << 20)

/* Reads so many successes, whose contexts follow one another from first. */
static void expect_in_order(struct node *node, const uint32_t *first, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct fi_cq_tagged_entry entry;

		EXPECT_EQ(fi_cq_sread(node->cq, &entry, 1, NULL, PATIENCE), 1);
		EXPECT(entry.op_context == &first[i]);
	}
}

static void cancel_at_bob(void *context)
{
	struct fi_cq_err_entry error = {0};

	OK(fi_cancel(&bob.ep->fid, context));
	EXPECT_EQ(fi_cq_readerr(bob.cq, &error, 0), 1);
	EXPECT(error.err == FI_ECANCELED && error.op_context == context);
}

CASE(depth, a_million_receives_are_posted_matched_canceled_and_closed)
{
	const size_t sent = 20000;
	uint32_t *sinks = calloc(MANY, sizeof(*sinks));
	size_t heap = heap_in_use();

	host_keep_windows_open();
	pair_open((struct setup){0});
	EXPECT(bob.info->rx_attr->size > MANY);
	EXPECT_WITHIN(heap_in_use(), 0, heap + 64 * MIB);
	for (size_t i = 0; i < MANY; i++)
		OK(fi_trecv(bob.ep, &sinks[i], 4, NULL, FI_ADDR_UNSPEC, i, 0, &sinks[i]));
	for (uint32_t i = MANY - sent; i < MANY; i++)
		POST(&alice, fi_tinject(alice.ep, &i, 4, alice.peer, i));
	expect_in_order(&bob, sinks + MANY - sent, sent);
	EXPECT_EQ(sinks[MANY - 1], MANY - 1);
	for (size_t i = MANY - sent; i-- > MANY / 2;)
		cancel_at_bob(&sinks[i]);
	pair_close();
	free(sinks);
}

static void cancel_from_the_front(enum kind kind)
{
	const size_t count = MANY / 4;
	uint32_t *sinks = calloc(count + 1, sizeof(*sinks));

	pair_open((struct setup){.kind = kind});
	for (size_t i = 0; i <= count; i++)
		OK(fi_recv(bob.ep, &sinks[i], 4, NULL, FI_ADDR_UNSPEC, &sinks[i]));
	for (size_t i = 0; i < count; i++)
		cancel_at_bob(&sinks[i]);
	OK(fi_inject(alice.ep, "last", 4, alice.peer));
	expect_in_order(&bob, &sinks[count], 1);
	free(sinks);
}

CASE_OF(depth, plain_receives_are_canceled_from_the_front, cancel_from_the_front, PLAIN)

CASE(depth, a_receive_queue_holds_what_it_reports)
{
	struct op op = {0};

	OK(node_open_domain(&bob, (struct setup){0}));
	bob.info->rx_attr->size = 100;
	OK(node_open_endpoint(&bob, bob.info));
	for (int i = 0; i < 100; i++)
		OK(fi_recv(bob.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &op));
	EXPECT_EQ(fi_recv(bob.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &op), -FI_EAGAIN);
	cancel_at_bob(&op);
	OK(fi_recv(bob.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &op));
}

/* As when each rank starts all of its sends before any receive. */
FRAMED_CASES(depth, sends_are_taken_past_what_the_receiver_stores)
{
	enum {
		COUNT = 20000
	};
	static uint32_t sources[COUNT], sinks[COUNT];

	setenv("FI_METAROCE_UNEXPECTED_LIMIT", "1m", 1);
	pair_open((struct setup){.kind = kind});
	for (uint32_t i = 0; i < COUNT; i++) {
		sources[i] = i;
		POST(&alice, fi_send(alice.ep, &sources[i], 4, NULL, alice.peer, NULL));
	}
	for (size_t i = 0; i < COUNT; i++)
		OK(fi_recv(bob.ep, &sinks[i], 4, NULL, FI_ADDR_UNSPEC, &sinks[i]));
	expect_in_order(&bob, sinks, COUNT);
	EXPECT(!memcmp(sinks, sources, sizeof(sinks)));
}
