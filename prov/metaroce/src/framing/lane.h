/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The lanes of a framed QP. A NAK fails its Tag (§5.3). On the two lanes where an application's
 * mistake can earn one, both ends then reset the Tag, and the operations that were flushed behind
 * it are posted again. On any other it ends the connection.
 */
#ifndef MROCE_FRAMING_LANE_H
#define MROCE_FRAMING_LANE_H

#include "framing/tx.h"

/* As mroce_tx_post, for an RMA or an atomic, which is held while its lane recovers. */
bool mroce_lane_post(struct mroce_tx *tx);
/* As mroce_tx_withdraw, on any lane. */
bool mroce_lane_withdraw(struct mroce_tx *tx);
/* The work request of a transmit operation has completed, on any lane. */
void mroce_lane_done(struct mroce_wr *wr);
/* Takes in a RESET or RESUME frame; false if it breaks the rules. */
bool mroce_lane_input(struct mroce_peer *peer, const struct mroce_frame *frame);

#endif
