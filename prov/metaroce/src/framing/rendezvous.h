/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The receiver's half of a rendezvous: the sender writes into the buffer under a single-use key. */
#ifndef MROCE_FRAMING_RENDEZVOUS_H
#define MROCE_FRAMING_RENDEZVOUS_H

#include "framing/rx.h"

/* Has the sender of an offer write into rx. */
void mroce_rendezvous_accept(struct mroce_rx *rx, const struct mroce_inbound *message);
/* The last write under key has come; false if there is no such key. */
bool mroce_rendezvous_input(struct mroce_peer *peer, uint32_t key);
/* The peer's connection has closed. */
void mroce_rendezvous_fail_all(struct mroce_peer *peer);

#endif
