/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Setting a connection up. Each side repeats a HELLO with its offer, and starts its QP on the
 * first HELLO that names that QP, which proves that the peer has heard the offer. The exchange is
 * symmetric, so two sides that ask at once, or one that asks itself, need no special case.
 */
#ifndef MROCE_CONN_HANDSHAKE_H
#define MROCE_CONN_HANDSHAKE_H

#include "conn/conn_state.h"

/* The engine's control callback, which takes every message of conn/. context is the manager. */
void mroce_handshake_input(void *context, const struct mroce_packet *packet,
			   const struct metaroce_arrival *arrival);
/* An ICMP error says that the peer's UDP port is closed. */
void mroce_handshake_refused(struct mroce_conn *conn);
/* Sends the first HELLO. */
void mroce_handshake_begin(struct mroce_conn *conn);
/* The timer of a connecting conn: sends the next HELLO, or gives up. */
void mroce_handshake_retry(struct mroce_conn *conn);

#endif
