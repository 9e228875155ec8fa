/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Connections between FI_EP_RDM endpoints, on virtual time. */
#include "test/conn/scene.h"

#define HALF_OPEN_LIMIT 4096

VIRTUAL_SUITE(mesh);

static unsigned int seen;
static unsigned int losses;

Test(mesh, agrees_on_the_smaller_mtu_and_random_numbers)
{
	struct mroce_qp_info info;

	node_settings()->qp.mtu = 2048;
	node_settings()->qp.rx_flows = 9;
	open_as(&b, MROCE_SERVICE_MESH);
	node_settings()->qp.mtu = 0;
	open_as(&a, MROCE_SERVICE_MESH);
	expect_working(node_link(&a, &b.name), b.links);
	info = link_info(a.links);
	EXPECT(info.peer.mtu == 2048 && link_info(b.links).peer.mtu == 2048);
	EXPECT(info.peer.rx_flows == 9 && info.peer.tx_psn != info.peer.rx_psn);
	EXPECT_HEX(a.links[0].peer_data.bytes, a.links[0].peer_data.length, "6d657368");
}

static bool lose_by_mask(const struct network_packet *packet, const struct mroce_handshake *message)
{
	(void)packet;
	return !message || seen >= 32 || !(losses >> seen++ & 1);
}

/* Each mask names which of the first six handshake packets vanish. */
static void survive_every_loss(void (*scenario)(void))
{
	filter = lose_by_mask;
	for (losses = 0; losses < 64; losses++) {
		seen = 0;
		scenario();
		run_for(20 * MROCE_MS);
		EXPECT(qp_count(&a) == 1 && qp_count(&b) == 1);
		scene_end();
		network_start();
	}
}

static void one_asks(void)
{
	link_send(mesh_dial(), 8);
	AWAIT(a.sent);
	expect_working(a.links, b.links);
}

static void both_ask(void)
{
	mesh_dial();
	expect_working(a.links, node_link(&b, &a.name));
}

static void one_asks_just_after_the_other(void)
{
	mesh_dial();
	run_for(2 * NODE_STEP);
	expect_working(a.links, node_link(&b, &a.name));
}

Test(mesh, one_side_asks_and_its_work_waits_whatever_is_lost)
{
	survive_every_loss(one_asks);
}

Test(mesh, both_ask_at_once_and_get_one_connection_whatever_is_lost)
{
	survive_every_loss(both_ask);
}

Test(mesh, a_half_open_connection_is_adopted_whatever_is_lost)
{
	survive_every_loss(one_asks_just_after_the_other);
}

Test(mesh, connects_to_itself)
{
	open_as(&a, MROCE_SERVICE_MESH);
	expect_working(node_link(&a, &a.name), a.links);
	EXPECT_EQ(qp_count(&a), 1);
	mroce_conn_disconnect(a.links[0].conn);
	AWAIT(a.links[0].ended);
	EXPECT_EQ(a.links[0].status, MROCE_OK);
}

static struct mroce_list recording = {&recording, &recording};

static bool record(const struct network_packet *packet, const struct mroce_handshake *message)
{
	struct network_packet *copy = network_add(&packet->arrival.src, &packet->dst, packet->bytes,
						  packet->arrival.length);

	(void)message;
	mroce_list_remove(&copy->link);
	mroce_list_append(&recording, &copy->link);
	return true;
}

static void replay(void)
{
	filter = NULL;
	EXPECT(!mroce_list_empty(&recording));
	mroce_list_for_each (&recording, packet, struct network_packet, link) {
		network_deliver(packet);
		run_for(3 * MROCE_MS);
	}
}

Test(mesh, duplicates_change_nothing)
{
	filter = record;
	expect_working(mesh_dial(), b.links);
	replay();
	expect_working(a.links, b.links);
	EXPECT(a.received == 2 && b.received == 2 && qp_count(&a) == 1 && qp_count(&b) == 1);
}

Test(mesh, an_old_connections_packets_do_not_harm_the_next)
{
	filter = record;
	expect_working(mesh_dial(), b.links);
	mroce_conn_disconnect(a.links[0].conn);
	AWAIT(a.links[0].ended && b.links[0].ended);
	filter = NULL;
	expect_working(node_link(&a, &b.name), &b.links[1]);
	replay();
	expect_working(&a.links[1], &b.links[1]);
	EXPECT(a.received == 3 && b.received == 3 && qp_count(&a) == 1 && qp_count(&b) == 1);
}

static bool lose_all(const struct network_packet *packet, const struct mroce_handshake *message)
{
	(void)packet;
	(void)message;
	seen++;
	return false;
}

/* b vanishes without a word. */
static void crash_b(void)
{
	node_settings()->port = 3000;
	expect_working(mesh_dial(), b.links);
	filter = lose_all;
	node_close(&b);
	step();
	filter = NULL;
}

Test(mesh, a_peer_that_restarts_on_its_port_replaces_its_old_connection)
{
	crash_b();
	open_as(&b, MROCE_SERVICE_MESH);
	expect_working(node_link(&b, &a.name), &a.links[1]);
	EXPECT_EQ(a.links[0].status, MROCE_PEER_RESTARTED);
}

Test(mesh, a_send_to_a_restarted_peer_fails_and_the_next_connection_works)
{
	crash_b();
	open_as(&b, MROCE_SERVICE_MESH);
	link_send(a.links, 8);
	run_for(50 * MROCE_MS);
	EXPECT(a.failed == 1 && !b.received && a.links[0].status == MROCE_PEER_RESTARTED);
	expect_working(node_link(&a, &b.name), b.links);
}

Test(mesh, a_peer_that_never_answers_is_given_up_at_the_timeout)
{
	filter = lose_all;
	link_send(mesh_dial(), 8);
	run_for(990 * MROCE_MS);
	EXPECT(!a.links[0].ended && seen < 150);
	run_for(250 * MROCE_MS);
	EXPECT(a.links[0].status == MROCE_PEER_UNANSWERED && a.failed == 1);
}

Test(mesh, a_peer_that_starts_late_is_waited_for_despite_icmp_errors)
{
	network.icmp = true;
	node_settings()->port = 3000;
	mesh_dial();
	node_close(&b);
	run_for(500 * MROCE_MS);
	open_as(&b, MROCE_SERVICE_MESH);
	expect_working(a.links, b.links);
}

Test(mesh, a_peer_that_is_not_ready_is_asked_again)
{
	link_send(mesh_dial(), 8);
	b.refusal = -EAGAIN;
	run_for(100 * MROCE_MS);
	EXPECT(!b.link_count && !a.sent && !a.failed);
	b.refusal = 0;
	AWAIT(a.sent);
	expect_working(a.links, b.links);
}

static bool lose_plane_0(const struct network_packet *packet, const struct mroce_handshake *message)
{
	(void)message;
	EXPECT_EQ(packet->dst.ip[14], packet->arrival.src.ip[14]);
	return packet->dst.ip[14] != 0;
}

Test(mesh, connects_around_a_dead_plane_and_learns_planes_that_its_name_lacks)
{
	struct metaroce_addr addr = {{0xfd, [15] = 1}, 0};

	filter = lose_plane_0;
	EXPECT_EQ(node_open(&a, &addr, 16, MROCE_SERVICE_MESH), 0);
	addr.ip[15]++;
	EXPECT_EQ(node_open(&b, &addr, 16, MROCE_SERVICE_MESH), 0);
	expect_working(node_link(&a, &b.name), b.links);
	EXPECT(link_info(a.links).peer.ports == 0xffff && b.name.ip_count == 2);
}

static bool lose_three_paths_of_four(const struct network_packet *packet,
				     const struct mroce_handshake *message)
{
	return !message || packet->arrival.src.udp_port % 4 == 0;
}

Test(mesh, connects_soon_when_three_paths_of_four_are_dead)
{
	uint64_t total = 0;

	node_settings()->qp.timeout = 30 * MROCE_S;
	filter = lose_three_paths_of_four;
	for (uint64_t seed = 0; seed < 32; seed++) {
		uint64_t began = network.now;

		network.random = mroce_hash(seed);
		link_send(mesh_dial(), 8);
		AWAIT(a.sent);
		total += network.now - began;
		scene_end();
		network_start();
	}
	EXPECT_WITHIN(total / 32, 0, 200 * MROCE_MS);
}

static struct mroce_handshake answer;

static bool keep_answer(const struct network_packet *packet, const struct mroce_handshake *message)
{
	if (message && packet->dst.ip[12] != 127) {
		answer = *message;
		seen++;
	}
	return true;
}

Test(mesh, another_version_is_refused_and_its_refusal_understood)
{
	struct mroce_handshake future = stranger_hello(3000);

	filter = keep_answer;
	mesh_dial();
	node_close(&b);
	future.version++;
	forge(&a, &future);
	step();
	EXPECT(answer.kind == MROCE_HANDSHAKE_REJECT && answer.dst_qp == 77 && qp_count(&a) == 1);
	EXPECT_EQ(answer.flags, MROCE_HANDSHAKE_INCOMPATIBLE);
	future.kind = MROCE_HANDSHAKE_REJECT;
	future.dst_qp = mroce_qp_number(mroce_conn_qp(a.links[0].conn));
	forge(&a, &future);
	step();
	EXPECT(a.links[0].status == MROCE_INCOMPATIBLE && seen == 1);
}

Test(mesh, a_passive_endpoint_is_incompatible)
{
	open_as(&a, MROCE_SERVICE_MESH);
	open_as(&b, MROCE_SERVICE_PASSIVE);
	node_link(&a, &b.name);
	AWAIT(a.links[0].ended);
	EXPECT(a.links[0].status == MROCE_INCOMPATIBLE && !b.requests);
}

/* HELLOs to b from that many strangers, none of whom answers, at 100,000 a second. */
static void flood(unsigned int count, uint8_t version)
{
	for (unsigned int i = 1; i <= count; i++) {
		struct mroce_handshake hello = stranger_hello((uint16_t)i);

		hello.version = version;
		forge(&b, &hello);
		if (i % 25 == 0)
			step();
	}
}

Test(mesh, half_open_connections_are_bounded_unreported_and_forgotten)
{
	open_as(&b, MROCE_SERVICE_MESH);
	flood(50000, MROCE_HANDSHAKE_VERSION);
	EXPECT(qp_count(&b) == HALF_OPEN_LIMIT && !b.link_count && b.counters->replies_suppressed);
	run_for(1300 * MROCE_MS);
	EXPECT_EQ(qp_count(&b), 0);
}

Test(mesh, half_open_connections_come_and_speak_at_a_limited_rate)
{
	filter = keep_answer;
	open_as(&b, MROCE_SERVICE_MESH);
	flood(10000, MROCE_HANDSHAKE_VERSION);
	EXPECT_WITHIN(qp_count(&b), 1000, 2100);
	run_for(500 * MROCE_MS);
	EXPECT_WITHIN(seen, 1000, 4000);
}

Test(mesh, half_open_connections_do_not_keep_a_real_peer_out)
{
	node_settings()->qp.timeout = 30 * MROCE_S;
	open_as(&b, MROCE_SERVICE_MESH);
	flood(50000, MROCE_HANDSHAKE_VERSION);
	open_as(&a, MROCE_SERVICE_MESH);
	node_link(&a, &b.name);
	run_for(3 * MROCE_S);
	EXPECT(b.links[0].established && qp_count(&b) == HALF_OPEN_LIMIT);
}

Test(mesh, refusals_come_at_a_limited_rate)
{
	filter = keep_answer;
	open_as(&b, MROCE_SERVICE_MESH);
	flood(10000, MROCE_HANDSHAKE_VERSION + 1);
	EXPECT_WITHIN(seen, 1000, 2100);
	EXPECT(b.counters->drop_control == 10000 && b.counters->replies_suppressed == 10000 - seen);
}
