/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Two FI_EP_RDM endpoints on the virtual network, and the libfabric calls that an input makes on
 * them. No operation may complete twice, nor its buffer be touched afterwards.
 */
#ifndef MROCE_TEST_SIDES_H
#define MROCE_TEST_SIDES_H

#include <rdma/fi_domain.h>

#include "test/fuzz/fuzz.h"

#define SIDE_REGION_SIZE 4096

struct side {
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	struct fid_mr *mr;
	uint8_t *region;
};

/* how is below 8. It may read more of the script. */
typedef void side_move(struct side *side, unsigned int how);

extern struct fuzz_input *script;
extern struct side sides[2];

/* Each is address 0 to the other, and neither has connected. */
void sides_open(struct fuzz_input *input);
/* Each byte of the script chooses a move, its side and its how. Closes both at the end. */
void sides_play(side_move *const moves[16]);

/* Makes progress on it alone, and takes its completions. */
void side_reap(struct side *side);
/* Delivers all packets and reaps both, in one round more than it is told. */
side_move side_run;
side_move side_transmit;
side_move side_receive;
side_move side_cancel;
side_move side_access_memory;
side_move side_atomic;

#endif
