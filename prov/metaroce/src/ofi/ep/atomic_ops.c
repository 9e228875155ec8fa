/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls of fi_atomic(3). */
#include <rdma/fi_rma.h>

#include "framing/arithmetic.h"
#include "framing/atomic.h"
#include "ofi/ep/ep.h"

#define IOC_OF(buf, count) (&(struct fi_ioc){(void *)(buf), count})

/* One of a call's lists of elements. */
struct elements {
	const struct fi_ioc *ioc;
	size_t count;
};

struct call {
	/* 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC. */
	uint64_t form;
	struct elements operands;
	struct elements compares;
	struct elements results;
	enum fi_datatype datatype;
	enum fi_op op;
	struct mroce_request request;
};

/* The size of an element; 0 unless calls of this form take op on datatype. */
static size_t element_size(uint64_t form, enum fi_datatype datatype, enum fi_op op)
{
	if (mroce_arithmetic_compares(op) != (form == FI_COMPARE_ATOMIC) ||
	    (op == FI_ATOMIC_READ && !form))
		return 0;
	return mroce_arithmetic_size(datatype, op);
}

int mroce_query_atomic(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op op,
		       struct fi_atomic_attr *attr, uint64_t flags)
{
	size_t size;

	(void)domain;
	if (flags & FI_TAGGED)
		return -FI_EOPNOTSUPP;
	if (flags && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC)
		return -FI_EBADFLAGS;
	size = element_size(flags, datatype, op);
	if (!size)
		return -FI_EOPNOTSUPP;
	if (attr)
		*attr = (struct fi_atomic_attr){.count = MROCE_ATOMIC_MAX / size, .size = size};
	return 0;
}

static int valid(struct fid_ep *fid, uint64_t form, enum fi_datatype datatype, enum fi_op op,
		 size_t *count)
{
	struct mroce_ep *ep = mroce_fi_ep_base(fid);
	size_t size = element_size(form, datatype, op);
	bool any;

	mroce_device_lock(ep->device);
	any = ep->channel->extras & FI_ATOMIC;
	mroce_device_unlock(ep->device);
	if (!size || (!any && !mroce_atomic_is_native(datatype, op)))
		return -FI_EOPNOTSUPP;
	if (count)
		*count = any ? MROCE_ATOMIC_MAX / size : 1;
	return 0;
}

/* Gives the bytes in all of the list, or a negative error. */
static ssize_t to_iov(const struct elements *list, size_t element, struct iovec *iov)
{
	size_t size = 0;

	if (list->count > MROCE_IOV_LIMIT || (list->count && !list->ioc))
		return -FI_EINVAL;
	for (size_t i = 0; i < list->count; i++) {
		if (list->ioc[i].count > (MROCE_ATOMIC_MAX - size) / element)
			return -FI_EMSGSIZE;
		iov[i] = (struct iovec){list->ioc[i].addr, list->ioc[i].count * element};
		size += iov[i].iov_len;
	}
	return (ssize_t)size;
}

static ssize_t post(struct fid_ep *fid, const struct call *call)
{
	size_t element = element_size(call->form, call->datatype, call->op);
	bool reads_only = call->op == FI_ATOMIC_READ;
	struct mroce_atomic atomic = {
		.request = call->request, .datatype = call->datatype, .op = call->op};
	struct iovec results[MROCE_IOV_LIMIT];
	ssize_t fetched;
	ssize_t size;

	if (!element || call->request.flags & FI_TAGGED)
		return -FI_EOPNOTSUPP;
	if (call->request.flags & FI_REMOTE_CQ_DATA)
		return -FI_EBADFLAGS;
	fetched = to_iov(&call->results, element, results);
	size = reads_only ? fetched : to_iov(&call->operands, element, atomic.operands);
	if (size < 0)
		return size;
	if (!size || (call->form && fetched != size) ||
	    (call->form == FI_COMPARE_ATOMIC &&
	     to_iov(&call->compares, element, atomic.compares) != size))
		return -FI_EINVAL;
	atomic.size = (size_t)size;
	atomic.operand_count = reads_only ? 0 : call->operands.count;
	atomic.compare_count = call->compares.count;
	atomic.request.kind = FI_ATOMIC | (call->form ? FI_READ : FI_WRITE);
	atomic.request.iov = results;
	atomic.request.iov_count = call->results.count;
	return mroce_tx_call(mroce_fi_ep_base(fid), &atomic.request);
}

static ssize_t post_to(struct fid_ep *fid, struct call *call, fi_addr_t peer, uint64_t address,
		       uint64_t key, void *context)
{
	call->request = (struct mroce_request){.flags = mroce_fi_ep_tx_flags(fid),
					       .addr = peer,
					       .context = context,
					       .address = address,
					       .key = key};
	return post(fid, call);
}

static ssize_t post_msg(struct fid_ep *fid, struct call *call, const struct fi_msg_atomic *msg,
			uint64_t flags)
{
	if (msg->rma_iov_count != 1 || !msg->rma_iov)
		return -FI_EINVAL;
	call->operands = (struct elements){msg->msg_iov, msg->iov_count};
	call->datatype = msg->datatype;
	call->op = msg->op;
	call->request = (struct mroce_request){.flags = flags,
					       .addr = msg->addr,
					       .context = msg->context,
					       .address = msg->rma_iov->addr,
					       .key = msg->rma_iov->key};
	return post(fid, call);
}

static ssize_t base_v(struct fid_ep *fid, const struct fi_ioc *iov, void **desc, size_t count,
		      fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype datatype,
		      enum fi_op op, void *context)
{
	struct call call = {.operands = {iov, count}, .datatype = datatype, .op = op};

	(void)desc;
	return post_to(fid, &call, peer, address, key, context);
}

static ssize_t base(struct fid_ep *fid, const void *buf, size_t count, void *desc, fi_addr_t peer,
		    uint64_t address, uint64_t key, enum fi_datatype datatype, enum fi_op op,
		    void *context)
{
	return base_v(fid, IOC_OF(buf, count), &desc, 1, peer, address, key, datatype, op, context);
}

static ssize_t base_msg(struct fid_ep *fid, const struct fi_msg_atomic *msg, uint64_t flags)
{
	return post_msg(fid, &(struct call){0}, msg, flags);
}

static ssize_t inject(struct fid_ep *fid, const void *buf, size_t count, fi_addr_t peer,
		      uint64_t address, uint64_t key, enum fi_datatype datatype, enum fi_op op)
{
	struct call call = {
		.operands = {IOC_OF(buf, count), 1},
		.datatype = datatype,
		.op = op,
		.request = {.addr = peer, .address = address, .key = key, .silent = true},
	};

	return post(fid, &call);
}

static ssize_t fetch_v(struct fid_ep *fid, const struct fi_ioc *iov, void **desc, size_t count,
		       struct fi_ioc *results, void **result_desc, size_t result_count,
		       fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype datatype,
		       enum fi_op op, void *context)
{
	struct call call = {.form = FI_FETCH_ATOMIC,
			    .operands = {iov, count},
			    .results = {results, result_count},
			    .datatype = datatype,
			    .op = op};

	(void)desc, (void)result_desc;
	return post_to(fid, &call, peer, address, key, context);
}

static ssize_t fetch(struct fid_ep *fid, const void *buf, size_t count, void *desc, void *result,
		     void *result_desc, fi_addr_t peer, uint64_t address, uint64_t key,
		     enum fi_datatype datatype, enum fi_op op, void *context)
{
	return fetch_v(fid, IOC_OF(buf, count), &desc, 1, IOC_OF(result, count), &result_desc, 1,
		       peer, address, key, datatype, op, context);
}

static ssize_t fetch_msg(struct fid_ep *fid, const struct fi_msg_atomic *msg,
			 struct fi_ioc *results, void **result_desc, size_t result_count,
			 uint64_t flags)
{
	struct call call = {.form = FI_FETCH_ATOMIC, .results = {results, result_count}};

	(void)result_desc;
	return post_msg(fid, &call, msg, flags);
}

static ssize_t compare_v(struct fid_ep *fid, const struct fi_ioc *iov, void **desc, size_t count,
			 const struct fi_ioc *compares, void **compare_desc, size_t compare_count,
			 struct fi_ioc *results, void **result_desc, size_t result_count,
			 fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype datatype,
			 enum fi_op op, void *context)
{
	struct call call = {.form = FI_COMPARE_ATOMIC,
			    .operands = {iov, count},
			    .compares = {compares, compare_count},
			    .results = {results, result_count},
			    .datatype = datatype,
			    .op = op};

	(void)desc, (void)compare_desc, (void)result_desc;
	return post_to(fid, &call, peer, address, key, context);
}

static ssize_t compare(struct fid_ep *fid, const void *buf, size_t count, void *desc,
		       const void *compared, void *compare_desc, void *result, void *result_desc,
		       fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype datatype,
		       enum fi_op op, void *context)
{
	return compare_v(fid, IOC_OF(buf, count), &desc, 1, IOC_OF(compared, count), &compare_desc,
			 1, IOC_OF(result, count), &result_desc, 1, peer, address, key, datatype,
			 op, context);
}

static ssize_t compare_msg(struct fid_ep *fid, const struct fi_msg_atomic *msg,
			   const struct fi_ioc *compares, void **compare_desc, size_t compare_count,
			   struct fi_ioc *results, void **result_desc, size_t result_count,
			   uint64_t flags)
{
	struct call call = {.form = FI_COMPARE_ATOMIC,
			    .compares = {compares, compare_count},
			    .results = {results, result_count}};

	(void)compare_desc, (void)result_desc;
	return post_msg(fid, &call, msg, flags);
}

static int base_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return valid(fid, 0, datatype, op, count);
}

static int fetch_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return valid(fid, FI_FETCH_ATOMIC, datatype, op, count);
}

static int compare_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op,
			 size_t *count)
{
	return valid(fid, FI_COMPARE_ATOMIC, datatype, op, count);
}

struct fi_ops_atomic mroce_fi_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = base,
	.writev = base_v,
	.writemsg = base_msg,
	.inject = inject,
	.readwrite = fetch,
	.readwritev = fetch_v,
	.readwritemsg = fetch_msg,
	.compwrite = compare,
	.compwritev = compare_v,
	.compwritemsg = compare_msg,
	.writevalid = base_valid,
	.readwritevalid = fetch_valid,
	.compwritevalid = compare_valid,
};
