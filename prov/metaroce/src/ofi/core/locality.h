/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_info.nic: where a device sits on the PCI bus, so that consumers can pick one near a rank. */
#ifndef MROCE_OFI_LOCALITY_H
#define MROCE_OFI_LOCALITY_H

#include <rdma/fabric.h>

#include "ofi/core/nic.h"

/* Leaves *fid alone unless the first plane in use is a PCI function. May give -FI_ENOMEM. */
int mroce_locality_describe(const struct mroce_nic *nic, const struct mroce_settings *settings,
			    struct fid_nic **fid);

#endif
