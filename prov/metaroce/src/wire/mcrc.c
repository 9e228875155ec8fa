/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "wire/mcrc.h"

#include <isa-l/crc.h>

#include "wire/bytes.h"
#include "wire/mcrc_fold.h"

/* The CRC of any bytes followed by their own CRC. */
#define RESIDUE 0x2144df1cU
#define FOLD_FROM 1024

uint32_t mroce_mcrc(uint32_t crc, const void *data, size_t length)
{
#ifdef __x86_64__
	if (length >= FOLD_FROM && mroce_mcrc_can_fold()) {
		uint8_t rest[MROCE_FOLDED_SIZE + MROCE_FOLD_BLOCK];
		size_t tail = length % MROCE_FOLD_BLOCK;

		mroce_mcrc_fold(crc, data, length / MROCE_FOLD_BLOCK, rest);
		memcpy(rest + MROCE_FOLDED_SIZE, (const uint8_t *)data + length - tail, tail);
		return crc32_gzip_refl(~0U, rest, MROCE_FOLDED_SIZE + tail);
	}
#endif
	return crc32_gzip_refl(crc, data, length);
}

void mroce_mcrc_store(uint8_t *to, uint32_t crc)
{
	crc = htole32(crc);
	memcpy(to, &crc, sizeof(crc));
}

bool mroce_mcrc_valid(const uint8_t *datagram, size_t length)
{
	return mroce_mcrc(0, datagram, length) == RESIDUE;
}
