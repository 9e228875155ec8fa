/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps receives posted on Tag 0 of a QP, and sends every message back. */
#ifndef MROCE_MIRROR_H
#define MROCE_MIRROR_H

#include "engine/engine.h"

struct mroce_mirror;

/* Returns NULL if memory is short. */
struct mroce_mirror *mroce_mirror_open(struct mroce_qp *qp);
/* Close the QP first. */
void mroce_mirror_close(struct mroce_mirror *mirror);

#endif
