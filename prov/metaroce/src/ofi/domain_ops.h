/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls on a domain, which open all that lives in one. */
#ifndef MROCE_OFI_DOMAIN_OPS_H
#define MROCE_OFI_DOMAIN_OPS_H

#include <rdma/fi_domain.h>

int mroce_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
		      void *context);

#endif
