/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A completion counter. */
#ifndef MROCE_OFI_CNTR_H
#define MROCE_OFI_CNTR_H

#include "framing/owner.h"
#include "ofi/core/domain.h"

int mroce_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		    void *context);
/* Counts one success or one error, unless cntr is NULL. Safe anywhere: it calls no engine. */
void mroce_cntr_count(struct mroce_cntr *cntr, bool success);

#endif
