/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/store.h"

#include <stdlib.h>
#include <string.h>

#include "framing/partial.h"

/* Of a message's cost, what goes to malloc's own header and the matcher's tables. */
#define BOOKKEEPING 24
#define SPARE_MESSAGES 1024
#define LONG_COST 8192
/* Long blocks are kept for reuse up to this part of the credit pool. */
#define SPARE_SHARE 16

struct stored {
	struct mroce_arrived arrived;
	uint64_t data;
	uint64_t length;
	uint32_t id;
	uint8_t flags;
	bool offered : 1;
	bool lost : 1;
	bool written : 1;
	/* Some of its bytes have not come. */
	bool partial : 1;
	uint8_t bytes[];
};

_Static_assert(sizeof(struct stored) + BOOKKEEPING <= MROCE_CREDIT_OVERHEAD,
	       "credit must pay for a stored message");

/*
 * Each of the shortest costs has a pool. malloc would give long messages fresh pages time after
 * time, so the last pool serves the latest of their costs. NULL for any other.
 */
static struct mroce_pool *pool_for(struct mroce_ep *ep, uint32_t cost)
{
	size_t class = (cost - mroce_credit_cost(0)) / MROCE_CREDIT_UNIT;
	struct mroce_pool *pool = &ep->stores[MROCE_MIN(class, MROCE_STORE_CLASSES - 1)];

	return pool->size == cost - BOOKKEEPING ? pool : NULL;
}

static struct stored *allocate(struct mroce_ep *ep, uint32_t cost)
{
	struct mroce_pool *pool = pool_for(ep, cost);

	if (!pool && cost >= LONG_COST) {
		pool = &ep->stores[MROCE_STORE_CLASSES - 1];
		mroce_pool_destroy(pool);
		mroce_pool_init(pool, cost - BOOKKEEPING, ep->credit.size / SPARE_SHARE / cost);
	}
	return pool ? mroce_pool_get(pool) : malloc(cost - BOOKKEEPING);
}

/* Whether it needs its connection: for its bytes, or to tell its sender of the match. */
static bool awaited(const struct stored *stored)
{
	return !stored->lost &&
	       (stored->offered || stored->partial || stored->flags & MROCE_FRAME_ON_MATCH);
}

static uint32_t cost_of(const struct stored *stored)
{
	return mroce_credit_cost(stored->offered || stored->written ? 0 : stored->length);
}

void mroce_store_init(struct mroce_ep *ep)
{
	for (size_t i = 0; i < MROCE_STORE_CLASSES; i++)
		mroce_pool_init(&ep->stores[i],
				mroce_credit_cost(0) + i * MROCE_CREDIT_UNIT - BOOKKEEPING,
				SPARE_MESSAGES);
	mroce_list_init(&ep->claimed);
}

void mroce_store_destroy(struct mroce_ep *ep)
{
	struct mroce_list *lists[] = {&ep->matchers[0].arrived, &ep->matchers[1].arrived,
				      &ep->claimed};

	for (size_t i = 0; i < MROCE_COUNT(lists); i++) {
		mroce_list_for_each (lists[i], arrived, struct mroce_arrived, order)
			mroce_store_free(arrived);
	}
	for (size_t i = 0; i < MROCE_STORE_CLASSES; i++)
		mroce_pool_destroy(&ep->stores[i]);
}

bool mroce_store_add(struct mroce_matcher *matcher, const struct mroce_inbound *message)
{
	struct mroce_peer *peer = message->peer;
	size_t size = message->offered || message->written ? 0 : message->length;
	uint32_t cost = mroce_credit_cost(size);
	struct stored *stored = allocate(peer->ep, cost);

	if (!stored)
		return false;
	stored->arrived.tag = message->tag;
	stored->arrived.source = mroce_peer_get(peer);
	stored->data = message->data;
	stored->length = message->length;
	stored->id = message->id;
	stored->flags = message->flags;
	stored->offered = message->offered;
	stored->lost = false;
	stored->written = message->written;
	stored->partial = message->partial;
	if (message->partial)
		message->partial->stored = &stored->arrived;
	else if (size)
		memcpy(stored->bytes, message->bytes, size);
	peer->stored_offers += awaited(stored);
	mroce_credit_store(peer, cost);
	mroce_matcher_add_arrived(matcher, &stored->arrived);
	return true;
}

uint8_t *mroce_store_bytes(struct mroce_arrived *arrived)
{
	return MROCE_CONTAINER(arrived, struct stored, arrived)->bytes;
}

void mroce_store_filled(struct mroce_arrived *arrived)
{
	struct stored *stored = MROCE_CONTAINER(arrived, struct stored, arrived);

	stored->partial = false;
	arrived->source->stored_offers -= !awaited(stored);
}

bool mroce_store_filling(const struct mroce_arrived *arrived)
{
	const struct stored *stored = MROCE_CONTAINER(arrived, struct stored, arrived);

	return stored->partial && !stored->lost;
}

struct mroce_inbound mroce_store_message(const struct mroce_arrived *arrived)
{
	const struct stored *stored = MROCE_CONTAINER(arrived, struct stored, arrived);

	return (struct mroce_inbound){
		.peer = arrived->source,
		.tag = arrived->tag,
		.data = stored->data,
		.length = stored->length,
		.id = stored->id,
		.flags = stored->flags,
		.offered = stored->offered || (stored->partial && stored->lost),
		.lost = stored->lost,
		.written = stored->written,
		.bytes = stored->bytes,
	};
}

void mroce_store_free(struct mroce_arrived *arrived)
{
	struct stored *stored = MROCE_CONTAINER(arrived, struct stored, arrived);
	struct mroce_peer *peer = arrived->source;
	uint32_t cost = cost_of(stored);
	struct mroce_pool *pool = pool_for(peer->ep, cost);

	peer->stored_offers -= awaited(stored);
	if (pool)
		mroce_pool_put(pool, stored);
	else
		free(stored);
	mroce_credit_release(peer, cost);
	mroce_peer_put(peer);
}

void mroce_store_claim(struct mroce_arrived *arrived, void *context)
{
	arrived->claim = context;
	mroce_list_append(&arrived->source->ep->claimed, &arrived->order);
}

struct mroce_arrived *mroce_store_find_claim(struct mroce_ep *ep, void *context)
{
	mroce_list_for_each (&ep->claimed, arrived, struct mroce_arrived, order) {
		if (arrived->claim == context)
			return arrived;
	}
	return NULL;
}

/*
 * An offer is forgotten, so that it takes no receive from a live peer. But if it is claimed, or an
 * eager message follows it, it stays to fail its receive: no gap in the order goes unreported.
 */
static void lose(struct mroce_peer *peer, struct mroce_list *list, struct mroce_matcher *matcher)
{
	struct mroce_list *node = list->prev;
	bool keep = !matcher;

	while (node != list && peer->stored_offers) {
		struct stored *stored = MROCE_CONTAINER(node, struct stored, arrived.order);

		node = node->prev;
		if (stored->arrived.source != peer)
			continue;
		peer->stored_offers -= awaited(stored);
		stored->lost = true;
		keep |= !stored->offered && !stored->partial;
		if (!keep) {
			mroce_matcher_remove_arrived(matcher, &stored->arrived);
			mroce_store_free(&stored->arrived);
		}
	}
}

void mroce_store_lose_offers(struct mroce_peer *peer)
{
	struct mroce_ep *ep = peer->ep;

	lose(peer, &ep->claimed, NULL);
	for (size_t i = 0; i < MROCE_COUNT(ep->matchers); i++)
		lose(peer, &ep->matchers[i].arrived, &ep->matchers[i]);
}

#ifndef NDEBUG
size_t mroce_store_check(const struct mroce_peer *peer)
{
	const struct mroce_ep *ep = peer->ep;
	const struct mroce_list *lists[] = {&ep->matchers[0].arrived, &ep->matchers[1].arrived,
					    &ep->claimed};
	size_t count = 0, offers = 0, cost = 0;

	for (size_t i = 0; i < MROCE_COUNT(lists); i++) {
		mroce_list_for_each (lists[i], stored, struct stored, arrived.order) {
			if (stored->arrived.source != peer)
				continue;
			count++;
			offers += awaited(stored);
			cost += cost_of(stored);
		}
	}
	assert(offers == peer->stored_offers);
	assert(cost == peer->credit.stored);
	return count;
}
#endif
