/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/reliability/inflow.h"

#include <string.h>

struct mroce_inflow *mroce_inflow_open(struct mroce_inflows *flows, uint16_t id)
{
	struct mroce_inflow *flow = mroce_slots_get(&flows->flows, id);

	if (flow)
		return flow;
	flow = mroce_slots_add(&flows->flows, id, sizeof(*flow));
	if (!flow)
		return NULL;
	mroce_list_init(&flow->ack_link);
	flow->owner = flows;
	flow->id = id;
	flow->cumulative = UINT16_MAX;
	flow->max_fsn = UINT16_MAX;
	return flow;
}

void mroce_inflows_destroy(struct mroce_inflows *flows)
{
	mroce_slots_destroy(&flows->flows);
	mroce_slots_destroy(&flows->refused);
}

/* NULL if the flow has never refused a packet. */
static uint64_t *refused_of(const struct mroce_inflow *flow)
{
	return mroce_slots_get(&flow->owner->refused, flow->id);
}

static void shift(uint64_t vector[MROCE_VECTOR_WORDS], unsigned int count)
{
	unsigned int bits = count % 64;

	for (unsigned int to = 0, from = count / 64; to < MROCE_VECTOR_WORDS; to++, from++) {
		uint64_t low = from < MROCE_VECTOR_WORDS ? vector[from] >> bits : 0;
		uint64_t high =
			bits && from + 1 < MROCE_VECTOR_WORDS ? vector[from + 1] << (64 - bits) : 0;

		vector[to] = low | high;
	}
}

/* Moves the Cumulative FSN on by count, and then over all that is delivered in a row. */
static void advance(struct mroce_inflow *flow, unsigned int count)
{
	do {
		shift(flow->sacked, count);
		if (refused_of(flow))
			shift(refused_of(flow), count);
		flow->cumulative += count;
		count = ~flow->sacked[0] ? (unsigned int)__builtin_ctzll(~flow->sacked[0]) : 64;
	} while (count);
	if (mroce_seq_before(flow->max_fsn, flow->cumulative))
		flow->max_fsn = flow->cumulative;
}

bool mroce_inflow_record(struct mroce_inflow *flow, uint16_t fsn, bool delivered)
{
	uint16_t bit = fsn - flow->cumulative - 1;
	bool in_order = !bit && flow->max_fsn == flow->cumulative;
	uint64_t *vector = delivered ? flow->sacked : refused_of(flow);

	if (delivered && in_order) {
		flow->cumulative = flow->max_fsn = fsn;
		return true;
	}
	if (!vector)
		vector = mroce_slots_add(&flow->owner->refused, flow->id, sizeof(flow->sacked));
	if (!vector)
		return false;
	vector[bit / 64] |= 1ULL << (bit % 64);
	if (mroce_seq_before(flow->max_fsn, fsn))
		flow->max_fsn = fsn;
	advance(flow, 0);
	return in_order;
}

static bool seen(const struct mroce_inflow *flow, uint16_t fsn)
{
	int bit = mroce_seq_diff(fsn, flow->cumulative) - 1;
	const uint64_t *refused = refused_of(flow);

	if (bit < 0 || bit >= MROCE_VECTOR_BITS)
		return bit < 0;
	return (flow->sacked[bit / 64] | (refused ? refused[bit / 64] : 0)) >> (bit % 64) & 1;
}

unsigned int mroce_inflow_skips(const struct mroce_inflow *flow, const struct mroce_data *data)
{
	int count = mroce_seq_diff(data->una, flow->cumulative) - 1;

	return count <= 0 || mroce_seq_before(data->fsn, data->una) ? 0 : (unsigned int)count;
}

bool mroce_inflow_admit(struct mroce_inflow *flow, const struct mroce_data *data, unsigned int skip,
			struct mroce_counters *counters)
{
	bool retransmit = data->flags & MROCE_RETRANSMIT;
	bool timeout = data->flags & MROCE_TIMEOUT;

	if (seen(flow, data->fsn)) {
		counters->drop_duplicate++;
		counters->rx_retransmits_spurious += retransmit;
		counters->rx_timeouts_spurious += timeout;
		return false;
	}
	if ((uint16_t)(data->fsn - flow->cumulative) > MROCE_VECTOR_BITS + skip) {
		counters->drop_window++;
		return false;
	}
	counters->rx_retransmits_necessary += retransmit;
	counters->rx_timeouts_necessary += timeout;
	if (skip)
		advance(flow, skip);
	return true;
}

void mroce_inflow_note(struct mroce_inflow *flow, const struct mroce_data *data,
		       const struct metaroce_arrival *arrival)
{
	flow->source = arrival->src;
	flow->port = arrival->port;
	flow->tag = data->tag;
	flow->timestamp = data->timestamp;
	flow->unacked += flow->unacked < UINT8_MAX;
	flow->ce_count += (arrival->tclass & MROCE_ECN_MASK) == MROCE_ECN_CE;
}

static uint8_t status_of(const struct mroce_inflow *flow)
{
	if (flow->max_fsn == flow->cumulative)
		return MROCE_ACK_IN_ORDER;
	for (unsigned int i = 0; refused_of(flow) && i < MROCE_VECTOR_WORDS; i++) {
		if (refused_of(flow)[i])
			return MROCE_ACK_BRNR;
	}
	return MROCE_ACK_SELECTIVE;
}

void mroce_inflow_report(struct mroce_inflow *flow, struct mroce_ack *ack)
{
	*ack = (struct mroce_ack){.cnp = flow->ce_count,
				  .tag = flow->tag,
				  .status = status_of(flow),
				  .cumulative_fsn = flow->cumulative,
				  .max_fsn = flow->max_fsn,
				  .echo_timestamp = flow->timestamp};
	memcpy(ack->sacked, flow->sacked, sizeof(ack->sacked));
	if (refused_of(flow))
		memcpy(ack->refused, refused_of(flow), sizeof(ack->refused));
	flow->ce_count = 0;
	flow->unacked = 0;
}
