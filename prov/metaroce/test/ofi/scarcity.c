/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/ofi/scarcity.h"

#include <errno.h>
#include <stdatomic.h>

/* The copy is linked with --wrap, and finds these in the test program. */
#define WRAPPER __attribute__((visibility("default")))
WRAPPER void *__wrap_malloc(size_t size);
WRAPPER void *__wrap_calloc(size_t count, size_t size);
WRAPPER void *__wrap_realloc(void *old, size_t size);
WRAPPER char *__wrap_strdup(const char *text);

static _Atomic uint64_t calls;
static _Atomic uint64_t first;
static _Atomic uint64_t one_in;
static _Atomic uint64_t allowed;
static _Atomic uint64_t failures;

static bool fails(void)
{
	uint64_t call = calls++;

	if (failures >= allowed || call < first || mroce_hash(call) % one_in)
		return false;
	failures++;
	errno = ENOMEM;
	return true;
}

void *__wrap_malloc(size_t size)
{
	return fails() ? NULL : malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
	return fails() ? NULL : calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size)
{
	return fails() ? NULL : realloc(old, size);
}

char *__wrap_strdup(const char *text)
{
	return fails() ? NULL : strdup(text);
}

void scarcity_prepare(void)
{
	/* From the build directory. */
	setenv("FI_PROVIDER_PATH", "prov/metaroce/test/ofi/.libs", 1);
	host_prepare();
}

void scarcity_begin(uint64_t skip, uint64_t period, uint64_t count)
{
	failures = 0;
	first = calls + skip;
	one_in = period;
	allowed = count;
}

uint64_t scarcity_end(void)
{
	allowed = 0;
	return failures;
}
