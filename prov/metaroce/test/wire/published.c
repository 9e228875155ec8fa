/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Bytes published with libsoftmetaroce. Each case names its file under libsoftmetaroce/, in
 *
 *   [1] github.com/BrettBass/metaroce at 7cba3a54e715135f44df009b3d663fe638837c4c
 *   [2] github.com/facebookincubator/metaroce, at the commit given
 *
 * The sources state the CRCs and the verdicts; the fields are our reading of chapter 8.
 */
#include "test/wire/datagram.h"
#include "wire/mcrc.h"

#define RESIDUE 0x2144df1c
#define VERSION_1_SEND "c0001000 00000000 00000000 00000000 00800000 00000000 00000000 6072804b"

static struct datagram d;

static enum mroce_decode_result decode_whole(const char *hex)
{
	d.length = from_hex(d.bytes, hex);
	return mroce_packet_decode(&d.packet, d.bytes, d.length);
}

/* [1] test/IcrcTest.cpp */
Test(published, captured_ack)
{
	EXPECT_EQ(decode_whole("d1000004 000000a0 000000a0 00000003 00030000 00050000 00000000"
			       "693b77e5 46818868"),
		  MROCE_DECODED);
	EXPECT_EQ(mroce_mcrc(0, d.bytes, d.length), RESIDUE);
	datagram_expect_encoding(&d, &d.packet);
	datagram_expect_encoding(&d, &(struct mroce_packet){.opcode = MROCE_ACK,
							    .flow_id = 4,
							    .dst_qp = 160,
							    .src_qp = 160,
							    .ack = {.cumulative_fsn = 3,
								    .max_fsn = 3,
								    .cdmsn = 5,
								    .echo_timestamp = 1765504997}});
}

/* [1] test/IcrcTest.cpp: these headers, and 512 zeroes. */
Test(published, captured_send_512)
{
	static const uint8_t zeroes[512];
	size_t length = sizeof(zeroes) + from_hex(d.bytes, "c0000000 7e5b5be5 61189fd1 00000000"
							   "6b800000 00000000 0000d400 00000000");
	struct mroce_packet fields = {
		.opcode = MROCE_SEND,
		.dst_qp = 2119916517,
		.src_qp = 1629003729,
		.data = {.tag = 107, .flags = MROCE_ACK_REQUEST, .rate_hint = 54272},
		.payload = zeroes,
		.payload_length = sizeof(zeroes)};

	EXPECT_EQ(mroce_mcrc(0, d.bytes, length), 0xe1b10929);
	EXPECT_EQ(datagram_seal(&d, length), MROCE_DECODED);
	datagram_expect_encoding(&d, &d.packet);
	datagram_expect_encoding(&d, &fields);
}

/* [1] test/IcrcTest.cpp */
Test(published, version1_unpadded_send)
{
	EXPECT_EQ(decode_whole(VERSION_1_SEND "00 e2c860cb"), MROCE_DECODE_VERSION);
	EXPECT_EQ(mroce_mcrc(0, d.bytes, d.length), RESIDUE);
}

/* [1] test/IcrcTest.cpp */
Test(published, version1_unpadded_send_body)
{
	size_t length = from_hex(d.bytes, VERSION_1_SEND "00");

	EXPECT_EQ(mroce_mcrc(0, d.bytes, length), 0xcb60c8e2);
	d.bytes[2] = 0;
	EXPECT_EQ(datagram_seal(&d, length), MROCE_DECODED);
	EXPECT_EQ(d.packet.data.timestamp, 1618116683);
	EXPECT_EQ(d.packet.payload_length, 1);
}

/* [2] test/PacketModifierSocketTest.cpp at b78abf1e6514e0a62204184d254a920704b18d07 */
Test(published, version1_send_zero_trailer)
{
	EXPECT_EQ(decode_whole(VERSION_1_SEND "00000000"), MROCE_DECODE_MCRC);
}

/* [2] codec/test/MetaRoceCodecTest.cpp at 04ba87c8afcc6384c3b005a612b3c701b7587659 */
Test(published, foreign_opcode)
{
	EXPECT_EQ(datagram_parse(&d, "e0000000 00000000 00000000"), MROCE_DECODE_FOREIGN);
}

/* [2] test/CodecTest.cpp at 2aeed56837cf16d0eeaa3f95921e42d5bee67fea: the last eight bytes. */
Test(published, echo_header_reserved_set)
{
	EXPECT_EQ(datagram_parse(&d, "df000000 00000000 00000000 00000000 00000000"
				     "03000040 beef00ff"),
		  MROCE_DECODED);
	EXPECT_EQ(d.packet.control.tag, 3);
	EXPECT_EQ(d.packet.control.error, 0);
	EXPECT_EQ(d.packet.control.flow_count, 64);
	EXPECT_EQ(d.packet.control.active_ports, 255);
}

/* [1] test/RoceV2iCRCTest.cpp */
Test(published, infiniband_icrc_stream)
{
	d.length = from_hex(d.bytes,
			    "ffffffffffffffff6fffffff003000ff00000000000001250000000000000026"
			    "000000000000011700000000000000960a202487ff87b1b3000dec2a01710a1c"
			    "015d400238f27a050000000ebb884d85fd5cfba4728bc0690ed40000b67d1ed1");
	EXPECT(mroce_mcrc_valid(d.bytes, d.length));
	EXPECT_EQ(mroce_mcrc(mroce_mcrc(0, d.bytes, 37), d.bytes + 37, d.length - 37), RESIDUE);
}
