/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The transmitter's packet tracker (§4.4.1): which packets each flow has in flight, and which of
 * them must be sent again. sack.h reads ACKs into it, and timeout.h runs its timers.
 */
#ifndef MROCE_TRACKER_H
#define MROCE_TRACKER_H

#include "engine/counters.h"
#include "engine/feedback.h"
#include "engine/reliability/triple.h"
#include "util/settings.h"
#include "util/slots.h"

/* mroce_sent.flags */
enum {
	/* Awaits retransmission. */
	MROCE_SENT_LOST = 1 << 0,
	/* The retransmission is a timer's, and ignores the window (§4.5.3). */
	MROCE_SENT_TIMEOUT = 1 << 1,
	MROCE_SENT_TAIL_PROBE = 1 << 2,
	MROCE_SENT_AFTER_HRNR = 1 << 3,
	/* Has been retransmitted: it lies before snd.cur (§4.6). */
	MROCE_SENT_AGAIN = 1 << 4,
	/* An ACK has shown it as a hole. */
	MROCE_SENT_HOLE = 1 << 5,
	/* A switch has trimmed it, so its path works. */
	MROCE_SENT_TRIMMED = 1 << 6,
};

/* Round-trip estimates (§4.5.1, §4.5.2), in nanoseconds. srtt is 0 until the first sample. */
struct mroce_rtt {
	uint32_t srtt;
	uint32_t mdev;
	uint32_t latest;
};

struct mroce_outflow {
	/* Unacknowledged packets, by FSN. */
	struct mroce_list sent;
	/* In the tracker's list while lost is not 0. */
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
	/* Since mroce_tracker_clear_counts; and since the flow was opened. */
	struct metaroce_cc_counts counts;
	uint32_t packets;
	uint32_t retransmits;
	uint32_t marks;
	uint16_t id;
	uint16_t nxt;
	uint16_t in_flight;
	uint16_t lost;
	/* RTOs since the last ACK. */
	uint16_t timeouts;
	/* The tail-loss probe has been sent. */
	bool probed;
	/* A retransmission was lost too. New data would keep resetting the timer that mends it. */
	bool stalled;
};

struct mroce_tracker {
	const struct mroce_qp_settings *settings;
	struct mroce_counters *counters;
	struct mroce_slots flows;
	/* Flows with packets to resend. */
	struct mroce_list resend;
	struct mroce_rtt rtt;
	uint32_t min_rtt;
	/* The bound on the RTO (§4.5.2), and when it was last set. */
	uint32_t rto_max;
	uint64_t rto_max_at;
	/* Losses since mroce_tracker_clear_counts, among the packets sent from losses_from on. */
	uint64_t losses_from;
	uint32_t losses;
	/* Those of them that a timer found. */
	uint32_t unanswered;
	struct metaroce_cc_triples triples;
	/* The longest payload that was sent, and when one as long was last acknowledged. */
	uint32_t longest;
	uint64_t longest_acked_at;
	/* Packets in flight; those that await retransmission; and those of them that a timer
	 * marked, or that were trimmed and so have surely left the network. */
	uint32_t in_flight;
	uint32_t lost;
	uint32_t timed_out;
	uint32_t trimmed;
	/* Timers that fired since the last ACK, with no sign that the peer is running. */
	uint32_t silent_timeouts;
	uint32_t next_to_scan;
	/* How many quarters of an RTT a hole may stay open; 0 until reordering is seen. */
	uint32_t reorder_quarters;
	uint64_t reordered_at;
	/* When the latest packet known to have arrived was sent. */
	uint64_t newest_acked_at;
	/* When the latest packet known to be trimmed was sent; 0 if none was. */
	uint64_t newest_trimmed_at;
	/* Flows that nothing has overtaken do not time out before this. */
	uint64_t defer_until;
	/* When the timers must next be run; any call may bring it forward. */
	uint64_t timer_at;
	/* Payload bytes acknowledged; packets sent, resent and marked. */
	uint64_t bytes;
	uint64_t packets;
	uint64_t retransmits;
	uint64_t marks;
};

void mroce_tracker_init(struct mroce_tracker *tracker, const struct mroce_qp_settings *settings,
			struct mroce_counters *counters);
/* No packet may be in flight. */
void mroce_tracker_destroy(struct mroce_tracker *tracker);
/* The settings are final. rtt was measured elsewhere, or is 0. */
void mroce_tracker_start(struct mroce_tracker *tracker, uint64_t rtt);
/* Fits the bound on the RTO to the RTT, unless it is a setting. */
void mroce_tracker_bound_rto(struct mroce_tracker *tracker);
/* Opens the flow if need be, and gives it the QP's RTT for its new path. NULL without memory. */
struct mroce_outflow *mroce_tracker_restart_flow(struct mroce_tracker *tracker, uint32_t id);
/* Binds sent to the flow's next FSN, as it leaves at this time. */
void mroce_tracker_add(struct mroce_tracker *tracker, struct mroce_outflow *flow,
		       struct mroce_sent *sent, uint64_t now);
/* Releases the FSN; UNA then skips it (§4.9). The caller gets sent back. */
void mroce_tracker_remove(struct mroce_tracker *tracker, struct mroce_outflow *flow,
			  struct mroce_sent *sent, uint64_t now);
/* Queues a retransmission; cause is MROCE_SENT_* bits. */
void mroce_tracker_mark_lost(struct mroce_tracker *tracker, struct mroce_outflow *flow,
			     struct mroce_sent *sent, uint8_t cause);
/*
 * Takes a trim report, and queues the retransmission. False, with nothing changed, unless it names
 * the copy of a packet that is in the network.
 */
bool mroce_tracker_mark_trimmed(struct mroce_tracker *tracker, struct mroce_outflow *flow,
				uint16_t fsn, uint32_t timestamp);
/* A lost packet leaves again. Returns the flags that it had. */
uint8_t mroce_tracker_resend(struct mroce_tracker *tracker, struct mroce_outflow *flow,
			     struct mroce_sent *sent, uint64_t now);
/* The packet in flight with this FSN, or NULL. */
struct mroce_sent *mroce_outflow_find(const struct mroce_outflow *flow, uint16_t fsn);
void mroce_tracker_clear_counts(struct mroce_tracker *tracker);

static inline struct mroce_outflow *mroce_tracker_flow(const struct mroce_tracker *tracker,
						       uint32_t id)
{
	return mroce_slots_get(&tracker->flows, id);
}

/* The packet is believed lost in the network. Returns whether that counts. */
static inline bool mroce_tracker_count_loss(struct mroce_tracker *tracker,
					    const struct mroce_sent *sent)
{
	bool counts = sent->at >= tracker->losses_from && !(sent->flags & MROCE_SENT_LOST);

	tracker->losses += counts;
	return counts;
}

/* The setting stands in until an RTT is measured. */
static inline uint64_t mroce_tracker_srtt(const struct mroce_tracker *tracker)
{
	return tracker->rtt.srtt ? tracker->rtt.srtt : tracker->settings->default_rtt;
}

static inline struct mroce_sent *mroce_outflow_oldest(const struct mroce_outflow *flow)
{
	return mroce_list_first(&flow->sent, struct mroce_sent, link);
}

static inline uint16_t mroce_outflow_una(const struct mroce_outflow *flow)
{
	return flow->in_flight ? mroce_outflow_oldest(flow)->fsn : flow->nxt;
}

static inline struct mroce_flow_load mroce_outflow_load(const struct mroce_outflow *flow)
{
	return (struct mroce_flow_load){.in_flight = flow->in_flight,
					.span = (uint16_t)(flow->nxt - mroce_outflow_una(flow)),
					.stalled = flow->stalled,
					.used = flow->packets};
}

#endif
