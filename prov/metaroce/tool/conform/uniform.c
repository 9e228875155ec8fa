/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/conform/uniform.h"

#include <byteswap.h>
#include <string.h>

#define BYTE_ORDER_MARK 0x1a2b3c4d
/* A block's type, its length, and one more word. No block is shorter. */
#define HEAD_SIZE 12

enum {
	INTERFACE = 1,
	OBSOLETE_PACKET = 2,
	SIMPLE_PACKET = 3,
	PACKET = 6,
	SECTION = 0x0a0d0d0a,
};

static uint32_t word(const struct mroce_uniform *uniform, size_t index)
{
	return uniform->swapped ? bswap_32(uniform->head[index]) : uniform->head[index];
}

static uint16_t first_half(const struct mroce_uniform *uniform, size_t index)
{
	uint16_t value;

	memcpy(&value, &uniform->head[index], sizeof(value));
	return uniform->swapped ? bswap_16(value) : value;
}

/* The whole file counts as one block. Its fifth word is the snapshot length. */
static void begin_pcap(struct mroce_uniform *uniform)
{
	uniform->head_size += fread(&uniform->head[3], 1, 2 * sizeof(uint32_t), uniform->file);
	uniform->head[4] = 0;
}

static void begin_section(struct mroce_uniform *uniform)
{
	bool swapped = uniform->head[2] != BYTE_ORDER_MARK;

	uniform->paused = uniform->pcapng && swapped != uniform->swapped;
	uniform->pcapng = true;
	uniform->swapped = swapped;
	uniform->interface_count = 0;
}

/* Notes the link type, and then clears it and the snapshot length, which follows it. */
static void add_interface(struct mroce_uniform *uniform)
{
	if (uniform->interface_count < MROCE_UNIFORM_INTERFACES)
		uniform->link_types[uniform->interface_count++] = first_half(uniform, 2);
	uniform->head_size += fread(&uniform->head[3], 1, sizeof(uint32_t), uniform->file);
	uniform->head[2] = uniform->head[3] = 0;
}

static void note_packet(struct mroce_uniform *uniform, uint32_t interface)
{
	uniform->link_type = interface < uniform->interface_count ? uniform->link_types[interface]
								  : MROCE_NO_LINK_TYPE;
}

/* It checks no length: libpcap does. */
static void begin_block(struct mroce_uniform *uniform)
{
	uniform->head_size = fread(uniform->head, 1, HEAD_SIZE, uniform->file);
	uniform->offset = 0;
	uniform->size = UINT64_MAX;
	if (uniform->head_size < HEAD_SIZE)
		return;
	if (!uniform->pcapng && uniform->head[0] != SECTION) {
		begin_pcap(uniform);
		return;
	}
	switch (word(uniform, 0)) {
	case SECTION:
		begin_section(uniform);
		break;
	case INTERFACE:
		add_interface(uniform);
		break;
	case OBSOLETE_PACKET:
		note_packet(uniform, first_half(uniform, 2));
		break;
	case SIMPLE_PACKET:
		note_packet(uniform, 0);
		break;
	case PACKET:
		note_packet(uniform, word(uniform, 2));
		break;
	default:
		break;
	}
	uniform->size = MROCE_MAX(word(uniform, 1), uniform->head_size);
}

/* Stops at the end of each block, so that link_type is never ahead of the reader. */
static ssize_t read_block(void *cookie, char *to, size_t size)
{
	struct mroce_uniform *uniform = cookie;

	if (uniform->offset == uniform->size)
		begin_block(uniform);
	if (uniform->paused)
		return 0;
	if (uniform->offset < uniform->head_size) {
		size = MROCE_MIN(size, uniform->head_size - uniform->offset);
		memcpy(to, (char *)uniform->head + uniform->offset, size);
	} else {
		size = fread(to, 1, MROCE_MIN(size, uniform->size - uniform->offset),
			     uniform->file);
	}
	uniform->offset += size;
	uniform->ended = !size;
	return (ssize_t)size;
}

FILE *mroce_uniform_open(struct mroce_uniform *uniform)
{
	uniform->paused = false;
	return fopencookie(uniform, "r", (cookie_io_functions_t){.read = read_block});
}
