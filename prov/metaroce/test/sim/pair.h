/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Two engines on one seeded link, and a checked stream of operations between them. */
#ifndef MROCE_TEST_SIM_PAIR_H
#define MROCE_TEST_SIM_PAIR_H

#include <criterion/criterion.h>

#include "sim/nic.h"

#define PAIR_TAGS 4

/* Zero gives a default. */
struct pair_attr {
	uint64_t seed;
	uint32_t mtu;
	uint32_t planes;
	uint32_t psn;
	uint64_t epoch;
	bool software;
	bool shared_receives;
	struct mroce_sim_impairments impairments;
	/* Names and values, ending in NULL. */
	const char *settings[9];
};

struct pair {
	struct mroce_sim_network *network;
	struct mroce_sim_nics *nics;
	unsigned int steps;
	struct mroce_sim_end ends[2];
	struct mroce_srq *srqs[2];
};

void pair_open(struct pair *pair, const struct pair_attr *attr);
void pair_close(struct pair *pair);
/* Runs the next event, if it comes by then. */
bool pair_step(struct pair *pair, uint64_t until);
void pair_run_for(struct pair *pair, uint64_t time);
const struct mroce_counters *pair_counters(const struct pair *pair, unsigned int side);

enum stream_op {
	STREAM_SEND,
	STREAM_SEND_IMMEDIATE,
	STREAM_WRITE,
	STREAM_WRITE_IMMEDIATE,
	STREAM_READ,
	STREAM_FETCH_ADD,
	STREAM_CMP_SWAP,
	STREAM_OPS,
};

#define STREAM_ALL_OPS ((1U << STREAM_OPS) - 1)

struct stream_attr {
	unsigned int side;
	unsigned int tag;
	uint32_t count;
	/* A mask of the operations to draw from. */
	unsigned int ops;
	/* Sizes are drawn up to the maximum, often next to a multiple of the MTU. */
	uint32_t min_size;
	uint32_t max_size;
	/* How long after its request a receive is posted. */
	uint64_t receive_delay;
};

/*
 * Runs the streams to their end. Asserts that each operation completes once and in order at both
 * ends, with the right bytes and no others, and that each atomic acts once.
 */
void streams_run(struct pair *pair, const struct stream_attr *attrs, size_t count);
/* One such stream on each Tag, in each direction. */
void streams_run_everywhere(struct pair *pair, const struct stream_attr *attr);

#endif
