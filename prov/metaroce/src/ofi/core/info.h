/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_getinfo: one entry for each device and endpoint type that meets the hints. */
#ifndef MROCE_OFI_INFO_H
#define MROCE_OFI_INFO_H

#include <rdma/fabric.h>

int mroce_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		  const struct fi_info *hints, struct fi_info **info);

#endif
