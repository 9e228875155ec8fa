/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * DCQCN's reaction point: Zhu et al., "Congestion Control for Large-Scale RDMA Deployments",
 * SIGCOMM 2015. The paper's steps and byte counter are for 40 Gbit/s, and scale here with the link.
 */
#ifndef MROCE_SIM_DCQCN_H
#define MROCE_SIM_DCQCN_H

#include "sim/clock.h"

/* The notification point sends a flow at most one CNP in this time. */
#define MROCE_SIM_CNP_INTERVAL (50 * MROCE_SIM_US)

/* Rates are in Gbit/s. */
struct mroce_sim_dcqcn {
	double line;
	double rate;
	double target;
	double alpha;
	/* When the timers for alpha and for the rate next run out; 0 before the first CNP. */
	uint64_t next_tick;
	uint64_t bytes;
	uint32_t timer_stage;
	uint32_t byte_stage;
};

void mroce_sim_dcqcn_init(struct mroce_sim_dcqcn *dcqcn, double gbps);
/* Runs the timers up to now. */
void mroce_sim_dcqcn_advance(struct mroce_sim_dcqcn *dcqcn, uint64_t now);
void mroce_sim_dcqcn_sent(struct mroce_sim_dcqcn *dcqcn, uint32_t bytes);
void mroce_sim_dcqcn_notified(struct mroce_sim_dcqcn *dcqcn, uint64_t now);

#endif
