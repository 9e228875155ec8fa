/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Giving up on a peer that is gone (§5.3.1), and on no peer that is merely slow. */
#ifndef MROCE_LIVENESS_H
#define MROCE_LIVENESS_H

#include "engine/qp/qp.h"

/* The QP may have begun to wait on its peer. */
void mroce_liveness_arm(struct mroce_qp *qp);
/* Returns its next deadline. */
uint64_t mroce_liveness_expire(struct mroce_qp *qp, uint64_t now);

#endif
