/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keys, and the writes, reads and atomics that use them. */
#include "engine/message/region.h"

#include <errno.h>
#include <string.h>

#include "test/engine/message/pair.h"

#define KEY 9
#define BASE 0x10000

static const struct iovec memory = {responder.memory, sizeof(responder.memory)};
static struct mroce_region region = {.iov = &memory,
				     .iov_count = 1,
				     .base = BASE,
				     .access = MROCE_ACCESS_READ | MROCE_ACCESS_WRITE |
					       MROCE_ACCESS_ATOMIC};

static void init(void)
{
	pair_init();
	EXPECT_EQ(mroce_keys_add(&responder.shared, &region, 0, KEY), 0);
}

TestSuite(region, .init = init, .fini = pair_fini);

static struct mroce_wr *post(enum mroce_op op, size_t length)
{
	return post_send((struct mroce_wr){.op = op, .rkey = KEY, .address = BASE, .swap_add = 1},
			 length);
}

Test(region, a_key_opens_only_its_space_its_access_and_its_range)
{
	struct mroce_resources *keys = &responder.shared;

	EXPECT(mroce_keys_check(keys, 0, KEY, MROCE_ACCESS_READ, BASE + MEMORY - 1, 1) == &region);
	EXPECT(!mroce_keys_check(keys, 0, KEY, MROCE_ACCESS_READ, BASE + MEMORY - 1, 2));
	EXPECT(!mroce_keys_check(keys, 0, KEY, MROCE_ACCESS_READ, BASE - 1, 1));
	EXPECT(!mroce_keys_check(keys, 0, KEY, MROCE_ACCESS_READ, BASE + 1, UINT64_MAX));
	EXPECT(!mroce_keys_check(keys, 0, KEY, MROCE_ACCESS_INVALIDATE, BASE, 1));
	EXPECT(!mroce_keys_check(keys, 1, KEY, MROCE_ACCESS_READ, BASE, 1));
	EXPECT_EQ(mroce_keys_add(keys, &(struct mroce_region){0}, 0, KEY), -EEXIST);
}

Test(region, a_write_stops_when_its_region_goes)
{
	post(MROCE_OP_WRITE, 2UL * MTU);
	EXPECT_EQ(deliver(&requester, take(&requester)), MROCE_DELIVERED);
	mroce_keys_remove(&responder.shared, &region);
	EXPECT_EQ(deliver(&requester, take(&requester)), MROCE_NAK_ADDRESS);
	EXPECT(!memcmp(responder.memory, requester.memory, MTU) && !responder.memory[MTU]);
}

Test(region, a_read_under_way_returns_the_bytes_that_its_region_last_had)
{
	struct mroce_wr *wr = post(MROCE_OP_READ, MTU + 1);
	struct mroce_sent *in_flight;

	memset(responder.memory, 0xfe, sizeof(responder.memory));
	EXPECT(carry_all(&requester) == 1 && !completed(&requester));
	in_flight = take(&responder);
	mroce_keys_remove(&responder.shared, &region);
	memset(responder.memory, 0, sizeof(responder.memory));
	EXPECT_EQ(deliver(&responder, in_flight), MROCE_DELIVERED);
	EXPECT(carry_all(&responder) == 1 && completed(&requester) == wr);
	EXPECT(requester.memory[0] == 0xfe && requester.memory[MTU] == 0xfe);
}

Test(region, an_atomic_waits_for_the_write_that_it_overtook)
{
	struct mroce_sent *late;
	struct mroce_wr *atomic;
	uint64_t word;

	post(MROCE_OP_WRITE, sizeof(word));
	atomic = post(MROCE_OP_FETCH_ADD, 0);
	late = take(&requester);
	EXPECT(carry_all(&requester) == 1 && !carry_all(&responder));
	EXPECT(deliver(&requester, late) == MROCE_DELIVERED && carry_all(&responder) == 1);
	EXPECT(!memcmp(&atomic->original, requester.memory, sizeof(word)));
	memcpy(&word, responder.memory, sizeof(word));
	EXPECT(word == atomic->original + 1);
}
