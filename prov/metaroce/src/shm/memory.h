/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The memory of one connection. Functions that can fail return a negative errno. */
#ifndef MROCE_SHM_MEMORY_H
#define MROCE_SHM_MEMORY_H

#include "shm/state.h"

/* Returns its descriptor. */
int mroce_shm_make_memory(uint32_t ring_size);
/* Maps it for rings of shm->info.ring_size, unless touching it could raise SIGBUS. */
int mroce_shm_map(struct mroce_shm *shm, int fd, bool maker);
/* The maker is its own peer, so it reads the ring that it writes. */
void mroce_shm_loop_back(struct mroce_shm *shm);
/* Harmless if it is not mapped. */
void mroce_shm_unmap(struct mroce_shm *shm);

#endif
