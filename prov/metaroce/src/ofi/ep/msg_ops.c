/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls of fi_msg(3) and fi_tagged(3). An untagged message is matched as if its tag were 0. */
#include <rdma/fi_tagged.h>

#include "framing/receive.h"
#include "framing/tx.h"
#include "ofi/ep/ep.h"

/* FI_INJECT in kind marks one of the inject calls. */
static ssize_t post_send(struct fid_ep *fid, uint64_t kind, const struct iovec *iov, size_t count,
			 fi_addr_t addr, uint64_t tag, uint64_t data, void *context, uint64_t flags)
{
	struct mroce_request request = {.kind = (kind & ~FI_INJECT) | FI_SEND,
					.flags = flags,
					.iov = iov,
					.iov_count = count,
					.addr = addr,
					.context = context,
					.tag = tag,
					.data = data,
					.silent = kind & FI_INJECT};

	return mroce_tx_call(mroce_fi_ep_base(fid), &request);
}

static ssize_t post_recv(struct fid_ep *fid, uint64_t kind, const struct iovec *iov, size_t count,
			 fi_addr_t addr, uint64_t tag, uint64_t ignore, void *context,
			 uint64_t flags)
{
	struct mroce_receive receive = {.kind = kind,
					.flags = flags,
					.iov = iov,
					.iov_count = count,
					.addr = addr,
					.context = context,
					.tag = tag,
					.ignore = ignore};

	return mroce_receive_call(mroce_fi_ep_base(fid), &receive);
}

static ssize_t msg_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t addr, void *context)
{
	(void)desc;
	return post_recv(fid, FI_MSG, iov, count, addr, 0, 0, context,
			 mroce_fi_ep_base(fid)->rx.op_flags);
}

static ssize_t msg_recv(struct fid_ep *fid, void *buf, size_t len, void *desc, fi_addr_t addr,
			void *context)
{
	return msg_recvv(fid, MROCE_IOV_OF(buf, len), &desc, 1, addr, context);
}

static ssize_t msg_recvmsg(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)
{
	return post_recv(fid, FI_MSG, msg->msg_iov, msg->iov_count, msg->addr, 0, 0, msg->context,
			 flags);
}

static ssize_t msg_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t addr, void *context)
{
	(void)desc;
	return post_send(fid, FI_MSG, iov, count, addr, 0, 0, context, mroce_fi_ep_tx_flags(fid));
}

static ssize_t msg_send(struct fid_ep *fid, const void *buf, size_t len, void *desc, fi_addr_t addr,
			void *context)
{
	return msg_sendv(fid, MROCE_IOV_OF(buf, len), &desc, 1, addr, context);
}

static ssize_t msg_sendmsg(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)
{
	return post_send(fid, FI_MSG, msg->msg_iov, msg->iov_count, msg->addr, 0, msg->data,
			 msg->context, flags);
}

static ssize_t msg_inject(struct fid_ep *fid, const void *buf, size_t len, fi_addr_t addr)
{
	return post_send(fid, FI_MSG | FI_INJECT, MROCE_IOV_OF(buf, len), 1, addr, 0, 0, NULL, 0);
}

static ssize_t msg_senddata(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			    uint64_t data, fi_addr_t addr, void *context)
{
	(void)desc;
	return post_send(fid, FI_MSG, MROCE_IOV_OF(buf, len), 1, addr, 0, data, context,
			 mroce_fi_ep_tx_flags(fid) | FI_REMOTE_CQ_DATA);
}

static ssize_t msg_injectdata(struct fid_ep *fid, const void *buf, size_t len, uint64_t data,
			      fi_addr_t addr)
{
	return post_send(fid, FI_MSG | FI_INJECT, MROCE_IOV_OF(buf, len), 1, addr, 0, data, NULL,
			 FI_REMOTE_CQ_DATA);
}

struct fi_ops_msg mroce_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = msg_recv,
	.recvv = msg_recvv,
	.recvmsg = msg_recvmsg,
	.send = msg_send,
	.sendv = msg_sendv,
	.sendmsg = msg_sendmsg,
	.inject = msg_inject,
	.senddata = msg_senddata,
	.injectdata = msg_injectdata,
};

static ssize_t tagged_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			    fi_addr_t addr, uint64_t tag, uint64_t ignore, void *context)
{
	const struct mroce_ep *ep = mroce_fi_ep_base(fid);
	uint64_t flags = ep->rx.op_flags;

	(void)desc;
	if (!(ep->caps & MROCE_TAGGED_MULTI_RECV))
		flags &= ~FI_MULTI_RECV;
	return post_recv(fid, FI_TAGGED, iov, count, addr, tag, ignore, context, flags);
}

static ssize_t tagged_recv(struct fid_ep *fid, void *buf, size_t len, void *desc, fi_addr_t addr,
			   uint64_t tag, uint64_t ignore, void *context)
{
	return tagged_recvv(fid, MROCE_IOV_OF(buf, len), &desc, 1, addr, tag, ignore, context);
}

static ssize_t tagged_recvmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t flags)
{
	/* A peek or a discard may come with any buffer, or none. */
	size_t count = flags & (FI_PEEK | FI_DISCARD) ? 0 : msg->iov_count;

	return post_recv(fid, FI_TAGGED, msg->msg_iov, count, msg->addr, msg->tag, msg->ignore,
			 msg->context, flags);
}

static ssize_t tagged_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			    fi_addr_t addr, uint64_t tag, void *context)
{
	(void)desc;
	return post_send(fid, FI_TAGGED, iov, count, addr, tag, 0, context,
			 mroce_fi_ep_tx_flags(fid));
}

static ssize_t tagged_send(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			   fi_addr_t addr, uint64_t tag, void *context)
{
	return tagged_sendv(fid, MROCE_IOV_OF(buf, len), &desc, 1, addr, tag, context);
}

static ssize_t tagged_sendmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t flags)
{
	return post_send(fid, FI_TAGGED, msg->msg_iov, msg->iov_count, msg->addr, msg->tag,
			 msg->data, msg->context, flags);
}

static ssize_t tagged_inject(struct fid_ep *fid, const void *buf, size_t len, fi_addr_t addr,
			     uint64_t tag)
{
	return post_send(fid, FI_TAGGED | FI_INJECT, MROCE_IOV_OF(buf, len), 1, addr, tag, 0, NULL,
			 0);
}

static ssize_t tagged_senddata(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			       uint64_t data, fi_addr_t addr, uint64_t tag, void *context)
{
	(void)desc;
	return post_send(fid, FI_TAGGED, MROCE_IOV_OF(buf, len), 1, addr, tag, data, context,
			 mroce_fi_ep_tx_flags(fid) | FI_REMOTE_CQ_DATA);
}

static ssize_t tagged_injectdata(struct fid_ep *fid, const void *buf, size_t len, uint64_t data,
				 fi_addr_t addr, uint64_t tag)
{
	return post_send(fid, FI_TAGGED | FI_INJECT, MROCE_IOV_OF(buf, len), 1, addr, tag, data,
			 NULL, FI_REMOTE_CQ_DATA);
}

struct fi_ops_tagged mroce_tagged_ops = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = tagged_recv,
	.recvv = tagged_recvv,
	.recvmsg = tagged_recvmsg,
	.send = tagged_send,
	.sendv = tagged_sendv,
	.sendmsg = tagged_sendmsg,
	.inject = tagged_inject,
	.senddata = tagged_senddata,
	.injectdata = tagged_injectdata,
};
