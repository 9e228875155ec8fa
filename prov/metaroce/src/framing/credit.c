/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/credit.h"

#include "framing/outbox.h"
#include "framing/peer.h"

/* Any window may reach this. On a short link the hosts' pauses need it, and not the RTT. */
#define WINDOW_BASE (2U << 20)
/* Keeps a window, and a sender's balance, within 32 bits. */
#define WINDOW_MAX (1U << 30)
/* A window lasts so many round trips: one for the grant, two for losses, and one to speed up. */
#define WINDOW_TRIPS 4
/* A holder that needed no grant for so many round trips is idle. */
#define IDLE_TRIPS (2 * WINDOW_TRIPS)
/* The most that one frame can grant. */
#define GRANT_MAX ((size_t)UINT16_MAX * MROCE_CREDIT_UNIT)
/* A sender gets credit for messages of up to this cost without asking. */
#define NEED_MIN (MROCE_CREDIT_FLOOR / 2)
/* A peer may hold this many times the room that is still free, so some always is. */
#define SHARE 4

bool mroce_credit_pool_exhausted(const struct mroce_credit_pool *pool)
{
	return pool->stored > pool->size + pool->size / 8;
}

static size_t unclaimed(const struct mroce_credit_pool *pool)
{
	size_t taken = pool->promised + pool->stored;

	return taken < pool->size ? pool->size - taken : 0;
}

/*
 * After a loss, a long link's round trip of packets is held, and that is more than the reserve. So
 * the engine may also use what is unclaimed. Call this whenever that changes.
 */
static void lend(struct mroce_ep *ep)
{
	ep->stream.held_limit = ep->credit.held_reserve + unclaimed(&ep->credit);
}

/* What is neither claimed nor lent. */
static size_t room(const struct mroce_ep *ep)
{
	size_t used = MROCE_MAX(ep->stream.held, ep->credit.held_reserve);

	return used < ep->stream.held_limit ? ep->stream.held_limit - used : 0;
}

void mroce_credit_init(struct mroce_ep *ep, size_t limit)
{
	ep->credit.size = limit / 8 * 5;
	ep->credit.held_reserve = limit / 8;
	mroce_list_init(&ep->credit.holders);
	mroce_list_init(&ep->credit.starved);
	lend(ep);
}

static void set_unused(struct mroce_peer *peer, uint32_t unused)
{
	peer->ep->credit.promised += (size_t)unused - peer->credit.unused;
	peer->credit.unused = unused;
	lend(peer->ep);
}

static void set_blocked(struct mroce_peer *peer, bool blocked)
{
	if (peer->credit.blocked == blocked)
		return;
	peer->credit.blocked = blocked;
	mroce_peer_watch(peer, blocked);
	if (blocked && peer->shm)
		mroce_shm_hurry(peer->shm);
}

static void shrink_window(struct mroce_credit *credit)
{
	credit->window = MROCE_CREDIT_FLOOR;
	credit->wanted = 0;
	credit->need = NEED_MIN;
	credit->recalled = false;
	mroce_list_remove(&credit->holder);
}

void mroce_credit_start(struct mroce_peer *peer)
{
	struct mroce_credit *credit = &peer->credit;

	credit->balance = MROCE_CREDIT_FLOOR;
	credit->asked = NEED_MIN;
	credit->throttled = false;
	credit->throttling = false;
	shrink_window(credit);
	set_unused(peer, MROCE_CREDIT_FLOOR);
}

/* After a RETURN, a close or a loan. No release may follow, so every starved peer is served now. */
static void share_room(struct mroce_ep *ep)
{
	mroce_list_for_each (&ep->credit.starved, peer, struct mroce_peer, credit.starved) {
		if (ep->closing || !room(ep))
			break;
		mroce_credit_review(peer);
	}
}

void mroce_credit_stop(struct mroce_peer *peer)
{
	struct mroce_credit *credit = &peer->credit;

	set_blocked(peer, false);
	set_unused(peer, 0);
	mroce_list_remove(&credit->holder);
	mroce_list_remove(&credit->starved);
	share_room(peer->ep);
}

bool mroce_credit_covers(struct mroce_peer *peer, uint32_t cost)
{
	struct mroce_credit *credit = &peer->credit;

	if (cost <= credit->balance)
		return true;
	set_blocked(peer, true);
	if (cost > credit->asked) {
		while (credit->asked < cost)
			credit->asked *= 2;
		mroce_outbox_send(peer, &(struct mroce_frame){.type = MROCE_FRAME_WANT,
							      .amount = credit->asked});
	}
	return false;
}

bool mroce_credit_spend(struct mroce_peer *peer, uint32_t cost)
{
	if (!mroce_credit_covers(peer, cost))
		return false;
	peer->credit.balance -= cost;
	return true;
}

struct mroce_frame mroce_credit_frame(const struct mroce_peer *peer, uint16_t units)
{
	return (struct mroce_frame){.type = MROCE_FRAME_CREDIT,
				    .flags = peer->credit.throttling ? MROCE_FRAME_THROTTLE : 0,
				    .credit = units};
}

static void send_credit(struct mroce_peer *peer, uint16_t units)
{
	struct mroce_frame frame = mroce_credit_frame(peer, units);

	mroce_outbox_send(peer, &frame);
}

void mroce_credit_refund(struct mroce_peer *peer, uint32_t cost, uint16_t granted)
{
	peer->credit.balance += cost;
	if (granted)
		send_credit(peer, granted);
}

bool mroce_credit_gain(struct mroce_peer *peer, uint16_t units)
{
	struct mroce_credit *credit = &peer->credit;

	set_blocked(peer, false);
	return !__builtin_add_overflow(credit->balance, units * MROCE_CREDIT_UNIT,
				       &credit->balance);
}

/* What would fill the peer's window, as far as its share of the room allows. */
static uint32_t grantable(const struct mroce_peer *peer)
{
	const struct mroce_credit *credit = &peer->credit;
	size_t share = SHARE * room(peer->ep);
	size_t held = credit->unused + credit->stored;
	size_t allowed = share > held ? (share - held) / (SHARE + 1) : 0;

	if (credit->unused >= credit->window)
		return 0;
	if (held < MROCE_CREDIT_FLOOR)
		allowed = MROCE_MAX(allowed, MROCE_CREDIT_FLOOR - held);
	allowed = MROCE_MIN(allowed, GRANT_MAX);
	return (uint32_t)MROCE_MIN(allowed, credit->window - credit->unused) &
	       ~(MROCE_CREDIT_UNIT - 1);
}

uint16_t mroce_credit_grant(struct mroce_peer *peer)
{
	struct mroce_credit *credit = &peer->credit;
	struct mroce_credit_pool *pool = &peer->ep->credit;
	uint32_t amount = grantable(peer);

	if (!amount)
		return 0;
	set_unused(peer, credit->unused + amount);
	credit->granted_at = mroce_device_now(peer->ep->device);
	if (credit->window > MROCE_CREDIT_FLOOR && !credit->recalled) {
		mroce_list_remove(&credit->holder);
		mroce_list_append(&pool->holders, &credit->holder);
	}
	return (uint16_t)(amount / MROCE_CREDIT_UNIT);
}

/* Asks the peer that has been idle longest to give back, if it has been for this long. */
static void recall(struct mroce_peer *asker, uint64_t idle_time)
{
	struct mroce_ep *ep = asker->ep;
	struct mroce_peer *idle =
		mroce_list_first(&ep->credit.holders, struct mroce_peer, credit.holder);

	if (!idle || idle == asker ||
	    mroce_device_now(ep->device) - idle->credit.granted_at < idle_time)
		return;
	mroce_list_remove(&idle->credit.holder);
	idle->credit.recalled = true;
	mroce_outbox_send(idle, &(struct mroce_frame){.type = MROCE_FRAME_RECALL});
}

/* Whether windows may grow. If not, one is recalled. */
static bool may_promise(struct mroce_peer *asker)
{
	const struct mroce_credit_pool *pool = &asker->ep->credit;

	if (pool->promised < pool->size / 2)
		return true;
	recall(asker, 0);
	return false;
}

/*
 * Follows what receives take in a round trip, as TCP's receive window does. A stored message counts
 * only once it is taken, so a flood earns nothing. A loss holds messages up for a round trip or
 * two, which is why the estimate falls slowly.
 */
static void measure_round_trip(struct mroce_credit *credit, uint64_t now, uint64_t rtt)
{
	uint64_t elapsed = now - credit->round_began;
	uint64_t received = credit->spent - credit->stored;
	double wanted;

	if (elapsed <= rtt)
		return;
	/* Negative if no credit paid for what was stored, as with a write's CQ data. */
	wanted = WINDOW_TRIPS * (double)(int64_t)(received - credit->round_received) * (double)rtt /
		 (double)elapsed;
	credit->wanted -= credit->wanted / 8;
	if (wanted > credit->wanted)
		credit->wanted = (uint32_t)MROCE_MIN(wanted, WINDOW_MAX);
	credit->round_received = received;
	credit->round_began = now;
}

/*
 * What the others leave of the half of the pool that may be promised, less a part for newcomers.
 * So busy peers come to equal windows, and need not recall each other's.
 */
static size_t fair_window(const struct mroce_peer *peer)
{
	const struct mroce_credit_pool *pool = &peer->ep->credit;
	size_t others = pool->promised - peer->credit.unused;

	return others < pool->size / 2 ? (pool->size / 2 - others) / (SHARE + 1) * SHARE : 0;
}

/* Doubles the window, up to what the peer's rate calls for; or narrows it to that. */
static void tune_window(struct mroce_peer *peer)
{
	struct mroce_credit *credit = &peer->credit;
	size_t base = MROCE_MIN(WINDOW_BASE, peer->ep->credit.size / 8);
	size_t fair = MROCE_MAX(fair_window(peer), base);
	struct mroce_qp_info info;
	size_t limit;

	mroce_qp_query(peer->qp, &info);
	measure_round_trip(credit, mroce_device_now(peer->ep->device), info.srtt);
	if (credit->wanted > fair)
		recall(peer, IDLE_TRIPS * info.srtt);
	limit = MROCE_CLAMP(credit->wanted, base, fair);
	if (credit->window >= limit || may_promise(peer))
		credit->window = (uint32_t)MROCE_MIN(2 * credit->window, limit);
}

/* Whether a grant is worth a frame of its own. For a wide window, that is before half is gone. */
static bool refill_due(const struct mroce_peer *peer)
{
	const struct mroce_credit *credit = &peer->credit;
	size_t step = MROCE_MIN(credit->window, WINDOW_BASE) / 2;
	size_t worthwhile = MROCE_MIN(step, credit->stored / 64);

	return credit->unused + step < credit->window &&
	       grantable(peer) >= MROCE_MAX(worthwhile, NEED_MIN);
}

void mroce_credit_review(struct mroce_peer *peer)
{
	struct mroce_credit *credit = &peer->credit;
	struct mroce_credit_pool *pool = &peer->ep->credit;
	uint16_t units = 0;
	bool throttle;

	if (!peer->conn)
		return;
	if (refill_due(peer)) {
		tune_window(peer);
		units = mroce_credit_grant(peer);
	}
	/* Data stops well before headers do, so that later messages can still be announced. */
	throttle = credit->unused < credit->need ||
		   credit->stored > room(peer->ep) / (credit->throttling ? 4 : 2);
	if (!units && throttle == credit->throttling)
		return;
	credit->throttling = throttle;
	mroce_list_remove(&credit->starved);
	if (throttle)
		mroce_list_append(&pool->starved, &credit->starved);
	send_credit(peer, units);
}

static bool take_back(struct mroce_peer *peer, uint32_t cost)
{
	if (cost > peer->credit.unused)
		return false;
	set_unused(peer, peer->credit.unused - cost);
	return true;
}

bool mroce_credit_charge(struct mroce_peer *peer, uint32_t cost)
{
	peer->credit.spent += cost;
	return take_back(peer, cost);
}

void mroce_credit_store(struct mroce_peer *peer, uint32_t cost)
{
	peer->credit.stored += cost;
	peer->ep->credit.stored += cost;
	lend(peer->ep);
}

void mroce_credit_release(struct mroce_peer *peer, uint32_t cost)
{
	struct mroce_credit_pool *pool = &peer->ep->credit;
	struct mroce_peer *starved =
		mroce_list_first(&pool->starved, struct mroce_peer, credit.starved);

	peer->credit.stored -= cost;
	pool->stored -= cost;
	lend(peer->ep);
	/* The room may also help others, who take turns. */
	if (starved && starved != peer) {
		mroce_list_rotate(&pool->starved, &starved->credit.starved);
		mroce_credit_review(starved);
	}
	mroce_credit_review(peer);
}

void mroce_credit_unhold(struct mroce_ep *ep)
{
	bool borrowing = ep->stream.held > ep->credit.held_reserve;

	if (ep->credit.lent && !borrowing)
		share_room(ep);
	ep->credit.lent = borrowing;
}

static void take_want(struct mroce_peer *peer, uint32_t amount)
{
	struct mroce_credit *credit = &peer->credit;
	uint32_t need = MROCE_MIN(amount, mroce_credit_cost(peer->ep->copy_limit));
	uint32_t window = need * (may_promise(peer) ? 4 : 2);

	credit->need = MROCE_MAX(credit->need, need);
	credit->window = MROCE_MAX(credit->window, MROCE_MIN(window, WINDOW_BASE));
	mroce_credit_review(peer);
}

void mroce_credit_offered(struct mroce_peer *peer, uint64_t length)
{
	const struct mroce_credit_pool *pool = &peer->ep->credit;
	uint32_t window;

	if (length > peer->eager_limit || (peer->shm && length > MROCE_MEDIUM_MAX))
		return;
	/*
	 * It gets only what is spare: a RECALL for each such message would cost more than offers.
	 * The wider the window, the more it must leave for those of shorter messages.
	 */
	window = 2 * mroce_credit_cost(length);
	if (pool->promised + SHARE * window < pool->size / 2)
		peer->credit.window = MROCE_MAX(peer->credit.window, window);
}

static void take_recall(struct mroce_peer *peer)
{
	struct mroce_credit *credit = &peer->credit;
	uint32_t kept = MROCE_MIN(credit->balance, MROCE_CREDIT_FLOOR);

	mroce_outbox_send(peer, &(struct mroce_frame){.type = MROCE_FRAME_RETURN,
						      .amount = credit->balance - kept});
	credit->balance = kept;
	credit->asked = NEED_MIN;
}

bool mroce_credit_input(struct mroce_peer *peer, const struct mroce_frame *frame)
{
	switch (frame->type) {
	case MROCE_FRAME_CREDIT:
		peer->credit.throttled = frame->flags & MROCE_FRAME_THROTTLE;
		return true;
	case MROCE_FRAME_WANT:
		take_want(peer, frame->amount);
		return true;
	case MROCE_FRAME_RECALL:
		take_recall(peer);
		return true;
	default:
		if (!take_back(peer, frame->amount))
			return false;
		shrink_window(&peer->credit);
		mroce_credit_review(peer);
		share_room(peer->ep);
		return true;
	}
}
