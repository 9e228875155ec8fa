/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Any datagram decodes within its bounds, and what decodes survives encoding unchanged. */
#include <stdlib.h>
#include <string.h>

#include "test/fuzz/fuzz.h"
#include "wire/packet.h"

static size_t encode(const struct mroce_packet *packet, uint8_t **bytes)
{
	*bytes = malloc(MROCE_HEADER_MAX + packet->payload_length + 7);
	FUZZ_CHECK(*bytes);
	return mroce_packet_encode(packet, *bytes);
}

static void check_round_trip(const struct mroce_packet *packet)
{
	struct mroce_packet again;
	uint8_t *first;
	uint8_t *second;
	size_t length = encode(packet, &first);

	FUZZ_CHECK(length % 4 == 0);
	FUZZ_CHECK(mroce_packet_decode(&again, first, length) == MROCE_DECODED);
	FUZZ_CHECK(!memcmp(again.payload, packet->payload, packet->payload_length));
	FUZZ_CHECK(encode(&again, &second) == length && !memcmp(first, second, length));
	free(first);
	free(second);
}

void fuzz_codec(struct fuzz_input *input)
{
	size_t length = input->left + MROCE_MCRC_SIZE;
	uint8_t *datagram = malloc(length);
	struct mroce_packet packet;
	struct mroce_quote quote;

	FUZZ_CHECK(datagram);
	mroce_quote_decode(&quote, input->at, input->left);
	mroce_packet_decode(&packet, input->at, input->left);
	fuzz_bytes(input, datagram, length);
	fuzz_seal(datagram, length);
	if (mroce_packet_decode(&packet, datagram, length) == MROCE_DECODED) {
		FUZZ_CHECK(packet.payload + packet.payload_length + MROCE_MCRC_SIZE <=
			   datagram + length);
		mroce_echo_read_return(&packet);
		check_round_trip(&packet);
	}
	free(datagram);
}
