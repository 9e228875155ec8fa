/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One packet of a message: what the message layer hands to the reliability layer, and gets back. */
#ifndef MROCE_SENT_H
#define MROCE_SENT_H

#include "util/list.h"

struct mroce_wr;

struct mroce_sent {
	/* In a list of whichever layer holds it. */
	struct mroce_list link;

	/* The message layer's. */
	struct mroce_wr *wr;
	uint16_t posn;
	uint16_t length;
	uint8_t rnr_flags : 4;
	/* wr is a copy that this packet owns. */
	bool detached : 1;

	/* The reliability layer's. at is when it was last sent. */
	uint8_t place : 3;
	uint8_t flags;
	uint16_t fsn;
	uint64_t at;
};

#endif
