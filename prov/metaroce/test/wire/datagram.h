/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One datagram that a case writes in hexadecimal, and its decoded form. */
#ifndef MROCE_TEST_DATAGRAM_H
#define MROCE_TEST_DATAGRAM_H

#include "test/util/expect.h"
#include "wire/packet.h"

struct datagram {
	uint8_t bytes[1024];
	size_t length;
	struct mroce_packet packet;
};

/* Bit by bit from the polynomial, so that it shares nothing with the code under test. */
uint32_t reference_crc(const uint8_t *bytes, size_t length);
/* Appends the mCRC to the first length bytes, and decodes. */
enum mroce_decode_result datagram_seal(struct datagram *datagram, size_t length);
/* The same for bytes in hexadecimal. */
enum mroce_decode_result datagram_parse(struct datagram *datagram, const char *hex);
/* The encoder must give the same bytes back. */
void datagram_expect_encoding(const struct datagram *datagram, const struct mroce_packet *packet);

#endif
