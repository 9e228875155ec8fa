/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The machine around a case: its network, its clock, its memory and its child processes. */
#ifndef MROCE_TEST_OFI_HOST_H
#define MROCE_TEST_OFI_HOST_H

#include <sys/types.h>

#include "test/util/expect.h"

/* Milliseconds after which something that should have happened is given up. */
#define PATIENCE 30000

/* The loopback address that endpoints use; no other case shares its ports. */
extern char host_ip[16];

/* Moves the case to a network namespace of its own, if it may. Harmless when repeated. */
void host_prepare(void);
/* Whether that worked, and nft runs there. */
bool host_has_faults(void);
/* Runs a shell command in that namespace, which must succeed. Skips the case if there is none. */
void host_run(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Drops this share of the packets from now on. */
void host_lose(unsigned int percent);
/* For long streams: on a busy machine, waiting for a CPU looks like congestion. */
void host_keep_windows_open(void);

uint64_t now_ms(void);
void sleep_ms(unsigned int time);
size_t heap_in_use(void);
int open_descriptors(void);

struct mappings {
	size_t count;
	size_t bytes;
};

/* The memory that this process shares with local peers. */
struct mappings shared_mappings(void);
/* From now on, in every thread, this system call fails whenever the argument has this value. */
void host_refuse(uint32_t call, unsigned int argument, uint32_t value);

/* Runs body in a child process, which exits with 0 when it returns. */
pid_t child_start(void (*body)(void *context), void *context);
/* Waits for a clean exit. */
void child_finish(pid_t child);
/* Whether the body, in a child process, comes to a clean exit. */
bool child_succeeds(void (*body)(void *context), void *context);
void child_kill(pid_t child);

/* Bytes that depend on the seed and their position, and a guard byte behind them. */
uint8_t *pattern_new(size_t length, uint64_t seed);
void pattern_fill(void *bytes, size_t length, uint64_t seed);
bool pattern_intact(const void *bytes, size_t length, uint64_t seed);
/* Guard bytes only. */
uint8_t *blank_new(size_t length);
bool blank_intact(const void *bytes, size_t length);

#endif
