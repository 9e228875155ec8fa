/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Packets that are sent once, as they were built: NAKs, RNR-Cancels and control (§8.7). */
#ifndef MROCE_CONTROL_H
#define MROCE_CONTROL_H

#include "engine/qp/qp.h"

/* The way back to the sender of a packet, by a function of its source port (§7.1.1). */
void mroce_control_reply_route(const struct mroce_engine *engine, const struct mroce_qp *qp,
			       const struct metaroce_arrival *arrival, struct mroce_route *route);
/* Moves the queued packets to the batch, until it is full. */
void mroce_control_output(struct mroce_engine *engine, struct mroce_batch *batch);
void mroce_control_destroy(struct mroce_engine *engine);

#endif
