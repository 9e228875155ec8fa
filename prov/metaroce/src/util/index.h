/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds items by a pointer, for lookups that are rare: adding and removing only link and unlink,
 * and a lookup first hashes what was added since the last. Unlike in a map, any number of items may
 * share a key and still be removed in constant time.
 */
#ifndef MROCE_INDEX_H
#define MROCE_INDEX_H

#include "util/list.h"

struct mroce_index_node {
	/* Initialise it, so that the node can be removed without having been added. */
	struct mroce_list link;
	const void *key;
};

struct mroce_index {
	/* Nodes that are not hashed yet, oldest first. */
	struct mroce_list recent;
	struct mroce_list *buckets;
	size_t bucket_count;
	size_t count;
};

void mroce_index_init(struct mroce_index *index);
void mroce_index_destroy(struct mroce_index *index);
/* The oldest node with this key, or NULL. Without memory it is only slower. */
struct mroce_index_node *mroce_index_find(struct mroce_index *index, const void *key);

static inline void mroce_index_add(struct mroce_index *index, struct mroce_index_node *node,
				   const void *key)
{
	node->key = key;
	mroce_list_append(&index->recent, &node->link);
	index->count++;
}

/* Harmless on a node that is in no index. */
static inline void mroce_index_remove(struct mroce_index *index, struct mroce_index_node *node)
{
	index->count -= mroce_list_linked(&node->link);
	mroce_list_remove(&node->link);
}

#endif
