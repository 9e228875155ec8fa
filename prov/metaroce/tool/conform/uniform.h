/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * libpcap refuses a pcapng file whose interfaces differ in link type or snapshot length, or whose
 * sections differ in byte order, as in the merged captures of two hosts. This stream shows it such
 * a file with every interface alike, and keeps the true link types. It also lifts the snapshot
 * length of a pcap file, to which libpcap would cut longer records.
 */
#ifndef MROCE_UNIFORM_H
#define MROCE_UNIFORM_H

#include <stdio.h>

#include "util/base.h"

#define MROCE_UNIFORM_INTERFACES 1024
#define MROCE_NO_LINK_TYPE UINT32_MAX

/* Zero all but file. */
struct mroce_uniform {
	FILE *file;
	bool pcapng;
	/* Of the latest pcapng packet that was read; MROCE_NO_LINK_TYPE past the last interface. */
	uint32_t link_type;
	/* The stream has ended because the byte order changes: open another for the rest. */
	bool paused;
	/* The reader has asked for more than the file holds. */
	bool ended;

	bool swapped;
	uint32_t interface_count;
	uint16_t link_types[MROCE_UNIFORM_INTERFACES];
	/* The current block: its first words, its size, and how much of it has been read. */
	uint32_t head[5];
	size_t head_size;
	uint64_t size;
	uint64_t offset;
};

/* Returns the stream, or NULL if memory has run out. Closing it leaves file open. */
FILE *mroce_uniform_open(struct mroce_uniform *uniform);

#endif
