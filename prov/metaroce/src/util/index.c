/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/index.h"

#include <stdlib.h>

/* Nodes to a bucket, on average, before the table grows. */
#define LOAD 4
#define FIRST_BUCKETS 16

void mroce_index_init(struct mroce_index *index)
{
	*index = (struct mroce_index){0};
	mroce_list_init(&index->recent);
}

void mroce_index_destroy(struct mroce_index *index)
{
	free(index->buckets);
}

static struct mroce_list *bucket_of(const struct mroce_index *index, const void *key)
{
	return &index->buckets[mroce_hash((uintptr_t)key) % index->bucket_count];
}

static void hash_all(struct mroce_index *index, struct mroce_list *list)
{
	mroce_list_for_each (list, node, struct mroce_index_node, link) {
		mroce_list_remove(&node->link);
		mroce_list_append(bucket_of(index, node->key), &node->link);
	}
}

static void grow(struct mroce_index *index)
{
	size_t count = MROCE_MAX(index->count, FIRST_BUCKETS);
	struct mroce_list *buckets = malloc(count * sizeof(*buckets));
	struct mroce_list *old = index->buckets;
	size_t old_count = index->bucket_count;

	if (!buckets)
		return;
	index->buckets = buckets;
	index->bucket_count = count;
	for (size_t i = 0; i < count; i++)
		mroce_list_init(&buckets[i]);
	for (size_t i = 0; i < old_count; i++)
		hash_all(index, &old[i]);
	free(old);
}

struct mroce_index_node *mroce_index_find(struct mroce_index *index, const void *key)
{
	struct mroce_list *list = &index->recent;

	if (index->count > LOAD * (index->bucket_count + 1))
		grow(index);
	if (index->bucket_count) {
		hash_all(index, &index->recent);
		list = bucket_of(index, key);
	}
	mroce_list_for_each (list, node, struct mroce_index_node, link) {
		if (node->key == key)
			return node;
	}
	return NULL;
}
