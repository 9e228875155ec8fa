/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What to simulate: a network, its faults, a transport and the traffic. */
#ifndef MROCE_SIM_SCENARIO_H
#define MROCE_SIM_SCENARIO_H

#include <metaroce/cc.h>

#include "sim/fault.h"

#define MROCE_SIM_MAX_OVERRIDES 32
/* The longest run, in virtual time. */
#define MROCE_SIM_MAX_TIME (3600 * MROCE_SIM_S)

enum mroce_sim_pattern {
	MROCE_SIM_PERMUTATION,
	MROCE_SIM_INCAST,
	MROCE_SIM_ALL_TO_ALL,
	MROCE_SIM_ALL_REDUCE,
	MROCE_SIM_KV_READ,
	MROCE_SIM_BYSTANDER,
	/* Each host of the first half sends to its counterpart in the second. */
	MROCE_SIM_PAIRS,
};

enum mroce_sim_transport_kind {
	MROCE_SIM_METAROCE,
	MROCE_SIM_ROCE,
};

struct mroce_sim_scenario {
	/* The network, its faults and the traffic are drawn from the seed; see sweep.h. */
	bool drawn;
	struct mroce_sim_fabric fabric;
	struct mroce_sim_fault faults[MROCE_SIM_MAX_FAULTS];
	size_t fault_count;

	uint32_t pattern;
	/* Bytes of each flow; in an all-reduce, of the buffer. */
	uint64_t size;
	/* How many hosts send in an incast, a read or pairs; 0 for all that can. */
	uint32_t senders;
	/* The ring follows the hosts' numbers, not a random order. */
	bool packed;
	/* Each flow starts this long after the one before, and has then measured no RTT yet. */
	uint64_t stagger;
	/* If not 0, flows have no end and the run lasts this long. */
	uint64_t duration;
	/* When to give up on unfinished flows; 0 chooses a time. */
	uint64_t limit;

	uint32_t transport;
	/* RoCE: QPs for each flow and plane. */
	uint32_t qps;
	/*
	 * MetaRoCE: the algorithm, or NULL for the default; the provider's own defaults and bursts.
	 */
	const struct metaroce_cc_ops *cc;
	bool software;
	struct {
		char name[32];
		const char *value;
	} overrides[MROCE_SIM_MAX_OVERRIDES];
	size_t override_count;
};

/* A permutation of 2 MB flows over the default fabric. */
void mroce_sim_scenario_init(struct mroce_sim_scenario *scenario);
/* Fills in the defaults. Returns NULL, or why it cannot run. The others need this one first. */
const char *mroce_sim_scenario_complete(struct mroce_sim_scenario *scenario);
uint64_t mroce_sim_scenario_flows(const struct mroce_sim_scenario *scenario);
/* The most that one flow can carry on the wire. */
double mroce_sim_scenario_flow_gbps(const struct mroce_sim_scenario *scenario);
/* A generous estimate of the bytes that a run takes. */
double mroce_sim_scenario_memory(const struct mroce_sim_scenario *scenario);

#endif
