/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tells a thread that waits for a CPU from one that computes or sleeps. */
#ifndef MROCE_CROWDING_H
#define MROCE_CROWDING_H

#include "util/base.h"

/*
 * Whether the calling thread has spent most of the time since it last asked waiting for a CPU, as
 * a rank that yields its core to others does. It costs a system call.
 */
bool mroce_crowded_out(uint64_t now);

#endif
