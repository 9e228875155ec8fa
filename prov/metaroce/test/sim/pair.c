/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/sim/pair.h"

static void open_end(struct pair *pair, unsigned int side, const struct pair_attr *attr)
{
	struct mroce_sim_end *end = &pair->ends[side];
	char error[MROCE_SETTINGS_ERROR_SIZE];
	struct mroce_settings settings;

	mroce_settings_init(&settings);
	for (const char *const *name = attr->settings; *name; name += 2)
		cr_assert_eq(mroce_settings_set(&settings, name[0], name[1], error), 0, "%s",
			     error);
	end->nic = &pair->nics->nic[side];
	end->psn = attr->psn;
	if (attr->shared_receives)
		cr_assert_eq(mroce_srq_open(&pair->srqs[side]), 0);
	cr_assert_eq(mroce_sim_end_open(end, &settings.qp, PAIR_TAGS,
					&(struct mroce_tag_attr){.srq = pair->srqs[side]}),
		     0);
}

void pair_open(struct pair *pair, const struct pair_attr *attr)
{
	struct mroce_sim_fabric fabric;

	mroce_sim_fabric_init(&fabric);
	fabric.hosts = 2;
	fabric.tiers = 0;
	fabric.gbps = 10;
	fabric.rtt = 24 * MROCE_SIM_US;
	fabric.seed = attr->seed;
	fabric.mtu = attr->mtu ? attr->mtu : MROCE_MTU_MIN;
	fabric.planes = MROCE_MAX(attr->planes, 1);
	cr_assert_null(mroce_sim_fabric_complete(&fabric));
	*pair = (struct pair){.network = mroce_sim_network_open(&fabric)};
	cr_assert_not_null(pair->network);
	pair->network->impairments = attr->impairments;
	pair->nics = mroce_sim_nics_open(
		pair->network,
		&(struct mroce_sim_nic_attr){.software = attr->software, .epoch = attr->epoch});
	cr_assert_not_null(pair->nics);
	open_end(pair, 0, attr);
	open_end(pair, 1, attr);
	cr_assert_eq(mroce_sim_ends_connect(&pair->ends[0], &pair->ends[1], true), 0);
}

void pair_close(struct pair *pair)
{
	for (unsigned int side = 0; side < 2; side++) {
		mroce_sim_end_close(&pair->ends[side]);
		if (pair->srqs[side])
			mroce_srq_close(pair->srqs[side]);
	}
	mroce_sim_nics_close(pair->nics);
	mroce_sim_network_close(pair->network);
}

bool pair_step(struct pair *pair, uint64_t until)
{
	bool stepped = mroce_sim_clock_step(&pair->network->clock, until);

	/* A sum that has drifted stays wrong, and a check walks every packet in flight. */
	for (unsigned int side = 0; side < 2 && (!stepped || !(pair->steps % 16)); side++)
		mroce_engine_check(pair->ends[side].nic->engine);
	pair->steps++;
	return stepped;
}

void pair_run_for(struct pair *pair, uint64_t time)
{
	uint64_t until = pair->network->clock.now + time;

	while (pair_step(pair, until))
		;
}

const struct mroce_counters *pair_counters(const struct pair *pair, unsigned int side)
{
	return mroce_engine_counters(pair->ends[side].nic->engine);
}
