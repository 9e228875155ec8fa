/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What libfabric has added since 1.17, on whose headers we are built. */
#ifndef MROCE_OFI_NEWER_H
#define MROCE_OFI_NEWER_H

#include <rdma/fabric.h>

#include "util/base.h"

/* Capabilities of 2.0. Before it, the last bit was FI_VARIABLE_MSG. */
#define MROCE_TAGGED_DIRECTED_RECV (1ULL << 45)
#define MROCE_TAGGED_MULTI_RECV (1ULL << 46)
#define MROCE_EXACT_DIRECTED_RECV (1ULL << 48)

/* Of 1.19: an endpoint's option, which is a bool. */
#define MROCE_OPT_SHARED_MEMORY_PERMITTED 11

/* Of 1.22: a value of enum fi_progress. */
#define MROCE_PROGRESS_CONTROL_UNIFIED 3

/*
 * The fields of fi_domain_attr from tclass on. Whatever headers an application was built with,
 * the running library hands us structures of its own length, so fi_version() tells which exist.
 */
struct mroce_domain_tail {
	uint32_t tclass;
	/* Since 1.20. */
	size_t max_ep_auth_key;
	/* Since 2.0. */
	uint32_t max_group_id;
	/* Since 2.5. */
	uint64_t max_cntr_value;
	uint64_t max_err_cntr_value;
};

#define MROCE_DOMAIN_TAIL_OFFSET offsetof(struct fi_domain_attr, tclass)

/* A fi_domain_attr of our own that is long enough to stand for the library's. */
union mroce_domain_attr {
	struct fi_domain_attr attr;
	uint8_t bytes[MROCE_DOMAIN_TAIL_OFFSET + sizeof(struct mroce_domain_tail)];
};

/* How many bytes of the tail the running library has. */
static inline size_t mroce_domain_tail_size(void)
{
	if (fi_version() < FI_VERSION(1, 20))
		return offsetof(struct mroce_domain_tail, max_ep_auth_key);
	if (fi_version() < FI_VERSION(2, 0))
		return offsetof(struct mroce_domain_tail, max_group_id);
	if (fi_version() < FI_VERSION(2, 5))
		return offsetof(struct mroce_domain_tail, max_cntr_value);
	return sizeof(struct mroce_domain_tail);
}

#endif
