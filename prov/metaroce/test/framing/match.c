/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The matcher against the definition: the oldest that matches, found by scanning. */
#include "framing/match.h"

#include <stdlib.h>

#include "framing/peer.h"
#include "test/util/expect.h"

#define STEPS 3000
#define SOURCES 4

struct trial {
	struct mroce_matcher matcher;
	uint64_t seed;
	/* By the step that added them. */
	struct mroce_posted posted[STEPS];
	struct mroce_arrived arrived[STEPS];
	bool is_posted[STEPS];
	bool has_arrived[STEPS];
	/* Two at each location, which differ in their IDs. */
	struct mroce_peer peers[SOURCES];
	size_t matches;
};

static bool fits(const struct mroce_posted *posted, const struct mroce_arrived *arrived)
{
	if ((posted->tag | posted->ignore) != (arrived->tag | posted->ignore))
		return false;
	if (posted->source_id)
		return posted->source == arrived->source;
	return !posted->source || posted->source->node.key == arrived->source->node.key;
}

static uint64_t below(struct trial *trial, uint64_t limit)
{
	return mroce_random(&trial->seed) % limit;
}

static uint64_t any_tag(struct trial *trial)
{
	uint64_t low = below(trial, 200);

	return low | below(trial, 4) << 62;
}

static struct mroce_peer *any_peer(struct trial *trial)
{
	uint64_t index = below(trial, SOURCES);
	struct mroce_peer *peer = &trial->peers[index];

	mroce_name_init(&peer->name, &(struct metaroce_addr){.udp_port = (uint16_t)(index / 2)});
	mroce_name_set_id(&peer->name, index + 1);
	peer->node.key = mroce_name_hash(&peer->name);
	return peer;
}

static void post(struct trial *trial, size_t step)
{
	/* None, MPI's protocol bits, bits that are learnt late, and a wildcard. */
	static const uint64_t ignores[] = {0, 0, 0, 1ULL << 63, 1ULL << 62, 1, 0xffff};
	struct mroce_posted *posted = &trial->posted[step];
	struct mroce_arrived *found;
	size_t oldest = 0;

	posted->tag = any_tag(trial);
	posted->ignore = ignores[below(trial, step < STEPS / 2 ? 4 : MROCE_COUNT(ignores))];
	posted->source = below(trial, 2) ? any_peer(trial) : NULL;
	if (posted->source && below(trial, 2))
		posted->source_id = mroce_name_id(&posted->source->name);
	while (oldest < step &&
	       !(trial->has_arrived[oldest] && fits(posted, &trial->arrived[oldest])))
		oldest++;
	found = mroce_matcher_find_arrived(&trial->matcher, posted);
	EXPECT(found == (oldest < step ? &trial->arrived[oldest] : NULL));
	trial->is_posted[step] = !found;
	trial->has_arrived[oldest] = false;
	trial->matches += found != NULL;
	if (found)
		mroce_matcher_remove_arrived(&trial->matcher, found);
	else
		mroce_matcher_add_posted(&trial->matcher, posted);
}

static void arrive(struct trial *trial, size_t step)
{
	struct mroce_arrived *arrived = &trial->arrived[step];
	struct mroce_posted *found;
	size_t oldest = 0;

	arrived->tag = any_tag(trial);
	arrived->source = any_peer(trial);
	while (oldest < step &&
	       !(trial->is_posted[oldest] && fits(&trial->posted[oldest], arrived)))
		oldest++;
	found = mroce_matcher_find_posted(&trial->matcher, arrived->tag, arrived->source);
	EXPECT(found == (oldest < step ? &trial->posted[oldest] : NULL));
	trial->has_arrived[step] = !found;
	trial->is_posted[oldest] = false;
	trial->matches += found != NULL;
	if (found)
		mroce_matcher_remove_posted(&trial->matcher, found);
	else
		mroce_matcher_add_arrived(&trial->matcher, arrived);
}

Test(match, the_oldest_wins_while_tables_grow_and_bits_are_learnt)
{
	for (uint64_t seed = 1; seed <= 4; seed++) {
		struct trial *trial = calloc(1, sizeof(*trial));

		EXPECT(trial);
		trial->seed = seed;
		mroce_matcher_init(&trial->matcher);
		for (size_t step = 0; step < STEPS; step++)
			(below(trial, 2) ? post : arrive)(trial, step);
		EXPECT_WITHIN(trial->matches, STEPS / 10, STEPS / 2 - 50);
		mroce_matcher_destroy(&trial->matcher);
		free(trial);
	}
}

Test(match, receives_that_ignore_protocol_bits_are_hashed)
{
	struct mroce_posted posted[2] = {{.tag = 1, .ignore = 3ULL << 32},
					 {.tag = 1, .ignore = UINT32_MAX}};
	struct mroce_matcher matcher;

	mroce_matcher_init(&matcher);
	mroce_matcher_add_posted(&matcher, &posted[0]);
	EXPECT(mroce_list_empty(&matcher.wildcards));
	mroce_matcher_add_posted(&matcher, &posted[1]);
	EXPECT(matcher.wildcards.next == &posted[1].bucket);
	mroce_matcher_destroy(&matcher);
}
