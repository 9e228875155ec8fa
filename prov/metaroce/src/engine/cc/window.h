/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A QP's windows (chapter 6): how large QWND is, and how the flows share it. */
#ifndef MROCE_WINDOW_H
#define MROCE_WINDOW_H

#include "engine/reliability/tx_flow.h"

/* What has been seen since the algorithm was last evaluated. */
struct mroce_round {
	struct metaroce_cc_counts counts;
	uint64_t started_at;
	uint64_t bytes;
	uint64_t rtt_sum;
	uint64_t in_flight_sum;
	uint32_t samples;
	uint32_t min_rtt;
	bool window_limited;
};

struct mroce_window {
	/* controls.qwnd is QWND with its fraction; qwnd is the sum of the flow windows. */
	struct metaroce_cc_controls controls;
	uint32_t qwnd;
	uint32_t active_flows;
	/* Packets that one flow sends at a time. */
	uint32_t burst;
	/* A burst takes several sends. */
	bool long_burst;
	/* Even on a small flow window, two packets share an ACK. */
	bool paired;
	uint32_t target_gbps;
	double qwnd_max;
	/* Packets delivered per nanosecond, in the last round. */
	double rate;
	/* The flow that fast start fills, and later the one that bootstraps (§7.4.2). */
	struct mroce_tx_flow *chosen;
	bool fast_start;
	uint64_t fast_start_at;
	uint64_t paced_until;
	struct mroce_round round;
	_Alignas(max_align_t) uint8_t state[METAROCE_CC_STATE_SIZE];
};

/* The senders that share a device's links (§6.3.1), least recently heard first. */
struct mroce_senders {
	struct mroce_list qps;
	uint32_t count;
};

/* The cap on what all the QPs of a device have in flight. */
struct mroce_budget {
	double limit;
	uint32_t in_flight;
	bool blocked;
	uint64_t leak_at;
	uint64_t newest_echo;
	struct mroce_round round;
};

/* Flows give up window only as their ACKs arrive, and an idle one gets none. A cut holds at once.
 */
static inline uint32_t mroce_window_limit(const struct mroce_window *window)
{
	return window->fast_start ? window->qwnd
				  : MROCE_MIN(window->qwnd, (uint32_t)window->controls.qwnd);
}

/* window.c: §6.1.2 and §6.3.3 */
void mroce_window_start(struct mroce_qp *qp, uint64_t now);
void mroce_window_feedback(struct mroce_qp *qp, struct mroce_tx_flow *flow,
			   const struct mroce_feedback *feedback, uint64_t now);
void mroce_window_set_fwnd(struct mroce_qp *qp, struct mroce_tx_flow *flow, uint32_t fwnd);
void mroce_round_add(struct mroce_round *round, const struct mroce_feedback *feedback);

/* fast_start.c: §6.1.3 */
uint32_t mroce_fast_start_limit(const struct mroce_qp *qp);
/* Opens window for more of the backlog; false once fast start is over. */
bool mroce_fast_start_extend(struct mroce_qp *qp, uint64_t now);
void mroce_fast_start_exit(struct mroce_qp *qp, bool congested);

/* evaluate.c: §6.2 */
void mroce_cc_start(struct mroce_qp *qp, uint64_t now);
void mroce_cc_evaluate(struct mroce_qp *qp, uint64_t now);

/* rate.c: §6.3 and §8.2.1 */
void mroce_rate_note_sender(struct mroce_qp *qp, uint32_t desired_gbps, uint64_t now);
void mroce_rate_forget_sender(struct mroce_qp *qp);
uint16_t mroce_rate_target(struct mroce_qp *qp);
uint32_t mroce_rate_desired(const struct mroce_qp *qp);
/* Recomputes QWND_max; a hint of 0 keeps the last one. */
void mroce_rate_apply(struct mroce_qp *qp, uint16_t hint_gbps);

/* budget.c */
void mroce_budget_feedback(struct mroce_qp *qp, const struct mroce_feedback *feedback,
			   uint64_t now);
bool mroce_budget_admits(struct mroce_qp *qp, uint64_t now);
/* Whether the QP's packets count. Those to a silent peer do not, lest it starve the others. */
void mroce_budget_excuse(struct mroce_qp *qp, bool excused);

#endif
