/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A completion queue. It cannot overrun or lose an entry: a slot is reserved while the operation
 * can still be refused, the ring grows to hold every reservation, and writing cannot fail. Give
 * back the reservations before dropping a hold.
 */
#ifndef MROCE_OFI_CQ_H
#define MROCE_OFI_CQ_H

#include "framing/owner.h"
#include "ofi/core/domain.h"

int mroce_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **fid,
		  void *context);

/* For struct mroce_owner, which gives their contracts. */
bool mroce_cq_reserve(struct mroce_cq *cq);
void mroce_cq_unreserve(struct mroce_cq *cq);
void mroce_cq_write(struct mroce_cq *cq, const struct fi_cq_tagged_entry *entry, fi_addr_t source);
void mroce_cq_write_error(struct mroce_cq *cq, const struct fi_cq_tagged_entry *entry,
			  const struct mroce_cq_error *error);
bool mroce_cq_backlogged(const struct mroce_cq *cq);

#ifndef NDEBUG
/* Asserts that the CQ agrees with an endpoint that holds it so often, and has reserved so much. */
void mroce_cq_check_reserved(const struct mroce_cq *cq, unsigned int holds, size_t reserved);
#endif

#endif
