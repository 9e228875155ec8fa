/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/bench/pattern.h"

#include <endian.h>
#include <string.h>

/* Odd, so that no two words of a message are equal. */
#define STEP 0x9e3779b97f4a7c15ULL

static uint64_t first_word(uint32_t lane, uint64_t number)
{
	return mroce_hash(mroce_hash(lane + STEP) + number);
}

void mroce_bench_pattern_fill(uint8_t *data, size_t size, uint32_t lane, uint64_t number)
{
	uint64_t word = first_word(lane, number);
	size_t offset = 0;

	for (; offset + sizeof(word) <= size; offset += sizeof(word), word += STEP) {
		uint64_t bytes = htole64(word);

		memcpy(data + offset, &bytes, sizeof(bytes));
	}
	for (; offset < size; offset++, word >>= 8)
		data[offset] = (uint8_t)word;
}

size_t mroce_bench_pattern_verify(const uint8_t *data, size_t size, uint32_t lane, uint64_t number)
{
	uint64_t word = first_word(lane, number);
	size_t offset = 0;

	for (; offset + sizeof(word) <= size; offset += sizeof(word), word += STEP) {
		uint64_t bytes;

		memcpy(&bytes, data + offset, sizeof(bytes));
		if (bytes != htole64(word))
			break;
	}
	for (; offset < size && data[offset] == (uint8_t)word; word >>= 8)
		offset++;
	return offset;
}
