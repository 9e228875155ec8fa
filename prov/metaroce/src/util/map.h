/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An intrusive hash table on 64-bit keys. Zeroed memory is an empty map; insertion cannot fail. */
#ifndef MROCE_MAP_H
#define MROCE_MAP_H

#include "util/base.h"

struct mroce_map_node {
	struct mroce_map_node *next;
	uint64_t key;
};

struct mroce_map {
	struct mroce_map_node **buckets;
	/* The only bucket until the first growth succeeds. */
	struct mroce_map_node *first_bucket;
	size_t mask;
	size_t count;
};

void mroce_map_destroy(struct mroce_map *map);
/* Keys may repeat, as when they are hashes of something longer. */
void mroce_map_insert(struct mroce_map *map, struct mroce_map_node *node, uint64_t key);
/* node must be in the map. */
void mroce_map_remove(struct mroce_map *map, struct mroce_map_node *node);
struct mroce_map_node *mroce_map_find(const struct mroce_map *map, uint64_t key);
/* Another node with the same key, in no particular order. */
struct mroce_map_node *mroce_map_find_next(const struct mroce_map_node *node);

#endif
