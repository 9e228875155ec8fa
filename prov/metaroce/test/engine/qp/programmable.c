/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a congestion control algorithm can read and change (§6.2). */
#include <math.h>

#include "test/engine/qp/peer.h"

static struct metaroce_cc_signals signals;
static struct metaroce_cc_controls controls;
static struct metaroce_cc_flow flows[2];
static uint64_t remembered;
static void (*change)(const struct metaroce_cc_signals *, struct metaroce_cc_controls *);

static void on_start(void *state, const struct metaroce_cc_signals *seen,
		     struct metaroce_cc_controls *set_to)
{
	static const uint8_t zeroes[METAROCE_CC_STATE_SIZE];

	EXPECT(!memcmp(state, zeroes, sizeof(zeroes)));
	controls = *set_to;
	if (change)
		change(seen, set_to);
}

static void on_evaluate(void *state, const struct metaroce_cc_signals *seen,
			struct metaroce_cc_controls *set_to)
{
	uint64_t *last_word = (uint64_t *)state + METAROCE_CC_STATE_SIZE / sizeof(uint64_t) - 1;

	signals = *seen;
	controls = *set_to;
	for (uint32_t id = 0; id < MROCE_COUNT(flows); id++)
		seen->read_flow(seen, id, &flows[id]);
	remembered = *last_word;
	*last_word = seen->now;
	seen->counters[METAROCE_CC_COUNTERS - 1]++;
	if (change)
		change(seen, set_to);
}

static void init(void)
{
	static const struct metaroce_cc_ops ops = {METAROCE_CC_VERSION, "test", on_start,
						   on_evaluate};

	rig_init();
	rig.attr.cc = &ops;
}

TestSuite(programmable, .init = init, .fini = rig_fini);

TEST_BOTH(programmable, reads_the_qps_signals)
{
	fill_window(8);
	inject(ACK(.flow = 0, .cumulative = 2, .cnp = 2, .gbps = 7));
	EXPECT(signals.now == rig.now && signals.last_evaluation == rig.now - RTT);
	EXPECT(signals.counts.delivered == 3 && signals.counts.marked == 2);
	EXPECT(signals.in_flight == 5 && signals.backlog == PATTERN_SIZE / MTU - 8);
	EXPECT(signals.srtt == RTT && signals.mdev == RTT / 2 && signals.min_rtt == RTT);
	EXPECT(signals.flow_count == 2 && signals.mtu == MTU && signals.link_mbps == 100000);
	EXPECT_EQ(controls.qwnd * 1000, 7125);
	rig.now += 2 * RTT;
	inject(ACK(.flow = 1, .cumulative = 0, .rtt = 3 * RTT));
	EXPECT(signals.counts.delivered == 1 && signals.counts.marked == 0);
	EXPECT(signals.target_gbps == 7 && signals.min_rtt == RTT && signals.srtt > RTT);
}

TEST_BOTH(programmable, reads_each_flows_signals)
{
	fill_window(8);
	inject(ACK(.flow = 1, .cumulative = 2, .cnp = 1));
	EXPECT(flows[0].fwnd == 4 && flows[0].in_flight == 4 && !flows[0].counts.delivered);
	EXPECT(flows[1].in_flight == 1 && flows[1].srtt == RTT && flows[1].mdev == RTT / 2);
	EXPECT(flows[1].counts.delivered == 3 && flows[1].counts.marked == 1);
	rig.now += RTT;
	inject(ACK(.flow = 0, .cumulative = 0));
	EXPECT(!flows[1].counts.delivered && !flows[1].counts.marked);
}

TEST_BOTH(programmable, reads_a_trimmed_packet_as_a_mark_of_its_flow)
{
	struct mroce_packet report = {.opcode = MROCE_CONTROL, .dst_qp = OUR_QP, .src_qp = PEER_QP};

	rig.peer.features = MROCE_FEATURES_IMPLIED | MROCE_FEATURE_TRIM;
	rig.peer.rtt = RTT;
	fill_window(8);
	report.flow_id = OUT(7).flow_id;
	report.control = (struct mroce_control){.type = MROCE_CONTROL_TRIM,
						.id = OUT(7).data.fsn,
						.timestamp = OUT(7).data.timestamp};
	inject(report);
	EXPECT(signals.counts.marked == 1 && signals.lost == 1 && signals.in_flight == 7);
	EXPECT(!flows[0].counts.marked && flows[1].in_flight == 4);
	EXPECT_EQ(flows[1].counts.marked, 1);
}

TEST_BOTH(programmable, reads_retransmissions_once)
{
	fill_flow(8);
	exchange(ACK(.cumulative = 0, .sacked = 4));
	await_timeout();
	EXPECT_EQ(signals.counts.retransmitted, 2 + rig.counters->tail_probes);
	EXPECT_EQ(flows[0].counts.retransmitted, signals.counts.retransmitted);
	EXPECT(!signals.counts.timeouts && !flows[0].counts.timeouts);
	await_timeout();
	EXPECT(signals.counts.retransmitted == 1 && signals.counts.timeouts == 1);
	EXPECT(flows[0].counts.retransmitted == 1 && flows[0].counts.timeouts == 1);
}

TEST_BOTH(programmable, keeps_state_and_exports_counters)
{
	fill_flow(8);
	ack_singly(0, 1, (struct ack_fields){0});
	rig.now += RTT;
	ack_singly(0, 1, (struct ack_fields){0});
	EXPECT_EQ(remembered, rig.now - RTT);
	EXPECT_COUNT(cc[METAROCE_CC_COUNTERS - 1], 2);
}

static void take_over(const struct metaroce_cc_signals *seen, struct metaroce_cc_controls *set_to)
{
	(void)seen;
	set_to->epsilon = set_to->beta = set_to->lambda = 0;
}

TEST_BOTH(programmable, reads_the_parameters_and_can_turn_the_baseline_off)
{
	change = take_over;
	set("epsilon", "3");
	set("omega", "1ms");
	fill_flow(8);
	EXPECT(controls.epsilon == 3 && controls.beta == 0.5 && controls.lambda == 1);
	EXPECT(controls.gamma == 1 && controls.omega == MROCE_MS);
	ack_singly(0, 50, (struct ack_fields){0});
	EXPECT_EQ(qp_info().qwnd, 8);
	exchange(ACK(.cumulative = 52, .sacked = 4, .cnp = 4));
	EXPECT_EQ(qp_info().qwnd, 8);
}

static void headroom(const struct metaroce_cc_signals *seen, struct metaroce_cc_controls *set_to)
{
	(void)seen;
	set_to->epsilon = 8;
	set_to->gamma = 1.5;
	set_to->omega = 63840;
}

TEST_BOTH(programmable, sets_epsilon_gamma_and_omega)
{
	change = headroom;
	fill_flow(8);
	ack_singly(0, 100, (struct ack_fields){.gbps = 1});
	EXPECT_EQ(qp_info().qwnd, 30);
}

static void windows(const struct metaroce_cc_signals *seen, struct metaroce_cc_controls *set_to)
{
	take_over(seen, set_to);
	if (seen->srtt == RTT && !remembered)
		seen->set_fwnd(seen, 1, 9);
	else if (remembered)
		set_to->qwnd = 14;
}

TEST_BASELINE(programmable, sets_fwnd_and_qwnd)
{
	change = windows;
	fill_window(8);
	EXPECT_EQ(ack_singly(0, 1, (struct ack_fields){0}), 6);
	EXPECT(flow_info(0).fwnd == 4 && flow_info(1).fwnd == 9);
	rig.now += RTT;
	ack_singly(0, 1, (struct ack_fields){0});
	EXPECT_EQ(qp_info().qwnd, 14);
}

Test(programmable, sets_qwnd_which_path_health_shares_out)
{
	change = windows;
	fill_window(8);
	EXPECT_EQ(ack_singly(0, 1, (struct ack_fields){0}), 6);
	EXPECT(qp_info().qwnd == 13 && flow_info(1).fwnd <= 9);
	rig.now += RTT;
	ack_singly(0, 1, (struct ack_fields){0});
	EXPECT_EQ(qp_info().qwnd, 14);
}

static void pace(const struct metaroce_cc_signals *seen, struct metaroce_cc_controls *set_to)
{
	(void)seen;
	/* A write of one MTU every 10 us. */
	set_to->rate_limit = (MTU + 52) * 100000ULL;
}

TEST_BOTH(programmable, sets_a_rate_limit)
{
	change = pace;
	start();
	POST(MROCE_OP_WRITE, .length = 200 * MTU);
	collect();
	EXPECT_EQ(advance(500 * MROCE_US), 50);
	EXPECT_EQ(rig.out[1].at - rig.out[0].at, 10 * MROCE_US);
}

TEST_BOTH(programmable, its_rate_limit_paces_timeouts_too)
{
	change = pace;
	set("rto_count", "0");
	start_one_flow();
	POST(MROCE_OP_WRITE, .length = 16 * MTU);
	EXPECT_EQ(advance(2 * RTT), 16);
	await_timeout();
	EXPECT(rig.count < 16);
	advance(RTT);
	EXPECT_COUNT(retransmits_timeout, 16);
}

static void nonsense(const struct metaroce_cc_signals *seen, struct metaroce_cc_controls *set_to)
{
	for (uint32_t id = 0; id < 5000; id++)
		seen->set_fwnd(seen, id, remembered ? UINT32_MAX : 0);
	*set_to = (struct metaroce_cc_controls){-INFINITY,  NAN, NAN, -1, INFINITY,
						UINT64_MAX, 0,	 0,   0,  true};
}

TEST_BOTH(programmable, nonsense_cannot_stop_a_transfer)
{
	change = nonsense;
	start();
	POST(MROCE_OP_WRITE, .length = 600 * MTU);
	collect();
	for (int round = 0; round < 600 && !rig.completions; round++) {
		rig.now += RTT;
		ACK_ALL(.delivered = 0);
	}
	EXPECT_DONE(&rig.work[0], MROCE_OK);
}

static void reopen(const struct metaroce_cc_signals *seen, struct metaroce_cc_controls *set_to)
{
	take_over(seen, set_to);
	seen->set_fwnd(seen, 1, remembered ? 4 : 0);
}

TEST_BOTH(programmable, cannot_reopen_a_flow_on_a_port_that_went_down)
{
	unsigned int port;

	change = reopen;
	planes(2);
	fill_window(8);
	port = flow_info(1).port;
	exchange(ACK(.flow = 1, .cumulative = 3));
	mroce_engine_set_link(rig.engine, port, false, rig.now);
	rig.now += RTT;
	EXPECT_EQ(ack_singly(0, 1, (struct ack_fields){0}), 5);
	for (size_t i = 0; i < rig.count; i++)
		EXPECT(rig.out[i].route.port != port);
}
