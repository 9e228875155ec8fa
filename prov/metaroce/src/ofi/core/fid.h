/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What every libfabric object shares: refusals for its table, and error numbers. */
#ifndef MROCE_OFI_FID_H
#define MROCE_OFI_FID_H

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include "device/name.h"
#include "util/status.h"

/* Each returns -FI_ENOSYS. */
int mroce_no_bind(struct fid *fid, struct fid *other, uint64_t flags);
int mroce_no_control(struct fid *fid, int command, void *arg);
int mroce_no_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops, void *context);

/* The positive FI_E* number that an error entry carries; 0 for MROCE_OK. */
int mroce_status_errno(enum mroce_status status);

#endif
