/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The notices by which the two ends of a QP tell each other of drained ports. */
#include "test/engine/qp/peer.h"

RIG_SUITE(drain);

static unsigned int strandings;

static void on_stranded(void *context, struct mroce_qp *qp)
{
	(void)context;
	(void)qp;
	strandings++;
}

static void start_two_planes(bool negotiated)
{
	planes(2);
	rig.attr.stranded = on_stranded;
	rig.peer.features = negotiated ? MROCE_FEATURES_IMPLIED : 0;
	start();
}

static void peer_notice(uint8_t serial, uint8_t drained, uint16_t active_ports)
{
	uint8_t payload[MROCE_ECHO_RETURN_SIZE + 8] = {[MROCE_ECHO_RETURN_SIZE + 5] = serial,
						       [MROCE_ECHO_RETURN_SIZE + 7] = drained};
	struct mroce_packet request = echo_request();

	mroce_echo_write_return(payload, MROCE_UDP_PORT);
	request.payload = payload;
	request.payload_length = sizeof(payload);
	request.control.active_ports = active_ports;
	exchange(request);
}

TEST_BOTH(drain, the_notice_is_repeated_until_its_receipt_comes)
{
	start_two_planes(true);
	mroce_engine_set_drained(rig.engine, 0, true, rig.now);
	EXPECT(collect() == 1 && rig.out[0].route.port == 1);
	await_output();
	EXPECT_EQ(OUT(0).control.type, MROCE_ECHO_REQUEST);
	exchange(echo_response(&OUT(0), MROCE_ECHO_OK));
	EXPECT_EQ(advance(60 * MROCE_S), 0);
}

TEST_BOTH(drain, a_static_peer_gets_no_notice)
{
	start_two_planes(false);
	mroce_engine_set_drained(rig.engine, 0, true, rig.now);
	EXPECT_EQ(advance(MROCE_S), 0);
}

TEST_BOTH(drain, the_peers_drained_port_is_unused_but_not_dead_and_its_broken_one_is_dead)
{
	start_two_planes(true);
	peer_notice(1, 2, 1);
	EXPECT(qp_info().usable_ports == 1 && qp_info().drained_ports == 2);
	EXPECT_EQ(qp_info().dead_ports, 0);
	peer_notice(2, 0, 1);
	EXPECT(qp_info().dead_ports == 2 && !qp_info().drained_ports);
}

TEST_BOTH(drain, a_notice_that_was_overtaken_changes_nothing)
{
	start_two_planes(true);
	peer_notice(1, 2, 1);
	peer_notice(2, 0, 3);
	peer_notice(1, 2, 1);
	EXPECT(qp_info().usable_ports == 3 && !qp_info().drained_ports);
}

TEST_BOTH(drain, a_qp_that_is_left_no_port_is_reported_once)
{
	start_two_planes(true);
	mroce_engine_set_drained(rig.engine, 0, true, rig.now);
	EXPECT_EQ(strandings, 0);
	peer_notice(1, 2, 1);
	peer_notice(2, 2, 1);
	EXPECT(strandings == 1 && !qp_info().ports_left);
	peer_notice(3, 0, 3);
	mroce_engine_set_link(rig.engine, 1, false, rig.now);
	EXPECT_EQ(strandings, 2);
}
