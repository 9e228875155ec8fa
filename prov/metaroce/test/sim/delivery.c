/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Exactly-once delivery, order and bytes, over a link that misbehaves. */
#include "test/sim/cluster.h"
#include "test/sim/pair.h"

#define LATE (200 * MROCE_SIM_US)
#define HOSTILE                                                                                    \
	{                                                                                          \
		.loss = 0.05, .duplicate = 0.05, .corrupt = 0.02, .reorder = 0.1, .lateness = LATE \
	}

static struct pair pair;

static void close_pair(void)
{
	pair_close(&pair);
}

TestSuite(delivery, .fini = close_pair, .timeout = CLUSTER_TIMEOUT);

static void exchange(const struct pair_attr *attr, unsigned int ops, uint32_t count)
{
	pair_open(&pair, attr);
	streams_run_everywhere(&pair,
			       &(struct stream_attr){.count = count,
						     .ops = ops,
						     .max_size = 6 * pair.network->fabric.mtu});
}

#define OP_TESTS(name, op)                                                                         \
	Test(delivery, name##_on_a_clean_link)                                                     \
	{                                                                                          \
		exchange(&(struct pair_attr){0}, 1U << (op), 100);                                 \
		cr_assert_eq(pair_counters(&pair, 0)->retransmits, 0);                             \
	}                                                                                          \
	Test(delivery, name##_on_a_hostile_link)                                                   \
	{                                                                                          \
		exchange(&(struct pair_attr){.impairments = HOSTILE}, 1U << (op), 200);            \
	}

OP_TESTS(send, STREAM_SEND)
OP_TESTS(send_immediate, STREAM_SEND_IMMEDIATE)
OP_TESTS(write, STREAM_WRITE)
OP_TESTS(write_immediate, STREAM_WRITE_IMMEDIATE)
OP_TESTS(read, STREAM_READ)
OP_TESTS(fetch_add, STREAM_FETCH_ADD)
OP_TESTS(cmp_swap, STREAM_CMP_SWAP)

Test(delivery, every_mtu)
{
	for (uint32_t mtu = MROCE_MTU_MIN; mtu <= MROCE_MTU_MAX; mtu *= 2) {
		if (mtu > MROCE_MTU_MIN)
			pair_close(&pair);
		exchange(&(struct pair_attr){.mtu = mtu, .impairments = HOSTILE}, STREAM_ALL_OPS,
			 150);
	}
}

Test(delivery, many_seeds_planes_and_bursts)
{
	for (uint32_t seed = 0; seed < 24; seed++) {
		if (seed)
			pair_close(&pair);
		exchange(&(struct pair_attr){.seed = seed,
					     .planes = 1 + seed % 3,
					     .psn = (uint32_t)mroce_hash(seed),
					     .software = seed & 1,
					     .shared_receives = seed & 2,
					     .impairments = HOSTILE},
			 STREAM_ALL_OPS, 100);
	}
}

Test(delivery, heavy_loss)
{
	exchange(&(struct pair_attr){.impairments.loss = 0.3}, STREAM_ALL_OPS, 200);
	cr_assert_gt(pair_counters(&pair, 0)->retransmits_sack, 0);
	cr_assert_gt(pair_counters(&pair, 0)->retransmits_timeout, 0);
}

Test(delivery, duplication)
{
	exchange(&(struct pair_attr){.impairments = {.duplicate = 0.5, .lateness = 20 * LATE}},
		 STREAM_ALL_OPS, 200);
	cr_assert_gt(pair_counters(&pair, 1)->drop_duplicate, 500);
}

Test(delivery, reordering)
{
	exchange(&(struct pair_attr){.impairments = {.reorder = 0.5, .lateness = LATE}},
		 STREAM_ALL_OPS, 200);
	cr_assert_gt(pair_counters(&pair, 1)->acks_sent_sack, 0);
}

Test(delivery, corruption)
{
	exchange(&(struct pair_attr){.impairments.corrupt = 0.1}, STREAM_ALL_OPS, 200);
	cr_assert_gt(pair_counters(&pair, 1)->drop_mcrc, 100);
}

Test(delivery, long_messages)
{
	pair_open(&pair, &(struct pair_attr){.impairments = HOSTILE});
	streams_run(&pair,
		    &(struct stream_attr){.count = 24, .ops = STREAM_ALL_OPS, .max_size = 1 << 20},
		    1);
}

Test(delivery, msn_and_csn_wrap_at_the_start)
{
	exchange(&(struct pair_attr){.psn = 0xfff0ffe0, .impairments = HOSTILE}, STREAM_ALL_OPS,
		 200);
}

/* On one flow and one Tag, so that each of the three numbers goes all the way round. */
Test(delivery, fsn_msn_and_csn_go_round)
{
	struct mroce_flow_info flow;

	pair_open(&pair, &(struct pair_attr){.impairments = HOSTILE,
					     .settings = {"flows", "1", "tx_flows", "1"}});
	streams_run(&pair,
		    &(struct stream_attr){.count = 160000, .ops = STREAM_ALL_OPS, .max_size = 64},
		    1);
	mroce_qp_query_flow(pair.ends[0].qp, 0, &flow);
	cr_assert_gt(flow.tx_packets - flow.retransmits, 2 * 65536);
}

Test(delivery, timestamp_wraps)
{
	struct mroce_qp_info info;
	uint64_t wrap = 1ULL << 32;

	exchange(&(struct pair_attr){.epoch = wrap - MROCE_MS, .impairments.loss = 0.01},
		 STREAM_ALL_OPS, 200);
	cr_assert_gt(mroce_sim_nic_now(pair.ends[0].nic) - 10 * MROCE_MS, wrap);
	mroce_qp_query(pair.ends[0].qp, &info);
	cr_assert(info.min_rtt >= 24 * MROCE_US && info.srtt < 100 * MROCE_US);
	cr_assert_eq(pair_counters(&pair, 0)->ack_drop_age, 0);
}

static void receive_late(struct pair_attr attr)
{
	pair_open(&pair, &attr);
	streams_run_everywhere(&pair, &(struct stream_attr){.count = 100,
							    .ops = STREAM_ALL_OPS,
							    .max_size = 5000,
							    .receive_delay = 2 * MROCE_SIM_MS});
	cr_assert_gt(pair_counters(&pair, 1)->brnr_sent, 0);
}

Test(delivery, rnr_on_a_private_queue)
{
	receive_late((struct pair_attr){0});
	cr_assert_gt(pair_counters(&pair, 0)->rnr_cancels_received, 0);
}

Test(delivery, rnr_on_a_shared_queue)
{
	receive_late((struct pair_attr){.shared_receives = true});
}

Test(delivery, rnr_on_a_private_queue_and_a_hostile_link)
{
	receive_late((struct pair_attr){.impairments = HOSTILE});
}

Test(delivery, rnr_on_a_shared_queue_and_a_hostile_link)
{
	receive_late((struct pair_attr){.shared_receives = true, .impairments = HOSTILE});
}

/* Drops the data packets of side 0 with one POSN, or its ACKs, a number of times. */
struct victim {
	bool ack;
	uint16_t posn;
	unsigned int times;
};

static bool drops_victim(void *context, const struct mroce_sim_packet *raw)
{
	struct victim *victim = context;
	struct mroce_packet packet;

	if (!victim->times ||
	    mroce_packet_decode(&packet, raw->bytes, raw->length) != MROCE_DECODED)
		return false;
	if (victim->ack ? packet.opcode != MROCE_ACK
			: raw->control || packet.data.posn != victim->posn)
		return false;
	victim->times--;
	return true;
}

/* One Write of eight packets on one flow. */
static const struct mroce_counters *write_past(struct victim victim, const char *tail_probe)
{
	pair_open(&pair, &(struct pair_attr){.settings = {"flows", "1", "tx_flows", "1",
							  "tail_probe", tail_probe}});
	pair.network->drops = drops_victim;
	pair.network->drops_context = &victim;
	streams_run(
		&pair,
		&(struct stream_attr){
			.count = 1, .ops = 1U << STREAM_WRITE, .min_size = 8192, .max_size = 8192},
		1);
	pair.network->drops = NULL;
	cr_assert_eq(victim.times, 0);
	return pair_counters(&pair, 0);
}

Test(delivery, a_hole_is_resent_once_by_sack)
{
	const struct mroce_counters *counters =
		write_past((struct victim){.posn = 2, .times = 1}, "0");

	cr_assert_eq(counters->retransmits, 1);
	cr_assert_eq(counters->retransmits_sack, 1);
}

Test(delivery, a_lost_retransmission_is_resent)
{
	cr_assert_eq(write_past((struct victim){.posn = 2, .times = 3}, "0")->retransmits, 3);
}

Test(delivery, a_lost_tail_is_probed_before_the_timeout)
{
	const struct mroce_counters *counters =
		write_past((struct victim){.posn = 7, .times = 1}, "400us");

	cr_assert_eq(counters->tail_probes, 1);
	cr_assert_eq(counters->retransmits_timeout, 0);
}

Test(delivery, without_probes_a_lost_tail_waits_for_the_timeout)
{
	const struct mroce_counters *counters =
		write_past((struct victim){.posn = 7, .times = 1}, "0");

	cr_assert_eq(counters->tail_probes, 0);
	cr_assert_eq(counters->retransmits_timeout, 1);
}

static bool drops_all_but_the_last(void *context, const struct mroce_sim_packet *raw)
{
	unsigned int *copies = context;
	struct mroce_packet packet;

	if (raw->control || mroce_packet_decode(&packet, raw->bytes, raw->length) != MROCE_DECODED)
		return false;
	return packet.data.posn < 7 && copies[packet.data.posn]++ < 2;
}

Test(delivery, one_probe_mends_many_lost_retransmissions)
{
	unsigned int copies[7] = {0};

	pair_open(&pair, &(struct pair_attr){.settings = {"flows", "1", "tx_flows", "1"}});
	pair.network->drops = drops_all_but_the_last;
	pair.network->drops_context = copies;
	streams_run(
		&pair,
		&(struct stream_attr){
			.count = 1, .ops = 1U << STREAM_WRITE, .min_size = 8192, .max_size = 8192},
		1);
	cr_assert_eq(pair_counters(&pair, 0)->retransmits, 14);
	cr_assert_eq(pair_counters(&pair, 0)->tail_probes, 1);
}

Test(delivery, lost_acks_deliver_nothing_twice)
{
	write_past((struct victim){.ack = true, .times = 9}, "400us");
	cr_assert_eq(pair_counters(&pair, 1)->rx_data, 8);
	cr_assert_gt(pair_counters(&pair, 1)->drop_duplicate, 0);
}
