/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the operator is told of paths and peers, on virtual time. */
#include "util/log.h"

#include <stdio.h>
#include <stdlib.h>

#include "test/conn/scene.h"

VIRTUAL_SUITE(log);

static char lines[16][512];
static size_t line_count;
static bool path_dead;
static unsigned int dead_planes;

static void keep(enum metaroce_log_level level, const char *text)
{
	(void)level;
	if (line_count < MROCE_COUNT(lines))
		snprintf(lines[line_count], sizeof(lines[0]), "%s", text);
	line_count++;
}

/* One of four paths from a to b. */
static bool lose_a_path(const struct network_packet *packet, const struct mroce_handshake *message)
{
	struct metaroce_addr target = address_of(&b);

	(void)message;
	return !path_dead || memcmp(packet->dst.ip, target.ip, 16) != 0 ||
	       packet->arrival.src.udp_port % 4;
}

static void stream_for(uint64_t time)
{
	for (uint64_t passed = 0; passed < time; passed += NODE_STEP, step()) {
		while (a.posted - a.sent < 64)
			link_send(a.links, 100);
	}
}

/* The line ends with all the source ports that were found dead, in order. */
static void expect_ports(char *line, const char *words)
{
	char *at = strstr(line, words);
	uint64_t count = 0;

	EXPECT(at);
	at += strlen(words);
	for (long last = -1, port; *at; last = port, count++) {
		port = strtol(at, &at, 10);
		EXPECT(port > last && port % 4 == 0);
	}
	EXPECT_EQ(count, a.counters->paths_lost);
}

Test(log, a_dead_path_is_one_line_with_its_source_ports)
{
	filter = lose_a_path;
	mesh_dial();
	mroce_log_set_sink(keep, METAROCE_LOG_WARN);
	path_dead = true;
	stream_for(400 * MROCE_MS);
	run_for(1200 * MROCE_MS);
	EXPECT_EQ(line_count, 1);
	EXPECT_WITHIN(a.counters->paths_lost, 4, 16);
	expect_ports(lines[0], "path lost: it drops data and echoes from source ports");
	path_dead = false;
	stream_for(400 * MROCE_MS);
	run_for(1200 * MROCE_MS);
	EXPECT_EQ(line_count, 2);
	expect_ports(lines[1], "path back: it carries echoes again from source ports");
}

Test(log, giving_up_many_peers_takes_few_lines)
{
	open_as(&a, MROCE_SERVICE_MESH);
	mroce_log_set_sink(keep, METAROCE_LOG_WARN);
	for (uint16_t port = 1; port <= NODE_LINKS; port++) {
		struct mroce_name nobody = stranger_hello(port).offer.name;

		node_link(&a, &nobody);
	}
	AWAIT(!qp_count(&a));
	EXPECT_EQ(line_count, 4);
	EXPECT(strstr(lines[0], "peer 192.0.2.1:") &&
	       strstr(lines[0], "given up: the peer never answered"));
}

static bool lose_planes(const struct network_packet *packet, const struct mroce_handshake *message)
{
	(void)message;
	return !(dead_planes >> packet->dst.ip[14] & 1);
}

Test(log, a_lost_plane_that_is_tried_again_after_a_silence_is_back)
{
	for (uint8_t host = 1; host <= 2; host++) {
		struct metaroce_addr addr = {{[10] = 0xff, 0xff, 10, 0, 0, host}, 0};

		EXPECT_EQ(node_open(host == 1 ? &a : &b, &addr, 2, MROCE_SERVICE_MESH), 0);
	}
	filter = lose_planes;
	expect_working(node_link(&a, &b.name), b.links);
	mroce_log_set_sink(keep, METAROCE_LOG_WARN);
	dead_planes = 2;
	stream_for(300 * MROCE_MS);
	EXPECT(line_count == 1 && strstr(lines[0], "plane lost"));
	dead_planes = 3;
	AWAIT(!link_info(a.links).dead_ports);
	dead_planes = 0;
	stream_for(300 * MROCE_MS);
	EXPECT_EQ(link_info(a.links).usable_ports, 3);
	EXPECT(line_count == 2 && strstr(lines[1], "plane back"));
}
