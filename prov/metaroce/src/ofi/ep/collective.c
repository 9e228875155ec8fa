/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* We offer no collectives, and libfabric calls through these entries unchecked. */
#include <rdma/fi_collective.h>

#include "ofi/ep/ep.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static ssize_t no_barrier(struct fid_ep *ep, fi_addr_t group, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_broadcast(struct fid_ep *ep, void *buf, size_t count, void *desc, fi_addr_t group,
			    fi_addr_t root, enum fi_datatype datatype, uint64_t flags,
			    void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_exchange(struct fid_ep *ep, const void *buf, size_t count, void *desc,
			   void *result, void *result_desc, fi_addr_t group,
			   enum fi_datatype datatype, uint64_t flags, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_reduction(struct fid_ep *ep, const void *buf, size_t count, void *desc,
			    void *result, void *result_desc, fi_addr_t group,
			    enum fi_datatype datatype, enum fi_op op, uint64_t flags, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_rooted_exchange(struct fid_ep *ep, const void *buf, size_t count, void *desc,
				  void *result, void *result_desc, fi_addr_t group, fi_addr_t root,
				  enum fi_datatype datatype, uint64_t flags, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_rooted_reduction(struct fid_ep *ep, const void *buf, size_t count, void *desc,
				   void *result, void *result_desc, fi_addr_t group, fi_addr_t root,
				   enum fi_datatype datatype, enum fi_op op, uint64_t flags,
				   void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_msg(struct fid_ep *ep, const struct fi_msg_collective *msg,
		      struct fi_ioc *results, void **result_desc, size_t result_count,
		      uint64_t flags)
{
	return -FI_ENOSYS;
}

/* NOLINTEND(misc-unused-parameters) */

struct fi_ops_collective mroce_collective_ops = {
	.size = sizeof(struct fi_ops_collective),
	.barrier = no_barrier,
	.broadcast = no_broadcast,
	.alltoall = no_exchange,
	.allreduce = no_reduction,
	.allgather = no_exchange,
	.reduce_scatter = no_reduction,
	.reduce = no_rooted_reduction,
	.scatter = no_rooted_exchange,
	.gather = no_rooted_exchange,
	.msg = no_msg,
};
