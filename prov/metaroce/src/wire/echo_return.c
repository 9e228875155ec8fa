/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "wire/bytes.h"
#include "wire/packet.h"

/* Five letters and a version. */
static const uint8_t prefix[] = {'m', 'r', 'o', 'c', 'e', 1};

void mroce_echo_write_return(uint8_t to[MROCE_ECHO_RETURN_SIZE], uint16_t udp_port)
{
	mroce_put_bytes(&to, prefix, sizeof(prefix));
	mroce_put16(&to, udp_port);
}

uint16_t mroce_echo_read_return(const struct mroce_packet *packet)
{
	const uint8_t *at = packet->payload;

	if (packet->payload_length < MROCE_ECHO_RETURN_SIZE ||
	    memcmp(at, prefix, sizeof(prefix)) != 0)
		return 0;
	at += sizeof(prefix);
	return mroce_get16(&at);
}
