/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The receiving end of a flow: its packet tracker (§4.4.2) and its ACKs (§4.2). */
#ifndef MROCE_RX_FLOW_H
#define MROCE_RX_FLOW_H

#include "engine/engine.h"

/*
 * An ACK on every reply would take a tenth of a ping-pong's round trip. So between two of our
 * endpoints, whose clocks read even, an odd timestamp says that the sender is in no hurry: the ACK
 * may wait to be superseded (§4.2.2). To any other peer a timestamp is only something to echo.
 */
#define MROCE_PATIENT_STAMP 1U

/* How soon a flow's ACK should leave. */
enum mroce_urgency {
	MROCE_NOT_DUE,
	MROCE_PATIENT,
	MROCE_LAZY,
	MROCE_URGENT,
};

struct mroce_rx_flow {
	/* In one of the engine's two lists while an ACK is due. */
	struct mroce_list ack_link;
	struct mroce_qp *qp;
	/* As in an ACK: bit 0 is cumulative + 1. */
	uint64_t sacked[MROCE_VECTOR_WORDS];
	uint64_t refused[MROCE_VECTOR_WORDS];
	/* From the latest data packet. */
	struct metaroce_addr source;
	uint8_t port;
	uint8_t tag;
	uint32_t timestamp;
	uint16_t id;
	uint16_t cumulative;
	uint16_t max_fsn;
	uint8_t ce_count;
	uint8_t unacked;
	uint8_t urgency;
};

/* rx_flow.c */
void mroce_data_input(struct mroce_qp *qp, const struct mroce_packet *packet,
		      const struct metaroce_arrival *arrival, uint64_t now);

/* ack_output.c */
void mroce_ack_schedule(struct mroce_rx_flow *flow, enum mroce_urgency urgency);
/* Builds the ACK that is due, and clears it. */
void mroce_ack_take(struct mroce_rx_flow *flow, struct mroce_packet *packet,
		    struct mroce_route *route);
/* Queues the ACK as it stands, so that no later one supersedes it. */
void mroce_ack_flush(struct mroce_rx_flow *flow);
/* Answers a data packet with an HRNR or an error NAK (Table 8.5). qp is NULL if it is unknown. */
void mroce_nak_send(struct mroce_engine *engine, const struct mroce_qp *qp,
		    const struct mroce_packet *packet, const struct metaroce_arrival *arrival,
		    uint8_t status);

#endif
