/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* From a captured frame to its UDP datagram. Any bytes are safe. */
#ifndef MROCE_DATAGRAM_H
#define MROCE_DATAGRAM_H

#include "util/addr.h"

struct mroce_datagram {
	/* Counts from 1, as Wireshark does. */
	uint64_t frame;
	struct metaroce_addr src;
	struct metaroce_addr dst;
	uint8_t tclass;
	/* 0 under IPv4. */
	uint8_t hop_limit;
	/* Neither zero, nor correct, nor what checksum offload leaves in a local capture. */
	bool bad_checksum;
	/* Cut short by the capture, or the first of several IP fragments. */
	bool incomplete;
	const uint8_t *bytes;
	size_t length;
};

/* Whether frames of this LINKTYPE_ value can be read. */
bool mroce_link_type_known(uint32_t link_type);
/* Finds the UDP datagram in a frame, and sets all but its frame number. */
bool mroce_datagram_find(uint32_t link_type, const uint8_t *frame, size_t length,
			 struct mroce_datagram *datagram);

#endif
