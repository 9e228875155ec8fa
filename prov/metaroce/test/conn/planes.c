/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Planes that join a device late or change their address, on virtual time. */
#include "test/conn/scene.h"

VIRTUAL_SUITE(planes);

static unsigned int news_to_lose;
static unsigned int news;
static bool released;

static bool pass(const struct network_packet *packet, const struct mroce_handshake *message)
{
	/* Nothing is ever sent to a plane's missing address. */
	EXPECT_EQ(packet->dst.ip[12], 10);
	if (message && message->kind >= MROCE_HANDSHAKE_PLANES)
		return ++news > news_to_lose;
	if (message && released)
		pose_as_release(packet, message);
	return !message || !released;
}

static void open_without(struct node *node, uint16_t absent)
{
	struct metaroce_addr addr = {{[10] = 0xff, 0xff, 10, 0, 0, node == &a ? 1 : 2}, 0};

	filter = pass;
	node_absent_planes = absent;
	EXPECT_EQ(node_open(node, &addr, 3, MROCE_SERVICE_MESH), 0);
}

static void give_address(struct node *node, uint8_t plane, uint8_t host)
{
	host_set_plane(node->host, plane, (uint8_t[16]){[10] = 0xff, 0xff, 10, 0, plane, host});
}

/* The planes on which a node receives a good part of some messages. */
static unsigned int planes_used(struct link *from, struct node *to)
{
	struct mroce_counters before = *to->counters;
	unsigned int used = 0;

	for (int i = 0; i < 100; i++)
		link_send(from, 65536);
	AWAIT(from->node->sent == from->node->posted);
	for (unsigned int port = 0; port < 3; port++)
		used |= (to->counters->ports[port].rx_bytes > before.ports[port].rx_bytes + 500000)
			<< port;
	return used;
}

static void expect_planes(unsigned int planes)
{
	run_for(500 * MROCE_MS);
	EXPECT_EQ(planes_used(a.links, &b), planes);
	EXPECT_EQ(planes_used(b.links, &a), planes);
}

Test(planes, any_plane_of_either_side_joins_whatever_news_is_lost)
{
	for (unsigned int run = 0; run < 12; run++) {
		uint8_t plane = run % 3;
		bool dialer = run / 3 % 2;

		news = 0;
		news_to_lose = run / 6 * 4;
		open_without(&a, (uint16_t)(dialer << plane));
		open_without(&b, (uint16_t)(!dialer << plane));
		expect_working(node_link(&a, &b.name), b.links);
		expect_planes(7 & ~(1U << plane));
		give_address(dialer ? &a : &b, plane, dialer ? 1 : 2);
		expect_planes(7);
		EXPECT_EQ(news, news_to_lose + 2);
		scene_end();
		network_start();
	}
}

Test(planes, one_that_joins_during_the_handshake_is_announced_after_it)
{
	open_without(&a, 4);
	open_without(&b, 4);
	node_link(&a, &b.name);
	step();
	step();
	give_address(&b, 2, 2);
	give_address(&a, 2, 1);
	expect_working(a.links, b.links);
	expect_planes(7);
}

Test(planes, the_first_may_change_its_address_and_the_name_still_works)
{
	open_without(&a, 0);
	open_without(&b, 0);
	expect_working(node_link(&a, &b.name), b.links);
	give_address(&b, 0, 77);
	expect_planes(7);
	mroce_conn_disconnect(a.links[0].conn);
	AWAIT(a.links[0].ended && b.links[0].ended);
	expect_working(node_link(&a, &b.name), &b.links[1]);
	EXPECT_EQ(planes_used(&a.links[1], &b), 7);
}

/* Gives both nodes one address on plane 1. Returns b's name with it. */
static struct mroce_name share_an_address(void)
{
	struct mroce_name name;

	open_without(&a, 0);
	node_settings()->port = network.one_machine ? 3000 : 0;
	open_without(&b, 0);
	give_address(&a, 1, 99);
	give_address(&b, 1, 99);
	mroce_name_build(&name, &b.host->planes.addrs, mroce_name_port(&b.name),
			 mroce_name_id(&b.name));
	return name;
}

Test(planes, an_address_that_both_hosts_have_is_left_out)
{
	struct mroce_name name = share_an_address();

	expect_working(node_link(&a, &name), b.links);
	EXPECT(link_info(a.links).peer.ports == 5 && link_info(b.links).peer.ports == 5);
	expect_planes(5);
}

Test(planes, processes_of_one_machine_may_have_only_some_planes_in_common)
{
	network.one_machine = true;
	share_an_address();
	expect_working(node_link(&b, &a.name), a.links);
	EXPECT(link_info(a.links).peer.ports == 7 && link_info(b.links).peer.ports == 7);
}

static bool has_new_address(const struct network_packet *packet,
			    const struct mroce_handshake *message)
{
	(void)message;
	return packet->dst.ip[15] == 9 && packet->arrival.src.ip[15] == 9;
}

Test(planes, processes_of_one_machine_follow_their_only_address_one_after_the_other)
{
	struct metaroce_addr addr = {{[10] = 0xff, 0xff, 10, 0, 0, 1}, 0};

	EXPECT_EQ(node_open(&a, &addr, 1, MROCE_SERVICE_MESH), 0);
	EXPECT_EQ(node_open(&b, &addr, 1, MROCE_SERVICE_MESH), 0);
	expect_working(node_link(&a, &b.name), b.links);
	network.icmp = true;
	filter = has_new_address;
	give_address(&a, 0, 9);
	link_send(a.links, 8);
	run_for(100 * MROCE_MS);
	give_address(&b, 0, 9);
	AWAIT(a.sent == a.posted);
	expect_working(a.links, b.links);
}

Test(planes, a_released_peer_is_told_only_of_those_that_it_can_place)
{
	released = true;
	node_settings()->port = 3000;
	open_without(&a, 0);
	open_without(&b, 2);
	expect_working(node_link(&a, &b.name), b.links);
	give_address(&b, 1, 2);
	run_for(500 * MROCE_MS);
	EXPECT(planes_used(a.links, &b) == 1 && planes_used(b.links, &a) == 7 && !news);
}
