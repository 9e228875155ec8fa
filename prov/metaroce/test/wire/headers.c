/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Bytes worked out from the figures of chapter 8, a row to a group, with every field distinct. */
#include <string.h>

#include "test/wire/datagram.h"
#include "wire/mcrc.h"

/* All that follows the opcode in the base header. */
#define BASE "000abc 11121314 21222324 "
#define METH(flags) "31324142 51" flags "6162 71728182 91929394 a1a2a3a4 "
#define RETH "b1b2b3b4 b5b6b7b8 c1c2c3c4 d1d2d3d4 "
#define SAETH(status) "0d513132 4142" status "00 81826162 00009192 a1a2a3a4 "
#define SACKED "80000001 00000002 00000000 00000000 00000000 00000000 00000000 80000000 "
#define REFUSED "00000002 00000000 00000004 00000000 00000000 00000000 00000000 40000000 "

static struct datagram d;

static struct mroce_packet base(uint8_t opcode)
{
	return (struct mroce_packet){
		.opcode = opcode, .flow_id = 0xabc, .dst_qp = 0x11121314, .src_qp = 0x21222324};
}

static struct mroce_packet data(uint8_t opcode, uint8_t flags, const char *payload)
{
	struct mroce_packet packet = base(opcode);

	packet.data = (struct mroce_data){.fsn = 0x3132,
					  .una = 0x4142,
					  .tag = 0x51,
					  .flags = flags,
					  .posn = 0x6162,
					  .csn = 0x7172,
					  .msn = 0x8182,
					  .rate_hint = 0x91929394,
					  .timestamp = 0xa1a2a3a4,
					  .address = 0xb1b2b3b4b5b6b7b8,
					  .rkey = 0xc1c2c3c4,
					  .message_length = 0xd1d2d3d4,
					  .swap_add = 0xe1e2e3e4e5e6e7e8,
					  .compare = 0xf1f2f3f4f5f6f7f8};
	memcpy(&packet.data.immediate, "\x01\x02\x03\x04", 4);
	packet.payload = (const uint8_t *)payload;
	packet.payload_length = (uint32_t)strlen(payload);
	return packet;
}

static struct mroce_packet ack(uint8_t status)
{
	struct mroce_packet packet = base(MROCE_ACK);

	packet.ack = (struct mroce_ack){.cnp = 13,
					.tag = 0x51,
					.status = status,
					.cumulative_fsn = 0x3132,
					.max_fsn = 0x4142,
					.cdmsn = 0x8182,
					.active_ports = 0x6162,
					.rate_hint = 0x9192,
					.echo_timestamp = 0xa1a2a3a4,
					.sacked = {1 | 1ULL << 31 | 1ULL << 33, 0, 0, 1ULL << 63},
					.refused = {2, 4, 0, 1ULL << 62}};
	return packet;
}

/* The encoder is checked against the bytes, and then the decoder against the encoder. */
static void pin(struct mroce_packet packet, const char *hex)
{
	EXPECT_EQ(datagram_parse(&d, hex), MROCE_DECODED);
	datagram_expect_encoding(&d, &packet);
	datagram_expect_encoding(&d, &d.packet);
	EXPECT_EQ(d.packet.payload_length, packet.payload_length);
}

/* These bytes decode, and encode again as the canonical ones. */
static void expect_read_as(const char *hex, const char *canonical)
{
	static struct datagram other;

	EXPECT_EQ(datagram_parse(&other, hex), MROCE_DECODED);
	EXPECT_EQ(datagram_parse(&d, canonical), MROCE_DECODED);
	datagram_expect_encoding(&d, &other.packet);
}

Test(headers, sends)
{
	pin(data(MROCE_SEND, MROCE_ACK_REQUEST, "abcd"), "c0" BASE METH("80") "61626364");
	pin(data(MROCE_SEND_LAST, MROCE_RETRANSMIT, ""), "c4" BASE METH("40"));
	pin(data(MROCE_SEND_IMM_PRESENT, MROCE_TIMEOUT, "abcd"),
	    "c1" BASE METH("20") "01020304 61626364");
	pin(data(MROCE_SEND_INVALIDATE, 0, "abcd"), "c3" BASE METH("00") "c1c2c3c4 61626364");
}

Test(headers, writes)
{
	pin(data(MROCE_WRITE, 0, "abcd"), "c6" BASE METH("00") RETH "61626364");
	pin(data(MROCE_WRITE_IMM, 0, "abcd"), "c7" BASE METH("00") RETH "61626364");
	pin(data(MROCE_WRITE_IMM_PRESENT, 0, "abcd"),
	    "c2" BASE METH("00") RETH "01020304 61626364");
}

Test(headers, reads)
{
	pin(data(MROCE_READ, 0, ""), "cc" BASE METH("00") RETH);
	pin(data(MROCE_READ_IMM_PRESENT, 0, ""), "cd" BASE METH("00") RETH "01020304");
	pin(data(MROCE_READ_RESPONSE, 0, "abcd"), "cf" BASE METH("00") "61626364");
}

Test(headers, atomics_follow_a_meth)
{
	pin(data(MROCE_FETCH_ADD, 0, ""),
	    "d4" BASE METH("00") "b1b2b3b4 b5b6b7b8 c1c2c3c4 e1e2e3e4 e5e6e7e8 f1f2f3f4 f5f6f7f8");
	pin(data(MROCE_CMP_SWAP, 0, ""),
	    "d5" BASE METH("00") "b1b2b3b4 b5b6b7b8 c1c2c3c4 e1e2e3e4 e5e6e7e8 f1f2f3f4 f5f6f7f8");
	pin(data(MROCE_ATOMIC_ACK, 0, ""), "d2" BASE METH("00") "e1e2e3e4 e5e6e7e8");
}

Test(headers, payloads_are_padded_with_counted_zeroes)
{
	pin(data(MROCE_SEND, 0, "a"), "c0" BASE METH("03") "61000000");
	pin(data(MROCE_SEND, 0, "ab"), "c0" BASE METH("02") "61620000");
	pin(data(MROCE_SEND, 0xe0, "abcdefg"), "c0" BASE METH("e1") "61626364 65666700");
}

Test(headers, the_padding_field_sets_the_length)
{
	expect_read_as("c0" BASE METH("0f") "61000000 00000000 00000000 00000000",
		       "c0" BASE METH("03") "61000000");
	expect_read_as("c0" BASE METH("00") "61", "c0" BASE METH("03") "61000000");
	EXPECT_EQ(datagram_parse(&d, "c0" BASE METH("05") "61000000"), MROCE_DECODE_SHORT);
}

Test(headers, the_status_selects_an_acks_vectors)
{
	pin(ack(MROCE_ACK_IN_ORDER), "d1" BASE SAETH("00"));
	pin(ack(MROCE_ACK_SELECTIVE), "d1" BASE SAETH("01") SACKED);
	pin(ack(MROCE_ACK_BRNR | 10), "d1" BASE SAETH("4a") SACKED REFUSED);
	pin(ack(MROCE_ACK_HRNR | 10), "d1" BASE SAETH("2a"));
	pin(ack(MROCE_NAK_FLOW_ID), "d1" BASE SAETH("60"));
	pin(ack(MROCE_NAK_INVALID), "d1" BASE SAETH("61"));
	pin(ack(MROCE_NAK_ADDRESS), "d1" BASE SAETH("62"));
	pin(ack(MROCE_NAK_OPERATIONAL), "d1" BASE SAETH("63"));
}

Test(headers, short_vectors_end_in_zeroes)
{
	EXPECT_EQ(datagram_parse(&d, "d1" BASE SAETH("01") "00000006"), MROCE_DECODED);
	EXPECT(d.packet.ack.sacked[0] == 6 && !d.packet.ack.sacked[3]);
	EXPECT_EQ(datagram_parse(&d, "d1" BASE SAETH("41") SACKED "00000002"), MROCE_DECODED);
	EXPECT(d.packet.ack.sacked[3] && d.packet.ack.refused[0] == 2 && !d.packet.ack.refused[1]);
	EXPECT_EQ(datagram_parse(&d, "d1" BASE SAETH("41") "00000006"), MROCE_DECODED);
	EXPECT(!d.packet.ack.sacked[0] && d.packet.ack.cumulative_fsn == 0x3132);
}

Test(headers, vectors_that_the_status_does_not_call_for_are_ignored)
{
	EXPECT_EQ(datagram_parse(&d, "d1" BASE SAETH("00") SACKED), MROCE_DECODED);
	EXPECT(!d.packet.ack.sacked[0] && !d.packet.payload_length);
	EXPECT_EQ(datagram_parse(&d, "d1" BASE SAETH("2a") SACKED REFUSED), MROCE_DECODED);
	EXPECT(!d.packet.ack.sacked[0] && !d.packet.ack.refused[0]);
	EXPECT_EQ(datagram_parse(&d, "d1" BASE SAETH("01") SACKED REFUSED), MROCE_DECODED);
	EXPECT(d.packet.ack.sacked[0] && !d.packet.ack.refused[0]);
}

Test(headers, rnr_cancel)
{
	struct mroce_packet packet = base(MROCE_RNR_CANCEL);

	packet.cancel = (struct mroce_rnr_cancel){
		.flows_available = 0x31, .tag = 0x51, .posted_csn = 0x7172, .rate_hint = 0x9192};
	pin(packet, "d0" BASE "31517172 00009192");
}

Test(headers, control_and_echo)
{
	struct mroce_packet packet = base(MROCE_CONTROL);

	packet.control = (struct mroce_control){.type = MROCE_ECHO_RESPONSE,
						.id = 0x3132,
						.timestamp = 0xa1a2a3a4,
						.tag = 0x51,
						.error = MROCE_ECHO_UNKNOWN_FLOW,
						.flow_count = 0x4142,
						.active_ports = 0x6162};
	packet.payload = (const uint8_t *)"abcd";
	packet.payload_length = 4;
	pin(packet, "df" BASE "00013132 a1a2a3a4 51064142 00006162 61626364");
	packet.control.type = MROCE_CONTROL_HANDSHAKE;
	pin(packet, "df" BASE "4d523132 a1a2a3a4 61626364");
}

Test(headers, an_echo_names_its_return_port)
{
	uint8_t payload[MROCE_ECHO_RETURN_SIZE];
	struct mroce_packet packet = {.payload = payload, .payload_length = sizeof(payload)};

	mroce_echo_write_return(payload, 2767);
	EXPECT_HEX(payload, sizeof(payload), "6d726f6365 01 0acf");
	EXPECT_EQ(mroce_echo_read_return(&packet), 2767);
	packet.payload_length--;
	EXPECT_EQ(mroce_echo_read_return(&packet), 0);
	packet.payload_length++;
	payload[5]++;
	EXPECT_EQ(mroce_echo_read_return(&packet), 0);
}

Test(headers, reserved_bits_are_ignored)
{
	expect_read_as("c0ff0abc 11121314 21222324" METH("90"), "c0" BASE METH("80"));
	expect_read_as("d1" BASE "fd513132 414200ff 81826162 ffff9192 a1a2a3a4",
		       "d1" BASE SAETH("00"));
	expect_read_as("d0" BASE "31517172 ffff9192", "d0" BASE "31517172 00009192");
}

Test(headers, each_opcode_has_its_least_length)
{
	static const uint8_t least[][2] = {{0xc0, 32}, {0xc1, 36}, {0xc2, 52}, {0xc3, 36},
					   {0xc4, 32}, {0xc6, 48}, {0xc7, 48}, {0xcc, 48},
					   {0xcd, 52}, {0xcf, 32}, {0xd0, 20}, {0xd1, 32},
					   {0xd2, 40}, {0xd4, 60}, {0xd5, 60}, {0xdf, 28}};

	for (size_t i = 0; i < MROCE_COUNT(least); i++) {
		for (size_t length = 1; length <= least[i][1]; length++) {
			d = (struct datagram){.bytes = {least[i][0]}};
			EXPECT_EQ(datagram_seal(&d, length),
				  length < least[i][1] ? MROCE_DECODE_SHORT : MROCE_DECODED);
		}
	}
}

Test(headers, opcodes_are_foreign_undefined_or_defined)
{
	static const char defined[] = "\xc0\xc1\xc2\xc3\xc4\xc6\xc7\xcc\xcd\xcf\xd0\xd1\xd2\xd4\xd5"
				      "\xde\xdf";

	for (int opcode = 0; opcode < 256; opcode++) {
		enum mroce_decode_result expected = MROCE_DECODE_FOREIGN;

		if (opcode >> 5 == 6)
			expected = strchr(defined, opcode) ? MROCE_DECODED : MROCE_DECODE_OPCODE;
		d = (struct datagram){.bytes = {(uint8_t)opcode}};
		EXPECT_EQ(datagram_seal(&d, 64), expected);
	}
}

static uint32_t crc_bit_by_bit(uint32_t crc, const uint8_t *data, size_t length)
{
	crc = ~crc;
	for (size_t bit = 0; bit < 8 * length; bit++)
		crc = crc >> 1 ^ ((crc ^ data[bit / 8] >> bit % 8) & 1 ? 0xedb88320 : 0);
	return ~crc;
}

Test(headers, the_mcrc_is_right_at_any_length_and_alignment)
{
	static uint8_t data[8400];

	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = (uint8_t)mroce_hash(i);
	for (uint32_t length = 0; length < 8300; length += length < 1400 ? 1 : 37)
		EXPECT_EQ(mroce_mcrc(length, data + length % 64, length),
			  crc_bit_by_bit(length, data + length % 64, length));
}

Test(headers, the_mcrc_can_copy_its_bytes_and_no_others)
{
	static uint8_t data[8400], copy[8400];

	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = (uint8_t)mroce_hash(i) | 1;
	for (uint32_t length = 0; length < 8300; length += length < 1400 ? 1 : 37) {
		uint8_t *from = data + length % 64, *to = copy + 1 + length % 61;

		memset(copy, 0, sizeof(copy));
		EXPECT_EQ(mroce_mcrc_copy(length, to, from, length),
			  crc_bit_by_bit(length, from, length));
		EXPECT(!memcmp(to, from, length) && !to[-1] && !to[length]);
	}
}

Test(headers, the_mcrc_covers_every_bit)
{
	datagram_parse(&d, "c0" BASE METH("03") "61000000");
	for (size_t bit = 0; bit < d.length * 8; bit++) {
		d.bytes[bit / 8] ^= 1 << bit % 8;
		EXPECT_EQ(mroce_packet_decode(&d.packet, d.bytes, d.length), MROCE_DECODE_MCRC);
		d.bytes[bit / 8] ^= 1 << bit % 8;
	}
}
