/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Faults that come and go by a timetable. */
#ifndef MROCE_SIM_FAULT_H
#define MROCE_SIM_FAULT_H

#include "sim/network.h"

#define MROCE_SIM_MAX_FAULTS 32

enum mroce_sim_fault_kind {
	/* Drops silently. */
	MROCE_SIM_DEAD,
	/* Drops, and a host on the cable loses its carrier. */
	MROCE_SIM_DOWN,
	/* Down for the first half of each period. */
	MROCE_SIM_FLAP,
	/* value is the chance of loss; the fraction of its speed that a link keeps. */
	MROCE_SIM_LOSS,
	MROCE_SIM_SLOW,
};

/*
 * It hits the links out of one switch, a host's cables, the cables between two nodes, or, with no
 * node, whole planes. Loss in a whole plane applies once to each packet, as it leaves its host.
 */
struct mroce_sim_fault {
	enum mroce_sim_fault_kind kind;
	double value;
	uint64_t period;
	/* A mask; 0 means all. */
	uint32_t planes;
	unsigned int node_count;
	struct {
		enum mroce_sim_tier tier;
		uint32_t index;
	} nodes[2];
	uint64_t start;
	/* 0 means for ever. */
	uint64_t duration;
};

struct mroce_sim_faults {
	struct mroce_sim_network *network;
	struct mroce_sim_timer timer;
	const struct mroce_sim_fault *list;
	size_t count;
};

bool mroce_sim_fault_hits_any(const struct mroce_sim_fault *fault,
			      const struct mroce_sim_network *network);
/* The list must outlive the network's run, and the hosts must have their endpoints. */
void mroce_sim_faults_start(struct mroce_sim_faults *faults, struct mroce_sim_network *network,
			    const struct mroce_sim_fault *list, size_t count);

#endif
