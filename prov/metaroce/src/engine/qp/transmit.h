/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One QP's turn on the wire: a burst on one flow. */
#ifndef MROCE_TRANSMIT_H
#define MROCE_TRANSMIT_H

#include "engine/qp/qp.h"

/* Each returns the packets sent, and takes the QP off its list if none may go. */
uint32_t mroce_transmit_new(struct mroce_qp *qp, struct mroce_batch *batch, uint16_t open_ports,
			    uint64_t now);
uint32_t mroce_transmit_lost(struct mroce_qp *qp, struct mroce_batch *batch, uint16_t open_ports,
			     uint64_t now);

#endif
