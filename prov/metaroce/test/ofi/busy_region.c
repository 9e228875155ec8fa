/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads of memory that its owner keeps writing, as with a table under a sequence lock. */
#include <pthread.h>

#include "test/ofi/node.h"

#define LENGTH (8 * KIB)
#define READS 200

static _Atomic bool stop;

static void *count_up(void *word)
{
	while (!stop)
		__atomic_fetch_add((uint64_t *)word, 1, __ATOMIC_RELAXED);
	return NULL;
}

RDM_CASES(busy_region, reads_complete_while_its_owner_writes)
{
	uint8_t *source = pattern_new(LENGTH, 1);
	uint8_t *sink = blank_new(LENGTH);
	struct target target;
	struct op op = {0};
	pthread_t writer;

	pair_open((struct setup){0});
	target = target_open(&bob, LENGTH, 0);
	memcpy(target.bytes, source, LENGTH);
	OK(pthread_create(&writer, NULL, count_up, target.bytes));
	for (int i = 0; i < READS; i++) {
		uint64_t before = node_counter(&alice, "drop_mcrc");

		memset(sink, 0, LENGTH);
		OK(fi_read(alice.ep, sink, LENGTH, NULL, alice.peer, target.address, target.key,
			   &op));
		AWAIT(&alice, &op);
		EXPECT(!memcmp(sink + 8, source + 8, LENGTH - 8));
		/* Only the first transmission of the packet with the word can be spoilt. */
		EXPECT_WITHIN(node_counter(&alice, "drop_mcrc") - before, 0, 1);
	}
	stop = true;
	OK(pthread_join(writer, NULL));
	target_close(&target);
	free(source);
	free(sink);
}
