/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Preloaded into Criterion programs under ThreadSanitizer. Criterion shares memory with its workers
 * at 0x200000000000 + 16 MiB * rand_r(), nearly all of which ThreadSanitizer reserves, and then
 * aborts. These values lead to the range that it leaves to programs on x86-64.
 */
#include <stdlib.h>

int rand_r(unsigned int *seed)
{
	*seed = *seed * 1103515245 + 12345;
	return 0x350000 + (int)(*seed >> 18);
}
