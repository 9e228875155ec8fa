/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The requester's side: cuts work requests into records, and completes them by the answers. */
#ifndef MROCE_SHM_WRITER_H
#define MROCE_SHM_WRITER_H

#include "shm/state.h"

void mroce_shm_writer_init(struct mroce_shm_writer *writer);
/* Takes the answers that have come; false if one of them, or the peer's tail, is impossible. */
bool mroce_shm_take_answers(struct mroce_shm *shm);
/* Writes what there is room for. */
void mroce_shm_write(struct mroce_shm *shm);
/* Whether either of those two has something to do. */
bool mroce_shm_writer_has_news(const struct mroce_shm *shm);
/* Completes every request as MROCE_CANCELED. The peer must have been told that we have left. */
void mroce_shm_cancel_all(struct mroce_shm *shm);

#endif
