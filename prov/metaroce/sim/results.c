/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <math.h>
#include <stdlib.h>

#include "sim/run.h"

static bool has_bystander(const struct mroce_sim *sim)
{
	return sim->scenario.pattern == MROCE_SIM_BYSTANDER;
}

static double since_mark(const struct mroce_sim_flow *flow)
{
	return (double)(flow->sim->transport->delivered(flow) - flow->mark);
}

double mroce_sim_fairness(const struct mroce_sim *sim)
{
	size_t count = sim->flow_count - has_bystander(sim);
	double squares = 0;
	double sum = 0;

	for (size_t i = 0; i < count; i++) {
		double bytes = since_mark(&sim->flows[i]);

		sum += bytes;
		squares += bytes * bytes;
	}
	return squares > 0 ? sum * sum / ((double)count * squares) : NAN;
}

static double gbps(double bytes, uint64_t time)
{
	return time ? bytes * 8000 / (double)time : NAN;
}

static int compare_times(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void take_times(const struct mroce_sim *sim, struct mroce_sim_results *results)
{
	for (size_t i = 0; i < sim->flow_count; i++) {
		const struct mroce_sim_flow *flow = &sim->flows[i];

		if (flow->finished_at)
			results->times[results->finished++] = flow->finished_at;
		else if (!results->failure && flow->failure)
			results->failure = flow->failure;
		else if (!results->failure && !sim->scenario.duration)
			results->failure = "the time limit passed";
	}
	qsort(results->times, results->finished, sizeof(*results->times), compare_times);
}

/* Its round trip is not counted against it. */
static double bystander_share(const struct mroce_sim *sim)
{
	const struct mroce_sim_flow *flow = &sim->flows[sim->flow_count - 1];
	uint64_t time = flow->finished_at ? flow->finished_at : sim->network->clock.now;
	uint64_t rtt = mroce_sim_fabric_path_rtt(&sim->scenario.fabric, flow->src, flow->dst);

	return gbps((double)sim->transport->delivered(flow),
		    time - MROCE_MIN(time, flow->starts_at + rtt)) /
	       mroce_sim_host_goodput(sim);
}

static void take_steady(const struct mroce_sim *sim, struct mroce_sim_results *results,
			uint64_t time)
{
	const struct mroce_sim_fabric *fabric = &sim->scenario.fabric;
	double packets = (double)(results->sent.packets - sim->sent_at_mark.packets);
	double resent = (double)(results->sent.retransmitted - sim->sent_at_mark.retransmitted);
	double payload_share = mroce_sim_host_goodput(sim) / fabric->gbps;

	results->fairness = mroce_sim_fairness(sim);
	results->steady_resent = packets > 0 ? resent / packets : NAN;
	results->steady_gbps = 0;
	for (size_t i = 0; i < sim->flow_count; i++)
		results->steady_gbps += gbps(since_mark(&sim->flows[i]), time);
	if (fabric->haul_rtt && sim->scenario.pattern == MROCE_SIM_PAIRS)
		results->haul_use =
			results->steady_gbps / (payload_share * mroce_sim_fabric_haul_gbps(fabric));
}

bool mroce_sim_results_take(struct mroce_sim *sim, struct mroce_sim_results *results)
{
	const struct mroce_sim_network *network = sim->network;
	uint64_t half = sim->scenario.duration / 2;
	uint64_t now = network->clock.now;

	*results = (struct mroce_sim_results){
		.times = calloc(sim->flow_count, sizeof(*results->times)),
		.delivered = mroce_sim_delivered(sim),
		.steady_gbps = NAN,
		.steady_resent = NAN,
		.haul_use = NAN,
		.sender_qp_bytes = NAN,
		.receiver_qp_bytes = NAN,
		.fairness = sim->fairness,
		.bystander_share = has_bystander(sim) ? bystander_share(sim) : NAN};
	if (!results->times)
		return false;
	take_times(sim, results);
	results->gbps = gbps((double)results->delivered, now);
	sim->transport->count(sim, &results->sent);
	if (half && now > half)
		take_steady(sim, results, now - half);
	for (size_t i = 0; i < network->link_count; i++) {
		uint64_t *peak = &results->peaks[network->links[i].from->tier];

		*peak = MROCE_MAX(*peak, network->links[i].peak);
	}
	return true;
}
