/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/conn/scene.h"

#include <unistd.h>

struct node a, b, c;
bool (*filter)(const struct network_packet *packet, const struct mroce_handshake *message);

static const struct metaroce_addr stranger = {{[10] = 0xff, 0xff, 192, 0, 2, 1}, 0};

void scene_end(void)
{
	node_close(&a);
	node_close(&b);
	node_close(&c);
	if (network.on)
		network_stop();
}

struct metaroce_addr address_of(const struct node *node)
{
	uint32_t host = ((uint32_t)getpid() % 0x1ffff0 + 0x100000) * 4;

	host += node == &a ? 0 : node == &b ? 1 : 2;
	return (struct metaroce_addr){{[10] = 0xff,
				       0xff,
				       127,
				       (uint8_t)(host >> 16),
				       (uint8_t)(host >> 8),
				       (uint8_t)host},
				      0};
}

void open_as(struct node *node, enum mroce_service_kind kind)
{
	struct metaroce_addr addr = address_of(node);

	EXPECT_EQ(node_open(node, &addr, 1, kind), 0);
}

struct link *mesh_dial(void)
{
	open_as(&a, MROCE_SERVICE_MESH);
	open_as(&b, MROCE_SERVICE_MESH);
	return node_link(&a, &b.name);
}

static bool passes(const struct network_packet *packet)
{
	struct mroce_packet decoded;
	struct mroce_handshake message;
	bool handshake = !mroce_packet_decode(&decoded, packet->bytes, packet->arrival.length) &&
			 decoded.opcode == MROCE_CONTROL &&
			 !mroce_handshake_decode(&message, &decoded);

	return !filter || filter(packet, handshake ? &message : NULL);
}

void step(void)
{
	struct network_packet *packet;

	nodes_step();
	while (network.on && (packet = network_peek(0))) {
		if (passes(packet))
			network_deliver(packet);
		else
			network_drop(packet);
	}
}

void run_for(uint64_t time)
{
	for (uint64_t passed = 0; passed < time; passed += NODE_STEP)
		step();
}

void expect_working(struct link *one, struct link *other)
{
	unsigned int due = one == other ? 4 : 2;
	unsigned int received;
	unsigned int sent;

	AWAIT(one->established && other->established);
	sent = one->node->sent + other->node->sent;
	received = one->node->received + other->node->received;
	EXPECT(one->conn && other->conn);
	link_send(one, 20000);
	link_send(other, 1);
	AWAIT(one->node->sent + other->node->sent == sent + due);
	EXPECT_EQ(one->node->received + other->node->received, received + due);
	EXPECT(one->established == 1 && other->established == 1 && !one->ended && !other->ended);
}

struct mroce_qp_info link_info(const struct link *link)
{
	struct mroce_qp_info info;

	mroce_qp_query(mroce_conn_qp(link->conn), &info);
	return info;
}

size_t qp_count(const struct node *node)
{
	size_t count = 0;

	for (struct mroce_qp *qp = NULL; (qp = mroce_engine_next_qp(node->engine, qp));)
		count++;
	return count;
}

void forge(const struct node *to, const struct mroce_handshake *message)
{
	uint8_t payload[MROCE_HANDSHAKE_MAX];
	uint8_t bytes[MROCE_HEADER_MAX + MROCE_HANDSHAKE_MAX];
	struct mroce_packet packet;
	struct metaroce_addr dst;

	mroce_handshake_encode(message, &packet, payload);
	payload[0] = message->version;
	mroce_name_addr(&to->name, 0, &dst);
	network_deliver(network_add(&stranger, &dst, bytes, mroce_packet_encode(&packet, bytes)));
}

void pose_as_release(const struct network_packet *packet, const struct mroce_handshake *message)
{
	uint8_t payload[MROCE_HANDSHAKE_MAX];
	uint8_t bytes[MROCE_HEADER_MAX + MROCE_HANDSHAKE_MAX];
	struct mroce_handshake old = *message;
	struct mroce_packet encoded;

	old.offer.features = 0;
	mroce_handshake_encode(&old, &encoded, payload);
	network_deliver(network_add(&packet->arrival.src, &packet->dst, bytes,
				    mroce_packet_encode(&encoded, bytes)));
}

struct mroce_handshake stranger_hello(uint16_t udp_port)
{
	struct mroce_handshake hello = {.src_qp = 77,
					.version = MROCE_HANDSHAKE_VERSION,
					.kind = MROCE_HANDSHAKE_HELLO,
					.flags = MROCE_HANDSHAKE_MESH,
					.udp_port = udp_port,
					.offer = {.mtu = 1024, .rx_flows = 8, .addrs.planes = 1}};

	memcpy(hello.offer.addrs.ips[0], stranger.ip, sizeof(stranger.ip));
	mroce_name_build(&hello.offer.name, &hello.offer.addrs, udp_port, 0);
	return hello;
}
