/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A scenario under way, and its results. */
#ifndef MROCE_SIM_RUN_H
#define MROCE_SIM_RUN_H

#include "sim/scenario.h"

#define MROCE_SIM_ERROR_SIZE 256
#define MROCE_SIM_MESSAGE_MAX (1U << 20)
#define MROCE_SIM_SAMPLES 256

struct mroce_sim;

/* Data that one host sends to another, or that the other reads, as a row of messages. */
struct mroce_sim_flow {
	struct mroce_sim *sim;
	uint32_t src;
	uint32_t dst;
	bool read;
	uint64_t starts_at;
	uint64_t bytes;
	uint32_t message_size;
	uint32_t depth;
	/* In messages. In a ring, each that arrives allows the successor one more. */
	uint64_t allowed;
	uint64_t posted;
	uint64_t completed;
	struct mroce_sim_flow *successor;
	/* 0 until the host that posts sees the last completion. */
	uint64_t finished_at;
	const char *failure;
	/* Bytes delivered when the measured interval began. */
	uint64_t mark;
	void *connection;
};

struct mroce_sim_sent {
	uint64_t packets;
	uint64_t retransmitted;
	uint64_t timeouts;
};

struct mroce_sim_transport {
	/* UDP payload of a data packet beside its data. */
	uint32_t headers;
	double host_memory;
	double (*flow_memory)(const struct mroce_sim_scenario *scenario);
	/* Connects all flows. On failure it may write sim->error; close runs in any case. */
	bool (*open)(struct mroce_sim *sim);
	void (*close)(struct mroce_sim *sim);
	void (*post)(struct mroce_sim_flow *flow, uint32_t bytes);
	/* Bytes that the destination has accepted. */
	uint64_t (*delivered)(const struct mroce_sim_flow *flow);
	void (*count)(struct mroce_sim *sim, struct mroce_sim_sent *sent);
};

extern const struct mroce_sim_transport mroce_sim_metaroce;
extern const struct mroce_sim_transport mroce_sim_roce;

static inline const struct mroce_sim_transport *
mroce_sim_transport_of(const struct mroce_sim_scenario *scenario)
{
	return scenario->transport == MROCE_SIM_ROCE ? &mroce_sim_roce : &mroce_sim_metaroce;
}

/* Bytes delivered in all, at each multiple of the interval. */
struct mroce_sim_timeline {
	uint64_t interval;
	size_t count;
	uint64_t delivered[MROCE_SIM_SAMPLES];
};

struct mroce_sim {
	struct mroce_sim_scenario scenario;
	struct mroce_sim_network *network;
	struct mroce_sim_faults faults;
	const struct mroce_sim_transport *transport;
	void *transport_state;
	/* A bystander is the last. */
	struct mroce_sim_flow *flows;
	size_t flow_count;
	size_t flows_started;
	size_t flows_ended;
	struct mroce_sim_timer starter;
	/* The busiest wire's time, and one round trip: no transport can take less. */
	uint64_t ideal;
	uint64_t end;
	struct mroce_sim_timeline timeline;
	struct mroce_sim_timer sampler;
	/* Shares are compared up to the first flow's end, or over the second half of a duration. */
	struct mroce_sim_timer marker;
	double fairness;
	struct mroce_sim_sent sent_at_mark;
	char error[MROCE_SIM_ERROR_SIZE];
};

/* scenario must be complete. On failure it returns NULL, and says why in error. */
struct mroce_sim *mroce_sim_open(const struct mroce_sim_scenario *scenario,
				 char error[MROCE_SIM_ERROR_SIZE]);
void mroce_sim_close(struct mroce_sim *sim);
/* Runs at most this many events, up to a time. Returns whether there is more to do before it. */
bool mroce_sim_advance(struct mroce_sim *sim, uint64_t events, uint64_t until);
uint64_t mroce_sim_delivered(const struct mroce_sim *sim);
/* From 0 to 1. */
double mroce_sim_progress(const struct mroce_sim *sim);

/* What a transport reports: a message completed at its poster, or is whole at its destination. */
void mroce_sim_flow_completed(struct mroce_sim_flow *flow);
void mroce_sim_flow_arrived(struct mroce_sim_flow *flow);
void mroce_sim_flow_failed(struct mroce_sim_flow *flow, const char *why);

/* Fills sim->flows with the pattern, and sets sim->ideal. Returns false if there is no memory. */
bool mroce_sim_traffic_lay(struct mroce_sim *sim);
/* The payload rate of a host's ports, in Gbit/s. */
double mroce_sim_host_goodput(const struct mroce_sim *sim);

/* The engine's side of a MetaRoCE run. */
struct mroce_sim_nic *mroce_sim_host_nic(const struct mroce_sim *sim, uint32_t host);
/* The QP that sends the flow's data. */
struct mroce_qp *mroce_sim_flow_qp(const struct mroce_sim_flow *flow);

/* Closes the QPs of one side, and so ends the run. Returns the mean heap that one held, or NaN. */
double mroce_sim_weigh_qps(struct mroce_sim *sim, bool senders);

/* Times are in picoseconds. A figure that does not apply is NaN. */
struct mroce_sim_results {
	size_t finished;
	/* Why the first unfinished flow is so, or NULL. */
	const char *failure;
	/* When the finished flows ended, in rising order. The caller frees it. */
	uint64_t *times;
	uint64_t delivered;
	double gbps;
	/* Over the second half of a fixed duration. */
	double steady_gbps;
	/* Over the same time: the share of packets resent, and of the sites' link that new ones
	 * took. */
	double steady_resent;
	double haul_use;
	/* Jain's index, bystander apart. */
	double fairness;
	/* The bystander's rate over that of its own wire. */
	double bystander_share;
	struct mroce_sim_sent sent;
	/* The longest data queue in bytes, by the tier of its switch. */
	uint64_t peaks[MROCE_SIM_TIERS];
	/* Left for the caller to fill by mroce_sim_weigh_qps. */
	double sender_qp_bytes;
	double receiver_qp_bytes;
};

/* Returns false if there is no memory. */
bool mroce_sim_results_take(struct mroce_sim *sim, struct mroce_sim_results *results);
/* Of the bytes that each flow has delivered since its mark. */
double mroce_sim_fairness(const struct mroce_sim *sim);

#endif
