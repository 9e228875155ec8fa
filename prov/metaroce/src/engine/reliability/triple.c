/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/reliability/triple.h"

/* mroce_sent.place */
enum {
	NONE,
	FIRST,
	SECOND,
	FIRST_LOST,
	SECOND_LOST,
	BOTH_LOST
};

void mroce_triple_sent(struct mroce_list *flow)
{
	struct mroce_list *second = flow->prev->prev;

	MROCE_CONTAINER(second, struct mroce_sent, link)->place = SECOND;
	MROCE_CONTAINER(second->prev, struct mroce_sent, link)->place = FIRST;
}

/* The packet just before or after it, or NULL if that is acknowledged. */
static struct mroce_sent *neighbour(const struct mroce_list *flow, const struct mroce_sent *sent,
				    int step)
{
	struct mroce_sent *other =
		mroce_list_item(flow, step > 0 ? sent->link.next : sent->link.prev,
				offsetof(struct mroce_sent, link));

	return other && other->fsn == (uint16_t)(sent->fsn + step) ? other : NULL;
}

/* Either may be found lost before the other. The first then counts for both. */
void mroce_triple_lost(const struct mroce_list *flow, struct mroce_sent *sent)
{
	struct mroce_sent *first;
	struct mroce_sent *second;

	if (sent->place != FIRST && sent->place != SECOND)
		return;
	first = sent->place == FIRST ? sent : neighbour(flow, sent, -1);
	second = sent->place == SECOND ? sent : neighbour(flow, sent, 1);
	sent->place = sent->place == FIRST ? FIRST_LOST : SECOND_LOST;
	if (first && second && first->place == FIRST_LOST && second->place == SECOND_LOST) {
		first->place = BOTH_LOST;
		second->place = NONE;
	}
}

void mroce_triple_mended(struct metaroce_cc_triples *losses, const struct mroce_sent *sent)
{
	losses->first += sent->place == FIRST_LOST;
	losses->second += sent->place == SECOND_LOST;
	losses->both += sent->place == BOTH_LOST;
}
