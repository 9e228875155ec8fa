/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Whether a kind of endpoint meets an application's hints. */
#ifndef MROCE_OFI_HINTS_H
#define MROCE_OFI_HINTS_H

#include "ofi/core/limits.h"

/* What one kind of endpoint offers. */
struct mroce_kind {
	enum fi_ep_type type;
	uint32_t protocol;
	uint64_t caps;
	uint64_t tx_flags;
	uint64_t rx_flags;
	uint64_t order;
	size_t order_size;
	size_t max_message;
	size_t cq_data_size;
};

/*
 * hints has all five attribute structures. Returns NULL, or the first hint that is not met, with
 * the asked and the supported value. The text lasts until this thread's next call.
 */
const char *mroce_hints_unmet(const struct mroce_kind *kind, const struct fi_info *hints);

#endif
