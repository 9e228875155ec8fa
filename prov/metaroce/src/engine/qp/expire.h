/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What happens when a QP's timer fires. */
#ifndef MROCE_EXPIRE_H
#define MROCE_EXPIRE_H

#include "engine/qp/qp.h"

/* Runs whatever is due, and sets the timer again. */
void mroce_expire_qp(struct mroce_qp *qp, uint64_t now);

#endif
