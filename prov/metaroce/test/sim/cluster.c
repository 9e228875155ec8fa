/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/sim/cluster.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "engine/cc/algorithms.h"
#include "tool/sim/sim.h"

#define LOOKS 2000

static struct mroce_sim *current;
static struct mroce_sim_results results;
/* The options point into it. */
static char line[1024];

void cluster_close(void)
{
	mroce_sim_close(current);
	free(results.times);
	current = NULL;
	results.times = NULL;
}

struct mroce_sim *cluster_open(const char *format, ...)
{
	struct mroce_sim_options options;
	char error[MROCE_SIM_ERROR_SIZE];
	char *argv[128] = {"sim"};
	const char *problem;
	char *rest = NULL;
	va_list arguments;
	int argc = 1;
	int status;

	cluster_close();
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	while ((argv[argc] = strtok_r(argc == 1 ? line : NULL, " ", &rest)))
		argc++;
	cr_assert(mroce_sim_options_parse(&options, argc, argv, &status), "%s", format);
	options.scenario.cc = options.cc ? mroce_cc_find(options.cc) : NULL;
	problem = mroce_sim_scenario_complete(&options.scenario);
	cr_assert_null(problem, "%s", problem);
	current = mroce_sim_open(&options.scenario, error);
	cr_assert_not_null(current, "%s", error);
	return current;
}

const struct mroce_sim_results *cluster_finish(struct mroce_sim *sim)
{
	mroce_sim_advance(sim, UINT64_MAX, MROCE_NEVER);
	free(results.times);
	cr_assert(mroce_sim_results_take(sim, &results));
	cr_assert_null(results.failure, "%s", results.failure);
	return &results;
}

static double longest_wait_us(const struct mroce_sim_network *network)
{
	double longest = 0;

	for (size_t i = 0; i < network->link_count; i++) {
		const struct mroce_sim_link *link = &network->links[i];

		longest = fmax(longest, (double)link->data.bytes * 8 / link->gbps / 1000);
	}
	return longest;
}

struct interval cluster_run_to(struct mroce_sim *sim, double ms)
{
	uint64_t start = sim->network->clock.now;
	uint64_t length = (uint64_t)(ms * MROCE_SIM_MS) - start;
	uint64_t before = mroce_sim_delivered(sim);
	struct interval interval = {0};
	uint64_t progress_at = start;

	for (uint64_t look = 1; look <= LOOKS; look++) {
		uint64_t until = start + length * look / LOOKS;
		uint64_t completed = sim->flows[0].completed;

		mroce_sim_advance(sim, UINT64_MAX, until);
		interval.queue_us += longest_wait_us(sim->network) / LOOKS;
		interval.pause_ms =
			fmax(interval.pause_ms, (double)(until - progress_at) / MROCE_SIM_MS);
		if (sim->flows[0].completed != completed)
			progress_at = until;
	}
	for (size_t i = 0; i < sim->flow_count; i++)
		cr_assert_null(sim->flows[i].failure, "%s", sim->flows[i].failure);
	interval.gbps = (double)(mroce_sim_delivered(sim) - before) * 8000 / (double)length;
	return interval;
}

struct mroce_counters *cluster_counters(const struct mroce_sim *sim, uint32_t host)
{
	return mroce_engine_counters(mroce_sim_host_nic(sim, host)->engine);
}

struct mroce_qp_info cluster_sender(const struct mroce_sim *sim, size_t flow)
{
	struct mroce_qp_info info;

	mroce_qp_query(mroce_sim_flow_qp(&sim->flows[flow]), &info);
	return info;
}
