/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/reliability/inflow.h"

#include "test/engine/fixture.h"

static struct mroce_inflows rx;
static struct mroce_inflow *flow;

static void init(void)
{
	flow = mroce_inflow_open(&rx, 0);
}

static void fini(void)
{
	mroce_inflows_destroy(&rx);
}

TestSuite(inflow, .init = init, .fini = fini);

/* Whether the packet was admitted. */
static bool arrive(uint16_t fsn, uint16_t una, bool delivered)
{
	struct mroce_data data = {.fsn = fsn, .una = una};

	if (!mroce_inflow_admit(flow, &data, mroce_inflow_skips(flow, &data), &counters))
		return false;
	mroce_inflow_record(flow, fsn, delivered);
	return true;
}

static struct mroce_ack report(void)
{
	struct mroce_ack ack;

	mroce_inflow_report(flow, &ack);
	return ack;
}

Test(inflow, a_whole_window_in_reverse_is_admitted_once_through_the_wrap)
{
	for (uint32_t una = 0; una < 70000; una += MROCE_VECTOR_BITS) {
		EXPECT(!arrive(una + MROCE_VECTOR_BITS, una, true));
		for (uint32_t i = MROCE_VECTOR_BITS; i--;)
			EXPECT(arrive(una + i, una, true) && !arrive(una + i, una, true));
		EXPECT_EQ(report().cumulative_fsn, (uint16_t)(una + MROCE_VECTOR_BITS - 1));
		EXPECT_EQ(report().status, MROCE_ACK_IN_ORDER);
	}
}

Test(inflow, a_sack_shows_what_lies_beyond_the_hole)
{
	EXPECT(arrive(0, 0, true) && arrive(2, 0, true) && arrive(66, 0, true));
	EXPECT(report().status == MROCE_ACK_SELECTIVE && report().max_fsn == 66);
	EXPECT(report().sacked[0] == 0x2 && report().sacked[1] == 0x2);
	EXPECT(arrive(1, 0, true));
	EXPECT(report().cumulative_fsn == 2 && report().sacked[0] == 1ULL << 63);
}

Test(inflow, a_refusal_is_reported_until_una_skips_it)
{
	EXPECT(arrive(0, 0, false) && arrive(1, 0, true) && !arrive(0, 0, true));
	EXPECT(report().status == MROCE_ACK_BRNR && report().refused[0] == 0x1);
	EXPECT(arrive(2, 2, true));
	EXPECT(report().status == MROCE_ACK_IN_ORDER && report().cumulative_fsn == 2);
}

Test(inflow, a_mark_is_reported_once_with_the_latest_timestamp)
{
	struct metaroce_arrival marked = {.tclass = MROCE_ECN_CE};
	struct metaroce_arrival clean = {.tclass = MROCE_ECN_ECT0};

	mroce_inflow_note(flow, &(struct mroce_data){.timestamp = 7}, &marked);
	mroce_inflow_note(flow, &(struct mroce_data){.timestamp = 9}, &clean);
	EXPECT_EQ(report().cnp, 1);
	EXPECT(!report().cnp && report().echo_timestamp == 9);
}
