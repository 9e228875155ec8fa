/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A copy of the provider whose allocations the test can fail. */
#ifndef MROCE_TEST_OFI_SCARCITY_H
#define MROCE_TEST_OFI_SCARCITY_H

#include "test/ofi/node.h"

/* Selects that copy. Call before anything else of libfabric. */
void scarcity_prepare(void);
/* Lets skip allocations pass; after them, fails one in every period at random, up to count. */
void scarcity_begin(uint64_t skip, uint64_t period, uint64_t count);
/* Returns how many have failed since the beginning. */
uint64_t scarcity_end(void);

#endif
