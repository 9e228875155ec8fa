/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Pairs messages with receives, oldest first, in constant time for all but wide wildcards.
 *
 * Both sides are hashed by tag and source. MPI ignores a few protocol bits in every receive, so the
 * matcher learns such bits and leaves them out of the hash. Receives that ignore more are hashed
 * by their source alone, and scanned.
 *
 * A source is a location and an endpoint's ID, not a peer as such: one endpoint may have two peers,
 * by its name and by its host and port, and the latter passes on to a successor.
 */
#ifndef MROCE_FRAMING_MATCH_H
#define MROCE_FRAMING_MATCH_H

#include "util/list.h"

struct mroce_peer;

/* A receive. The caller fills the first four fields; a NULL source takes any. */
struct mroce_posted {
	uint64_t tag;
	uint64_t ignore;
	struct mroce_peer *source;
	/* 0 takes any endpoint at the location of source. */
	uint64_t source_id;
	uint64_t serial;
	struct mroce_list order;
	struct mroce_list bucket;
};

/* A message. The caller fills the first two fields. */
struct mroce_arrived {
	uint64_t tag;
	struct mroce_peer *source;
	/* The ID that source had when the message was added. */
	uint64_t source_id;
	struct mroce_list order;
	struct mroce_list by_source;
	union {
		struct mroce_list by_tag;
		/* The caller's, once the message is removed. */
		void *claim;
	};
};

struct mroce_buckets {
	struct mroce_list *lists;
	size_t mask;
	/* The only list until the first growth succeeds. */
	struct mroce_list first;
};

struct mroce_matcher {
	/* Everything, oldest first. */
	struct mroce_list posted;
	struct mroce_list arrived;
	size_t posted_count;
	size_t arrived_count;
	uint64_t serial;
	uint64_t unhashed_bits;
	struct mroce_list wildcards;
	struct mroce_buckets receives;
	struct mroce_buckets by_tag;
	struct mroce_buckets by_source;
};

void mroce_matcher_init(struct mroce_matcher *matcher);
void mroce_matcher_destroy(struct mroce_matcher *matcher);

/* Adding cannot fail, and finding removes nothing. A NULL source finds no directed receive. */
void mroce_matcher_add_posted(struct mroce_matcher *matcher, struct mroce_posted *posted);
void mroce_matcher_remove_posted(struct mroce_matcher *matcher, struct mroce_posted *posted);
struct mroce_posted *mroce_matcher_find_posted(struct mroce_matcher *matcher, uint64_t tag,
					       const struct mroce_peer *source);

void mroce_matcher_add_arrived(struct mroce_matcher *matcher, struct mroce_arrived *arrived);
void mroce_matcher_remove_arrived(struct mroce_matcher *matcher, struct mroce_arrived *arrived);
struct mroce_arrived *mroce_matcher_find_arrived(struct mroce_matcher *matcher,
						 const struct mroce_posted *posted);

#endif
