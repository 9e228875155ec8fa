/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Paths and planes that fail, with the provider's own settings. */
#include "test/sim/cluster.h"

TestSuite(paths, .fini = cluster_close, .timeout = CLUSTER_TIMEOUT);

/* Each plane is one path. */
#define PLANES KERNEL_PAIR "--spines 1 --planes 4 "

/* The fault is in force from 200 ms to 600 ms. */
static void ride_out(struct mroce_sim *sim)
{
	assert_at_least(cluster_run_to(sim, 200).gbps, 0.9 * 4 * PATH_GBPS);
	assert_at_most(cluster_run_to(sim, 300).pause_ms, 50);
	assert_at_least(cluster_run_to(sim, 600).gbps, 0.9 * 3 * PATH_GBPS);
	cluster_run_to(sim, 1400);
	assert_at_least(cluster_run_to(sim, 1600).gbps, 0.9 * 4 * PATH_GBPS);
}

Test(paths, any_dead_path_is_left_and_comes_back)
{
	for (unsigned int spine = 0; spine < 4; spine++) {
		struct mroce_sim *sim = cluster_open(
			KERNEL_PAIR "--seed %u --fault dead,spine=%u,at=200ms,for=400ms", spine,
			spine);

		ride_out(sim);
		cr_assert_gt(cluster_counters(sim, 0)->paths_lost, 0);
		cr_assert_gt(cluster_counters(sim, 0)->paths_restored, 0);
		cr_assert_eq(cluster_sender(sim, 0).dead_paths, 0);
	}
}

static bool drops_acks(void *context, const struct mroce_sim_packet *packet)
{
	return packet->link->from == context && packet->dst == 0;
}

Test(paths, a_dead_ack_path_is_left)
{
	struct mroce_sim *sim = cluster_open(KERNEL_PAIR);

	cluster_run_to(sim, 200);
	sim->network->drops = drops_acks;
	sim->network->drops_context = sim->network->nodes[0].up->to->up[1].to;
	assert_at_most(cluster_run_to(sim, 300).pause_ms, 50);
	assert_at_least(cluster_run_to(sim, 600).gbps, 0.85 * 4 * PATH_GBPS);
	cr_assert_gt(sim->network->totals.lost, 0);
}

Test(paths, any_dead_or_down_plane_is_left_and_comes_back)
{
	for (unsigned int i = 0; i < 8; i++)
		ride_out(cluster_open(PLANES "--seed %u --fault %s,plane=%u,at=200ms,for=400ms", i,
				      i / 4 ? "down" : "dead", i % 4));
}

Test(paths, a_port_that_is_down_at_the_receiver_alone_is_left)
{
	struct mroce_sim *sim = cluster_open(PLANES "--fault down,host=1,plane=2,at=200ms");

	cluster_run_to(sim, 220);
	cr_assert_eq(cluster_sender(sim, 0).usable_ports, 0xb);
	ride_out(cluster_open(PLANES "--fault down,host=1,plane=2,at=200ms,for=400ms"));
}

Test(paths, a_plane_that_is_dead_from_the_start_is_left)
{
	for (unsigned int plane = 0; plane < 4; plane++) {
		struct mroce_sim *sim = cluster_open(PLANES "--fault dead,plane=%u", plane);

		assert_at_most(cluster_run_to(sim, 100).pause_ms, 50);
		assert_at_least(cluster_run_to(sim, 300).gbps, 0.9 * 3 * PATH_GBPS);
		cr_assert_eq(cluster_sender(sim, 0).dead_ports, 1U << plane);
	}
}

static void drain(struct mroce_sim *sim, bool drained)
{
	struct mroce_sim_nic *nic = mroce_sim_host_nic(sim, 0);

	mroce_engine_set_drained(nic->engine, 1, drained, mroce_sim_nic_now(nic));
	mroce_sim_nic_wake(nic);
}

Test(paths, a_drained_plane_carries_nothing_until_it_returns)
{
	struct mroce_sim *sim = cluster_open(PLANES);
	const struct mroce_sim_link *wire = &sim->network->nodes[0].up[1];
	uint64_t sent;

	cluster_run_to(sim, 200);
	drain(sim, true);
	sent = wire->data_packets;
	assert_at_least(cluster_run_to(sim, 400).gbps, 0.9 * 3 * PATH_GBPS);
	cr_assert_eq(wire->data_packets, sent);
	drain(sim, false);
	cluster_run_to(sim, 600);
	assert_at_least(cluster_run_to(sim, 800).gbps, 0.9 * 4 * PATH_GBPS);
}

Test(paths, a_flapping_plane_stays_unused)
{
	struct mroce_sim *sim = cluster_open(PLANES "--fault flap=4ms,plane=3,at=100ms");
	uint64_t sent;

	cluster_run_to(sim, 101);
	sent = sim->network->nodes[0].up[3].data_packets;
	assert_at_least(cluster_run_to(sim, 400).gbps, 0.9 * 3 * PATH_GBPS);
	cr_assert_eq(sim->network->nodes[0].up[3].data_packets, sent);
}

Test(paths, a_lossy_plane_does_not_hold_up_the_others)
{
	struct mroce_sim *sim = cluster_open(PLANES "--fault loss=0.3,plane=1");

	cluster_run_to(sim, 100);
	assert_at_least(cluster_run_to(sim, 1000).gbps, 0.9 * 3 * PATH_GBPS);
}

Test(paths, planes_of_unequal_speed_are_each_filled)
{
	struct mroce_sim *sim =
		cluster_open(PLANES "--fault slow=0.25,plane=0 --fault slow=0.5,plane=1");

	cluster_run_to(sim, 200);
	assert_at_least(cluster_run_to(sim, 1000).gbps, 0.9 * 2.75 * PATH_GBPS);
}

Test(paths, planes_add_up)
{
	for (unsigned int planes = 4; planes <= 8; planes *= 2) {
		struct mroce_sim *sim =
			cluster_open(PLANES "--switch-gbps 0.2 --planes %u", planes);

		assert_at_least(cluster_run_to(sim, 500).gbps, 0.9 * planes * 0.4 * PATH_GBPS);
	}
}

Test(paths, cables_with_no_switch_add_up)
{
	struct mroce_sim *sim = cluster_open(
		"--software --hosts 2 --tiers 0 --planes 2 --gbps 1 --pattern pairs --duration 1s");

	assert_at_least(cluster_run_to(sim, 200).gbps, 0.95 * mroce_sim_host_goodput(sim));
}

Test(paths, traffic_resumes_after_ten_seconds_with_no_path)
{
	for (unsigned int planes = 1; planes <= 4; planes *= 4) {
		struct mroce_sim *sim = cluster_open(
			KERNEL_PAIR "--planes %u --spines %u --fault dead,at=100ms,for=10s", planes,
			4 / planes);

		cluster_run_to(sim, 200);
		assert_at_most(cluster_run_to(sim, 10100).gbps, 0);
		assert_at_most(cluster_run_to(sim, 10900).pause_ms, 250);
		assert_at_least(cluster_run_to(sim, 11100).gbps, 0.9 * 4 * PATH_GBPS);
	}
}

Test(paths, a_peer_that_stays_unreachable_is_given_up)
{
	struct mroce_sim *sim = cluster_open(KERNEL_PAIR "--fault dead,at=10ms --set timeout=2s");

	mroce_sim_advance(sim, UINT64_MAX, MROCE_NEVER);
	cr_assert_eq(cluster_sender(sim, 0).status, MROCE_PEER_SILENT);
	assert_between(sim->network->clock.now / 1e12, 2, 2.5);
}

Test(paths, switches_that_spray_cause_few_retransmissions)
{
	struct mroce_sim *sim = cluster_open(KERNEL_PAIR "--balance spray --duration 1s");
	const struct mroce_sim_results *results = cluster_finish(sim);

	assert_at_least(results->steady_gbps, 0.85 * 4 * PATH_GBPS);
	assert_at_most(retransmitted(results), 0.02);
	results =
		cluster_finish(cluster_open("--hosts 16 --balance spray --size 16m --set flows=4"));
	assert_at_most(retransmitted(results), 0.02);
}

Test(paths, a_cluster_works_around_a_dead_core_and_a_slow_cable)
{
	struct mroce_sim *sim = cluster_open("--hosts 54 --size 8m --fault dead,core=1,at=100us "
					     "--fault slow=0.1,spine=0,core=0");

	assert_at_most(slowest_us(cluster_finish(sim)), 2.5 * sim->ideal / 1e6);
	cr_assert_gt(sim->network->totals.lost, 0);
}

/* A message then takes 17 ms, and luck decides how many dead paths are tried first. */
Test(paths, the_last_path_of_four_carries_on)
{
	double pauses_ms = 0;

	for (unsigned int seed = 0; seed < 12; seed++) {
		struct mroce_sim *sim = cluster_open(
			KERNEL_PAIR "--seed %u --fault dead,spine=0,at=100ms "
				    "--fault dead,spine=1,at=100ms --fault dead,spine=2,at=100ms",
			seed);
		double pause_ms;

		cluster_run_to(sim, 100);
		pause_ms = cluster_run_to(sim, 400).pause_ms;
		assert_at_most(pause_ms, 70);
		pauses_ms += pause_ms;
		assert_at_least(cluster_run_to(sim, 800).gbps, 0.9 * PATH_GBPS);
	}
	assert_at_most(pauses_ms / 12, 40);
}

Test(paths, a_queue_that_builds_is_not_a_dead_path)
{
	struct mroce_sim *sim = cluster_open(KERNEL_PAIR "--switch-gbps 0.1 --planes 2");

	cluster_run_to(sim, 500);
	assert_at_most(cluster_counters(sim, 0)->retransmits_timeout, 8);
}
