/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/check.h"

#include "framing/partial.h"
#include "framing/store.h"
#include "framing/tx.h"

#ifndef NDEBUG
/* What the endpoint's own fields should say. */
struct totals {
	struct mroce_reservations reserved;
	size_t connections, busy, committed, awaiting, released_bytes;
	size_t tx_used, rx_used, promised, stored, holders, starved;
};

/* The same for one peer. */
struct peer_totals {
	size_t slots, waiters, unreported, framed_atomics;
	uint32_t posted[MROCE_LANES];
};

static size_t length_of(const struct mroce_list *list)
{
	size_t length = 0;

	for (const struct mroce_list *node = list->next; node != list; node = node->next)
		length++;
	return length;
}

static void add_transmits(const struct mroce_list *list, struct peer_totals *own,
			  struct totals *all)
{
	mroce_list_for_each (list, tx, struct mroce_tx, link) {
		own->slots += tx->slot;
		own->waiters += tx->awaits != 0;
		own->unreported += tx->report_state == MROCE_TX_COPIED;
		own->framed_atomics += tx->kind & FI_ATOMIC && tx->copy;
		if (tx->wr_state == MROCE_TX_POSTED && tx->lane < MROCE_LANES)
			own->posted[tx->lane]++;
		all->busy++;
		all->committed += tx->committed;
		all->awaiting += tx->awaits != 0;
		all->released_bytes += tx->released ? tx->length : 0;
		all->reserved.tx += tx->report_state != MROCE_TX_REPORTED;
	}
}

static void add_credit(const struct mroce_peer *peer, struct totals *all)
{
	const struct mroce_credit *credit = &peer->credit;

	assert(peer->conn || (!credit->unused && !credit->blocked));
	all->promised += credit->unused;
	all->stored += credit->stored;
	all->holders += mroce_list_linked(&credit->holder);
	all->starved += mroce_list_linked(&credit->starved);
}

/* Returns the waiters that only a framed connection has. */
static size_t add_framed(const struct mroce_peer *peer, const struct peer_totals *own,
			 struct totals *all)
{
	size_t placing = length_of(&peer->placing);
	size_t waiters = placing + peer->credit.blocked;

	if (peer->shm)
		waiters += peer->carrier != MROCE_CARRIER_SHM || mroce_shm_busy(peer->shm);
	mroce_packer_check(&peer->packer);
	mroce_list_for_each (&peer->partials, partial, struct mroce_partial, link)
		waiters += !partial->rx;
	for (size_t i = 0; i < MROCE_COUNT(peer->recovery); i++) {
		assert(peer->recovery[i].posted == own->posted[MROCE_LANE_RMA + i]);
		waiters += peer->recovery[i].state == MROCE_LANE_RESETTING;
	}
	all->busy += placing;
	return waiters;
}

static size_t directed_at(const struct mroce_peer *peer)
{
	size_t count = 0;

	for (size_t i = 0; i < MROCE_COUNT(peer->ep->matchers); i++) {
		mroce_list_for_each (&peer->ep->matchers[i].posted, posted, struct mroce_posted,
				     order)
			count += posted->source == peer;
	}
	return count;
}

static void check_peer(const struct mroce_peer *peer, struct totals *all)
{
	const struct mroce_ep *ep = peer->ep;
	struct peer_totals own = {0};

	add_transmits(&peer->started, &own, all);
	add_transmits(&peer->fenced, &own, all);
	add_credit(peer, all);
	if (peer->conn && peer->channel->extras)
		own.waiters += add_framed(peer, &own, all);
	assert(peer->slots == own.slots);
	assert(peer->unreported == own.unreported);
	assert(peer->framed_atomics == own.framed_atomics);
	/* FI_EP_MSG is one more waiter, unless its QP is static. */
	assert(!peer->conn || peer->waiters == own.waiters ||
	       (peer->waiters == own.waiters + 1 && ep->state == MROCE_EP_CONNECTED));
	/* Directed receives that have been matched hold the rest. */
	assert(peer->refs >=
	       mroce_store_check(peer) + directed_at(peer) + !!peer->conn + (peer == ep->peer));
	all->connections += !!peer->conn;
	all->tx_used += own.slots;
	all->committed += mroce_outbox_check(peer);
	all->reserved.rx += peer->receiving;
}

static void add_receive(const struct mroce_rx *rx, struct totals *all)
{
	all->reserved.rx++;
	all->rx_used += !rx->whole;
}

/*
 * A retired multi-receive buffer is known only to its parts. So each part takes itself off its
 * buffer's count, the last one adds the buffer, and a second pass restores the counts.
 */
static void add_receives(struct mroce_ep *ep, struct totals *all)
{
	mroce_list_for_each (&ep->peers, peer, struct mroce_peer, link) {
		mroce_list_for_each (&peer->placing, rx, struct mroce_rx, link) {
			add_receive(rx, all);
			if (rx->whole && !--rx->whole->parts && rx->whole->retired)
				add_receive(rx->whole, all);
		}
	}
	for (size_t i = 0; i < MROCE_COUNT(ep->matchers); i++) {
		const struct mroce_matcher *matcher = &ep->matchers[i];

		assert(matcher->posted_count == length_of(&matcher->posted));
		assert(matcher->arrived_count == length_of(&matcher->arrived));
		mroce_list_for_each (&matcher->posted, rx, struct mroce_rx, posted.order) {
			assert(!rx->parts);
			add_receive(rx, all);
		}
	}
	mroce_list_for_each (&ep->peers, peer, struct mroce_peer, link) {
		mroce_list_for_each (&peer->placing, rx, struct mroce_rx, link) {
			if (rx->whole)
				rx->whole->parts++;
		}
	}
}

struct mroce_reservations mroce_check_ep(struct mroce_ep *ep)
{
	struct totals all = {0};

	mroce_device_assert_locked(ep->device);
	mroce_list_for_each (&ep->peers, peer, struct mroce_peer, link)
		check_peer(peer, &all);
	add_receives(ep, &all);
	assert(ep->connections == all.connections);
	assert(ep->busy == all.busy);
	assert(ep->committed == all.committed);
	assert(ep->awaiting.count == all.awaiting);
	assert(ep->released_bytes == all.released_bytes);
	assert(ep->tx.used == all.tx_used);
	assert(ep->rx.used == all.rx_used);
	assert(ep->credit.promised == all.promised);
	assert(ep->credit.stored == all.stored);
	assert(ep->stream.held_limit - ep->credit.held_reserve ==
	       ep->credit.size - MROCE_MIN(all.promised + all.stored, ep->credit.size));
	assert(length_of(&ep->credit.holders) == all.holders);
	assert(length_of(&ep->credit.starved) == all.starved);
	assert(ep->by_name.count == (ep->av ? length_of(&ep->peers) : 0));
	assert(mroce_list_linked(&ep->av_link) == !!ep->by_name.count);
	return all.reserved;
}
#endif
