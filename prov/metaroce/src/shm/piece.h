/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes single records. */
#ifndef MROCE_SHM_PIECE_H
#define MROCE_SHM_PIECE_H

#include "shm/state.h"

/* Until it completes, a posted Send keeps the size of its frame's header in this field. */
#define MROCE_SHM_HEADER_OF(wr) ((wr)->packets)

/* Writes the record at the lane's cursor, and moves that on. False if it must wait. */
bool mroce_shm_write_piece(struct mroce_shm *shm, struct mroce_shm_lane *lane);

#endif
