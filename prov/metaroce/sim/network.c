/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Builds the switches and cables that a fabric describes. */
#include "sim/network.h"

#include <stdlib.h>

/* Where the building of one site of one plane stands. */
struct site {
	struct mroce_sim_network *network;
	unsigned int plane;
	uint32_t number;
	uint32_t first;
	uint32_t end;
	struct mroce_sim_node *tiers[MROCE_SIM_TIERS];
	uint32_t counts[MROCE_SIM_TIERS];
};

static struct mroce_sim_node *add_node(struct mroce_sim_network *network,
				       const struct mroce_sim_node *model)
{
	size_t number = network->node_count++;
	struct mroce_sim_node *node = &network->nodes[number];

	*node = *model;
	node->salt = mroce_random(&network->random);
	node->down = &network->links[network->link_count];
	node->up = node->down + node->down_count;
	network->link_count += node->down_count + node->up_count;
	if (network->flowlets && node->tier != MROCE_SIM_HOST)
		node->flowlets =
			&network->flowlets[(number - network->fabric.hosts) * MROCE_SIM_FLOWLETS];
	return node;
}

/* Adds count switches. Each run of peers of them covers the next span positions. */
static void add_tier(struct site *site, enum mroce_sim_tier tier, uint32_t count, uint32_t peers,
		     uint64_t span, uint32_t step, uint32_t up_count)
{
	struct mroce_sim_network *network = site->network;

	if (tier == network->fabric.tiers)
		up_count = network->shape.sites - 1;
	site->tiers[tier] = &network->nodes[network->node_count];
	site->counts[tier] = count;
	for (uint32_t i = 0; i < count; i++) {
		struct mroce_sim_node node = {.tier = tier,
					      .index = site->number * count + i,
					      .first = (uint32_t)(site->first + i / peers * span),
					      .step = step,
					      .up_count = up_count};

		node.end = (uint32_t)MROCE_MIN(node.first + span, site->end);
		node.down_count = step ? (node.end - node.first + step - 1) / step
				       : site->counts[network->fabric.tiers];
		add_node(network, &node);
	}
}

static void lay_cable(const struct site *site, struct mroce_sim_node *lower,
		      struct mroce_sim_link *up, struct mroce_sim_node *upper,
		      struct mroce_sim_link *down)
{
	const struct mroce_sim_fabric *fabric = &site->network->fabric;

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): add_node gave it links */
	*up = (struct mroce_sim_link){.network = site->network,
				      .from = lower,
				      .to = upper,
				      .queueing = &fabric->queueing,
				      .delay = mroce_sim_fabric_link_delay(fabric),
				      .gbps = lower->tier == MROCE_SIM_HOST ? fabric->gbps
									    : fabric->switch_gbps,
				      .plane = (uint8_t)site->plane,
				      .speed = 1};
	if (lower->tier == MROCE_SIM_BORDER) {
		up->queueing = &fabric->haul_queueing;
		up->delay = fabric->haul_rtt / 2;
		up->gbps = fabric->haul_gbps;
	}
	*down = *up;
	down->from = upper;
	down->to = lower;
}

static void join(const struct site *site, struct mroce_sim_node *lower, uint32_t uplink,
		 struct mroce_sim_node *upper)
{
	uint32_t downlink = upper->step ? (lower->first - upper->first) / upper->step
					: lower->index % MROCE_MAX(upper->down_count, 1);

	lay_cable(site, lower, &lower->up[uplink], upper, &upper->down[downlink]);
}

static void add_switches(struct site *site)
{
	const struct mroce_sim_fabric *fabric = &site->network->fabric;
	const struct mroce_sim_shape *shape = &site->network->shape;
	uint32_t pod_hosts = shape->pod_leaves * fabric->leaf_hosts;

	add_tier(site, MROCE_SIM_LEAF, shape->leaves, 1, fabric->leaf_hosts, 1, fabric->spines);
	add_tier(site, MROCE_SIM_SPINE, shape->pods * fabric->spines, fabric->spines, pod_hosts,
		 fabric->leaf_hosts, shape->spine_uplinks);
	add_tier(site, MROCE_SIM_CORE, shape->cores, shape->cores, shape->site_hosts, pod_hosts, 0);
	add_tier(site, MROCE_SIM_BORDER, shape->sites - 1, 1, shape->site_hosts, 0, 1);
}

static void wire_site(const struct site *site)
{
	struct mroce_sim_network *network = site->network;
	const struct mroce_sim_fabric *fabric = &network->fabric;
	const struct mroce_sim_shape *shape = &network->shape;
	struct mroce_sim_node *leaves = site->tiers[MROCE_SIM_LEAF];
	struct mroce_sim_node *spines = site->tiers[MROCE_SIM_SPINE];
	struct mroce_sim_node *cores = site->tiers[MROCE_SIM_CORE];

	for (uint32_t i = site->first; i < site->end; i++) {
		struct mroce_sim_node *host = &network->nodes[i];

		join(site, host, site->plane,
		     &leaves[(host->first - site->first) / fabric->leaf_hosts]);
	}
	for (uint32_t i = 0; i < shape->leaves; i++) {
		for (uint32_t up = 0; up < fabric->spines; up++)
			join(site, &leaves[i], up,
			     &spines[i / shape->pod_leaves * fabric->spines + up]);
	}
	for (uint32_t i = 0; i < site->counts[MROCE_SIM_SPINE]; i++) {
		for (uint32_t up = 0; up < shape->spine_uplinks; up++)
			join(site, &spines[i], up,
			     &cores[i % fabric->spines * shape->spine_uplinks + up]);
	}
	for (uint32_t i = 0; shape->sites == 2 && i < site->counts[fabric->tiers]; i++)
		join(site, &site->tiers[fabric->tiers][i], 0, site->tiers[MROCE_SIM_BORDER]);
}

static void build_plane(struct mroce_sim_network *network, unsigned int plane)
{
	struct site site = {.network = network, .plane = plane};
	struct mroce_sim_node *hosts = network->nodes;
	struct mroce_sim_node *borders[2];

	if (!network->fabric.tiers) {
		lay_cable(&site, &hosts[0], &hosts[0].up[plane], &hosts[1], &hosts[1].up[plane]);
		return;
	}
	for (site.number = 0; site.number < network->shape.sites; site.number++) {
		site.first = site.end;
		site.end += network->shape.site_hosts;
		add_switches(&site);
		wire_site(&site);
		borders[site.number] = site.tiers[MROCE_SIM_BORDER];
	}
	if (site.number == 2)
		lay_cable(&site, borders[0], borders[0]->up, borders[1], borders[1]->up);
}

static bool allocate(struct mroce_sim_network *network)
{
	const struct mroce_sim_shape *shape = &network->shape;

	if (network->fabric.balance == MROCE_SIM_FLOWLET && shape->switch_count) {
		network->flowlets = calloc(shape->switch_count * MROCE_SIM_FLOWLETS,
					   sizeof(*network->flowlets));
		if (!network->flowlets)
			return false;
	}
	network->nodes =
		calloc(network->fabric.hosts + shape->switch_count, sizeof(*network->nodes));
	network->links = calloc(shape->link_count, sizeof(*network->links));
	return network->nodes && network->links;
}

struct mroce_sim_network *mroce_sim_network_open(const struct mroce_sim_fabric *fabric)
{
	struct mroce_sim_network *network = calloc(1, sizeof(*network));

	if (!network)
		return NULL;
	network->fabric = *fabric;
	network->random = mroce_hash(fabric->seed);
	mroce_sim_fabric_shape(fabric, &network->shape);
	if (!allocate(network)) {
		mroce_sim_network_close(network);
		return NULL;
	}
	for (uint32_t host = 0; host < fabric->hosts; host++)
		add_node(network,
			 &(struct mroce_sim_node){.tier = MROCE_SIM_HOST,
						  .index = host,
						  .first = mroce_sim_fabric_position(fabric, host),
						  .up_count = fabric->planes});
	for (unsigned int plane = 0; plane < fabric->planes; plane++)
		build_plane(network, plane);
	return network;
}

void mroce_sim_network_close(struct mroce_sim_network *network)
{
	if (!network)
		return;
	mroce_sim_links_drain(network);
	mroce_sim_clock_destroy(&network->clock);
	free(network->flowlets);
	free(network->links);
	free(network->nodes);
	free(network);
}
