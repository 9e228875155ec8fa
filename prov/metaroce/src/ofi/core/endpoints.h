/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What ofi/ep provides to the objects that open endpoints or count for them. */
#ifndef MROCE_OFI_ENDPOINTS_H
#define MROCE_OFI_ENDPOINTS_H

#include <rdma/fi_atomic.h>
#include <rdma/fi_endpoint.h>

#include "engine/wr.h"

/* Called with no lock held. info has all five attribute structures, and a type that we offer. */
int mroce_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **fid,
		  void *context);
int mroce_pep_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **fid,
		   void *context);
int mroce_query_atomic(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op op,
		       struct fi_atomic_attr *attr, uint64_t flags);
/* fi_open_ops on a domain: the extensions of fi_ext_metaroce.h, or -FI_ENOSYS. */
int mroce_domain_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops,
			  void *context);

/* From mroce_region.accessed of a user's region: counts on the counters of qp's endpoint. */
void mroce_ep_accessed(struct mroce_qp *qp, enum mroce_op op);

/* The process is exiting: delivers what endpoints that are still open have reported as sent. */
void mroce_eps_finish(void);

#endif
