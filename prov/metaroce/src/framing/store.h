/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Messages that no receive awaited. Each takes no more memory than the credit that paid for it. */
#ifndef MROCE_FRAMING_STORE_H
#define MROCE_FRAMING_STORE_H

#include "framing/rx.h"

void mroce_store_init(struct mroce_ep *ep);
/* Frees them all. Every connection must be closed. */
void mroce_store_destroy(struct mroce_ep *ep);

/* False if memory has run out. */
bool mroce_store_add(struct mroce_matcher *matcher, const struct mroce_inbound *message);
/* For one that was added without its bytes: where they go, and the news that all have come. */
uint8_t *mroce_store_bytes(struct mroce_arrived *arrived);
void mroce_store_filled(struct mroce_arrived *arrived);
/* Whether it still waits for that. */
bool mroce_store_filling(const struct mroce_arrived *arrived);
/* Valid until it is freed. */
struct mroce_inbound mroce_store_message(const struct mroce_arrived *arrived);
/* For both, it is out of its matcher. */
void mroce_store_free(struct mroce_arrived *arrived);
void mroce_store_claim(struct mroce_arrived *arrived, void *context);
struct mroce_arrived *mroce_store_find_claim(struct mroce_ep *ep, void *context);

/* The peer's connection has closed, so what it offered or began will never come. */
void mroce_store_lose_offers(struct mroce_peer *peer);

#ifndef NDEBUG
/* Asserts the sums of its stored messages, and returns how many there are. */
size_t mroce_store_check(const struct mroce_peer *peer);
#endif

/* Why an offer was lost. */
static inline enum mroce_status mroce_store_cause(const struct mroce_peer *peer)
{
	return peer->conn ? MROCE_PEER_RESTARTED : peer->status;
}

#endif
