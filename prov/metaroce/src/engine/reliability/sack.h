/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the sender learns from an ACK (§4.2.3, §4.6). */
#ifndef MROCE_SACK_H
#define MROCE_SACK_H

#include "engine/reliability/tracker.h"
#include "wire/packet.h"

/* One ACK as it is read. The caller fills the first group. */
struct mroce_sack {
	struct mroce_tracker *tracker;
	/* NULL if the ACK names a flow that does not exist. */
	struct mroce_outflow *flow;
	const struct mroce_ack *ack;
	/* The flow's window, by which sack=delayed measures reordering. */
	uint32_t fwnd;
	uint64_t now;

	/* When the packet whose timestamp it echoes was sent. */
	uint64_t echo_at;
	/* Packets that have left the tracker for the caller: delivered, and refused by BRNR. */
	struct mroce_list acked;
	struct mroce_list refused;
	struct mroce_feedback feedback;
};

/* Whether §4.2.3 discards the ACK or NAK, which is counted. The caller judges the CDMSN. */
bool mroce_sack_discards(struct mroce_sack *sack, bool bad_cdmsn);
/* Takes in an ACK, a SACK or a BRNR that was not discarded, and marks what it shows lost. */
void mroce_sack_read(struct mroce_sack *sack);

#endif
