/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/reliability/tracker.h"

#define QUARTER 0x4000
/* The range of the automatic bound on the RTO. Twice the larger must fit a timestamp (§4.5.1). */
#define AUTO_RTO_LEAST (100 * MROCE_MS)
#define AUTO_RTO_MOST (2 * MROCE_S)

void mroce_tracker_init(struct mroce_tracker *tracker, const struct mroce_qp_settings *settings,
			struct mroce_counters *counters)
{
	*tracker = (struct mroce_tracker){
		.settings = settings, .counters = counters, .timer_at = MROCE_NEVER};
	mroce_list_init(&tracker->resend);
}

void mroce_tracker_destroy(struct mroce_tracker *tracker)
{
	mroce_slots_destroy(&tracker->flows);
}

void mroce_tracker_bound_rto(struct mroce_tracker *tracker)
{
	uint64_t needed = 2 * (mroce_tracker_srtt(tracker) + 4ULL * tracker->rtt.mdev);
	uint64_t bound = tracker->settings->rto_max;

	if (bound == MROCE_AUTO)
		bound = MROCE_CLAMP(MROCE_MAX(needed, tracker->settings->rto_min), AUTO_RTO_LEAST,
				    AUTO_RTO_MOST);
	tracker->rto_max = (uint32_t)bound;
}

void mroce_tracker_start(struct mroce_tracker *tracker, uint64_t rtt)
{
	tracker->min_rtt =
		(uint32_t)MROCE_MIN(rtt, MROCE_MIN(tracker->settings->rto_max, AUTO_RTO_MOST));
	tracker->rtt = (struct mroce_rtt){tracker->min_rtt, tracker->min_rtt / 2, tracker->min_rtt};
	mroce_tracker_bound_rto(tracker);
}

struct mroce_outflow *mroce_tracker_restart_flow(struct mroce_tracker *tracker, uint32_t id)
{
	struct mroce_outflow *flow = mroce_tracker_flow(tracker, id);

	if (!flow) {
		flow = mroce_slots_add(&tracker->flows, id, sizeof(*flow));
		if (!flow)
			return NULL;
		flow->id = (uint16_t)id;
		mroce_list_init(&flow->sent);
		mroce_list_init(&flow->resend_link);
	}
	flow->rtt = tracker->rtt;
	return flow;
}

static void count_sent(struct mroce_tracker *tracker, struct mroce_outflow *flow,
		       struct mroce_sent *sent, uint64_t now)
{
	sent->at = now;
	flow->packets++;
	tracker->packets++;
	tracker->counters->tx_data++;
}

void mroce_tracker_add(struct mroce_tracker *tracker, struct mroce_outflow *flow,
		       struct mroce_sent *sent, uint64_t now)
{
	if (!flow->in_flight++)
		flow->progress_at = now;
	tracker->longest = MROCE_MAX(tracker->longest, sent->length);
	sent->flags = 0;
	sent->place = 0;
	sent->fsn = flow->nxt++;
	if (!(flow->nxt % QUARTER)) {
		flow->quarter_at[1] = flow->quarter_at[0];
		flow->quarter_at[0] = now;
	}
	mroce_list_append(&flow->sent, &sent->link);
	tracker->in_flight++;
	count_sent(tracker, flow, sent, now);
}

static void unmark_lost(struct mroce_tracker *tracker, struct mroce_outflow *flow,
			struct mroce_sent *sent)
{
	if (!(sent->flags & MROCE_SENT_LOST))
		return;
	tracker->timed_out -= (sent->flags & MROCE_SENT_TIMEOUT) != 0;
	tracker->trimmed -= (sent->flags & MROCE_SENT_TRIMMED) != 0;
	sent->flags &= MROCE_SENT_AGAIN | MROCE_SENT_HOLE;
	tracker->lost--;
	if (!--flow->lost)
		mroce_list_remove(&flow->resend_link);
}

void mroce_tracker_remove(struct mroce_tracker *tracker, struct mroce_outflow *flow,
			  struct mroce_sent *sent, uint64_t now)
{
	if (flow->sent.next == &sent->link)
		flow->progress_at = now;
	unmark_lost(tracker, flow, sent);
	mroce_list_remove(&sent->link);
	tracker->in_flight--;
	if (!--flow->in_flight) {
		flow->stalled = false;
		flow->probed = false;
		flow->timeouts = 0;
	}
}

void mroce_tracker_mark_lost(struct mroce_tracker *tracker, struct mroce_outflow *flow,
			     struct mroce_sent *sent, uint8_t cause)
{
	if (!(cause & MROCE_SENT_AFTER_HRNR))
		mroce_triple_lost(&flow->sent, sent);
	if (!(sent->flags & MROCE_SENT_LOST)) {
		tracker->lost++;
		if (!flow->lost++)
			mroce_list_append(&tracker->resend, &flow->resend_link);
	}
	tracker->timed_out += (cause & ~sent->flags & MROCE_SENT_TIMEOUT) != 0;
	tracker->trimmed += (cause & ~sent->flags & MROCE_SENT_TRIMMED) != 0;
	sent->flags |= MROCE_SENT_LOST | cause;
}

bool mroce_tracker_mark_trimmed(struct mroce_tracker *tracker, struct mroce_outflow *flow,
				uint16_t fsn, uint32_t timestamp)
{
	struct mroce_sent *sent = mroce_outflow_find(flow, fsn);

	if (!sent || (uint32_t)sent->at != timestamp || sent->flags & MROCE_SENT_LOST)
		return false;
	tracker->newest_trimmed_at = MROCE_MAX(tracker->newest_trimmed_at, sent->at);
	mroce_tracker_count_loss(tracker, sent);
	mroce_tracker_mark_lost(tracker, flow, sent, MROCE_SENT_TRIMMED);
	return true;
}

uint8_t mroce_tracker_resend(struct mroce_tracker *tracker, struct mroce_outflow *flow,
			     struct mroce_sent *sent, uint64_t now)
{
	struct mroce_counters *counters = tracker->counters;
	uint8_t cause = sent->flags;
	bool probe = cause & MROCE_SENT_TAIL_PROBE;
	bool trimmed = cause & MROCE_SENT_TRIMMED;
	bool timeout = (cause & MROCE_SENT_TIMEOUT) && !probe;

	unmark_lost(tracker, flow, sent);
	sent->flags |= MROCE_SENT_AGAIN;
	count_sent(tracker, flow, sent, now);
	counters->retransmits++;
	flow->retransmits++;
	tracker->retransmits++;
	/* A refused packet was not lost. */
	if (cause & MROCE_SENT_AFTER_HRNR)
		return cause;
	counters->tail_probes += probe && !trimmed;
	counters->retransmits_timeout += timeout;
	counters->retransmits_sack += !timeout && !probe && !trimmed;
	counters->retransmits_trim += !timeout && trimmed;
	flow->counts.retransmitted++;
	flow->counts.timeouts += timeout;
	return cause;
}

struct mroce_sent *mroce_outflow_find(const struct mroce_outflow *flow, uint16_t fsn)
{
	mroce_list_for_each (&flow->sent, sent, struct mroce_sent, link) {
		if (sent->fsn == fsn)
			return sent;
	}
	return NULL;
}

void mroce_tracker_clear_counts(struct mroce_tracker *tracker)
{
	tracker->losses = tracker->unanswered = 0;
	tracker->triples = (struct metaroce_cc_triples){0};
	for (uint32_t id = 0; id < tracker->flows.count; id++)
		mroce_tracker_flow(tracker, id)->counts = (struct metaroce_cc_counts){0};
}
