/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The receiving side of the message lane in version 2: cuts the stream into its records. */
#ifndef MROCE_UNPACKER_H
#define MROCE_UNPACKER_H

#include "engine/wr.h"

struct mroce_ep;
struct mroce_partial;
struct mroce_peer;

struct mroce_unpacker {
	/* The start of a record that the end of a packet has cut off; or NULL. */
	uint8_t *gathered;
	/* The message that takes the next bytes of payload, and how many. */
	struct mroce_partial *target;
	uint32_t payload_left;
	uint32_t gathered_size;
};

/* Prepares what the unpackers of an endpoint share. */
void mroce_unpacker_init(struct mroce_ep *ep);
/* The connection has closed. */
void mroce_unpacker_stop(struct mroce_peer *peer);

#endif
