/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* libFuzzer's way in. FUZZ_TARGET, in the environment, names the target. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*target)(struct fuzz_input *);
	const char *wanted = target ? NULL : getenv("FUZZ_TARGET");

#define X(name)                                                                                    \
	if (wanted && !strcmp(wanted, #name))                                                      \
		target = fuzz_##name;
	FUZZ_TARGETS(X)
#undef X
	if (!target) {
#define X(name) " " #name
		fputs("FUZZ_TARGET must be one of:" FUZZ_TARGETS(X) "\n", stderr);
#undef X
		_Exit(2);
	}
	target(&(struct fuzz_input){data, size});
	return 0;
}
