/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/conform/capture.h"

#include <byteswap.h>
#include <stdlib.h>
#include <string.h>

#define RECORD_MAX 0x100000U
#define INTERFACES_MAX 1024

#define PCAP_MICROSECONDS 0xa1b2c3d4
#define PCAP_NANOSECONDS 0xa1b23c4d
#define PCAPNG_SECTION 0x0a0d0d0a
#define PCAPNG_BYTE_ORDER 0x1a2b3c4d

enum {
	BLOCK_INTERFACE = 1,
	BLOCK_OBSOLETE_PACKET,
	BLOCK_SIMPLE_PACKET,
	BLOCK_PACKET = 6
};

static const char unfinished[] = "it ends in the middle of a record";
static const char damaged[] = "a record has an impossible length";
static const char unknown_link[] =
	"its link type is not Ethernet, Linux cooked, loopback or raw IP";

struct reader {
	FILE *file;
	void (*visit)(void *context, const struct mroce_datagram *datagram);
	void *context;
	bool swapped;
	uint64_t frames;
	uint32_t interface_count;
	uint16_t link_types[INTERFACES_MAX];
	/* Exactly as large as the record, so that a sanitizer sees any overrun. */
	uint8_t *record;
};

static uint32_t word(const struct reader *reader, const uint8_t *at)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return reader->swapped ? bswap_32(value) : value;
}

static uint16_t half(const struct reader *reader, const uint8_t *at)
{
	uint16_t value;

	memcpy(&value, at, sizeof(value));
	return reader->swapped ? bswap_16(value) : value;
}

static bool take(struct reader *reader, void *to, size_t size)
{
	return fread(to, 1, size, reader->file) == size;
}

static bool at_end(struct reader *reader)
{
	int next = getc(reader->file);

	return next == EOF || ungetc(next, reader->file) == EOF;
}

static const char *take_record(struct reader *reader, uint32_t size)
{
	if (size > RECORD_MAX)
		return damaged;
	free(reader->record);
	reader->record = malloc(MROCE_MAX(size, 1));
	if (!reader->record)
		return "out of memory";
	return take(reader, reader->record, size) ? NULL : unfinished;
}

static void visit_frame(struct reader *reader, uint32_t link_type, const uint8_t *frame,
			size_t length)
{
	struct mroce_datagram datagram = {.frame = ++reader->frames};

	if (mroce_frame_datagram(link_type, frame, length, &datagram))
		reader->visit(reader->context, &datagram);
}

static const char *read_pcap(struct reader *reader)
{
	uint8_t header[20];
	uint32_t link_type;

	if (!take(reader, header, sizeof(header)))
		return unfinished;
	/* The high bits tell of a frame check sequence, which the IP length leaves out anyway. */
	link_type = word(reader, header + 16) & UINT16_MAX;
	if (!mroce_frame_link_known(link_type))
		return unknown_link;
	while (!at_end(reader)) {
		const char *error;

		if (!take(reader, header, 16))
			return unfinished;
		error = take_record(reader, word(reader, header + 8));
		if (error)
			return error;
		visit_frame(reader, link_type, reader->record, word(reader, header + 8));
	}
	return NULL;
}

static const char *read_packet_block(struct reader *reader, uint32_t type, uint32_t size)
{
	const uint8_t *body = reader->record;
	uint32_t offset = type == BLOCK_SIMPLE_PACKET ? 4 : 20;
	uint32_t interface = 0;
	uint32_t length;

	if (size < offset)
		return damaged;
	if (type == BLOCK_SIMPLE_PACKET) {
		length = MROCE_MIN(word(reader, body), size - offset);
	} else {
		interface = type == BLOCK_PACKET ? word(reader, body) : half(reader, body);
		length = word(reader, body + 12);
	}
	if (length > size - offset)
		return damaged;
	if (interface >= reader->interface_count)
		return "a packet names an interface that it does not describe";
	if (!mroce_frame_link_known(reader->link_types[interface]))
		return unknown_link;
	visit_frame(reader, reader->link_types[interface], body + offset, length);
	return NULL;
}

static const char *read_interface_block(struct reader *reader, uint32_t size)
{
	if (size < 8)
		return damaged;
	if (reader->interface_count == INTERFACES_MAX)
		return "it describes more than 1024 interfaces";
	reader->link_types[reader->interface_count++] = half(reader, reader->record);
	return NULL;
}

/* A block is its type, which is already read, its length, a body, and its length again. */
static const char *read_block(struct reader *reader, uint32_t type)
{
	size_t head_size = type == PCAPNG_SECTION ? 8 : 4;
	uint8_t head[8];
	const char *error;
	uint32_t size;

	if (!take(reader, head, head_size))
		return unfinished;
	if (type == PCAPNG_SECTION) {
		reader->interface_count = 0;
		if (word(reader, head + 4) != PCAPNG_BYTE_ORDER)
			reader->swapped = !reader->swapped;
		if (word(reader, head + 4) != PCAPNG_BYTE_ORDER)
			return "a section has no byte-order mark";
	}
	size = word(reader, head);
	if (size % 4 || size < head_size + 8)
		return damaged;
	size -= (uint32_t)head_size + 8;
	error = take_record(reader, size + 4);
	if (error)
		return error;
	if (memcmp(reader->record + size, head, 4) != 0)
		return damaged;
	if (type == BLOCK_INTERFACE)
		return read_interface_block(reader, size);
	if (type == BLOCK_PACKET || type == BLOCK_SIMPLE_PACKET || type == BLOCK_OBSOLETE_PACKET)
		return read_packet_block(reader, type, size);
	return NULL;
}

static const char *read_pcapng(struct reader *reader)
{
	const char *error = read_block(reader, PCAPNG_SECTION);
	uint8_t type[4];

	while (!error && !at_end(reader))
		error = take(reader, type, 4) ? read_block(reader, word(reader, type)) : unfinished;
	return error;
}

const char *mroce_capture_read(FILE *file,
			       void (*visit)(void *context, const struct mroce_datagram *datagram),
			       void *context)
{
	struct reader reader = {.file = file, .visit = visit, .context = context};
	const char *error = "it is neither pcap nor pcapng";
	uint32_t magic;

	if (!take(&reader, &magic, sizeof(magic)))
		magic = 0;
	if (bswap_32(magic) == PCAP_MICROSECONDS || bswap_32(magic) == PCAP_NANOSECONDS) {
		reader.swapped = true;
		magic = bswap_32(magic);
	}
	if (magic == PCAP_MICROSECONDS || magic == PCAP_NANOSECONDS)
		error = read_pcap(&reader);
	else if (magic == PCAPNG_SECTION)
		error = read_pcapng(&reader);
	free(reader.record);
	return ferror(file) ? "it cannot be read" : error;
}
