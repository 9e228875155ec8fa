/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls of fi_rma(3). */
#include <rdma/fi_rma.h>

#include "framing/tx.h"
#include "ofi/ep/ep.h"
#include "util/iov.h"

/* FI_INJECT in kind marks one of the inject calls. */
static ssize_t post(struct fid_ep *fid, uint64_t kind, const struct iovec *iov, size_t count,
		    fi_addr_t peer, uint64_t address, uint64_t key, uint64_t data, void *context,
		    uint64_t flags)
{
	struct mroce_request request = {.kind = (kind & ~FI_INJECT) | FI_RMA,
					.flags = flags,
					.iov = iov,
					.iov_count = count,
					.addr = peer,
					.context = context,
					.data = data,
					.address = address,
					.key = key,
					.silent = kind & FI_INJECT};

	return mroce_tx_call(mroce_fi_ep_base(fid), &request);
}

static ssize_t post_msg(struct fid_ep *fid, uint64_t kind, const struct fi_msg_rma *msg,
			uint64_t flags)
{
	const struct fi_rma_iov *target = msg->rma_iov;

	if (msg->rma_iov_count != 1 || !target || msg->iov_count > MROCE_IOV_LIMIT ||
	    (msg->iov_count && !msg->msg_iov) ||
	    mroce_iov_length(msg->msg_iov, msg->iov_count) > target->len)
		return -FI_EINVAL;
	return post(fid, kind, msg->msg_iov, msg->iov_count, msg->addr, target->addr, target->key,
		    msg->data, msg->context, flags);
}

static ssize_t rma_readv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	(void)desc;
	return post(fid, FI_READ, iov, count, peer, address, key, 0, context,
		    mroce_fi_ep_tx_flags(fid));
}

static ssize_t rma_read(struct fid_ep *fid, void *buf, size_t len, void *desc, fi_addr_t peer,
			uint64_t address, uint64_t key, void *context)
{
	return rma_readv(fid, MROCE_IOV_OF(buf, len), &desc, 1, peer, address, key, context);
}

static ssize_t rma_readmsg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
	return post_msg(fid, FI_READ, msg, flags & ~FI_REMOTE_CQ_DATA);
}

static ssize_t rma_writev(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	(void)desc;
	return post(fid, FI_WRITE, iov, count, peer, address, key, 0, context,
		    mroce_fi_ep_tx_flags(fid));
}

static ssize_t rma_write(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			 fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	return rma_writev(fid, MROCE_IOV_OF(buf, len), &desc, 1, peer, address, key, context);
}

static ssize_t rma_writemsg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
	return post_msg(fid, FI_WRITE, msg, flags);
}

static ssize_t rma_inject(struct fid_ep *fid, const void *buf, size_t len, fi_addr_t peer,
			  uint64_t address, uint64_t key)
{
	return post(fid, FI_WRITE | FI_INJECT, MROCE_IOV_OF(buf, len), 1, peer, address, key, 0,
		    NULL, 0);
}

static ssize_t rma_writedata(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			     uint64_t data, fi_addr_t peer, uint64_t address, uint64_t key,
			     void *context)
{
	(void)desc;
	return post(fid, FI_WRITE, MROCE_IOV_OF(buf, len), 1, peer, address, key, data, context,
		    mroce_fi_ep_tx_flags(fid) | FI_REMOTE_CQ_DATA);
}

static ssize_t rma_injectdata(struct fid_ep *fid, const void *buf, size_t len, uint64_t data,
			      fi_addr_t peer, uint64_t address, uint64_t key)
{
	return post(fid, FI_WRITE | FI_INJECT, MROCE_IOV_OF(buf, len), 1, peer, address, key, data,
		    NULL, FI_REMOTE_CQ_DATA);
}

struct fi_ops_rma mroce_rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = rma_read,
	.readv = rma_readv,
	.readmsg = rma_readmsg,
	.write = rma_write,
	.writev = rma_writev,
	.writemsg = rma_writemsg,
	.inject = rma_inject,
	.writedata = rma_writedata,
	.injectdata = rma_injectdata,
};
