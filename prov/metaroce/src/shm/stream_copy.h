/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Copying long data for another core to read. */
#ifndef MROCE_SHM_STREAM_COPY_H
#define MROCE_SHM_STREAM_COPY_H

#include <stddef.h>

/*
 * As memcpy, but on x86 past the caches. Between cores that share no cache, taking each line from
 * the reader and handing it back is half as fast as going through memory.
 */
void mroce_stream_copy(void *to, const void *from, size_t size);

#endif
