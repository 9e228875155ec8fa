/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The benchmark's functions return false on failure, and leave the reason here. */
#ifndef MROCE_BENCH_FAILURE_H
#define MROCE_BENCH_FAILURE_H

#include <sys/types.h>

#include "util/base.h"

#define MROCE_BENCH_REASON_SIZE 512

/* Keeps the first reason of the process: later ones are its consequences. */
__attribute__((format(printf, 1, 2))) void mroce_bench_blame(const char *format, ...);
const char *mroce_bench_reason(void);
void mroce_bench_forget_reason(void);

#define MROCE_BENCH_FAIL(...) (mroce_bench_blame(__VA_ARGS__), false)

/* Judges the result of a libfabric call. */
bool mroce_bench_ok(ssize_t result, const char *call);

#endif
