/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the UDP datagrams of a pcap or pcapng capture. Any bytes are safe. */
#ifndef MROCE_CAPTURE_H
#define MROCE_CAPTURE_H

#include <stdio.h>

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

/*
 * Calls visit for each datagram, in order. Returns NULL at the end of the file, or else what is
 * wrong with it. Holds one frame at a time. To read memory, pass a stream from fmemopen.
 */
const char *mroce_capture_read(FILE *file,
			       void (*visit)(void *context, const struct mroce_datagram *datagram),
			       void *context);

/* Whether frames of this LINKTYPE_ value can be read. */
bool mroce_frame_link_known(uint32_t link_type);
/* Finds the UDP datagram in a frame, and sets all but its frame number. */
bool mroce_frame_datagram(uint32_t link_type, const uint8_t *frame, size_t length,
			  struct mroce_datagram *datagram);

#endif
