/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the benchmark asks of the operating system. */
#ifndef MROCE_BENCH_HOST_H
#define MROCE_BENCH_HOST_H

#include "util/base.h"

void mroce_bench_sleep(uint64_t time);

/* Threads that a provider starts later inherit both. */
bool mroce_bench_pin(uint32_t cpu);
bool mroce_bench_enter_netns(const char *name);
void mroce_bench_raise_descriptor_limit(void);

/* While it is caught, one SIGINT only sets a flag, which stays set. */
void mroce_bench_catch_interrupt(bool catch);
bool mroce_bench_interrupted(void);

/* Of all this process's threads. */
uint64_t mroce_bench_cpu_time(void);
uint64_t mroce_bench_wakeups(void);
/* Resident memory, once the allocator has given back what is free. */
uint64_t mroce_bench_resident_bytes(void);
uint64_t mroce_bench_descriptors(void);

#endif
