/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Memory regions. Each is an mroce_region in MROCE_USER_KEY_SPACE; local buffers need none. Whoever
 * serves a remote access outside the engine finds the region with mroce_region_check, and calls
 * its accessed function afterwards.
 */
#ifndef MROCE_OFI_MR_H
#define MROCE_OFI_MR_H

#include <rdma/fi_domain.h>

extern struct fi_ops_mr mroce_mr_ops;

/* fi_mr_map_raw: a raw key is the four bytes of the key, most significant first. */
int mroce_mr_map_raw(const struct fi_mr_map_raw *map);

#endif
