/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Telling peers that a plane has joined or has a new address. The news is repeated until it is
 * acknowledged. The answer has the peer's addresses too, so both sides wire the QP anew, and
 * neither has to remember the addresses that it had no use for.
 */
#ifndef MROCE_CONN_ANNOUNCE_H
#define MROCE_CONN_ANNOUNCE_H

#include "conn/handshake_codec.h"
#include "util/list.h"

struct mroce_manager;

struct mroce_announcer {
	/* Counts the changes in our addresses. */
	uint16_t revision;
	/* Those whose peers have yet to acknowledge the latest. */
	struct mroce_list conns;
	/* When the news is next sent, or MROCE_NEVER; and the wait after that. */
	uint64_t at;
	uint64_t wait;
};

/* For the host, when a plane has a new address: tells every peer that can take the news. */
void mroce_announce_all(struct mroce_manager *manager);
/* The same for one peer, if it may hold old addresses. */
void mroce_announce(struct mroce_conn *conn);
/* Takes a PLANES or a PLANES_ACK. */
void mroce_announce_input(struct mroce_conn *conn, const struct mroce_handshake *message);
/* The announcer's timer. */
void mroce_announce_repeat(struct mroce_manager *manager);

#endif
