/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "test/util/expect.h"
#include "util/iov.h"
#include "util/list.h"
#include "util/map.h"
#include "util/pool.h"

Test(map, finds_what_is_in_it_through_growth_and_removal)
{
	static struct mroce_map_node nodes[1000];
	struct mroce_map map = {0};

	EXPECT(!mroce_map_find(&map, 0));
	for (uint64_t i = 0; i < MROCE_COUNT(nodes); i++)
		mroce_map_insert(&map, &nodes[i], i << 40);
	for (size_t i = 0; i < MROCE_COUNT(nodes); i += 2)
		mroce_map_remove(&map, &nodes[i]);
	for (uint64_t i = 0; i < MROCE_COUNT(nodes); i++)
		EXPECT(mroce_map_find(&map, i << 40) == (i % 2 ? &nodes[i] : NULL));
	EXPECT_EQ(map.count, 500);
	mroce_map_destroy(&map);
	EXPECT(!mroce_map_find(&map, 1ULL << 40));
}

Test(map, visits_every_node_of_a_repeated_key)
{
	struct mroce_map_node nodes[30];
	struct mroce_map map = {0};
	uint32_t seen = 0;

	for (size_t i = 0; i < MROCE_COUNT(nodes); i++)
		mroce_map_insert(&map, &nodes[i], i % 10);
	for (struct mroce_map_node *node = mroce_map_find(&map, 3); node;
	     node = mroce_map_find_next(node))
		seen += 1U << (node - nodes);
	EXPECT_EQ(seen, 1 << 3 | 1 << 13 | 1 << 23);
	mroce_map_destroy(&map);
}

Test(pool, keeps_no_more_spares_than_its_limit)
{
	struct mroce_pool pool;
	void *objects[5];

	mroce_pool_init(&pool, 1, 2);
	for (size_t i = 0; i < MROCE_COUNT(objects); i++)
		objects[i] = mroce_pool_get(&pool);
	for (size_t i = 0; i < MROCE_COUNT(objects); i++)
		mroce_pool_put(&pool, objects[i]);
	/* The limit is 0 under AddressSanitizer. */
	EXPECT_EQ(pool.spare_count, pool.spare_limit);
	EXPECT(pool.spare == (pool.spare_limit ? objects[1] : NULL));
	mroce_pool_destroy(&pool);
	EXPECT_EQ(pool.spare_count, 0);
}

struct digit {
	int value;
	struct mroce_list link;
};

Test(list, keeps_order_while_the_visited_node_is_removed)
{
	struct digit digits[] = {{.value = 1}, {.value = 2}, {.value = 3}};
	struct mroce_list list;
	int number = 0;

	mroce_list_init(&list);
	mroce_list_append(&list, &digits[1].link);
	mroce_list_append(&list, &digits[2].link);
	mroce_list_prepend(&list, &digits[0].link);
	EXPECT(mroce_list_last(&list, struct digit, link) == &digits[2]);
	mroce_list_for_each (&list, digit, struct digit, link) {
		number = number * 10 + digit->value;
		mroce_list_remove(&digit->link);
	}
	EXPECT_EQ(number, 123);
	EXPECT(mroce_list_empty(&list) && !mroce_list_linked(&digits[0].link));
}

Test(sequence, compares_across_the_wrap)
{
	EXPECT(mroce_seq_before(0xffff, 0) && !mroce_seq_before(0, 0xffff));
	EXPECT(!mroce_seq_before(7, 7));
	EXPECT_EQ(mroce_seq_diff(2, 0xfffe), 4);
	EXPECT_EQ(mroce_seq_diff(0x7fff, 0), 0x7fff);
}

static char left[] = "abc";
static char right[] = "defg";
static const struct iovec pieces[] = {{left, 3}, {NULL, 0}, {right, 4}};

Test(iov, copies_across_entries_and_stops_at_the_end)
{
	char text[16] = "";

	EXPECT_EQ(mroce_iov_length(pieces, 3), 7);
	EXPECT_EQ(mroce_iov_write(pieces, 3, 2, "123456789", 9), 5);
	EXPECT_EQ(mroce_iov_read(pieces, 3, 1, text, sizeof(text)), 6);
	EXPECT_TEXT(text, "b12345");
	EXPECT_EQ(mroce_iov_read(pieces, 3, 7, text, 1), 0);
}

Test(iov, slices_leave_out_empty_entries)
{
	struct iovec slice[3];

	EXPECT_EQ(mroce_iov_slice(pieces, 3, 1, 4, slice), 2);
	EXPECT(slice[0].iov_base == left + 1 && slice[0].iov_len == 2);
	EXPECT(slice[1].iov_base == right && slice[1].iov_len == 2);
	EXPECT_EQ(mroce_iov_slice(pieces, 3, 3, 0, slice), 0);
}
