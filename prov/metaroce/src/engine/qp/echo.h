/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Echo requests and responses (§8.7.1). */
#ifndef MROCE_ECHO_H
#define MROCE_ECHO_H

#include "engine/qp/qp.h"

/* length is that of the datagram, a multiple of four; 0 for the shortest. */
void mroce_echo_send(struct mroce_qp *qp, const struct mroce_route *route, uint32_t length);
void mroce_echo_input(struct mroce_engine *engine, const struct mroce_packet *packet,
		      const struct metaroce_arrival *arrival, uint64_t now);

#endif
