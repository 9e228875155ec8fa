/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts packets together from their fragments. It knows no QP, and serves all of an engine's. */
#ifndef MROCE_REASSEMBLY_H
#define MROCE_REASSEMBLY_H

#include "util/list.h"
#include "util/map.h"
#include "util/pool.h"
#include "wire/fragment.h"

/* Packets that may be incomplete at a time, in 8 MiB. One more drops the oldest. */
#define MROCE_REASSEMBLY_LIMIT 1024

struct mroce_reassembly {
	struct mroce_map map;
	/* Incomplete packets, oldest first. */
	struct mroce_list partials;
	struct mroce_pool pool;
	/* Counts the packets that are given up. */
	uint64_t *dropped;
};

struct mroce_reassembled {
	/* Valid until the next call. */
	const uint8_t *bytes;
	size_t length;
	/* Some fragment carried an ECN mark. */
	bool marked;
};

void mroce_reassembly_init(struct mroce_reassembly *reassembly, uint64_t *dropped);
void mroce_reassembly_destroy(struct mroce_reassembly *reassembly);
/*
 * Takes in a control packet of type MROCE_CONTROL_FRAGMENT, in any order. Returns 0 and fills whole
 * if that completes a packet; else -EAGAIN, -EBADMSG or -ENOMEM.
 */
int mroce_reassembly_add(struct mroce_reassembly *reassembly, const struct mroce_packet *packet,
			 bool marked, uint64_t now, struct mroce_reassembled *whole);

#endif
