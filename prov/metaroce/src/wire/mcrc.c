/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "wire/mcrc.h"

#include <endian.h>
#include <isa-l/crc.h>
#include <string.h>

/* The CRC of any bytes followed by their own CRC. */
#define RESIDUE 0x2144df1cU

#ifdef __x86_64__
#include <immintrin.h>

/* A faster mCRC for processors that have VPCLMULQDQ, which ISA-L 2.30 uses only with AVX-512. */
#define WIDE __attribute__((target("avx2,vpclmulqdq")))
#define FOLD_FROM 1024
#define BLOCK 128
#define LANE 32
#define LANES (BLOCK / LANE)
/* The CRC is the first to touch a sender's buffer, whose next packet follows this one. */
#define PREFETCH 4096

static bool can_fold(void)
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

/* Continuing a CRC of ~0 over folded gives what continuing crc over the blocks would. */
WIDE static void fold_blocks(uint32_t crc, const uint8_t *data, size_t blocks, uint8_t folded[LANE])
{
	/* For a distance of n bits: x^(n + 31) and x^(n - 33) modulo the polynomial, reflected. */
	const __m256i by_block = _mm256_setr_epi64x(0x33fff533, 0x910eeec1, 0x33fff533, 0x910eeec1);
	const __m256i by_lane = _mm256_setr_epi64x(0xf1da05aa, 0x81256527, 0xf1da05aa, 0x81256527);
	__m256i sums[LANES];

	for (size_t i = 0; i < LANES; i++)
		sums[i] = load(data + i * LANE);
	sums[0] ^= _mm256_setr_epi64x(~crc, 0, 0, 0);
	while (--blocks) {
		data += BLOCK;
		__builtin_prefetch((const void *)((uintptr_t)data + PREFETCH));
		__builtin_prefetch((const void *)((uintptr_t)data + PREFETCH + 64));
#pragma GCC unroll 4
		for (size_t i = 0; i < LANES; i++)
			sums[i] = fold(sums[i], by_block, load(data + i * LANE));
	}
	for (size_t i = 1; i < LANES; i++)
		sums[i] = fold(sums[i - 1], by_lane, sums[i]);
	_mm256_storeu_si256((__m256i *)folded, sums[LANES - 1]);
}
#endif

uint32_t mroce_mcrc(uint32_t crc, const void *data, size_t length)
{
#ifdef __x86_64__
	if (length >= FOLD_FROM && can_fold()) {
		uint8_t rest[LANE + BLOCK];
		size_t tail = length % BLOCK;

		fold_blocks(crc, data, length / BLOCK, rest);
		memcpy(rest + LANE, (const uint8_t *)data + length - tail, tail);
		return crc32_gzip_refl(~0U, rest, LANE + tail);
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
