/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Between congestion control, which sets QWND, and the scheduler, which shares it out. */
#ifndef MROCE_CONGESTION_H
#define MROCE_CONGESTION_H

#include "engine/qp/qp.h"

void mroce_congestion_start(struct mroce_qp *qp, uint64_t now);
/* Moves the windows on what an ACK or a timeout says about a flow. */
void mroce_congestion_feedback(struct mroce_qp *qp, struct mroce_flow *flow,
			       const struct mroce_feedback *feedback, uint64_t now);
/* Recomputes QWND_max; a hint of 0 keeps the last target rate. */
void mroce_congestion_cap(struct mroce_qp *qp, uint16_t hint_gbps);
/* Fast start ends, or the scheduler has just ended it: QWND starts from what it opened. */
void mroce_congestion_end_fast_start(struct mroce_qp *qp, bool congested);
/* The Desired Rate of data packets (§8.2.1). */
uint32_t mroce_congestion_desired_gbps(const struct mroce_qp *qp);

#endif
