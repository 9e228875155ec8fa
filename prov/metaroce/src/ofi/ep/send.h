/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sending messages: plainly, eagerly, or by offering them and writing what the peer accepts. */
#ifndef MROCE_OFI_SEND_H
#define MROCE_OFI_SEND_H

#include "ofi/ep/tx.h"

extern const struct mroce_tx_ops mroce_send_ops;

/* Sends what waited for credit, as far as there now is some. */
void mroce_send_resume(struct mroce_peer *peer);
/*
 * For a canceled send whose OFFER has left, and may never be matched. Once the peer shows life, we
 * copy the message and report success, if its completion level allows that.
 */
void mroce_send_release(struct mroce_tx *tx);
/* The peer has shown life. */
void mroce_send_heard(struct mroce_peer *peer);

#endif
