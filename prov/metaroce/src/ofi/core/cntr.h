/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A completion counter. */
#ifndef MROCE_OFI_CNTR_H
#define MROCE_OFI_CNTR_H

#include "framing/owner.h"
#include "ofi/core/domain.h"

int mroce_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		    void *context);
/* Keeps the counter open. NULL unless fid is a counter of this domain. */
struct mroce_cntr *mroce_cntr_hold(struct fid *fid, struct mroce_domain *domain);
/* In both, cntr may be NULL. */
void mroce_cntr_drop(struct mroce_cntr *cntr);
/* Counts one success or one error. It does not call the engine, so it is safe anywhere. */
void mroce_cntr_count(struct mroce_cntr *cntr, bool success);

/*
 * Takes the lock itself. Whether it has counted since the last check with the same arm. If not and
 * arm is set, the next count signals the waiters.
 */
bool mroce_cntr_check(struct fid *fid, bool arm);

#endif
