/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A faster mCRC for processors that have VPCLMULQDQ, which ISA-L 2.30 uses only with AVX-512. */
#ifndef MROCE_MCRC_FOLD_H
#define MROCE_MCRC_FOLD_H

#include "util/base.h"

#define MROCE_FOLD_BLOCK 128
#define MROCE_FOLDED_SIZE 32

bool mroce_mcrc_can_fold(void);
/*
 * Reduces one or more whole blocks to a few bytes. Continuing a CRC of ~0 over those gives what
 * continuing crc over the blocks would.
 */
void mroce_mcrc_fold(uint32_t crc, const uint8_t *data, size_t blocks,
		     uint8_t folded[MROCE_FOLDED_SIZE]);

#endif
