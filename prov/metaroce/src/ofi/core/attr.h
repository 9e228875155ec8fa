/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Endpoint and domain attributes: whether hints can be met, and what we answer. */
#ifndef MROCE_OFI_ATTR_H
#define MROCE_OFI_ATTR_H

#include <rdma/fabric.h>

#include "util/base.h"

/*
 * Fills info, fresh from fi_allocinfo, for an endpoint of this type, but for names and addresses.
 * hints has all five attribute structures. local_only withholds FI_REMOTE_COMM. Returns NULL, or
 * the first hint that is not met, with the asked and the supported value. The text lasts until this
 * thread's next call.
 */
const char *mroce_attr_answer(uint32_t version, const struct fi_info *hints, enum fi_ep_type type,
			      bool local_only, struct fi_info *info);
/* A primary capability with no modifier means all of its modifiers. */
uint64_t mroce_implied_caps(uint64_t caps);

#endif
