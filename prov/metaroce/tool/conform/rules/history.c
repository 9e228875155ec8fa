/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/conform/rules/history.h"

#include <stdlib.h>

struct record {
	struct mroce_map_node node;
	struct mroce_list link;
	uint64_t value[];
};

static const struct {
	size_t size;
	size_t limit;
} kinds[MROCE_PAST_KINDS] = {
	[MROCE_PAST_SENDER] = {sizeof(struct mroce_past_sender), 1 << 16},
	[MROCE_PAST_FLOW] = {sizeof(struct mroce_past_flow), 1 << 16},
	[MROCE_PAST_TAG] = {sizeof(struct mroce_past_tag), 1 << 16},
	[MROCE_PAST_PACKET] = {sizeof(struct mroce_past_packet), 1 << 18},
	[MROCE_PAST_MESSAGE] = {sizeof(struct mroce_past_message), 1 << 17},
	[MROCE_PAST_ECHO] = {0, 1 << 17},
};

void mroce_past_init(struct mroce_rules *rules)
{
	for (size_t kind = 0; kind < MROCE_PAST_KINDS; kind++)
		mroce_list_init(&rules->tables[kind].order);
}

void mroce_past_destroy(struct mroce_rules *rules)
{
	for (size_t kind = 0; kind < MROCE_PAST_KINDS; kind++) {
		mroce_map_destroy(&rules->tables[kind].map);
		mroce_list_for_each (&rules->tables[kind].order, record, struct record, link)
			free(record);
	}
}

void *mroce_past_find(struct mroce_rules *rules, enum mroce_past_kind kind, uint64_t key)
{
	struct mroce_past_table *table = &rules->tables[kind];
	struct mroce_map_node *node = mroce_map_find(&table->map, key);
	struct record *record;

	if (!node)
		return NULL;
	record = MROCE_CONTAINER(node, struct record, node);
	mroce_list_remove(&record->link);
	mroce_list_append(&table->order, &record->link);
	return record->value;
}

void *mroce_past_get(struct mroce_rules *rules, enum mroce_past_kind kind, uint64_t key)
{
	struct mroce_past_table *table = &rules->tables[kind];
	void *value = mroce_past_find(rules, kind, key);
	struct record *record;

	if (value)
		return value;
	record = calloc(1, sizeof(*record) + kinds[kind].size);
	if (!record) {
		table->forgot = true;
		return NULL;
	}
	mroce_list_append(&table->order, &record->link);
	mroce_map_insert(&table->map, &record->node, key);
	if (table->map.count >= kinds[kind].limit) {
		struct record *oldest = MROCE_CONTAINER(table->order.next, struct record, link);

		mroce_map_remove(&table->map, &oldest->node);
		mroce_list_remove(&oldest->link);
		free(oldest);
		table->forgot = true;
	}
	return record->value;
}

bool mroce_past_complete(const struct mroce_rules *rules, enum mroce_past_kind kind)
{
	return !rules->attr.partial && !rules->tables[kind].forgot;
}

uint64_t mroce_past_extend(const struct mroce_past_sequence *sequence, uint16_t number)
{
	if (!sequence->highest)
		return (1ULL << 32) + number;
	return sequence->highest + (uint64_t)mroce_seq_diff(number, (uint16_t)sequence->highest);
}

uint64_t mroce_past_advance(struct mroce_past_sequence *sequence, uint16_t number)
{
	uint64_t extended = mroce_past_extend(sequence, number);

	sequence->highest = MROCE_MAX(sequence->highest, extended);
	return extended;
}

struct mroce_past_message *mroce_past_request(struct mroce_rules *rules, uint64_t sender,
					      uint8_t tag, uint16_t msn)
{
	uint64_t key = mroce_past_key(sender, tag);
	const struct mroce_past_tag *past = mroce_past_find(rules, MROCE_PAST_TAG, key);

	if (!past)
		return NULL;
	return mroce_past_find(rules, MROCE_PAST_MESSAGE,
			       mroce_past_key(key, mroce_past_extend(&past->msn, msn)));
}
