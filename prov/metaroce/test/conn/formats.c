/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The bytes that other releases must be able to read: an endpoint's name, and the handshake. */
#include "test/conn/scene.h"

#define ZEROES_16 "00000000 00000000 00000000 00000000 "
#define HELLO                                                                                      \
	"01010300 0acf0000 e1e2e3e4 b1b2b3b4 00001000 20000400 04020003 0a000001 0a000101 616263"

static const struct metaroce_addr v4 = {{[10] = 0xff, 0xff, 10, 0, 0, 1}, 2767};
static const struct metaroce_addr v6 = {{0xfd, [15] = 1}, 2766};

Test(name, holds_its_planes_in_56_bytes)
{
	struct mroce_name name;

	mroce_name_init(&name, &v4);
	mroce_name_add(&name, (uint8_t[16]){[10] = 0xff, 0xff, 10, 0, 1, 1});
	EXPECT_HEX(&name, sizeof(name),
		   "6d010402 0acf0000 0a000001 0a000101 00000000 00000000" ZEROES_16 ZEROES_16);
	mroce_name_init(&name, &v6);
	EXPECT_HEX(&name, sizeof(name),
		   "6d010601 0ace0000 fd000000 00000000 00000000 00000001" ZEROES_16 ZEROES_16);
}

Test(name, keeps_the_first_twelve_or_three_addresses)
{
	struct mroce_name four;
	struct mroce_name six;

	mroce_name_init(&four, &v4);
	mroce_name_init(&six, &v6);
	for (int i = 0; i < 15; i++) {
		mroce_name_add(&four, v4.ip);
		mroce_name_add(&six, v6.ip);
	}
	EXPECT(four.ip_count == 12 && mroce_name_valid(&four));
	EXPECT(six.ip_count == 3 && mroce_name_valid(&six));
}

Test(name, is_identified_by_its_first_address_and_port)
{
	char text[MROCE_ADDR_TEXT_SIZE];
	struct mroce_name one;
	struct mroce_name other;

	mroce_name_init(&one, &v6);
	other = one;
	mroce_name_add(&other, v6.ip);
	EXPECT(mroce_name_equal(&one, &other) && mroce_name_hash(&one) == mroce_name_hash(&other));
	other.udp_port[1]++;
	EXPECT(!mroce_name_equal(&one, &other));
	EXPECT_TEXT(mroce_name_text(&other, text), "[fd00::1]:2767");
}

/* Planes 1 and 3 of four. */
static const struct mroce_plane_addrs two_of_four = {
	0xa, {[1] = {[10] = 0xff, 0xff, 10, 0, 1, 1}, [3] = {[10] = 0xff, 0xff, 10, 0, 3, 1}}};
#define ID 0xd1d2d3d4d5d6d7d8
#define NAME "6d010402 0acf000a 0a000101 0a000301" ZEROES_16 ZEROES_16 "d1d2d3d4 d5d6d7d8 "

Test(name, holds_its_id_and_the_numbers_of_its_planes)
{
	struct mroce_plane_addrs addrs = {0};
	struct mroce_name name;

	mroce_name_build(&name, &two_of_four, 2767, ID);
	EXPECT_HEX(&name, sizeof(name), NAME);
	EXPECT(mroce_name_valid(&name) && mroce_name_id(&name) == ID);
	mroce_name_addrs(&name, &addrs);
	EXPECT(!memcmp(&addrs, &two_of_four, sizeof(addrs)));
	name.planes[1] = 0xb;
	EXPECT(!mroce_name_valid(&name));
}

Test(name, that_is_full_of_addresses_has_no_id_and_can_take_one)
{
	struct mroce_name name;

	mroce_name_init(&name, &v4);
	for (int i = 0; i < 11; i++)
		mroce_name_add(&name, v4.ip);
	EXPECT_EQ(mroce_name_id(&name), 0);
	mroce_name_set_id(&name, ID);
	EXPECT(mroce_name_valid(&name) && mroce_name_id(&name) == ID && name.ip_count == 10);
}

Test(name, without_an_id_covers_any_endpoint_at_its_location)
{
	struct mroce_name any;
	struct mroce_name one;
	struct mroce_name other;

	mroce_name_init(&any, &v6);
	one = other = any;
	mroce_name_set_id(&one, 1);
	mroce_name_set_id(&other, 2);
	EXPECT(mroce_name_covers(&any, &one) && mroce_name_covers(&one, &one));
	EXPECT(!mroce_name_covers(&one, &any) && !mroce_name_covers(&one, &other));
	EXPECT(!mroce_name_equal(&any, &one) && mroce_name_hash(&any) == mroce_name_hash(&one));
}

Test(name, from_outside_is_checked)
{
	static const uint8_t edits[][2] = {{0, 2}, {1, 2}, {2, 5}, {3, 0}, {3, 4}};

	for (size_t i = 0; i < MROCE_COUNT(edits); i++) {
		struct mroce_name name;

		mroce_name_init(&name, &v6);
		((uint8_t *)&name)[edits[i][0]] = edits[i][1];
		EXPECT(!mroce_name_valid(&name));
	}
}

static uint8_t payload[1024];
static struct mroce_handshake message;

static int decode(size_t length)
{
	return mroce_handshake_decode(&message,
				      &(struct mroce_packet){.opcode = MROCE_CONTROL,
							     .src_qp = 7,
							     .control.type = 0x4d52,
							     .payload = payload,
							     .payload_length = (uint32_t)length});
}

Test(handshake_bytes, of_a_hello_without_features)
{
	struct mroce_handshake hello = {.dst_qp = 0x11121314,
					.src_qp = 0x21222324,
					.timestamp = 0xa1a2a3a4,
					.kind = MROCE_HANDSHAKE_HELLO,
					.flags = MROCE_HANDSHAKE_MESH | MROCE_HANDSHAKE_ESTABLISHED,
					.udp_port = 2767,
					.echo = 0xe1e2e3e4,
					.offer = {.psn = 0xb1b2b3b4,
						  .mtu = 8192,
						  .rx_flows = 1024,
						  .rx_buffer_bytes = 4 << 20,
						  .addrs = {3,
							    {{[10] = 0xff, 0xff, 10, 0, 0, 1},
							     {[10] = 0xff, 0xff, 10, 0, 1, 1}}},
						  .private_data = {3, "abc"}}};
	struct mroce_packet packet;
	uint8_t bytes[MROCE_HANDSHAKE_MAX];

	mroce_name_build(&hello.offer.name, &hello.offer.addrs, hello.udp_port, 0);
	mroce_handshake_encode(&hello, &packet, payload);
	EXPECT_HEX(bytes, mroce_packet_encode(&packet, bytes) - MROCE_MCRC_SIZE,
		   "df000000 11121314 21222324 4d520000 a1a2a3a4" HELLO "00");
	EXPECT_EQ(decode(packet.payload_length), 0);
	EXPECT_HEX(&message.offer.name, 16, "6d010402 0acf0000 0a000001 0a000101");
	mroce_handshake_encode(&message, &packet, bytes);
	EXPECT_HEX(bytes, packet.payload_length, HELLO);
}

#define EXTENDED                                                                                   \
	"01010000 0acf0000 00000000 00000000 00000000 04000001 04010000 0a000101 "                 \
	"0000000f c1c2c3c4 c5c6c7c8 " NAME "00050006 000a0000 0a000101 0a000301"

Test(handshake_bytes, of_a_hello_whose_first_plane_is_absent)
{
	struct mroce_handshake hello = {
		.kind = MROCE_HANDSHAKE_HELLO,
		.udp_port = 2767,
		.wanted_id = 0xc1c2c3c4c5c6c7c8,
		.acked_revision = 6,
		.offer = {.features = MROCE_FEATURE_IDS | MROCE_FEATURE_FRAGMENTS |
				      MROCE_FEATURE_PLANES | MROCE_FEATURE_UNREQUESTED_ACKS,
			  .mtu = 1024,
			  .rx_flows = 1,
			  .addrs = two_of_four,
			  .revision = 5}};
	struct mroce_packet packet;
	uint8_t bytes[MROCE_HANDSHAKE_MAX];

	mroce_name_build(&hello.offer.name, &two_of_four, 2767, ID);
	mroce_handshake_encode(&hello, &packet, payload);
	EXPECT_HEX(payload, packet.payload_length, EXTENDED);
	EXPECT_EQ(decode(packet.payload_length), 0);
	mroce_handshake_encode(&message, &packet, bytes);
	EXPECT_HEX(bytes, packet.payload_length, EXTENDED);
}

Test(handshake_bytes, of_the_extension_are_checked)
{
	/* The name's version, port and first address; no planes; more planes than addresses. */
	static const uint8_t edits[][2] = {{45, 2}, {49, 0}, {55, 2}, {105, 0}, {105, 0xb}};

	for (size_t i = 0; i < MROCE_COUNT(edits); i++) {
		size_t length = from_hex(payload, EXTENDED);

		payload[edits[i][0]] = edits[i][1];
		EXPECT_EQ(decode(length), -EBADMSG);
	}
}

#define EXACT                                                                                      \
	"01010000 0acf0000 00000000 00000000 00000000 04000001 04010000 0a000101 "                 \
	"00000010 00000000 00000000 " NAME "00000000 000a0588 0a000101 0a000301"

Test(handshake_bytes, of_a_hello_with_an_exact_mtu)
{
	struct mroce_handshake hello = {.kind = MROCE_HANDSHAKE_HELLO,
					.udp_port = 2767,
					.offer = {.features = MROCE_FEATURE_EXACT_MTU,
						  .mtu = 1024,
						  .exact_mtu = 1416,
						  .rx_flows = 1,
						  .addrs = two_of_four}};
	struct mroce_packet packet;

	mroce_name_build(&hello.offer.name, &two_of_four, 2767, ID);
	mroce_handshake_encode(&hello, &packet, payload);
	EXPECT_HEX(payload, packet.payload_length, EXACT);
	EXPECT_EQ(decode(packet.payload_length), 0);
	EXPECT(message.offer.mtu == 1024 && message.offer.exact_mtu == 1416);
}

Test(handshake_bytes, of_the_two_mtus_are_checked)
{
	/* No power of two; one above the exact MTU; an exact one too small, or no multiple of 4. */
	static const uint8_t edits[][2] = {{20, 5}, {20, 8}, {106, 3}, {107, 0x8a}};

	for (size_t i = 0; i < MROCE_COUNT(edits); i++) {
		size_t length = from_hex(payload, EXACT);

		payload[edits[i][0]] = edits[i][1];
		EXPECT_EQ(decode(length), -EBADMSG);
	}
}

Test(handshake_bytes, of_the_other_kinds_and_flags)
{
	static const uint8_t codes[] = {
		MROCE_HANDSHAKE_WAIT,	  MROCE_HANDSHAKE_REJECT, MROCE_HANDSHAKE_BYE,
		MROCE_HANDSHAKE_BYE_ACK,  MROCE_HANDSHAKE_PING,	  MROCE_HANDSHAKE_INCOMPATIBLE,
		MROCE_HANDSHAKE_ABORT,	  MROCE_HANDSHAKE_FAILED, MROCE_HANDSHAKE_PATH_MTU,
		MROCE_HANDSHAKE_WRONG_ID, MROCE_HANDSHAKE_PLANES, MROCE_HANDSHAKE_PLANES_ACK};
	struct mroce_packet packet;

	EXPECT_HEX(codes, sizeof(codes), "0203040506 0408102040 0708");
	mroce_handshake_encode(&(struct mroce_handshake){.kind = 4, .flags = 8, .udp_port = 2766},
			       &packet, payload);
	EXPECT_HEX(payload, packet.payload_length, "01040800 0ace0000" ZEROES_16 "04000000");
}

Test(handshake_bytes, may_be_longer_but_not_shorter)
{
	size_t length = from_hex(payload, HELLO);

	EXPECT_EQ(decode(length + 100), 0);
	while (length--)
		EXPECT_EQ(decode(length), -EBADMSG);
}

Test(handshake_bytes, are_checked_field_by_field)
{
	/* The kind, MTU, flows, IP version, address count and private length. */
	static const uint8_t edits[][2] = {{1, 0},  {1, 7},  {1, 9},  {20, 0x21}, {20, 2},
					   {22, 0}, {24, 5}, {25, 0}, {25, 17},	  {26, 2}};

	for (size_t i = 0; i < MROCE_COUNT(edits); i++) {
		from_hex(payload, HELLO);
		payload[edits[i][0]] = edits[i][1];
		EXPECT_EQ(decode(sizeof(payload)), -EBADMSG);
	}
}

Test(handshake_bytes, of_any_version_say_where_to_answer)
{
	EXPECT_EQ(decode(from_hex(payload, "02010000 0acf0000")), -EPROTONOSUPPORT);
	EXPECT(message.kind == MROCE_HANDSHAKE_HELLO && message.udp_port == 2767);
}
