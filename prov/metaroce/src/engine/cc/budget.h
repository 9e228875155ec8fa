/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The cap on what all the QPs of a device have in flight. Thousands of QPs overflow a network even
 * at one packet each. The cap follows the queueing delay as one QP's window would, with room for
 * several QPs' queues.
 */
#ifndef MROCE_BUDGET_H
#define MROCE_BUDGET_H

#include "engine/cc/window.h"

struct mroce_budget {
	double limit;
	uint32_t port_count;
	uint32_t in_flight;
	/* A QP has been refused, and nothing has changed since. */
	bool blocked;
	/* When a QP may send although the budget is spent. */
	uint64_t trickle_at;
	/* When the latest packet was sent that any peer has acknowledged. */
	uint64_t newest_acked_at;
	struct mroce_round round;
};

/* One QP's part of it. */
struct mroce_budget_share {
	uint32_t in_flight;
	/* Packets to a silent peer do not count, or they would starve the other peers. */
	bool exempt;
};

void mroce_budget_set_share(struct mroce_budget *budget, struct mroce_budget_share *share,
			    uint32_t in_flight, bool exempt);
/* An ACK has come for the QP of this window, about a packet that was sent at acked_at. */
void mroce_budget_feedback(struct mroce_budget *budget, const struct mroce_window *window,
			   struct mroce_feedback feedback, uint64_t acked_at, uint64_t now);
/* Whether that QP, whose flow windows add up to granted, may send. If not, blocked is set. */
bool mroce_budget_admits(struct mroce_budget *budget, const struct mroce_budget_share *share,
			 const struct mroce_window *window, uint32_t granted, uint64_t now);
/* Clears blocked if it is time to, which is at trickle_at. */
void mroce_budget_expire(struct mroce_budget *budget, uint64_t now);

static inline void mroce_budget_note_resent(struct mroce_budget *budget)
{
	budget->round.counts.retransmitted++;
}

#endif
