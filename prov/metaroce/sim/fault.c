/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "sim/fault.h"

static bool names(const struct mroce_sim_fault *fault, unsigned int which,
		  const struct mroce_sim_node *node)
{
	return fault->nodes[which].tier == node->tier && fault->nodes[which].index == node->index;
}

static bool hits(const struct mroce_sim_fault *fault, const struct mroce_sim_link *link)
{
	if (fault->planes && !(fault->planes >> link->plane & 1))
		return false;
	if (!fault->node_count)
		return fault->kind != MROCE_SIM_LOSS || link->from->tier == MROCE_SIM_HOST;
	if (fault->node_count == 2)
		return (names(fault, 0, link->from) && names(fault, 1, link->to)) ||
		       (names(fault, 1, link->from) && names(fault, 0, link->to));
	/* A host sees the carrier of its own link, so that must go down with its leaf. */
	if (link->to->tier == MROCE_SIM_HOST || link->from->tier == MROCE_SIM_HOST) {
		bool whole_cable = fault->nodes[0].tier == MROCE_SIM_HOST ||
				   fault->kind == MROCE_SIM_DOWN || fault->kind == MROCE_SIM_FLAP;

		if (whole_cable && names(fault, 0, link->to))
			return true;
	}
	return names(fault, 0, link->from);
}

bool mroce_sim_fault_hits_any(const struct mroce_sim_fault *fault,
			      const struct mroce_sim_network *network)
{
	for (size_t i = 0; i < network->link_count; i++) {
		if (hits(fault, &network->links[i]))
			return true;
	}
	return false;
}

/* Whether the fault is in force now. Lowers *change to when that next changes. */
static bool in_force(const struct mroce_sim_fault *fault, uint64_t now, uint64_t *change)
{
	uint64_t end = fault->duration ? fault->start + fault->duration : MROCE_NEVER;
	uint64_t halves;

	if (now < fault->start) {
		*change = MROCE_MIN(*change, fault->start);
		return false;
	}
	if (now >= end)
		return false;
	*change = MROCE_MIN(*change, end);
	if (fault->kind != MROCE_SIM_FLAP)
		return true;
	halves = (now - fault->start) / (fault->period / 2);
	*change = MROCE_MIN(*change, fault->start + (halves + 1) * (fault->period / 2));
	return halves % 2 == 0;
}

static void apply(const struct mroce_sim_fault *const *faults, size_t count,
		  struct mroce_sim_link *link)
{
	struct mroce_sim_endpoint *endpoint = link->from->endpoint;
	bool was_down = link->down;

	link->dead = false;
	link->down = false;
	link->loss = 0;
	link->speed = 1;
	for (size_t i = 0; i < count; i++) {
		if (!hits(faults[i], link))
			continue;
		if (faults[i]->kind == MROCE_SIM_LOSS)
			link->loss += (1 - link->loss) * faults[i]->value;
		else if (faults[i]->kind == MROCE_SIM_SLOW)
			link->speed = MROCE_MIN(link->speed, faults[i]->value);
		else if (faults[i]->kind == MROCE_SIM_DEAD)
			link->dead = true;
		else
			link->down = true;
	}
	if (link->down != was_down && endpoint && endpoint->carrier)
		endpoint->carrier(endpoint, link->plane, was_down);
}

/* Works each link out afresh, so that faults may overlap. */
static void update(struct mroce_sim_timer *timer)
{
	struct mroce_sim_faults *faults = MROCE_CONTAINER(timer, struct mroce_sim_faults, timer);
	const struct mroce_sim_fault *active[MROCE_SIM_MAX_FAULTS];
	uint64_t change = MROCE_NEVER;
	size_t count = 0;

	for (size_t i = 0; i < faults->count; i++) {
		if (in_force(&faults->list[i], timer->clock->now, &change))
			active[count++] = &faults->list[i];
	}
	for (size_t i = 0; i < faults->network->link_count; i++)
		apply(active, count, &faults->network->links[i]);
	mroce_sim_timer_arm(timer, change);
}

void mroce_sim_faults_start(struct mroce_sim_faults *faults, struct mroce_sim_network *network,
			    const struct mroce_sim_fault *list, size_t count)
{
	*faults = (struct mroce_sim_faults){.network = network, .list = list, .count = count};
	mroce_sim_timer_init(&faults->timer, &network->clock, update);
	update(&faults->timer);
}
