/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Control packets and echo (§8.7), and the use of echoes to tell a dead peer from a slow one. */
#include "test/engine/qp/peer.h"

RIG_SUITE(echo);
RIG_SUITE(liveness);

static const struct mroce_control *ping(struct mroce_packet request)
{
	EXPECT_EQ(exchange(request), 1);
	EXPECT(OUT(0).opcode == MROCE_CONTROL && OUT(0).control.type == MROCE_ECHO_RESPONSE);
	EXPECT(OUT(0).dst_qp == request.src_qp && OUT(0).src_qp == request.dst_qp);
	EXPECT(OUT(0).flow_id == request.flow_id && OUT(0).control.tag == request.control.tag);
	EXPECT(OUT(0).control.id == 77 && OUT(0).control.timestamp == 0x12345678);
	return &OUT(0).control;
}

TEST_BOTH(echo, returns_the_payload_with_our_own_flows_and_ports)
{
	struct mroce_packet request = echo_request();

	planes(3);
	set("rx_flows", "40");
	start();
	request.flow_id = 39;
	request.control.tag = 1;
	request.payload = pattern(0);
	request.payload_length = MROCE_PAYLOAD_MAX;
	EXPECT_EQ(ping(request)->error, MROCE_ECHO_OK);
	EXPECT(OUT(0).control.flow_count == 40 && OUT(0).control.active_ports == 7);
	EXPECT_EQ(OUT(0).payload_length, MROCE_PAYLOAD_MAX);
	EXPECT_HOLDS(OUT(0).payload, MROCE_PAYLOAD_MAX, 0);
	EXPECT_COUNT(echoes_answered, 1);
}

TEST_BOTH(echo, reports_an_unknown_qp_tag_or_flow_and_a_wrong_source)
{
	struct mroce_packet requests[] = {echo_request(), echo_request(), echo_request()};

	start();
	requests[0].dst_qp++;
	requests[1].control.tag = 2;
	requests[2].flow_id = 1024;
	EXPECT_EQ(ping(requests[0])->error, MROCE_ECHO_UNKNOWN_QP);
	EXPECT_EQ(ping(requests[1])->error, MROCE_ECHO_UNKNOWN_TAG);
	EXPECT_EQ(ping(requests[2])->error, MROCE_ECHO_UNKNOWN_FLOW);
	rig.arrival.src.ip[15]++;
	EXPECT_EQ(ping(echo_request())->error, MROCE_ECHO_WRONG_SOURCE);
}

TEST_BOTH(echo, finds_no_address_of_the_device_a_wrong_destination)
{
	planes(2);
	rig.peer.ports = 1;
	start();
	rig.arrival.port = 1;
	EXPECT_EQ(ping(echo_request())->error, MROCE_ECHO_OK);
}

TEST_BOTH(echo, is_answered_at_the_port_that_it_names)
{
	struct mroce_packet request = echo_request();
	uint8_t payload[MROCE_ECHO_RETURN_SIZE];

	start();
	ping(request);
	EXPECT_EQ(rig.out[0].route.dst.udp_port, MROCE_UDP_PORT);
	mroce_echo_write_return(payload, 3000);
	request.payload = payload;
	request.payload_length = sizeof(payload);
	ping(request);
	EXPECT_EQ(rig.out[0].route.dst.udp_port, 3000);
}

TEST_BOTH(echo, responses_and_unknown_types_draw_nothing)
{
	struct mroce_packet packet = echo_request();

	start();
	for (packet.control.type = 1; packet.control.type < 3; packet.control.type++)
		EXPECT_EQ(exchange(packet), 0);
	EXPECT_COUNT(drop_control, 2);
}

static void start_negotiated(void)
{
	rig.peer.features = MROCE_FEATURES_IMPLIED;
	set("timeout", "1s");
	start();
}

/* Answers the echo request in rig.out. */
static void answer_echo(enum mroce_echo_error error)
{
	inject(echo_response(&find(MROCE_CONTROL)->packet, error));
}

TEST_BOTH(echo, ours_concern_flow_0_and_give_our_flow_count)
{
	set("tx_flows", "12");
	start_negotiated();
	mroce_qp_confirm(rig.qp);
	EXPECT(collect() == 1 && OUT(0).control.type == MROCE_ECHO_REQUEST && !OUT(0).flow_id);
	EXPECT(!OUT(0).control.error && OUT(0).control.flow_count == 12);
	EXPECT_EQ(mroce_echo_read_return(&OUT(0)), MROCE_UDP_PORT);
	EXPECT_COUNT(echoes_sent, 1);
}

TEST_BOTH(liveness, a_watched_peer_lives_while_it_answers_echoes)
{
	start_negotiated();
	mroce_qp_watch(rig.qp, true);
	for (uint64_t end = rig.now + 3 * MROCE_S; rig.now < end; answer_echo(MROCE_ECHO_OK))
		await_output();
	advance(900 * MROCE_MS);
	EXPECT_EQ(qp_info().status, MROCE_OK);
	advance(300 * MROCE_MS);
	EXPECT_EQ(qp_info().status, MROCE_PEER_SILENT);
}

TEST_BOTH(liveness, an_idle_qp_sends_nothing_and_never_fails)
{
	start_negotiated();
	exchange(small_write(0));
	EXPECT_EQ(advance(100 * MROCE_S), 0);
	EXPECT_EQ(mroce_engine_deadline(rig.engine), MROCE_NEVER);
}

TEST_BOTH(liveness, repeated_hrnrs_and_an_unknown_qp_mean_a_restart)
{
	start_negotiated();
	POST(MROCE_OP_SEND, .length = 8);
	for (int i = 0; i < 2; i++) {
		await_output();
		exchange(nak_of(&OUT(0), HRNR));
	}
	answer_echo(MROCE_ECHO_UNKNOWN_QP);
	EXPECT_DONE(&rig.work[0], MROCE_PEER_RESTARTED);
}

/* ICMP says that nobody listens, about the first packet in rig.out. */
static void icmp_error(void)
{
	struct metaroce_bounce error = {.dst = rig.out[0].route.dst,
					.error = ECONNREFUSED,
					.quoted_length = sizeof(error.quoted)};

	memcpy(error.quoted, rig.out[0].bytes, sizeof(error.quoted));
	rig.now += RTT;
	mroce_engine_icmp_error(rig.engine, &error, rig.now);
	collect();
}

TEST_BOTH(liveness, an_icmp_error_counts_once_an_echo_confirms_it)
{
	start_negotiated();
	POST(MROCE_OP_SEND, .length = 8);
	collect();
	icmp_error();
	EXPECT(!rig.completions && OUT(0).opcode == MROCE_CONTROL);
	icmp_error();
	EXPECT_DONE(&rig.work[0], MROCE_PEER_EXITED);
}

TEST_BOTH(liveness, a_path_that_carries_only_small_packets_is_named)
{
	start_negotiated();
	POST(MROCE_OP_WRITE, .length = MTU);
	while (!rig.completions) {
		advance(10 * MROCE_MS);
		if (count_of(MROCE_CONTROL))
			answer_echo(MROCE_ECHO_OK);
	}
	EXPECT_DONE(&rig.work[0], MROCE_PATH_MTU);
}
