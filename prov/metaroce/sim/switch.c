/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Forwarding: down if the destination is below, else up, by one of the equal links. */
#include "sim/network.h"

static uint32_t any_of(struct mroce_sim_network *network, uint32_t count)
{
	return (uint32_t)(mroce_random(&network->random) % count);
}

static uint32_t by_flowlet(struct mroce_sim_network *network, struct mroce_sim_flowlet *flowlet,
			   uint32_t count)
{
	uint64_t now = network->clock.now;

	if (!flowlet->last_seen || now - flowlet->last_seen > network->fabric.flowlet_gap)
		flowlet->choice = (uint32_t)mroce_random(&network->random);
	flowlet->last_seen = now;
	return flowlet->choice % count;
}

static uint32_t least_loaded(struct mroce_sim_network *network, const struct mroce_sim_link *links,
			     uint32_t count)
{
	uint32_t start = any_of(network, count);
	uint64_t least = UINT64_MAX;
	uint32_t best = start;

	for (uint32_t i = 0; i < count && least; i++) {
		uint32_t choice = (start + i) % count;
		uint64_t load =
			links[choice].data.bytes + (links[choice].free_at > network->clock.now);

		if (load < least) {
			least = load;
			best = choice;
		}
	}
	return best;
}

static uint32_t choose(struct mroce_sim_network *network, struct mroce_sim_node *node,
		       const struct mroce_sim_packet *packet, const struct mroce_sim_link *links,
		       uint32_t count)
{
	uint64_t hash = mroce_hash(node->salt ^ ((uint64_t)packet->src << 40 |
						 (uint64_t)packet->dst << 16 | packet->entropy));

	switch (network->fabric.balance) {
	case MROCE_SIM_FLOWLET:
		return by_flowlet(network, &node->flowlets[hash % MROCE_SIM_FLOWLETS], count);
	case MROCE_SIM_SPRAY:
		return any_of(network, count);
	case MROCE_SIM_ADAPTIVE:
		return least_loaded(network, links, count);
	default:
		return (uint32_t)((hash >> 32) * count >> 32);
	}
}

struct mroce_sim_link *mroce_sim_switch_route(struct mroce_sim_network *network,
					      struct mroce_sim_node *node,
					      const struct mroce_sim_packet *packet)
{
	uint32_t position = packet->dst_position;

	if (position < node->first || position >= node->end)
		return &node->up[choose(network, node, packet, node->up, node->up_count)];
	if (!node->step)
		return &node->down[choose(network, node, packet, node->down, node->down_count)];
	return &node->down[(position - node->first) / node->step];
}
