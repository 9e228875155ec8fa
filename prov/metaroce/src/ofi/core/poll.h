/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Poll sets: which of a domain's completion queues and counters have news. */
#ifndef MROCE_OFI_POLL_H
#define MROCE_OFI_POLL_H

#include <rdma/fi_domain.h>

int mroce_poll_open(struct fid_domain *domain, struct fi_poll_attr *attr, struct fid_poll **fid);

#endif
