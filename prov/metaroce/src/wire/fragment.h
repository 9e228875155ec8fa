/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Fragments carry a data packet over a path that has become too narrow for it, since a QP's MTU
 * never changes (§2.3.1). IP's own would not do: only their first has the UDP ports that choose the
 * path, and many networks drop them.
 *
 * A fragment is an unreliable control packet (§8.7) of type 0x4d46. Its identifier and timestamp
 * together name the packet. Its data, big-endian:
 *
 *   index 8, count 8, the packet's length 16, one share of the packet
 *
 * The packet is its headers and padded payload, with no mCRC. All shares have the same length, a
 * multiple of four, so that one GSO send takes many. Zeroes fill up the last.
 */
#ifndef MROCE_FRAGMENT_H
#define MROCE_FRAGMENT_H

#include <sys/uio.h>

#include "wire/packet.h"

#define MROCE_FRAGMENT_HEADER 4
/* What a fragment's datagram holds besides its share: all headers, and the mCRC. */
#define MROCE_FRAGMENT_OVERHEAD (MROCE_BASE_SIZE + 8 + MROCE_FRAGMENT_HEADER + MROCE_MCRC_SIZE)
/* Enough for the largest packet on a path of 576 bytes, the least that IP allows. */
#define MROCE_FRAGMENTS_MAX 17
#define MROCE_FRAGMENTED_MAX (MROCE_DATA_HEADER_MAX + MROCE_MTU_MAX)
/* The most payload entries that a packet to be cut may have, and that a fragment then has. */
#define MROCE_FRAGMENT_SOURCE_IOVS 5
#define MROCE_FRAGMENT_IOVS (MROCE_FRAGMENT_SOURCE_IOVS + 3)

/* A packet that is being cut up. It points into itself, so it must not be copied. */
struct mroce_fragmenter {
	struct mroce_packet fragment;
	/* The packet's headers, its payload, and zeroes. */
	struct iovec whole[MROCE_FRAGMENT_SOURCE_IOVS + 2];
	size_t whole_count;
	uint16_t length;
	uint8_t count;
	uint8_t next;
	uint8_t headers[MROCE_DATA_HEADER_MAX];
	uint8_t prefix[MROCE_FRAGMENT_HEADER];
};

/* datagram_limit is the longest UDP payload that the path carries; IP's least MTU allows it. */
void mroce_fragmenter_init(struct mroce_fragmenter *fragmenter, const struct mroce_packet *packet,
			   const struct iovec *payload, size_t count, uint16_t id,
			   uint32_t datagram_limit);
/*
 * Gathers the payload of the next fragment, whose headers are in fragmenter->fragment. Returns the
 * number of entries, which hold until the next call; 0 after the last fragment.
 */
size_t mroce_fragmenter_next(struct mroce_fragmenter *fragmenter,
			     struct iovec payload[MROCE_FRAGMENT_IOVS]);

struct mroce_fragment {
	uint8_t index;
	uint8_t count;
	/* Of the whole packet; at most MROCE_FRAGMENTED_MAX. */
	uint16_t length;
	/* The share, and its place, which lies within length. */
	const uint8_t *data;
	uint32_t offset;
	uint32_t size;
};

/* Reads a control packet of type MROCE_CONTROL_FRAGMENT; false if it is malformed. */
bool mroce_fragment_decode(struct mroce_fragment *fragment, const struct mroce_packet *packet);

#endif
