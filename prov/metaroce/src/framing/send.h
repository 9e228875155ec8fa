/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sending framed messages: eagerly, or by offering them and writing what the peer accepts. */
#ifndef MROCE_FRAMING_SEND_H
#define MROCE_FRAMING_SEND_H

#include "framing/tx.h"

extern const struct mroce_tx_ops mroce_send_ops;

/* See mroce_channel.put. */
bool mroce_send_put(struct mroce_peer *peer, const struct mroce_request *request, size_t length);
/* Sends what waited for credit, as far as there now is some. */
void mroce_send_resume(struct mroce_peer *peer);
/*
 * For a canceled send whose OFFER has left, and may never be matched. Once the peer shows life, we
 * copy the message and report success, if its completion level allows that.
 */
void mroce_send_release(struct mroce_tx *tx);

#endif
