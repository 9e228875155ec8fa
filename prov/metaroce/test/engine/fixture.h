/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the tests of every mechanism start from. Each case runs in a process of its own. */
#ifndef MROCE_TEST_ENGINE_FIXTURE_H
#define MROCE_TEST_ENGINE_FIXTURE_H

#include "engine/counters.h"
#include "test/util/expect.h"
#include "util/settings.h"

#define MTU 4096
#define RTT (100 * MROCE_US)

/* The shipped defaults. */
extern struct mroce_qp_settings settings;
extern struct mroce_counters counters;
/* Virtual time, which only the tests move. */
extern uint64_t now;

void fixture_init(void);

#endif
