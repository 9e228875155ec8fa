/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What arrives through shared memory, handed to the code that serves the network too. */
#ifndef MROCE_FRAMING_LOCAL_INPUT_H
#define MROCE_FRAMING_LOCAL_INPUT_H

#include "shm/shm.h"

/* Their context is the peer. */
extern const struct mroce_shm_ops mroce_local_ops;

#endif
