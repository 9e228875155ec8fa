/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/wire/datagram.h"

#include <string.h>

uint32_t reference_crc(const uint8_t *bytes, size_t length)
{
	uint32_t crc = UINT32_MAX;

	for (size_t i = 0; i < length; i++) {
		crc ^= bytes[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return ~crc;
}

enum mroce_decode_result datagram_seal(struct datagram *datagram, size_t length)
{
	uint32_t crc = reference_crc(datagram->bytes, length);

	for (size_t i = 0; i < MROCE_MCRC_SIZE; i++)
		datagram->bytes[length + i] = (uint8_t)(crc >> 8 * i);
	datagram->length = length + MROCE_MCRC_SIZE;
	return mroce_packet_decode(&datagram->packet, datagram->bytes, datagram->length);
}

enum mroce_decode_result datagram_parse(struct datagram *datagram, const char *hex)
{
	return datagram_seal(datagram, from_hex(datagram->bytes, hex));
}

void datagram_expect_encoding(const struct datagram *datagram, const struct mroce_packet *packet)
{
	uint8_t bytes[sizeof(datagram->bytes)];

	memset(bytes, 0xee, sizeof(bytes));
	EXPECT_EQ(mroce_packet_encode(packet, bytes), datagram->length);
	for (size_t i = 0; i < datagram->length; i++)
		EXPECT_EQ(i << 8 | bytes[i], i << 8 | datagram->bytes[i]);
}
