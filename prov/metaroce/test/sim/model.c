/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The simulator against arithmetic. */
#include <math.h>
#include <string.h>

#include "sim/dcqcn.h"
#include "test/sim/cluster.h"

TestSuite(model, .fini = cluster_close, .timeout = CLUSTER_TIMEOUT);

#define ONE_FLOW "--hosts 16 --pattern pairs --senders 1 "
/* Two leaves of eight hosts, under eight spines. */
#define TWO_LEAVES "--hosts 16 --tiers 2 --leaf-hosts 8 --pattern pairs "

static double us_at_100g(double bytes)
{
	return bytes * 8 / 100e3;
}

/* 512 packets leave; the last crosses five more links, and its ACK six, each of 1 us. */
Test(model, one_flow_takes_its_wire_time_and_a_round_trip)
{
	struct mroce_sim *sim = cluster_open(ONE_FLOW "--size 2m");
	double expected = us_at_100g((512 + 5) * (4096 + 52 + 66) + 6 * (36 + 66)) + 12;

	assert_between(slowest_us(cluster_finish(sim)), expected - 0.01, expected + 0.01);
	assert_between(sim->ideal / 1e6, expected - 0.02, expected + 0.02);
	cr_assert_eq(cluster_counters(sim, 0)->tx_bytes, 512ULL * (4096 + 52));

	expected = us_at_100g((512 + 5) * (4096 + 16 + 66) + 6 * (20 + 66)) + 12;
	assert_between(
		slowest_us(cluster_finish(cluster_open(ONE_FLOW "--size 2m --transport roce"))),
		expected - 0.01, expected + 0.01);
}

/* With PFC and no marks, nothing is resent and the last link never rests. */
Test(model, an_incast_takes_the_wire_time_of_the_last_link)
{
	struct mroce_sim *sim = cluster_open(
		"--hosts 16 --pattern incast --size 2m --transport roce --pfc --no-ecn");
	double wire = us_at_100g(15 * 512 * (4096 + 16 + 66));

	assert_between(slowest_us(cluster_finish(sim)), wire + 4, wire + 14);
	assert_between(sim->ideal / 1e6, wire + 13, wire + 14);
	cr_assert_eq(sim->network->totals.dropped, 0);
	cr_assert_gt(sim->network->totals.pauses, 0);
}

static unsigned int uplinks_used(const struct mroce_sim *sim)
{
	const struct mroce_sim_node *leaf = sim->network->nodes[0].up[0].to;
	unsigned int used = 0;

	for (uint32_t i = 0; i < leaf->up_count; i++)
		used += leaf->up[i].data_packets > 0;
	return used;
}

/* S! / ((S - N)! S^N), within four standard deviations. */
static void check_collisions(unsigned int flows, unsigned int trials)
{
	struct mroce_sim_scenario scenario =
		cluster_open(TWO_LEAVES "--senders %u --size 1 --transport roce", flows)->scenario;
	char error[MROCE_SIM_ERROR_SIZE];
	double expected = trials;
	unsigned int apart = 0;

	for (unsigned int i = 0; i < flows; i++)
		expected *= (8.0 - i) / 8;
	for (scenario.fabric.seed = 0; scenario.fabric.seed < trials; scenario.fabric.seed++) {
		struct mroce_sim *sim = mroce_sim_open(&scenario, error);

		mroce_sim_advance(sim, UINT64_MAX, 3 * MROCE_SIM_US + 100 * MROCE_SIM_NS);
		apart += uplinks_used(sim) == flows;
		mroce_sim_close(sim);
	}
	assert_between(apart, expected - 4 * sqrt(expected), expected + 4 * sqrt(expected));
}

Test(model, ecmp_collides_as_often_as_chance_says)
{
	check_collisions(4, 4000);
	check_collisions(8, 40000);
}

Test(model, only_spraying_and_adaptive_routing_split_a_steady_flow)
{
	static const char *const modes[] = {"ecmp", "flowlet", "spray", "adaptive"};

	for (unsigned int i = 0; i < MROCE_COUNT(modes); i++) {
		struct mroce_sim *sim = cluster_open(
			TWO_LEAVES "--senders 1 --transport roce --balance %s", modes[i]);

		cluster_finish(sim);
		cr_assert_eq(uplinks_used(sim), i < 2 ? 1 : 8, "%s", modes[i]);
	}
}

Test(model, a_flowlet_moves_after_a_pause)
{
	struct mroce_sim *sim = cluster_open(
		TWO_LEAVES "--senders 1 --transport roce --balance flowlet --flowlet-us 0.1");

	cluster_finish(sim);
	cr_assert_eq(uplinks_used(sim), 8);
}

Test(model, adaptive_routing_keeps_shorter_queues_than_spraying)
{
	uint64_t sprayed =
		cluster_finish(cluster_open(TWO_LEAVES "--balance spray"))->peaks[MROCE_SIM_LEAF];

	assert_at_most(cluster_finish(cluster_open(TWO_LEAVES "--balance adaptive"))
			       ->peaks[MROCE_SIM_LEAF],
		       sprayed / 2.0);
}

Test(model, the_default_switch_is_that_of_htsim)
{
	const struct mroce_sim *sim = cluster_open("--hosts 1024 --transport roce");
	const struct mroce_sim_queueing *queueing = &sim->network->fabric.queueing;

	cr_assert_eq(sim->network->shape.switch_count, 128 + 128 + 64);
	cr_assert_eq(queueing->buffer, 42ULL * 4214);
	cr_assert_eq(queueing->kmin, 9ULL * 4214);
	cr_assert_eq(queueing->kmax, 34ULL * 4214);
}

Test(model, every_shape_joins_every_pair_of_hosts)
{
	static const char *const shapes[] = {
		"--hosts 2 --tiers 0 --planes 3",
		"--hosts 5 --tiers 1",
		"--hosts 6 --tiers 1 --haul-rtt-us 50",
		"--hosts 11 --tiers 2",
		"--hosts 2",
		"--hosts 23 --planes 2",
		"--hosts 26 --haul-rtt-us 50 --planes 2",
		"--hosts 24 --tiers 2 --leaf-hosts 3 --rails 4 --haul-rtt-us 50",
		"--hosts 32 --leaf-hosts 4 --oversubscription 3 --rails 2 --balance flowlet",
	};

	for (size_t i = 0; i < 2 * MROCE_COUNT(shapes); i++) {
		struct mroce_sim *sim =
			cluster_open("%s --pattern all-to-all --size 9001 --transport %s",
				     shapes[i / 2], i % 2 ? "roce" : "metaroce");
		const struct mroce_sim_results *results = cluster_finish(sim);

		cr_assert_eq(sim->network->link_count, sim->network->shape.link_count);
		cr_assert_eq(results->delivered, sim->flow_count * 9001, "%s", shapes[i / 2]);
	}
}

Test(model, rails_put_the_same_host_of_each_server_on_one_leaf)
{
	const struct mroce_sim_node *hosts =
		cluster_open("--hosts 64 --tiers 2 --leaf-hosts 4 --rails 8")->network->nodes;

	for (uint32_t host = 0; host < 64; host++)
		cr_assert_eq(hosts[host].up[0].to->index, host / 32 * 8 + host % 8);
}

Test(model, oversubscription_and_slow_links_take_their_share)
{
	double wire = us_at_100g(512 * 4214);
	struct mroce_sim *sim = cluster_open(TWO_LEAVES "--size 2m --oversubscription 4");

	assert_between(sim->ideal / 1e6, 4 * wire, 4 * wire + 14);
	assert_between(slowest_us(cluster_finish(sim)), 4 * wire, 6 * wire);
	sim = cluster_open(ONE_FLOW "--size 2m --fault slow=0.5,host=0");
	assert_between(slowest_us(cluster_finish(sim)), 2 * wire, 2 * wire + 15);
}

Test(model, loss_is_as_likely_as_asked)
{
	struct mroce_sim *sim = cluster_open(ONE_FLOW "--size 64m --loss 0.05");

	cluster_finish(sim);
	assert_between((double)sim->network->totals.lost /
			       (double)(cluster_counters(sim, 0)->tx_packets +
					cluster_counters(sim, 8)->tx_packets),
		       0.045, 0.055);
}

Test(model, faults_keep_their_timetable)
{
	struct mroce_sim *sim =
		cluster_open(ONE_FLOW "--duration 1ms --fault dead,leaf=1,spine=0,at=10us "
				      "--fault flap=20us,host=2,at=5us,for=45us");
	const struct mroce_sim_link *cable = sim->network->nodes[2].up;

	for (unsigned int us = 1; us < 70; us += 2) {
		mroce_sim_advance(sim, UINT64_MAX, us * MROCE_SIM_US);
		cr_assert_eq(cable->down, us >= 5 && us < 50 && (us - 5) % 20 < 10);
		cr_assert_eq(cable->to->up[0].dead, us >= 10);
		cr_assert_not(cable->to->up[1].dead);
	}
}

Test(model, marks_follow_the_ramp_and_queues_their_buffer)
{
	struct mroce_sim *sim =
		cluster_open("--hosts 3 --tiers 1 --pattern incast --transport roce "
			     "--size 40k --kmin 100k --buffer 200k");

	cluster_finish(sim);
	cr_assert_eq(sim->network->totals.marked, 0);
	sim = cluster_open("--hosts 9 --tiers 1 --pattern incast --transport roce --buffer 200k");
	assert_between(cluster_finish(sim)->peaks[MROCE_SIM_LEAF], 200 * 1024 - 4178, 200 * 1024);
	cr_assert(sim->network->totals.marked > 0 && sim->network->totals.dropped > 0);
}

Test(model, a_ring_moves_twice_its_buffer_and_waits_at_each_step)
{
	for (unsigned int roce = 0; roce < 2; roce++) {
		const struct mroce_sim_results *results = cluster_finish(
			cluster_open("--hosts 8 --tiers 1 --pattern all-reduce --size 32k %s",
				     roce ? "--transport roce --qps 3" : ""));

		cr_assert_eq(results->delivered, 8ULL * 14 * 4096);
		assert_between(slowest_us(results), 15 * 6, 15 * 6.5);
	}
}

Test(model, the_seed_decides_everything)
{
	uint64_t times[3][16];

	for (unsigned int run = 0; run < 3; run++)
		memcpy(times[run],
		       cluster_finish(cluster_open("--hosts 16 --loss 0.01 --seed %u", run / 2))
			       ->times,
		       sizeof(times[run]));
	cr_assert_arr_eq(times[0], times[1], sizeof(times[0]));
	cr_assert_arr_neq(times[0], times[2], sizeof(times[0]));
}

static bool drops_hundredth(void *context, const struct mroce_sim_packet *packet)
{
	return packet->link == context && packet->link->data_packets == 100;
}

/* A round trip holds 42 packets; one more shows the gap. */
Test(model, go_back_n_resends_a_round_trip_for_one_loss)
{
	struct mroce_sim *sim = cluster_open(ONE_FLOW "--transport roce");

	sim->network->drops = drops_hundredth;
	sim->network->drops_context = sim->network->nodes[0].up;
	assert_between(cluster_finish(sim)->sent.retransmitted, 42, 45);
}

Test(model, dcqcn_halves_then_recovers_by_halves_then_adds)
{
	struct mroce_sim_dcqcn dcqcn;

	mroce_sim_dcqcn_init(&dcqcn, 40);
	mroce_sim_dcqcn_notified(&dcqcn, 0);
	mroce_sim_dcqcn_notified(&dcqcn, 50 * MROCE_SIM_US);
	cr_assert_float_eq(dcqcn.rate, 10, 1e-9);
	mroce_sim_dcqcn_advance(&dcqcn, (50 + 5 * 55) * MROCE_SIM_US);
	cr_assert_float_eq(dcqcn.rate, 20 - 10.0 / 32, 1e-9);
	cr_assert_float_eq(dcqcn.alpha, pow(255.0 / 256, 5), 1e-9);
	mroce_sim_dcqcn_advance(&dcqcn, (50 + 6 * 55) * MROCE_SIM_US);
	mroce_sim_dcqcn_sent(&dcqcn, 10000000);
	cr_assert_float_eq(dcqcn.target, 20.08, 1e-9);
}

Test(model, dcqcn_shares_a_link_without_pauses_once_it_has_settled)
{
	struct mroce_sim *sim =
		cluster_open("--hosts 5 --tiers 1 --gbps 40 --pattern incast --mtu 1024 "
			     "--transport roce --pfc --kmin 5000 --kmax 200000 "
			     "--pmax 0.01 --buffer 500k --duration 100ms");
	const struct mroce_sim_results *results;
	uint64_t pauses;

	cluster_run_to(sim, 50);
	pauses = sim->network->totals.pauses;
	results = cluster_finish(sim);
	assert_at_least(results->steady_gbps, 0.95 * mroce_sim_host_goodput(sim));
	assert_at_least(results->fairness, 0.95);
	cr_assert_eq(sim->network->totals.pauses, pauses);
}
