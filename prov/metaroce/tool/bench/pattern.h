/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The data check: every byte of a message depends on its connection, its number and its offset. */
#ifndef MROCE_BENCH_PATTERN_H
#define MROCE_BENCH_PATTERN_H

#include "util/base.h"

void mroce_bench_pattern_fill(uint8_t *data, size_t size, uint32_t lane, uint64_t number);
/* Gives the offset of the first wrong byte, or size if there is none. */
size_t mroce_bench_pattern_verify(const uint8_t *data, size_t size, uint32_t lane, uint64_t number);

#endif
