/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The engine on every host of a network. */
#ifndef MROCE_SIM_NIC_H
#define MROCE_SIM_NIC_H

#include "engine/engine.h"
#include "sim/network.h"

struct mroce_sim_nic_attr {
	/* The device's; NULL selects the defaults. */
	const struct mroce_qp_settings *settings;
	/* NULL selects the default algorithm. */
	const struct metaroce_cc_ops *cc;
	/* Sends in bursts from 64 source ports, as the UDP datapath does, not packet by packet. */
	bool software;
	/* The engines' clock at time 0, in nanoseconds; 0 gives each host a random one. */
	uint64_t epoch;
	/* Memory that never changes, so that packets may point into it and need no copy. */
	const uint8_t *constant;
	size_t constant_size;
};

struct mroce_sim_nics;

struct mroce_sim_nic {
	struct mroce_sim_endpoint endpoint;
	struct mroce_sim_timer timer;
	struct mroce_sim_nics *nics;
	struct mroce_engine *engine;
	uint64_t epoch;
	uint32_t host;
};

struct mroce_sim_nics {
	struct mroce_sim_network *network;
	struct mroce_sim_nic_attr attr;
	struct mroce_batch batch;
	uint8_t datagram[MROCE_HEADER_MAX + MROCE_PAYLOAD_MAX + 8];
	struct mroce_sim_nic nic[];
};

/* Returns NULL if there is no memory. */
struct mroce_sim_nics *mroce_sim_nics_open(struct mroce_sim_network *network,
					   const struct mroce_sim_nic_attr *attr);
/* Their QPs, queues and regions must be gone, and the clock must not run again. */
void mroce_sim_nics_close(struct mroce_sim_nics *nics);

/* The engine's time. */
uint64_t mroce_sim_nic_now(const struct mroce_sim_nic *nic);
/* Has the engine run at the present time: call it after posting. */
void mroce_sim_nic_wake(struct mroce_sim_nic *nic);

/* One end of a connection. */
struct mroce_sim_end {
	struct mroce_sim_nic *nic;
	struct mroce_qp *qp;
	/* The first that it sends. */
	uint32_t psn;
};

/* Opens the QP of an end whose nic and psn are set, with Tags from 0 to tags - 1. */
int mroce_sim_end_open(struct mroce_sim_end *end, const struct mroce_qp_settings *settings,
		       unsigned int tags, const struct mroce_tag_attr *tag_attr);
void mroce_sim_end_close(struct mroce_sim_end *end);
/* Starts both QPs, as a handshake would; if idle, as one that measured the RTT of an idle path. */
int mroce_sim_ends_connect(const struct mroce_sim_end *a, const struct mroce_sim_end *b, bool idle);

/*
 * Changes the defaults, which suit a host that a kernel schedules, to suit a NIC whose ports have
 * this speed, on a network with this base RTT.
 */
void mroce_sim_nic_tune(struct mroce_qp_settings *settings, double gbps, unsigned int ports,
			uint64_t rtt_ns);

#endif
