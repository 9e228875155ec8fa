/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Chooses a pool's UDP source ports. No two processes share one, because the kernel would hand the
 * ICMP errors of both to either. A peer picks an ACK's source port by ours modulo the size of its
 * pool, so sender i of n takes a port that is i modulo n, and the ACKs spread evenly.
 */
#ifndef MROCE_UDP_SOURCE_H
#define MROCE_UDP_SOURCE_H

#include "datapath/udp.h"

/* The state of a search for a pool's source ports. */
struct mroce_udp_search {
	uint32_t count;
	uint32_t range;
	uint32_t block;
	/* For probes: where the next port is looked for. 0 otherwise. */
	uint32_t spread_at;
	/* One bit for each port that is left to other programs. */
	uint8_t spared[65536 / 8];
};

/* For a pool of count senders. spread is as for mroce_udp_create. */
void mroce_udp_search_init(struct mroce_udp_search *search, uint32_t count, bool spread);
/* Binds fd to a source port for the pool's index-th sender, and returns that port. */
int mroce_udp_bind_source(struct mroce_udp_search *search, const struct mroce_udp_port *port,
			  int fd, uint32_t index);

#endif
