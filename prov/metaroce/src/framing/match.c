/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/match.h"

#include <stdlib.h>

#include "framing/peer.h"

/* Entries to a list, on average, before a table doubles. */
#define LOAD 4
/* Each bit left out of the hash may double the tags that share a list. */
#define UNHASHED_MAX 8
/* Stands for the tag of a wildcard that names its source. Any value works; a rare one is faster. */
#define ANY_TAG 0x5bd1e9955bd1e995ULL

static void buckets_init(struct mroce_buckets *buckets)
{
	buckets->lists = &buckets->first;
	buckets->mask = 0;
	mroce_list_init(&buckets->first);
}

static void buckets_destroy(struct mroce_buckets *buckets)
{
	if (buckets->mask)
		free(buckets->lists);
}

/* Doubles the table if count has outgrown it. The caller then empties and refills it. */
static bool buckets_grow(struct mroce_buckets *buckets, size_t count)
{
	size_t size = (buckets->mask + 1) * 2;
	struct mroce_list *lists;

	if (count <= LOAD * (buckets->mask + 1))
		return false;
	lists = malloc(size * sizeof(*lists));
	if (!lists)
		return false;
	buckets_destroy(buckets);
	buckets->lists = lists;
	buckets->mask = size - 1;
	return true;
}

static void buckets_empty(struct mroce_buckets *buckets)
{
	for (size_t i = 0; i <= buckets->mask; i++)
		mroce_list_init(&buckets->lists[i]);
}

static struct mroce_list *list_for(const struct mroce_matcher *matcher,
				   const struct mroce_buckets *buckets, uint64_t tag,
				   const struct mroce_peer *source)
{
	/* The key of a peer's node is the hash of its location. */
	uint64_t key = (tag & ~matcher->unhashed_bits) + (source ? source->node.key : 0);

	return &buckets->lists[mroce_hash(key) & buckets->mask];
}

static uint64_t id_of(const struct mroce_peer *source)
{
	return source ? mroce_name_id(&source->name) : 0;
}

static bool matches(const struct mroce_posted *posted, uint64_t tag,
		    const struct mroce_peer *source, uint64_t id)
{
	if ((posted->tag ^ tag) & ~posted->ignore)
		return false;
	if (!posted->source)
		return true;
	return source && (!posted->source_id || posted->source_id == id) &&
	       (posted->source == source ||
		mroce_name_same_location(&posted->source->name, &source->name));
}

static bool is_wildcard(const struct mroce_matcher *matcher, const struct mroce_posted *posted)
{
	return posted->ignore & ~matcher->unhashed_bits;
}

static void index_posted(struct mroce_matcher *matcher, struct mroce_posted *posted)
{
	struct mroce_list *list = &matcher->wildcards;

	if (!is_wildcard(matcher, posted))
		list = list_for(matcher, &matcher->receives, posted->tag, posted->source);
	else if (posted->source)
		list = list_for(matcher, &matcher->receives, ANY_TAG, posted->source);
	mroce_list_append(list, &posted->bucket);
}

static void index_arrived(struct mroce_matcher *matcher, struct mroce_arrived *arrived)
{
	mroce_list_append(list_for(matcher, &matcher->by_tag, arrived->tag, NULL),
			  &arrived->by_tag);
	mroce_list_append(list_for(matcher, &matcher->by_source, arrived->tag, arrived->source),
			  &arrived->by_source);
}

static void reindex_posted(struct mroce_matcher *matcher)
{
	mroce_list_init(&matcher->wildcards);
	buckets_empty(&matcher->receives);
	mroce_list_for_each (&matcher->posted, posted, struct mroce_posted, order)
		index_posted(matcher, posted);
}

static void reindex_arrived(struct mroce_matcher *matcher)
{
	buckets_empty(&matcher->by_tag);
	buckets_empty(&matcher->by_source);
	mroce_list_for_each (&matcher->arrived, arrived, struct mroce_arrived, order)
		index_arrived(matcher, arrived);
}

static void learn(struct mroce_matcher *matcher, const struct mroce_posted *posted)
{
	uint64_t bits = matcher->unhashed_bits | posted->ignore;

	if (bits == matcher->unhashed_bits || __builtin_popcountll(bits) > UNHASHED_MAX)
		return;
	matcher->unhashed_bits = bits;
	reindex_posted(matcher);
	reindex_arrived(matcher);
}

void mroce_matcher_init(struct mroce_matcher *matcher)
{
	*matcher = (struct mroce_matcher){0};
	mroce_list_init(&matcher->posted);
	mroce_list_init(&matcher->arrived);
	mroce_list_init(&matcher->wildcards);
	buckets_init(&matcher->receives);
	buckets_init(&matcher->by_tag);
	buckets_init(&matcher->by_source);
}

void mroce_matcher_destroy(struct mroce_matcher *matcher)
{
	buckets_destroy(&matcher->receives);
	buckets_destroy(&matcher->by_tag);
	buckets_destroy(&matcher->by_source);
}

void mroce_matcher_add_posted(struct mroce_matcher *matcher, struct mroce_posted *posted)
{
	learn(matcher, posted);
	if (buckets_grow(&matcher->receives, ++matcher->posted_count))
		reindex_posted(matcher);
	posted->serial = matcher->serial++;
	mroce_list_append(&matcher->posted, &posted->order);
	index_posted(matcher, posted);
}

void mroce_matcher_remove_posted(struct mroce_matcher *matcher, struct mroce_posted *posted)
{
	mroce_list_remove(&posted->order);
	mroce_list_remove(&posted->bucket);
	matcher->posted_count--;
}

/* The older of best and the first match in list. */
static struct mroce_posted *older(struct mroce_posted *best, struct mroce_list *list, uint64_t tag,
				  const struct mroce_peer *source)
{
	mroce_list_for_each (list, posted, struct mroce_posted, bucket) {
		if (best && posted->serial >= best->serial)
			break;
		if (matches(posted, tag, source, id_of(source)))
			return posted;
	}
	return best;
}

struct mroce_posted *mroce_matcher_find_posted(struct mroce_matcher *matcher, uint64_t tag,
					       const struct mroce_peer *source)
{
	struct mroce_posted *best = mroce_list_first(&matcher->posted, struct mroce_posted, order);

	if (!best || matches(best, tag, source, id_of(source)))
		return best;
	best = older(NULL, list_for(matcher, &matcher->receives, tag, source), tag, source);
	best = older(best, list_for(matcher, &matcher->receives, tag, NULL), tag, source);
	best = older(best, list_for(matcher, &matcher->receives, ANY_TAG, source), tag, source);
	return older(best, &matcher->wildcards, tag, source);
}

void mroce_matcher_add_arrived(struct mroce_matcher *matcher, struct mroce_arrived *arrived)
{
	bool grown = buckets_grow(&matcher->by_tag, ++matcher->arrived_count);

	if (buckets_grow(&matcher->by_source, matcher->arrived_count) || grown)
		reindex_arrived(matcher);
	arrived->source_id = id_of(arrived->source);
	mroce_list_append(&matcher->arrived, &arrived->order);
	index_arrived(matcher, arrived);
}

void mroce_matcher_remove_arrived(struct mroce_matcher *matcher, struct mroce_arrived *arrived)
{
	mroce_list_remove(&arrived->order);
	mroce_list_remove(&arrived->by_tag);
	mroce_list_remove(&arrived->by_source);
	matcher->arrived_count--;
}

/* link is the offset of the field by which list holds its messages. */
static struct mroce_arrived *scan(struct mroce_list *list, size_t link,
				  const struct mroce_posted *posted)
{
	for (struct mroce_list *node = list->next; node != list; node = node->next) {
		struct mroce_arrived *arrived = mroce_list_item(list, node, link);

		if (matches(posted, arrived->tag, arrived->source, arrived->source_id))
			return arrived;
	}
	return NULL;
}

struct mroce_arrived *mroce_matcher_find_arrived(struct mroce_matcher *matcher,
						 const struct mroce_posted *posted)
{
	if (!matcher->arrived_count)
		return NULL;
	learn(matcher, posted);
	if (is_wildcard(matcher, posted))
		return scan(&matcher->arrived, offsetof(struct mroce_arrived, order), posted);
	if (posted->source)
		return scan(list_for(matcher, &matcher->by_source, posted->tag, posted->source),
			    offsetof(struct mroce_arrived, by_source), posted);
	return scan(list_for(matcher, &matcher->by_tag, posted->tag, NULL),
		    offsetof(struct mroce_arrived, by_tag), posted);
}
