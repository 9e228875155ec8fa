/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The provider's entry point, and the calls on a fabric. */
#ifndef MROCE_OFI_FABRIC_OPS_H
#define MROCE_OFI_FABRIC_OPS_H

#include <rdma/fabric.h>

int mroce_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid, void *context);

#endif
