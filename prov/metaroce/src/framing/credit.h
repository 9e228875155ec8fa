/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Credits bound the memory of messages that no receive awaits. A sender pays for each message what
 * it would cost to store, and the receiver grants no more than it has room for.
 */
#ifndef MROCE_FRAMING_CREDIT_H
#define MROCE_FRAMING_CREDIT_H

#include "framing/frame.h"
#include "util/list.h"

/* What a connection starts with, and what its peer may hold however full the endpoint is. */
#define MROCE_CREDIT_FLOOR 4096U
/* What storing a message takes beyond its bytes. */
#define MROCE_CREDIT_OVERHEAD 120U

struct mroce_ep;
struct mroce_peer;

/* The memory from which an endpoint grants credit to all its peers. */
struct mroce_credit_pool {
	size_t size;
	/* Granted but not spent, and spent on messages that are still stored. */
	size_t promised;
	size_t stored;
	/* For packets that come ahead of their turn; whether they have borrowed from the pool. */
	size_t held_reserve;
	bool lent;
	/* Peers with more than the floor, the longest idle first; peers that wait for room. */
	struct mroce_list holders;
	struct mroce_list starved;
};

/* Both directions of one peer. */
struct mroce_credit {
	uint32_t balance;
	/* The peer knows that we send messages of this cost. */
	uint32_t asked;
	/* The peer is short of room, and wants offers for all but the smallest messages. */
	bool throttled;
	/* A send waits for credit. */
	bool blocked;

	/* The peer's balance, what we refill it to, and the cost of its largest message. */
	uint32_t unused;
	uint32_t window;
	uint32_t need;
	/* We have throttled the peer; we have sent it a RECALL and await its RETURN. */
	bool throttling;
	bool recalled;
	/* How wide the window may be: see measure_round_trip. */
	uint32_t wanted;
	/* The cost of all its messages; and of those received when this round trip began. */
	uint64_t spent;
	uint64_t round_received;
	uint64_t round_began;
	/* Since when it has been idle, if it is a holder. */
	uint64_t granted_at;
	/* Outlives the connection, as the messages do. */
	size_t stored;
	struct mroce_list holder;
	struct mroce_list starved;
};

static inline uint32_t mroce_credit_cost(size_t stored_bytes)
{
	return ((uint32_t)stored_bytes + MROCE_CREDIT_OVERHEAD + MROCE_CREDIT_UNIT - 1) &
	       ~(MROCE_CREDIT_UNIT - 1);
}

/* Divides limit, the memory for messages that no receive awaits. */
void mroce_credit_init(struct mroce_ep *ep, size_t limit);
/* Stored messages exceed it by far, as each peer may store its floor: new peers must wait. */
bool mroce_credit_pool_exhausted(const struct mroce_credit_pool *pool);

/* As a framed connection begins and ends. */
void mroce_credit_start(struct mroce_peer *peer);
void mroce_credit_stop(struct mroce_peer *peer);

/* Whether the balance covers cost. If not, asks the peer for more, unless that is done. */
bool mroce_credit_covers(struct mroce_peer *peer, uint32_t cost);
/* The same, and if so pays it. */
bool mroce_credit_spend(struct mroce_peer *peer, uint32_t cost);
/* Takes in what a frame grants; false if no peer could have that much to give. */
bool mroce_credit_gain(struct mroce_peer *peer, uint16_t units);
/* Takes in a CREDIT, WANT, RECALL or RETURN frame; false if it breaks the rules. */
bool mroce_credit_input(struct mroce_peer *peer, const struct mroce_frame *frame);

/* Grants what is due, for a frame that is about to leave. */
uint16_t mroce_credit_grant(struct mroce_peer *peer);
/* A message has come; false if the peer could not pay. Review once it is delivered or stored. */
bool mroce_credit_charge(struct mroce_peer *peer, uint32_t cost);
/* An OFFER has come. Sees to it that the next message of this length can be eager. */
void mroce_credit_offered(struct mroce_peer *peer, uint64_t length);
/* Sends a CREDIT if the peer should have more, or should start or stop being throttled. */
void mroce_credit_review(struct mroce_peer *peer);
/* A message of this cost has been stored, or taken out of the store. */
void mroce_credit_store(struct mroce_peer *peer, uint32_t cost);
void mroce_credit_release(struct mroce_peer *peer, uint32_t cost);

/* Packets that came ahead of their turn may be leaving, and giving back the room that they took. */
void mroce_credit_unhold(struct mroce_ep *ep);

/* A CREDIT frame that grants these units, and repeats whether we throttle the peer. */
struct mroce_frame mroce_credit_frame(const struct mroce_peer *peer, uint16_t units);
/* A frame will not be sent after all: takes back its cost, and sends the grant that it carried. */
void mroce_credit_refund(struct mroce_peer *peer, uint32_t cost, uint16_t granted);

#endif
