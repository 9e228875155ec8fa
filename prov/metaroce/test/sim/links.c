/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Links with delay, shallow buffers and policers, under the provider's own settings. */
#include "test/sim/cluster.h"

TestSuite(links, .fini = cluster_close, .timeout = CLUSTER_TIMEOUT);

#define SITES "--software --tiers 1 --pattern pairs --gbps 10 --buffer 64m --mtu 1024 --no-ecn "
#define ONE SITES "--hosts 2 "
#define TWO SITES "--hosts 4 "
#define LINK_100M "--haul-gbps 0.1 --haul-rtt-us 20000 "
/* The payload that 100 Mbit/s carry. */
#define FULL_100M (0.1 * 1024 / 1142)

static const struct mroce_sim_results *check_filled(struct mroce_sim *sim, double use,
						    double resent)
{
	const struct mroce_sim_results *results = cluster_finish(sim);

	cr_assert(results->haul_use >= use && results->steady_resent <= resent,
		  "seed %u uses %.3f and resends %.3f", (unsigned int)sim->scenario.fabric.seed,
		  results->haul_use, results->steady_resent);
	return results;
}

static void lengthen(struct mroce_sim *sim, enum mroce_sim_tier from, uint32_t index, uint64_t by)
{
	for (size_t i = 0; i < sim->network->link_count; i++) {
		struct mroce_sim_link *link = &sim->network->links[i];

		if (link->from->tier == from && link->from->index == index &&
		    (from == MROCE_SIM_HOST || link->to->tier == from))
			link->delay += by;
	}
}

Test(links, a_slow_one_is_filled_from_every_start)
{
	for (unsigned int seed = 1; seed <= 6; seed++)
		check_filled(cluster_open(ONE
					  "--haul-gbps 0.01 --haul-rtt-us 2000 --haul-buffer 64k "
					  "--duration 6s --seed %u",
					  seed),
			     0.95, 0.03);
}

Test(links, a_shallow_buffer_is_not_overrun_for_good)
{
	check_filled(cluster_open(ONE LINK_100M "--haul-buffer 32k --duration 6s"), 0.9, 0.03);
}

Test(links, a_policer_is_not_overrun_for_good)
{
	check_filled(cluster_open(ONE "--haul-gbps 1 --haul-police 0.05 --haul-bucket 64k "
				      "--haul-rtt-us 2000 --duration 6s"),
		     0.9, 0.05);
}

Test(links, an_rtt_above_100_ms_causes_no_timeout)
{
	struct mroce_sim *sim = cluster_open(
		ONE "--haul-gbps 0.05 --haul-rtt-us 300000 --haul-buffer 2m --duration 20s");

	cr_assert_eq(check_filled(sim, 0.9, 0.01)->sent.timeouts, 0);
}

Test(links, our_own_bursts_do_not_end_the_start_on_a_long_one)
{
	struct mroce_sim *sim = cluster_open("--draw --seed 1093");

	cluster_run_to(sim, 11000);
	assert_at_least(cluster_run_to(sim, 13000).gbps,
			0.8 * mroce_sim_fabric_haul_gbps(&sim->scenario.fabric));
}

Test(links, the_start_on_a_long_one_stops_at_the_first_queue)
{
	struct mroce_sim *sim = cluster_open(
		ONE "--haul-gbps 0.06 --haul-rtt-us 300000 --haul-buffer 2m --duration 10s");

	cr_assert_eq(check_filled(sim, 0.9, 0.01)->sent.retransmitted, 0);
}

/* A flow that starts late has no RTT from a handshake, like a static QP. */
Test(links, the_first_rtt_of_a_long_one_is_not_cut_short)
{
	struct mroce_sim *sim = cluster_open(
		TWO "--haul-gbps 0.05 --haul-rtt-us 500000 --stagger 1ms --duration 2s");

	cluster_finish(sim);
	assert_at_least(cluster_sender(sim, 1).min_rtt, 500 * MROCE_MS);
}

Test(links, a_passing_heavy_loss_is_soon_forgotten)
{
	for (unsigned int seed = 1; seed <= 4; seed++) {
		struct mroce_sim *sim = cluster_open(
			ONE "--haul-gbps 0.1 --haul-rtt-us 2000 --haul-buffer 256k --duration 20s "
			    "--fault loss=0.5,at=1s,for=1s --seed %u",
			seed);

		cluster_run_to(sim, 7000);
		assert_at_least(cluster_run_to(sim, 8000).gbps, 0.9 * FULL_100M);
	}
}

Test(links, jitter_and_unequal_paths_are_no_queue)
{
	check_filled(cluster_open(ONE LINK_100M "--haul-buffer 512k --haul-jitter-us 10000 "
						"--duration 6s"),
		     0.9, 0.01);
	check_filled(cluster_open(ONE LINK_100M "--haul-buffer 512k --haul-spread-us 10000 "
						"--duration 6s"),
		     0.9, 0.01);
}

Test(links, an_early_mark_does_not_empty_a_long_one)
{
	check_filled(cluster_open("--software --tiers 1 --pattern pairs --gbps 10 --buffer 64m "
				  "--mtu 1024 --hosts 2 " LINK_100M "--haul-buffer 1m "
				  "--haul-kmin 30k --haul-kmax 30k --duration 6s"),
		     0.9, 0.01);
}

Test(links, a_longer_route_is_filled_again)
{
	struct mroce_sim *sim = cluster_open(
		ONE "--haul-gbps 0.1 --haul-rtt-us 2000 --haul-buffer 512k --duration 20s");

	cluster_run_to(sim, 2000);
	lengthen(sim, MROCE_SIM_BORDER, 0, 18 * MROCE_SIM_MS);
	cluster_run_to(sim, 8000);
	assert_at_least(cluster_run_to(sim, 10000).gbps, 0.9 * FULL_100M);
}

Test(links, are_shared_fairly_at_rtts_of_four_to_one)
{
	struct mroce_sim *sim = cluster_open(TWO "--haul-gbps 0.1 --haul-rtt-us 10000 "
						 "--haul-buffer 512k --stagger 1s --duration 10s");

	lengthen(sim, MROCE_SIM_HOST, 1, 30 * MROCE_SIM_MS);
	assert_at_least(check_filled(sim, 0.9, 0.03)->fairness, 0.95);
}

/* Their first windows alone take a minute, twice the time after which a peer is given up. */
Test(links, many_senders_on_a_slow_one_all_survive)
{
	check_filled(cluster_open(SITES "--hosts 64 --haul-gbps 0.001 --haul-rtt-us 10000 "
					"--haul-buffer 16k --duration 600s"),
		     0.8, 0.2);
}

/* A packet of its first window is resent only just before the timeout, and lost again. */
Test(links, a_late_turn_to_be_resent_does_not_end_a_connection)
{
	struct mroce_sim *sim = cluster_open("--draw --seed 939");

	cluster_run_to(sim, 100000);
	for (unsigned int host = 0; host < sim->scenario.senders; host++)
		cr_assert_eq(cluster_sender(sim, host).status, MROCE_OK);
}

Test(links, ten_percent_loss_with_no_queue_is_the_links_own)
{
	for (unsigned int seed = 1; seed <= 3; seed++)
		assert_at_least(
			cluster_finish(cluster_open("--software --tiers 0 --hosts 2 --gbps 10 "
						    "--rtt-us 30 --mtu 8192 --pattern pairs "
						    "--loss 0.1 --duration 300ms --seed %u",
						    seed))
				->gbps,
			8.4);
}

Test(links, a_slow_or_policed_one_is_filled_in_spite_of_its_own_loss)
{
	for (unsigned int seed = 1; seed <= 3; seed++) {
		check_filled(cluster_open(ONE
					  "--haul-gbps 0.01 --haul-rtt-us 2000 --haul-buffer 64k "
					  "--loss 0.1 --duration 15s --seed %u",
					  seed),
			     0.8, 0.25);
		check_filled(cluster_open(ONE
					  "--haul-gbps 1 --haul-police 0.05 --haul-bucket 64k "
					  "--haul-rtt-us 2000 --loss 0.05 --duration 5s --seed %u",
					  seed),
			     0.7, 0.2);
	}
}

/* No one of them can lower the loss, and their queue is shorter than the target delay. */
Test(links, a_crowd_does_not_take_its_own_loss_for_the_links)
{
	static const unsigned int seeds[] = {137, 1703, 1962};

	for (size_t i = 0; i < MROCE_COUNT(seeds); i++)
		check_filled(cluster_open("--draw --seed %u", seeds[i]), 0.8, 0.1);
}

/* One sender that kept even gaps would leave the others no token, and some would be given up. */
Test(links, a_crowd_behind_a_slow_policer_all_survive)
{
	static const unsigned int seeds[] = {521, 1818};

	for (size_t i = 0; i < MROCE_COUNT(seeds); i++)
		check_filled(cluster_open("--draw --seed %u", seeds[i]), 0.8, 0.1);
}

Test(links, thirty_percent_loss_on_a_long_one_is_its_own)
{
	check_filled(cluster_open(ONE LINK_100M "--haul-buffer 256k --loss 0.3 --duration 10s"),
		     0.7, 0.5);
}

/* The fault leaves a small window, which alone would be taken for one of a crowd. */
Test(links, a_passing_fault_casts_no_doubt_on_the_links_own_loss)
{
	static const char *const cases[] = {"--loss 0.03 --fault loss=0.6",
					    "--loss 0.1 --fault loss=0.6",
					    "--loss 0.05 --seed 6 --fault dead"};

	for (size_t i = 0; i < MROCE_COUNT(cases); i++)
		assert_at_least(
			cluster_finish(cluster_open("--software --tiers 0 --hosts 2 --gbps 2 "
						    "--rtt-us 100 --mtu 8192 --pattern pairs "
						    "--duration 2s %s,at=50ms,for=20ms",
						    cases[i]))
				->steady_gbps,
			1.5);
}

Test(links, thirty_percent_loss_is_no_standstill)
{
	assert_at_least(
		cluster_finish(cluster_open(KERNEL_PAIR "--loss 0.3 --duration 30s"))->steady_gbps,
		0.001);
}

/* Most of the window is lost packets, so a cut of the window alone would not slow the sender. */
Test(links, a_lone_sender_does_not_take_its_heavy_overflow_for_the_links_loss)
{
	check_filled(cluster_open(SITES "--hosts 2 --mtu 8192 --gbps 18 --haul-gbps 7 "
					"--haul-rtt-us 620 --haul-buffer 630k --duration 100ms"),
		     0.9, 0.1);
}

Test(links, jitter_is_no_queue_before_the_first_drain_either)
{
	check_filled(cluster_open(SITES
				  "--hosts 2 --mtu 8192 --gbps 40 --haul-gbps 10 "
				  "--haul-rtt-us 4000 --haul-buffer 10m --haul-jitter-us 1900 "
				  "--duration 200ms"),
		     0.8, 0.1);
}

/* The first cases of the sweep, but for those that take more than a moment. */
Test(links, drawn_bottlenecks_are_filled)
{
	for (unsigned int seed = 1, cases = 0; cases < 36; seed++) {
		struct mroce_sim *sim = cluster_open("--draw --seed %u", seed);
		const struct mroce_sim_fabric *fabric = &sim->scenario.fabric;

		if (mroce_sim_bytes_in(sim->end, mroce_sim_fabric_haul_gbps(fabric)) >
		    80000.0 * fabric->mtu)
			continue;
		check_filled(sim, 0.8, 0.1);
		cases++;
	}
}
