/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Ending a connection. The side that leaves settles its own packets and says BYE; the other
 * answers once it has settled too. Until then the leaver keeps acknowledging.
 * A peer that left without a word is found out by a probe.
 */
#ifndef MROCE_CONN_GOODBYE_H
#define MROCE_CONN_GOODBYE_H

#include "conn/conn_state.h"
#include "conn/handshake_codec.h"

/* Takes a BYE, a BYE_ACK, a PING or a WAIT from the peer of a connection that was established. */
void mroce_goodbye_input(struct mroce_conn *conn, const struct mroce_handshake *message);
/* The timer of a connection that probes its peer or is leaving. */
void mroce_goodbye_step(struct mroce_conn *conn);

#endif
