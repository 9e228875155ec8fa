/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An address vector. In both types an fi_addr_t is the lowest index that was free, so endpoints may
 * index arrays by it. An address inserted again keeps its index, until it is removed as often.
 */
#ifndef MROCE_OFI_AV_H
#define MROCE_OFI_AV_H

#include "framing/owner.h"
#include "ofi/core/domain.h"

int mroce_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **fid,
		  void *context);

/* For struct mroce_owner, which gives their contracts. */
void mroce_av_watch(struct mroce_av *av, struct mroce_ep *ep);
const struct mroce_name *mroce_av_name(const struct mroce_av *av, fi_addr_t addr);
fi_addr_t mroce_av_find(const struct mroce_av *av, const struct mroce_name *name);

#endif
