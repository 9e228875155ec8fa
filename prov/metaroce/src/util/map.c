/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/map.h"

#include <stdlib.h>

static struct mroce_map_node **bucket_of(struct mroce_map *map, uint64_t key)
{
	return map->buckets ? &map->buckets[mroce_hash(key) & map->mask] : &map->first_bucket;
}

static void link_node(struct mroce_map *map, struct mroce_map_node *node)
{
	struct mroce_map_node **bucket = bucket_of(map, node->key);

	node->next = *bucket;
	*bucket = node;
}

/* Without memory the chains just get longer. */
static void grow(struct mroce_map *map)
{
	size_t size = (map->mask + 1) * 4;
	struct mroce_map grown = {.buckets = calloc(size, sizeof(struct mroce_map_node *)),
				  .mask = size - 1,
				  .count = map->count};

	if (!grown.buckets)
		return;
	for (size_t i = 0; i <= map->mask; i++) {
		struct mroce_map_node *node = map->buckets ? map->buckets[i] : map->first_bucket;

		while (node) {
			struct mroce_map_node *next = node->next;

			link_node(&grown, node);
			node = next;
		}
	}
	free(map->buckets);
	*map = grown;
}

void mroce_map_destroy(struct mroce_map *map)
{
	free(map->buckets);
	*map = (struct mroce_map){0};
}

void mroce_map_insert(struct mroce_map *map, struct mroce_map_node *node, uint64_t key)
{
	if (map->count > map->mask)
		grow(map);
	node->key = key;
	link_node(map, node);
	map->count++;
}

void mroce_map_remove(struct mroce_map *map, struct mroce_map_node *node)
{
	struct mroce_map_node **link = bucket_of(map, node->key);

	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
	map->count--;
}

static struct mroce_map_node *scan(struct mroce_map_node *node, uint64_t key)
{
	while (node && node->key != key)
		node = node->next;
	return node;
}

struct mroce_map_node *mroce_map_find(const struct mroce_map *map, uint64_t key)
{
	return scan(map->buckets ? map->buckets[mroce_hash(key) & map->mask] : map->first_bucket,
		    key);
}

struct mroce_map_node *mroce_map_find_next(const struct mroce_map_node *node)
{
	return scan(node->next, node->key);
}
