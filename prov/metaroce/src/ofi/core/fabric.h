/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The fabric: little more than a parent for domains, event queues and passive endpoints. */
#ifndef MROCE_OFI_FABRIC_H
#define MROCE_OFI_FABRIC_H

#include <rdma/fabric.h>
#include <stdatomic.h>

#include "ofi/core/instance.h"

struct mroce_fabric {
	/* Its api_version is the one that the application asked for. */
	struct fid_fabric fid;
	/* Open children. Each adds one, and fi_close is refused until they have gone. */
	atomic_uint refs;
	struct mroce_instance instance;
};

static inline struct mroce_fabric *mroce_fabric_of(struct fid_fabric *fid)
{
	return MROCE_CONTAINER(fid, struct mroce_fabric, fid);
}

#endif
