/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The command line of metaroce bench. */
#ifndef MROCE_BENCH_OPTIONS_H
#define MROCE_BENCH_OPTIONS_H

#include "tool/bench/plan.h"

#define MROCE_BENCH_MAX_RUNS 99

/* The words of an argument that is separated by commas. */
struct mroce_bench_list {
	const char *items[MROCE_BENCH_MAX_SERVERS + 1];
	size_t count;
};

struct mroce_bench_options {
	/* Holds all sizes; unless they are mixed, each run takes one. */
	struct mroce_bench_plan plan;
	bool mix;
	/* The second is NULL without --compare. */
	const char *providers[2];
	uint64_t runs;
	uint64_t bin;
	bool json;
	bool progress;
	bool time_calls;
	uint64_t neighbours;

	bool listen;
	uint64_t port;
	const char *domain;
	/* The servers, or the address to listen on. */
	struct mroce_bench_list hosts;
	/* Of this process, then of each server that it starts. */
	struct mroce_bench_list netns;
	uint32_t cpus[MROCE_BENCH_MAX_SERVERS + 1];
	size_t cpu_count;
};

/* The options point into argv, and change it. On false, exit with *status. */
bool mroce_bench_options_parse(struct mroce_bench_options *options, int argc, char **argv,
			       int *status);

#endif
