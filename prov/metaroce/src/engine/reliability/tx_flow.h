/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The sending end of a flow: its packet tracker (§4.4.1) and loss recovery (§4.5 to §4.8). */
#ifndef MROCE_TX_FLOW_H
#define MROCE_TX_FLOW_H

#include "engine/engine.h"
#include "engine/reliability/rtt.h"

enum {
	/* Awaits retransmission. */
	MROCE_SENT_LOST = 1 << 0,
	/* The retransmission is a timer's, and ignores the window (§4.5.3). */
	MROCE_SENT_TIMEOUT = 1 << 1,
	MROCE_SENT_TAIL_PROBE = 1 << 2,
	MROCE_SENT_AFTER_HRNR = 1 << 3,
	/* Has been retransmitted: it lies before snd.cur (§4.6). */
	MROCE_SENT_AGAIN = 1 << 4,
	MROCE_SENT_BRNR_PROBE = 1 << 5,
	/* An ACK has shown it as a hole. */
	MROCE_SENT_PASSED = 1 << 6,
	/* Was refused although its message had been acknowledged, and went again at once. */
	MROCE_SENT_RACED = 1 << 7,
};

/* The binding of an FSN to one packet of a message. */
struct mroce_sent {
	struct mroce_list link;
	struct mroce_wr *wr;
	uint64_t at;
	uint16_t fsn;
	uint16_t posn;
	uint8_t flags;
};

struct mroce_tx_flow {
	/* Unacknowledged packets, by FSN. */
	struct mroce_list sent;
	/* In the QP's lists of flows with room, and with packets to resend. */
	struct mroce_list ready_link;
	struct mroce_list resend_link;
	uint64_t sent_at;
	uint64_t rto_at;
	/* When snd.una last moved, or the flow last left idleness. */
	uint64_t progress_at;
	/* When its timer last fired: packets sent before it may be resent once more. */
	uint64_t recovery_at;
	/* When snd.nxt entered the current and the previous quarter of the FSN space. */
	uint64_t quarter_at[2];
	struct mroce_rtt rtt;
	struct metaroce_cc_counts counts;
	uint32_t packets;
	uint32_t retransmits;
	uint32_t marks;
	uint16_t id;
	uint16_t nxt;
	uint16_t fwnd;
	uint16_t in_flight;
	uint16_t lost;
	uint16_t entropy;
	/* RTOs since the last ACK. */
	uint16_t timeouts;
	uint8_t port;
	bool probed;
	/* A retransmission was lost too. New data would keep resetting the timer that mends it. */
	bool stalled;
};

/* Loss recovery across the flows of a QP. */
struct mroce_recovery {
	struct mroce_list resend;
	struct mroce_rtt rtt;
	uint32_t min_rtt;
	/* Packets that await retransmission, and those of them that a timer marked. */
	uint32_t lost;
	uint32_t timed_out;
	/* Timers that fired since the last ACK, with no sign that the peer is running. */
	uint32_t silent_timeouts;
	uint32_t next_to_scan;
	/* How many quarters of an RTT a hole may stay open; 0 until reordering is seen. */
	uint32_t reorder_quarters;
	uint64_t reordered_at;
	/* When the latest packet known to have arrived was sent. */
	uint64_t newest_echo;
	uint64_t hush_until;
	uint64_t timer_at;
};

/* What one ACK, or one timeout, says about a flow. */
struct mroce_feedback {
	uint32_t acked;
	uint32_t marked;
	uint32_t lost;
	uint32_t bytes;
	/* 0 for a timeout. */
	uint32_t rtt;
	/* The QP's, before this ACK. */
	uint32_t in_flight;
	bool window_limited;
};

static inline struct mroce_sent *mroce_tx_flow_oldest(const struct mroce_tx_flow *flow)
{
	return mroce_list_first(&flow->sent, struct mroce_sent, link);
}

static inline uint16_t mroce_tx_flow_una(const struct mroce_tx_flow *flow)
{
	return flow->in_flight ? mroce_tx_flow_oldest(flow)->fsn : flow->nxt;
}

/*
 * AWND (§6.1.1), within what the receiver's bit vector can track. Unless the window needs it, the
 * last bit is kept for the packet whose UNA skips a refused FSN.
 */
static inline uint32_t mroce_tx_flow_room(const struct mroce_tx_flow *flow)
{
	int span = MROCE_MAX(flow->fwnd, MROCE_VECTOR_BITS - 1) -
		   (uint16_t)(flow->nxt - mroce_tx_flow_una(flow));
	int awnd = flow->fwnd - flow->in_flight;

	return flow->stalled || awnd <= 0 ? 0 : (uint32_t)MROCE_MIN(awnd, span);
}

/* tracker.c */
struct mroce_tx_flow *mroce_tx_flow_open(struct mroce_qp *qp, uint32_t id);
/* Binds sent to the flow's next FSN. */
void mroce_tx_flow_track(struct mroce_qp *qp, struct mroce_tx_flow *flow, struct mroce_sent *sent,
			 uint64_t now);
/* Releases the FSN; UNA then skips it (§4.9). The caller keeps sent. */
void mroce_tx_flow_untrack(struct mroce_qp *qp, struct mroce_tx_flow *flow,
			   struct mroce_sent *sent);
/* Queues a retransmission; cause is MROCE_SENT_* bits. */
void mroce_tx_flow_mark_lost(struct mroce_qp *qp, struct mroce_tx_flow *flow,
			     struct mroce_sent *sent, uint8_t cause);
void mroce_tx_flow_unmark_lost(struct mroce_qp *qp, struct mroce_tx_flow *flow,
			       struct mroce_sent *sent);
/* Forgets every packet, on any flow or awaiting a new FSN, whose work request is doomed. */
void mroce_tracker_drop(struct mroce_qp *qp, bool (*doomed)(const struct mroce_wr *, const void *),
			const void *context);

/* ack_input.c */
void mroce_ack_input(struct mroce_qp *qp, const struct mroce_packet *packet, uint64_t now);

/* timeout.c */
uint64_t mroce_qp_srtt(const struct mroce_qp *qp);
/* After a transmission on the flow, and after an ACK. */
void mroce_timeout_restart(struct mroce_qp *qp, struct mroce_tx_flow *flow, uint64_t now);
void mroce_timeout_acked(struct mroce_qp *qp, struct mroce_tx_flow *flow, uint64_t now);
/* An echo has ended a silence. */
void mroce_timeout_answered(struct mroce_qp *qp, uint64_t now);
/* Each expire function of the engine returns its next deadline. */
uint64_t mroce_timeout_expire(struct mroce_qp *qp, uint64_t now);

#endif
