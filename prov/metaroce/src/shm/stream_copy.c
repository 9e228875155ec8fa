/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "shm/stream_copy.h"

#include <string.h>

#include "shm/layout.h"

#ifdef __SSE2__
#include <emmintrin.h>

void mroce_stream_copy(void *to, const void *from, size_t size)
{
	size_t head = MROCE_MIN(size, -(uintptr_t)to % MROCE_SHM_LINE);
	size_t end = size - (size - head) % MROCE_SHM_LINE;

	memcpy(to, from, head);
#pragma GCC unroll 4
	for (size_t at = head; at < end; at += sizeof(__m128i))
		_mm_stream_si128((void *)((char *)to + at),
				 _mm_loadu_si128((const void *)((const char *)from + at)));
	memcpy((char *)to + end, (const char *)from + end, size - end);
	/* A release does not order these stores. */
	_mm_sfence();
}
#else
void mroce_stream_copy(void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
}
#endif
