/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "wire/mcrc.h"

#include <isa-l/crc.h>

#include "wire/bytes.h"

/* The CRC of any bytes followed by their own CRC. */
#define RESIDUE 0x2144df1cU

uint32_t mroce_mcrc(uint32_t crc, const void *data, size_t length)
{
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
