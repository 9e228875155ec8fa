/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The traffic patterns, and the least time that each can take. */
#include <math.h>
#include <stdlib.h>

#include "sim/run.h"

/* A ring's step goes in slices, so that the next step starts while this one is on the wire. */
#define RING_SLICES 4
#define LEAST_DEPTH 16
#define DEPTH_ROUND_TRIPS 8
/* Messages complete in order, so those behind a loss wait for its timer. */
#define SOFTWARE_TIMEOUT MROCE_SIM_MS
#define MOST_DEPTH 8192

static struct mroce_sim_flow *add_flow(struct mroce_sim *sim, uint32_t src, uint32_t dst)
{
	const struct mroce_sim_fabric *fabric = &sim->scenario.fabric;
	struct mroce_sim_flow *flow = &sim->flows[sim->flow_count++];
	uint64_t rtt =
		mroce_sim_fabric_base_rtt(fabric, mroce_sim_fabric_crosses(fabric, src, dst));
	double bdp = mroce_sim_bytes_in(rtt + (sim->scenario.software ? SOFTWARE_TIMEOUT : 0),
					mroce_sim_scenario_flow_gbps(&sim->scenario));
	double depth = DEPTH_ROUND_TRIPS * bdp / MROCE_SIM_MESSAGE_MAX;

	*flow = (struct mroce_sim_flow){
		.sim = sim,
		.src = src,
		.dst = dst,
		.starts_at = sim->scenario.stagger * (sim->flow_count - 1),
		.bytes = sim->scenario.size,
		.message_size = MROCE_SIM_MESSAGE_MAX,
		.depth = (uint32_t)MROCE_CLAMP(depth, LEAST_DEPTH, MOST_DEPTH),
		.allowed = UINT64_MAX};
	return flow;
}

/* Each host sends to the next of one cycle through them all: Sattolo's shuffle, unless packed. */
static void lay_cycle(struct mroce_sim *sim)
{
	uint32_t hosts = sim->scenario.fabric.hosts;
	uint64_t random = sim->scenario.fabric.seed;
	uint32_t *next = calloc(hosts, sizeof(*next));

	if (!next)
		return;
	for (uint32_t i = 0; i < hosts; i++)
		next[i] = sim->scenario.packed ? (i + 1) % hosts : i;
	for (uint32_t i = hosts - 1; i && !sim->scenario.packed; i--) {
		uint32_t j = (uint32_t)(mroce_random(&random) % i);
		uint32_t swapped = next[i];

		next[i] = next[j];
		next[j] = swapped;
	}
	for (uint32_t i = 0; i < hosts; i++)
		add_flow(sim, i, next[i]);
	free(next);
}

/* Reduce-scatter, then all-gather: 2 (N - 1) steps, each of an Nth of the buffer. */
static void lay_ring(struct mroce_sim *sim)
{
	uint64_t hosts = sim->scenario.fabric.hosts;
	uint64_t step = (sim->scenario.size + hosts - 1) / hosts;
	uint64_t slices =
		MROCE_MAX((step - 1) / MROCE_SIM_MESSAGE_MAX + 1, MROCE_MIN(RING_SLICES, step));

	lay_cycle(sim);
	for (size_t i = 0; i < sim->flow_count; i++) {
		struct mroce_sim_flow *flow = &sim->flows[i];

		flow->message_size = (uint32_t)((step + slices - 1) / slices);
		flow->bytes = 2 * (hosts - 1) * slices * flow->message_size;
		flow->allowed = slices;
		flow->successor = &sim->flows[flow->dst];
	}
}

static void lay_all_to_all(struct mroce_sim *sim)
{
	uint32_t hosts = sim->scenario.fabric.hosts;

	for (uint32_t shift = 1; shift < hosts; shift++) {
		for (uint32_t i = 0; i < hosts; i++)
			add_flow(sim, i, (i + shift) % hosts);
	}
}

/* The hosts furthest from host 0 send to it. */
static void lay_incast(struct mroce_sim *sim, uint32_t last)
{
	for (uint32_t i = 0; i < sim->scenario.senders; i++)
		add_flow(sim, last - i, 0)->read = sim->scenario.pattern == MROCE_SIM_KV_READ;
}

/* It runs from among the senders to the victim's neighbour, for as long as the incast. */
static void lay_bystander(struct mroce_sim *sim)
{
	const struct mroce_sim_fabric *fabric = &sim->scenario.fabric;
	uint32_t last = fabric->hosts - 1;
	uint32_t neighbour = fabric->rails < last - sim->scenario.senders ? fabric->rails : 1;

	lay_incast(sim, last - 1);
	add_flow(sim, last, neighbour)->bytes *= sim->scenario.senders;
}

static void lay_pattern(struct mroce_sim *sim)
{
	uint32_t hosts = sim->scenario.fabric.hosts;

	switch (sim->scenario.pattern) {
	case MROCE_SIM_PERMUTATION:
		lay_cycle(sim);
		break;
	case MROCE_SIM_ALL_REDUCE:
		lay_ring(sim);
		break;
	case MROCE_SIM_ALL_TO_ALL:
		lay_all_to_all(sim);
		break;
	case MROCE_SIM_BYSTANDER:
		lay_bystander(sim);
		break;
	case MROCE_SIM_PAIRS:
		for (uint32_t i = 0; i < sim->scenario.senders; i++)
			add_flow(sim, i, hosts / 2 + i);
		break;
	default:
		lay_incast(sim, hosts - 1);
	}
}

static double wire_bytes(const struct mroce_sim *sim, const struct mroce_sim_flow *flow)
{
	double mtu = sim->scenario.fabric.mtu;
	/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): add_flow set it */
	uint64_t messages = flow->bytes / flow->message_size;
	double packets = (double)messages * ceil(flow->message_size / mtu) +
			 ceil((double)(flow->bytes % flow->message_size) / mtu);

	return (double)flow->bytes + packets * (sim->transport->headers + MROCE_SIM_FRAMING);
}

/* Picoseconds of work for the wires out of and into each host, leaf and site. */
struct load {
	double host[2];
	double leaf[2];
	double site[2];
};

static uint32_t leaf_of(const struct mroce_sim_network *network, uint32_t host)
{
	uint32_t position = network->nodes[host].first;

	return position - position % network->shape.site_hosts % network->fabric.leaf_hosts;
}

static double add_load(const struct mroce_sim *sim, const struct mroce_sim_flow *flow,
		       struct load *loads)
{
	const struct mroce_sim_fabric *fabric = &sim->scenario.fabric;
	double work = wire_bytes(sim, flow) * 8000 / fabric->planes;
	uint32_t ends[2] = {flow->src, flow->dst};
	double most = 0;

	for (unsigned int way = 0; way < 2; way++) {
		struct load *host = &loads[ends[way]];
		struct load *leaf = &loads[leaf_of(sim->network, ends[way])];
		struct load *site = &loads[ends[way] / sim->network->shape.site_hosts];

		host->host[way] += work / fabric->gbps;
		if (fabric->spines &&
		    leaf_of(sim->network, ends[0]) != leaf_of(sim->network, ends[1]))
			leaf->leaf[way] += work / (fabric->switch_gbps * fabric->spines);
		if (mroce_sim_fabric_crosses(fabric, ends[0], ends[1]))
			site->site[way] += work / mroce_sim_fabric_haul_gbps(fabric);
		most = fmax(fmax(most, host->host[way]), fmax(leaf->leaf[way], site->site[way]));
	}
	return most;
}

/* The last packet is in both the wire's time and the round trip, so it is taken out once. */
static bool find_ideal(struct mroce_sim *sim)
{
	const struct mroce_sim_fabric *fabric = &sim->scenario.fabric;
	struct load *loads = calloc(fabric->hosts, sizeof(*loads));
	uint64_t rtt = 0;
	double busiest = 0;

	if (!loads)
		return false;
	for (size_t i = 0; i < sim->flow_count; i++) {
		const struct mroce_sim_flow *flow = &sim->flows[i];

		busiest = fmax(busiest, add_load(sim, flow, loads));
		rtt = MROCE_MAX(rtt, mroce_sim_fabric_path_rtt(fabric, flow->src, flow->dst));
	}
	free(loads);
	sim->ideal = (uint64_t)fmin(busiest, 2 * MROCE_SIM_MAX_TIME) + rtt -
		     mroce_sim_wire_time(fabric->mtu, fabric->gbps);
	return true;
}

bool mroce_sim_traffic_lay(struct mroce_sim *sim)
{
	sim->flows = calloc(mroce_sim_scenario_flows(&sim->scenario), sizeof(*sim->flows));
	if (!sim->flows)
		return false;
	lay_pattern(sim);
	if (!sim->flow_count || !find_ideal(sim))
		return false;
	for (size_t i = 0; i < sim->flow_count && sim->scenario.duration; i++)
		sim->flows[i].bytes = UINT64_MAX;
	return true;
}

double mroce_sim_host_goodput(const struct mroce_sim *sim)
{
	const struct mroce_sim_fabric *fabric = &sim->scenario.fabric;

	return fabric->gbps * fabric->planes * fabric->mtu /
	       (fabric->mtu + sim->transport->headers + MROCE_SIM_FRAMING);
}
