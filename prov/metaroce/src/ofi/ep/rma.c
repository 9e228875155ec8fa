/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls of fi_rma(3), as Writes and Reads. Each completes once its bytes are in place. */
#include <endian.h>
#include <rdma/fi_rma.h>

#include "ofi/ep/tx.h"
#include "util/iov.h"

static void post_piece(struct mroce_tx *tx)
{
	/* A Write of no bytes is forbidden (§8.2.3), and a Read of none does as much. */
	enum mroce_op op = tx->kind & FI_WRITE && tx->length ? MROCE_OP_WRITE : MROCE_OP_READ;
	struct mroce_wr *wr = mroce_tx_piece(tx, op, MROCE_LANE_RMA);

	if (tx->flags & FI_REMOTE_CQ_DATA && !tx->noticed) {
		wr->flags |= MROCE_WR_IMMEDIATE;
		wr->immediate = htobe32((uint32_t)tx->data);
	}
	mroce_tx_post(tx);
}

static void post_notice(struct mroce_tx *tx)
{
	struct mroce_frame frame = {
		.type = MROCE_FRAME_NOTICE,
		.flags = tx->flags & FI_REMOTE_CQ_DATA ? MROCE_FRAME_DATA : 0,
		.data = tx->data,
		.key = (uint32_t)tx->key,
		.length = tx->length,
		.address = tx->address,
	};

	tx->noticed = false;
	mroce_tx_post_frame(tx, &frame, 0);
}

static void advance(struct mroce_tx *tx)
{
	if (tx->remaining)
		post_piece(tx);
	else if (tx->noticed)
		post_notice(tx);
	else
		mroce_tx_finish(tx, MROCE_OK);
}

static void start(struct mroce_tx *tx)
{
	if (tx->key > UINT32_MAX || tx->address + tx->length < tx->address)
		mroce_tx_finish(tx, MROCE_REMOTE_ACCESS);
	else if (tx->noticed)
		advance(tx);
	else
		post_piece(tx);
}

static int prepare(struct mroce_tx *tx, const struct mroce_request *request)
{
	bool too_much = tx->data > UINT32_MAX || tx->length > MROCE_PLAIN_MAX_MESSAGE;

	(void)request;
	if (tx->kind & FI_READ)
		return 0;
	/* What Write with immediate cannot say follows in a frame. */
	tx->noticed = tx->peer->ep->framed &&
		      (!tx->length || (tx->flags & FI_REMOTE_CQ_DATA && too_much));
	return tx->flags & FI_INJECT && !mroce_tx_copy(tx) ? -FI_ENOMEM : 0;
}

const struct mroce_tx_ops mroce_rma_tx_ops = {.prepare = prepare, .start = start, .sent = advance};

static ssize_t post(struct fid_ep *fid, uint64_t kind, const struct iovec *iov, size_t count,
		    fi_addr_t peer, uint64_t address, uint64_t key, uint64_t data, void *context,
		    uint64_t flags)
{
	struct mroce_request request = {.kind = kind | FI_RMA,
					.flags = flags,
					.iov = iov,
					.iov_count = count,
					.addr = peer,
					.context = context,
					.data = data,
					.address = address,
					.key = key};

	return mroce_tx_call(fid, &request, &mroce_rma_tx_ops);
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

static ssize_t post_inject(struct fid_ep *fid, const struct iovec *iov, fi_addr_t peer,
			   uint64_t address, uint64_t key, uint64_t data, uint64_t flags)
{
	struct mroce_request request = {.kind = FI_RMA | FI_WRITE,
					.flags = flags,
					.iov = iov,
					.iov_count = 1,
					.addr = peer,
					.data = data,
					.address = address,
					.key = key,
					.silent = true};

	return mroce_tx_call(fid, &request, &mroce_rma_tx_ops);
}

static ssize_t rma_readv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	(void)desc;
	return post(fid, FI_READ, iov, count, peer, address, key, 0, context,
		    mroce_tx_defaults(fid));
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
		    mroce_tx_defaults(fid));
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
	return post_inject(fid, MROCE_IOV_OF(buf, len), peer, address, key, 0, 0);
}

static ssize_t rma_writedata(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			     uint64_t data, fi_addr_t peer, uint64_t address, uint64_t key,
			     void *context)
{
	(void)desc;
	return post(fid, FI_WRITE, MROCE_IOV_OF(buf, len), 1, peer, address, key, data, context,
		    mroce_tx_defaults(fid) | FI_REMOTE_CQ_DATA);
}

static ssize_t rma_injectdata(struct fid_ep *fid, const void *buf, size_t len, uint64_t data,
			      fi_addr_t peer, uint64_t address, uint64_t key)
{
	return post_inject(fid, MROCE_IOV_OF(buf, len), peer, address, key, data,
			   FI_REMOTE_CQ_DATA);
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
