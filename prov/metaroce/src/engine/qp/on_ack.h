/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What happens when an ACK, a NAK or an RNR-Cancel comes for a running QP (§8.5, §8.6). */
#ifndef MROCE_ON_ACK_H
#define MROCE_ON_ACK_H

#include "engine/qp/qp.h"

void mroce_on_ack(struct mroce_qp *qp, const struct mroce_packet *packet, uint64_t now);
void mroce_on_rnr_cancel(struct mroce_qp *qp, const struct mroce_rnr_cancel *cancel, uint64_t now);
/* Resends all that is in flight, if an HRNR held the QP and no longer does. */
void mroce_on_hrnr_end(struct mroce_qp *qp, bool was_held, uint64_t now);

#endif
