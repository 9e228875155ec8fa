/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The syntax of --fault. */
#include <string.h>

#include "tool/sim/sim.h"
#include "util/quantity.h"

#define KINDS "dead|down|flap|loss|slow"
#define SLOWEST 0.001

static bool parse_time(const char *text, uint64_t least, uint64_t *time)
{
	uint64_t ns;

	if (!text || !mroce_parse_time(text, &ns) || ns > MROCE_SIM_MAX_TIME / MROCE_SIM_NS)
		return false;
	*time = ns * MROCE_SIM_NS;
	return *time >= least;
}

static bool parse_fraction(const char *text, double least, double *value)
{
	return text && mroce_parse_real(text, value) && *value >= least && *value <= 1;
}

static const char *take_kind(struct mroce_sim_fault *fault, const char *name, const char *value)
{
	uint32_t kind;

	if (!mroce_parse_choice(name, KINDS, &kind))
		return "it must start with one of " KINDS;
	fault->kind = (enum mroce_sim_fault_kind)kind;
	switch (fault->kind) {
	case MROCE_SIM_FLAP:
		return parse_time(value, MROCE_SIM_US, &fault->period)
			       ? NULL
			       : "flap takes a period from 1us to 3600s, as in flap=2ms";
	case MROCE_SIM_LOSS:
		return parse_fraction(value, 0, &fault->value) ? NULL
							       : "loss takes a chance from 0 to 1";
	case MROCE_SIM_SLOW:
		return parse_fraction(value, SLOWEST, &fault->value)
			       ? NULL
			       : "slow takes the fraction of the speed that is left, from 0.001 to "
				 "1";
	default:
		return value ? "dead and down take no value" : NULL;
	}
}

static const char *take_detail(struct mroce_sim_fault *fault, const char *name, const char *value)
{
	uint64_t index = 0;
	uint32_t tier = 0;
	bool plane = !strcmp(name, "plane");

	if (!strcmp(name, "at"))
		return parse_time(value, 0, &fault->start) ? NULL : "at takes a time up to 3600s";
	if (!strcmp(name, "for"))
		return parse_time(value, 1, &fault->duration)
			       ? NULL
			       : "for takes a time from 1ns to 3600s";
	if (!plane && !mroce_parse_choice(name, MROCE_SIM_TIER_NAMES, &tier))
		return "after the kind come at, for, plane or " MROCE_SIM_TIER_NAMES;
	if (!value || !mroce_parse_number(value, &index) ||
	    index >= (plane ? MROCE_SIM_MAX_PLANES : UINT32_MAX))
		return "a plane or a node takes its number, counted from 0";
	if (plane) {
		fault->planes |= 1U << index;
		return NULL;
	}
	if (fault->node_count == MROCE_COUNT(fault->nodes))
		return "it names one node, or the two ends of a cable";
	fault->nodes[fault->node_count].tier = (enum mroce_sim_tier)tier;
	fault->nodes[fault->node_count++].index = (uint32_t)index;
	return NULL;
}

const char *mroce_sim_fault_parse(struct mroce_sim_fault *fault, const char *text)
{
	const char *problem = NULL;
	char copy[256];
	char *rest = copy;

	*fault = (struct mroce_sim_fault){0};
	if (!mroce_parse_text(text, copy, sizeof(copy)))
		return "it is too long";
	while (rest && !problem) {
		char *value = strsep(&rest, ",");
		const char *name = strsep(&value, "=");

		problem = name == copy ? take_kind(fault, name, value)
				       : take_detail(fault, name, value);
	}
	return problem;
}
