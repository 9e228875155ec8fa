/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "wire/mcrc_fold.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WIDE __attribute__((target("avx2,vpclmulqdq")))
#define LANES (MROCE_FOLD_BLOCK / MROCE_FOLDED_SIZE)
/* The CRC is the first to touch a sender's buffer, whose next packet follows this one. */
#define PREFETCH 4096

bool mroce_mcrc_can_fold(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq") &&
	       !__builtin_cpu_supports("avx512f");
}

WIDE static __m256i load(const uint8_t *from)
{
	return _mm256_loadu_si256((const __m256i *)from);
}

/* Moves sum on by the distance that factors stand for, and adds what lies there. */
WIDE static __m256i fold(__m256i sum, __m256i factors, __m256i next)
{
	return _mm256_clmulepi64_epi128(sum, factors, 0x00) ^
	       _mm256_clmulepi64_epi128(sum, factors, 0x11) ^ next;
}

WIDE void mroce_mcrc_fold(uint32_t crc, const uint8_t *data, size_t blocks,
			  uint8_t folded[MROCE_FOLDED_SIZE])
{
	/* For a distance of n bits: x^(n + 31) and x^(n - 33) modulo the polynomial, reflected. */
	const __m256i by_block = _mm256_setr_epi64x(0x33fff533, 0x910eeec1, 0x33fff533, 0x910eeec1);
	const __m256i by_lane = _mm256_setr_epi64x(0xf1da05aa, 0x81256527, 0xf1da05aa, 0x81256527);
	__m256i sums[LANES];

	for (size_t i = 0; i < LANES; i++)
		sums[i] = load(data + i * MROCE_FOLDED_SIZE);
	sums[0] ^= _mm256_setr_epi64x(~crc, 0, 0, 0);
	while (--blocks) {
		data += MROCE_FOLD_BLOCK;
		__builtin_prefetch((const void *)((uintptr_t)data + PREFETCH));
		__builtin_prefetch((const void *)((uintptr_t)data + PREFETCH + 64));
#pragma GCC unroll 4
		for (size_t i = 0; i < LANES; i++)
			sums[i] = fold(sums[i], by_block, load(data + i * MROCE_FOLDED_SIZE));
	}
	for (size_t i = 1; i < LANES; i++)
		sums[i] = fold(sums[i - 1], by_lane, sums[i]);
	_mm256_storeu_si256((__m256i *)folded, sums[LANES - 1]);
}
#endif
