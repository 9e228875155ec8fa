/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passive and connected endpoints, and how connections end, on virtual time. */
#include "test/conn/scene.h"

VIRTUAL_SUITE(passive);
VIRTUAL_SUITE(goodbye);

static unsigned int seen;
static unsigned int losses;

static bool lose_by_mask(const struct network_packet *packet, const struct mroce_handshake *message)
{
	(void)packet;
	(void)message;
	return seen >= 32 || !(losses >> seen++ & 1);
}

/* a asks the passive endpoint c, whose connections b carries. */
static struct link *ask(void)
{
	struct link *link;

	open_as(&a, MROCE_SERVICE_CONNECTED);
	open_as(&b, MROCE_SERVICE_CONNECTED);
	open_as(&c, MROCE_SERVICE_PASSIVE);
	link = node_link(&a, NULL);
	EXPECT_EQ(mroce_conn_connect(link->conn, &c.name, &(struct mroce_private){2, "hi"}), 0);
	AWAIT(c.requests);
	EXPECT_HEX(c.offer.private_data.bytes, c.offer.private_data.length, "6869");
	return link;
}

static void accept_it(void)
{
	struct mroce_private data = {MROCE_PRIVATE_MAX, {[MROCE_PRIVATE_MAX - 1] = 7}};

	EXPECT_EQ(mroce_conn_accept(node_link(&b, NULL)->conn, &c.offer, &data), 0);
}

static void under_every_loss(void (*scenario)(void))
{
	for (losses = 0; losses < 64; losses++) {
		seen = 0;
		filter = lose_by_mask;
		scenario();
		scene_end();
		network_start();
	}
}

static void accepted(void)
{
	ask();
	accept_it();
	expect_working(a.links, b.links);
	EXPECT(c.requests == 1 && a.links[0].peer_data.bytes[MROCE_PRIVATE_MAX - 1] == 7);
}

static void rejected(void)
{
	ask();
	mroce_service_reject(c.service, &c.offer, &(struct mroce_private){2, "no"});
	AWAIT(a.links[0].ended);
	EXPECT(a.links[0].status == MROCE_REJECTED && c.requests == 1);
	EXPECT_HEX(a.links[0].peer_data.bytes, a.links[0].peer_data.length, "6e6f");
}

Test(passive, accepts_with_private_data_whatever_is_lost)
{
	under_every_loss(accepted);
}

Test(passive, rejects_with_private_data_whatever_is_lost)
{
	under_every_loss(rejected);
}

Test(passive, may_take_longer_than_the_timeout_to_decide)
{
	ask();
	run_for(2 * MROCE_S);
	EXPECT_EQ(c.requests, 1);
	accept_it();
	expect_working(a.links, b.links);
}

Test(passive, hears_again_of_a_request_that_found_its_backlog_full)
{
	open_as(&a, MROCE_SERVICE_CONNECTED);
	open_as(&c, MROCE_SERVICE_PASSIVE);
	c.refusal = -EAGAIN;
	EXPECT_EQ(mroce_conn_connect(node_link(&a, NULL)->conn, &c.name, NULL), 0);
	AWAIT(c.requests == 3);
	c.refusal = 0;
	run_for(100 * MROCE_MS);
	EXPECT_EQ(c.requests, 4);
}

Test(passive, accepting_a_peer_that_gave_up_ends_the_connection)
{
	link_close(ask());
	accept_it();
	run_for(10 * MROCE_MS);
	EXPECT(b.links[0].ended && !b.links[0].established);
}

Test(passive, remembers_a_bounded_number_of_requests)
{
	struct mroce_handshake hello = stranger_hello(3000);

	open_as(&c, MROCE_SERVICE_PASSIVE);
	hello.flags = 0;
	for (hello.src_qp = 1; hello.src_qp <= 10000; hello.src_qp++)
		forge(&c, &hello);
	run_for(10 * MROCE_MS);
	EXPECT(c.requests == 8192 && c.counters->replies_suppressed == 10000 - 8192);
	run_for(2100 * MROCE_MS);
	forge(&c, &hello);
	step();
	EXPECT_EQ(c.requests, 8193);
}

Test(passive, a_connected_service_takes_no_request)
{
	open_as(&a, MROCE_SERVICE_CONNECTED);
	open_as(&b, MROCE_SERVICE_CONNECTED);
	EXPECT_EQ(mroce_conn_connect(node_link(&a, NULL)->conn, &b.name, NULL), 0);
	AWAIT(a.links[0].ended);
	EXPECT_EQ(a.links[0].status, MROCE_REJECTED);
}

Test(passive, bad_arguments_are_refused)
{
	struct mroce_name name = {0};
	struct mroce_conn *conn;

	open_as(&a, MROCE_SERVICE_CONNECTED);
	conn = node_link(&a, NULL)->conn;
	EXPECT_EQ(mroce_conn_connect(conn, &name, NULL), -EINVAL);
	mroce_name_init(&name, &(struct metaroce_addr){{0xfd, [15] = 1}, 2766});
	EXPECT_EQ(mroce_conn_connect(conn, &name, NULL), -EAFNOSUPPORT);
	EXPECT_EQ(mroce_conn_connect(conn, &a.name, &(struct mroce_private){.length = 321}),
		  -EINVAL);
}

/* Both have a message under way when the losses and the leaving begin. */
static void leave(bool both)
{
	filter = NULL;
	expect_working(mesh_dial(), b.links);
	filter = lose_by_mask;
	link_send(a.links, 9000);
	link_send(b.links, 9000);
	nodes_step();
	mroce_conn_disconnect(a.links[0].conn);
	if (both)
		mroce_conn_disconnect(b.links[0].conn);
	run_for(100 * MROCE_MS);
	EXPECT(a.links[0].ended == 1 && b.links[0].ended == 1 && a.links[0].status == MROCE_OK);
	EXPECT_EQ(b.links[0].status, both ? MROCE_OK : MROCE_PEER_CLOSED);
	EXPECT(a.sent == 2 && b.sent == 2 && a.received == 2 && b.received == 2);
}

static void one_leaves(void)
{
	leave(false);
}

static void both_leave(void)
{
	leave(true);
}

Test(goodbye, finishes_both_sides_messages_whatever_is_lost)
{
	under_every_loss(one_leaves);
}

Test(goodbye, from_both_sides_at_once_whatever_is_lost)
{
	under_every_loss(both_leave);
}

static bool lose_all(const struct network_packet *packet, const struct mroce_handshake *message)
{
	(void)packet;
	(void)message;
	return false;
}

Test(goodbye, waits_for_a_dead_peer_no_longer_than_linger)
{
	node_settings()->linger = 200 * MROCE_MS;
	expect_working(mesh_dial(), b.links);
	filter = lose_all;
	link_send(a.links, 8);
	step();
	mroce_conn_disconnect(a.links[0].conn);
	run_for(190 * MROCE_MS);
	EXPECT(!a.links[0].ended);
	run_for(20 * MROCE_MS);
	EXPECT(a.links[0].ended && a.failed == 1);
}

Test(goodbye, a_close_without_one_still_tells_the_peer)
{
	expect_working(mesh_dial(), b.links);
	link_close(a.links);
	run_for(MROCE_MS);
	EXPECT(b.links[0].status == MROCE_PEER_CLOSED && !a.links[0].ended);
}

Test(goodbye, is_not_taken_from_a_stranger)
{
	struct mroce_handshake bye = stranger_hello(3000);

	expect_working(mesh_dial(), b.links);
	bye.kind = MROCE_HANDSHAKE_BYE;
	bye.flags = MROCE_HANDSHAKE_ABORT;
	bye.dst_qp = mroce_qp_number(mroce_conn_qp(a.links[0].conn));
	forge(&a, &bye);
	expect_working(a.links, b.links);
}
