/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The responder's side: checks the peer's records, and carries them out. It queues nothing. */
#ifndef MROCE_SHM_READER_H
#define MROCE_SHM_READER_H

#include "shm/state.h"

/* Takes up to count records, or fewer long ones; false if one broke the rules. */
bool mroce_shm_read(struct mroce_shm *shm, size_t count);
/* Lets the peer know of all that was taken, without waking it. */
void mroce_shm_publish_tail(struct mroce_shm *shm);
/* Tells a peer that waits for it whether the owner is ready again. */
void mroce_shm_review_readiness(struct mroce_shm *shm);

#endif
