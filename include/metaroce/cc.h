/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Programmable congestion control (MetaRoCE 1.0 §6.2). See metaroce_cc(7).
 *
 * The engine runs the baseline algorithm of §6.1 on every ACK. An algorithm is evaluated about
 * once per round trip: it reads the signals and changes the controls. Windows are in packets and
 * times in nanoseconds. Its functions run under the device's lock and must not block.
 */
#ifndef METAROCE_CC_H
#define METAROCE_CC_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define METAROCE_CC_VERSION 2
#define METAROCE_CC_STATE_SIZE 128
#define METAROCE_CC_COUNTERS 64
#define METAROCE_CC_TRIPLE 3

/* Packets since the last evaluation. */
struct metaroce_cc_counts {
	uint32_t delivered;
	uint32_t marked;
	/* All retransmissions, those by timeout among them, and those that proved needless. */
	uint32_t retransmitted;
	uint32_t timeouts;
	uint32_t spurious;
};

/* Of the first two packets of a triple, which were lost. It counts once that is mended. */
struct metaroce_cc_triples {
	uint32_t first;
	uint32_t second;
	uint32_t both;
};

struct metaroce_cc_flow {
	struct metaroce_cc_counts counts;
	uint32_t fwnd;
	uint32_t in_flight;
	uint32_t port;
	uint64_t srtt;
	uint64_t mdev;
};

/* Later versions only append. */
struct metaroce_cc_signals {
	uint64_t now;
	uint64_t last_evaluation;
	struct metaroce_cc_counts counts;
	uint32_t in_flight;
	uint32_t mtu;
	/* Planes in use, and their summed speed. */
	uint32_t port_count;
	uint32_t link_mbps;
	/* The receiver's TargetRate, 0 if it gave none, and the window cap that is in force. */
	uint32_t target_gbps;
	double qwnd_max;
	/* Whether the window held data back since the last evaluation. */
	bool window_limited;
	/* Packets of posted messages that are not sent yet. */
	uint64_t backlog;
	uint64_t min_rtt;
	uint64_t srtt;
	uint64_t mdev;
	/* The least and the mean RTT since the last evaluation; 0 if there was no sample. */
	uint64_t round_min_rtt;
	uint64_t round_mean_rtt;
	/* FI_METAROCE_TARGET_DELAY and FI_METAROCE_TARGET_QUEUE (bytes). */
	uint64_t target_delay;
	uint64_t target_queue;
	/* The device's METAROCE_CC_COUNTERS counters, which the algorithm defines (§6.2.3). */
	uint64_t *counters;
	/* Flow IDs run from 0 to flow_count - 1. Setting an FWND changes QWND by as much. */
	uint32_t flow_count;
	void (*read_flow)(const struct metaroce_cc_signals *signals, uint32_t flow_id,
			  struct metaroce_cc_flow *flow);
	void (*set_fwnd)(const struct metaroce_cc_signals *signals, uint32_t flow_id,
			 uint32_t fwnd);

	/* Version 2. Packets found lost since the last evaluation, whether resent yet or not. */
	uint32_t lost;
	/* A path has been found too narrow for our packets, which explains the recent losses. */
	bool narrowed;
	struct metaroce_cc_triples triples;
	/* Those of the lost packets that a timer found. It may be their ACK that was lost. */
	uint32_t unanswered;
};

/* Each holds its current value on entry. Later versions only append. */
struct metaroce_cc_controls {
	/* The flow windows follow it as ACKs arrive. It is kept within QWND_min and QWND_max. */
	double qwnd;
	/* 0 turns off the baseline's increase, its response to marks, its response to loss. */
	double epsilon;
	double beta;
	double lambda;
	double gamma;
	uint64_t omega;
	/* Bytes per second, for new data and retransmissions alike; 0 sets no limit. */
	uint64_t rate_limit;

	/* Version 2. Only samples can lower min_rtt, and only the algorithm can raise it. */
	uint64_t min_rtt;
	/* A packet that was last sent before this time is left out of signals->lost. */
	uint64_t losses_from;
	/* New data leaves three packets at a time, where the windows have room for that. */
	bool triples;
};

struct metaroce_cc_ops {
	uint32_t version;
	const char *name;
	/* state is METAROCE_CC_STATE_SIZE zeroed bytes per QP, aligned for any scalar. */
	void (*start)(void *state, const struct metaroce_cc_signals *signals,
		      struct metaroce_cc_controls *controls);
	void (*evaluate)(void *state, const struct metaroce_cc_signals *signals,
			 struct metaroce_cc_controls *controls);
};

/* The one symbol that a plug-in exports. Returns NULL if it cannot serve this version. */
const struct metaroce_cc_ops *metaroce_cc_entry(uint32_t version);

#ifdef __cplusplus
}
#endif

#endif
