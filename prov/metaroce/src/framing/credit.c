/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/credit.h"

#include "framing/outbox.h"
#include "framing/peer.h"

#define WINDOW_MAX (2U << 20)
/* A sender gets credit for messages of up to this cost without asking. */
#define NEED_MIN (MROCE_CREDIT_FLOOR / 2)
/* A peer may hold this many times the room that is still free, so some always is. */
#define SHARE 4

bool mroce_credit_pool_exhausted(const struct mroce_credit_pool *pool)
{
	return pool->stored > pool->size + pool->size / 8;
}

static size_t room(const struct mroce_credit_pool *pool)
{
	size_t taken = pool->promised + pool->stored;

	return taken < pool->size ? pool->size - taken : 0;
}

static void set_blocked(struct mroce_peer *peer, bool blocked)
{
	if (peer->credit.blocked == blocked)
		return;
	peer->credit.blocked = blocked;
	mroce_peer_watch(peer, blocked);
}

static void shrink_window(struct mroce_credit *credit)
{
	credit->window = MROCE_CREDIT_FLOOR;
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
	credit->unused = MROCE_CREDIT_FLOOR;
	credit->throttling = false;
	shrink_window(credit);
	peer->ep->credit.promised += credit->unused;
}

/* After a RETURN or a close. No further release may follow, so every starved peer is served now. */
static void share_room(struct mroce_ep *ep)
{
	mroce_list_for_each (&ep->credit.starved, peer, struct mroce_peer, credit.starved) {
		if (ep->closing || !room(&ep->credit))
			break;
		mroce_credit_review(peer);
	}
}

void mroce_credit_stop(struct mroce_peer *peer)
{
	struct mroce_credit *credit = &peer->credit;

	set_blocked(peer, false);
	peer->ep->credit.promised -= credit->unused;
	credit->unused = 0;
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
	size_t share = SHARE * room(&peer->ep->credit);
	size_t held = credit->unused + credit->stored;
	size_t allowed = share > held ? (share - held) / (SHARE + 1) : 0;

	if (credit->unused >= credit->window)
		return 0;
	if (held < MROCE_CREDIT_FLOOR)
		allowed = MROCE_MAX(allowed, MROCE_CREDIT_FLOOR - held);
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
	credit->unused += amount;
	pool->promised += amount;
	if (credit->window > MROCE_CREDIT_FLOOR && !credit->recalled) {
		mroce_list_remove(&credit->holder);
		mroce_list_append(&pool->holders, &credit->holder);
	}
	return (uint16_t)(amount / MROCE_CREDIT_UNIT);
}

/* Whether windows may grow. If not, asks the peer that has been idle longest to give back. */
static bool may_promise(struct mroce_peer *asker)
{
	struct mroce_credit_pool *pool = &asker->ep->credit;
	struct mroce_peer *idle;

	if (pool->promised < pool->size / 2)
		return true;
	idle = mroce_list_first(&pool->holders, struct mroce_peer, credit.holder);
	if (idle && idle != asker) {
		mroce_list_remove(&idle->credit.holder);
		idle->credit.recalled = true;
		mroce_outbox_send(idle, &(struct mroce_frame){.type = MROCE_FRAME_RECALL});
	}
	return false;
}

/* Whether a grant is worth a frame of its own. If so the window was too small, and doubles. */
static bool refill_due(struct mroce_peer *peer)
{
	struct mroce_credit *credit = &peer->credit;
	size_t worthwhile = MROCE_MIN(credit->window / 2, credit->stored / 64);
	size_t window_max = MROCE_MIN(WINDOW_MAX, peer->ep->credit.size / 8);

	if (credit->unused >= credit->window / 2 ||
	    grantable(peer) < MROCE_MAX(worthwhile, NEED_MIN))
		return false;
	if (credit->window <= window_max / 2 && may_promise(peer))
		credit->window *= 2;
	return true;
}

void mroce_credit_review(struct mroce_peer *peer)
{
	struct mroce_credit *credit = &peer->credit;
	struct mroce_credit_pool *pool = &peer->ep->credit;
	uint16_t units = 0;
	bool throttle;

	if (!peer->conn)
		return;
	if (refill_due(peer))
		units = mroce_credit_grant(peer);
	/* Data stops well before headers do, so that later messages can still be announced. */
	throttle = credit->unused < credit->need ||
		   credit->stored > (credit->throttling ? room(pool) / 4 : room(pool) / 2);
	if (!units && throttle == credit->throttling)
		return;
	credit->throttling = throttle;
	mroce_list_remove(&credit->starved);
	if (throttle)
		mroce_list_append(&pool->starved, &credit->starved);
	send_credit(peer, units);
}

bool mroce_credit_charge(struct mroce_peer *peer, uint32_t cost)
{
	if (cost > peer->credit.unused)
		return false;
	peer->credit.unused -= cost;
	peer->ep->credit.promised -= cost;
	return true;
}

void mroce_credit_store(struct mroce_peer *peer, uint32_t cost)
{
	peer->credit.stored += cost;
	peer->ep->credit.stored += cost;
}

void mroce_credit_release(struct mroce_peer *peer, uint32_t cost)
{
	struct mroce_credit_pool *pool = &peer->ep->credit;
	struct mroce_peer *starved =
		mroce_list_first(&pool->starved, struct mroce_peer, credit.starved);

	peer->credit.stored -= cost;
	pool->stored -= cost;
	/* The room may also help others, who take turns. */
	if (starved && starved != peer) {
		mroce_list_rotate(&pool->starved, &starved->credit.starved);
		mroce_credit_review(starved);
	}
	mroce_credit_review(peer);
}

static void take_want(struct mroce_peer *peer, uint32_t amount)
{
	struct mroce_credit *credit = &peer->credit;
	uint32_t need = MROCE_MIN(amount, mroce_credit_cost(peer->ep->copy_limit));
	uint32_t window = need * (may_promise(peer) ? 4 : 2);

	credit->need = MROCE_MAX(credit->need, need);
	credit->window = MROCE_MAX(credit->window, MROCE_MIN(window, WINDOW_MAX));
	mroce_credit_review(peer);
}

void mroce_credit_offered(struct mroce_peer *peer, uint64_t length)
{
	const struct mroce_credit_pool *pool = &peer->ep->credit;

	/* It gets only what is spare: a RECALL for each such message would cost more than offers.
	 */
	if (length <= peer->eager_limit && pool->promised < pool->size / 2)
		peer->credit.window = MROCE_MAX(peer->credit.window, 2 * mroce_credit_cost(length));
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
		if (!mroce_credit_charge(peer, frame->amount))
			return false;
		shrink_window(&peer->credit);
		mroce_credit_review(peer);
		share_room(peer->ep);
		return true;
	}
}
