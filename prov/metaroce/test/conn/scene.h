/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Three nodes, on the virtual network or on loopback, and ways to wait for them. */
#ifndef MROCE_TEST_SCENE_H
#define MROCE_TEST_SCENE_H

#include <errno.h>
#include <string.h>

#include "test/conn/node.h"
#include "test/util/expect.h"

#define VIRTUAL_SUITE(name) TestSuite(name, .init = network_start, .fini = scene_end)

extern struct node a, b, c;
/* Says whether a packet gets through; NULL passes all. message is NULL unless it is a handshake. */
extern bool (*filter)(const struct network_packet *packet, const struct mroce_handshake *message);

void scene_end(void);
/* An address in 127/8 that no other process of this test has. */
struct metaroce_addr address_of(const struct node *node);
void open_as(struct node *node, enum mroce_service_kind kind);
/* Opens a and b as meshes, and has a ask for a connection. */
struct link *mesh_dial(void);
void step(void);
void run_for(uint64_t time);
/* Waits 10 s at least. */
#define AWAIT(condition)                                                                           \
	for (uint64_t waited = 0; !(condition); waited += NODE_STEP, step())                       \
	EXPECT(waited < 10 * MROCE_S || (condition))
/* Both were established once, and carry a message each way. */
void expect_working(struct link *one, struct link *other);
struct mroce_qp_info link_info(const struct link *link);
size_t qp_count(const struct node *node);
/* Sends a handshake message to a node, from an address where nothing listens. */
void forge(const struct node *to, const struct mroce_handshake *message);
/* Delivers a handshake message with all cut off that release 0.1.0 neither writes nor reads. */
void pose_as_release(const struct network_packet *packet, const struct mroce_handshake *message);
/* A good HELLO of a mesh at that address. */
struct mroce_handshake stranger_hello(uint16_t udp_port);

#endif
