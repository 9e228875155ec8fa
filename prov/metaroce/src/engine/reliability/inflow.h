/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The receiver's packet tracker (§4.4.2): each FSN of a flow is delivered exactly once. */
#ifndef MROCE_INFLOW_H
#define MROCE_INFLOW_H

#include <metaroce/datapath.h>

#include "engine/counters.h"
#include "util/list.h"
#include "util/slots.h"
#include "wire/packet.h"

/* An ACK cannot report more marks than this (§4.2.2). */
#define MROCE_CE_COUNT_MAX 15

/* A QP's receiving flows. Zeroed memory has none. */
struct mroce_inflows {
	struct mroce_slots flows;
	/* For each flow that ever sent a BRNR: a bit vector, like sacked, of what it refused. */
	struct mroce_slots refused;
	/* The flow whose ACK may ride on the QP's next data. */
	struct mroce_inflow *rider;
};

struct mroce_inflow {
	/* The ACK queue's. */
	struct mroce_list ack_link;
	uint64_t ack_at;

	struct mroce_inflows *owner;
	/* As in an ACK: bit 0 is cumulative + 1. */
	uint64_t sacked[MROCE_VECTOR_WORDS];
	/* From the latest data packet. */
	struct metaroce_addr source;
	uint8_t port;
	uint8_t tag;
	uint32_t timestamp;
	uint16_t id;
	uint16_t cumulative;
	uint16_t max_fsn;
	/* Marks and packets since the last ACK. */
	uint8_t ce_count;
	uint8_t unacked;
};

/* Opens it on first use; NULL without memory. */
struct mroce_inflow *mroce_inflow_open(struct mroce_inflows *flows, uint16_t id);
void mroce_inflows_destroy(struct mroce_inflows *flows);
/* Notes what the next ACK must echo, of any packet, new or not. */
void mroce_inflow_note(struct mroce_inflow *flow, const struct mroce_data *data,
		       const struct metaroce_arrival *arrival);
/* How many FSNs the packet's UNA would skip (§4.9). */
unsigned int mroce_inflow_skips(const struct mroce_inflow *flow, const struct mroce_data *data);
/* Whether the FSN is new and within the window (§5.5); only then are skip FSNs skipped. */
bool mroce_inflow_admit(struct mroce_inflow *flow, const struct mroce_data *data, unsigned int skip,
			struct mroce_counters *counters);
/*
 * An admitted packet was delivered, or refused by BRNR. Returns whether it came in order. Without
 * memory a refusal is not recorded, as if the packet were lost.
 */
bool mroce_inflow_record(struct mroce_inflow *flow, uint16_t fsn, bool delivered);
/* Fills in what the flow has to report. A BRNR's status lacks its back-off. */
void mroce_inflow_report(struct mroce_inflow *flow, struct mroce_ack *ack);

#endif
