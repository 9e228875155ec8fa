/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The invariant check, for tests and fuzzers. */
#ifndef MROCE_FRAMING_CHECK_H
#define MROCE_FRAMING_CHECK_H

#include "framing/ep.h"

#ifndef NDEBUG
/* The slots that an endpoint must hold in its two completion queues. */
struct mroce_reservations {
	size_t tx;
	size_t rx;
};

/* Recomputes every sum that the endpoint and its peers keep, and asserts it. Not in a callback. */
struct mroce_reservations mroce_check_ep(struct mroce_ep *ep);
#endif

#endif
