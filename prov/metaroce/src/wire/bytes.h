/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Big-endian fields at any alignment. Each function moves the cursor past its field. */
#ifndef MROCE_BYTES_H
#define MROCE_BYTES_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

static inline void mroce_put_bytes(uint8_t **cursor, const void *from, size_t size)
{
	memcpy(*cursor, from, size);
	*cursor += size;
}

static inline void mroce_get_bytes(const uint8_t **cursor, void *to, size_t size)
{
	memcpy(to, *cursor, size);
	*cursor += size;
}

static inline void mroce_put8(uint8_t **cursor, uint8_t value)
{
	*(*cursor)++ = value;
}

static inline uint8_t mroce_get8(const uint8_t **cursor)
{
	return *(*cursor)++;
}

static inline void mroce_put16(uint8_t **cursor, uint16_t value)
{
	value = htobe16(value);
	mroce_put_bytes(cursor, &value, sizeof(value));
}

static inline uint16_t mroce_get16(const uint8_t **cursor)
{
	uint16_t value;

	mroce_get_bytes(cursor, &value, sizeof(value));
	return be16toh(value);
}

static inline void mroce_put32(uint8_t **cursor, uint32_t value)
{
	value = htobe32(value);
	mroce_put_bytes(cursor, &value, sizeof(value));
}

static inline uint32_t mroce_get32(const uint8_t **cursor)
{
	uint32_t value;

	mroce_get_bytes(cursor, &value, sizeof(value));
	return be32toh(value);
}

static inline void mroce_put64(uint8_t **cursor, uint64_t value)
{
	value = htobe64(value);
	mroce_put_bytes(cursor, &value, sizeof(value));
}

static inline uint64_t mroce_get64(const uint8_t **cursor)
{
	uint64_t value;

	mroce_get_bytes(cursor, &value, sizeof(value));
	return be64toh(value);
}

#endif
