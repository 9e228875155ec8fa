/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The small calls on an endpoint: options, default flags, cancel, and what we do not offer. */
#include <string.h>

#include "framing/receive.h"
#include "framing/tx.h"
#include "ofi/core/newer.h"
#include "ofi/ep/ep.h"

static int op_flags(struct mroce_ep *ep, int command, uint64_t *flags)
{
	uint64_t which = flags ? *flags & (FI_TRANSMIT | FI_RECV) : 0;
	struct mroce_side *side = which == FI_RECV ? &ep->rx : &ep->tx;
	uint64_t allowed = which == FI_RECV ? ep->channel->rx_flags : ep->channel->tx_flags;

	if (which != FI_TRANSMIT && which != FI_RECV)
		return -FI_EINVAL;
	if (command == FI_GETOPSFLAG)
		*flags = side->op_flags;
	else if (*flags & ~(which | allowed))
		return -FI_EBADFLAGS;
	else
		side->op_flags = *flags & ~which;
	return 0;
}

int mroce_fi_ep_control(struct fid *fid, int command, void *arg)
{
	struct mroce_ep *ep = &mroce_fi_ep_of(fid)->base;
	int error = -FI_ENOSYS;

	mroce_device_lock(ep->device);
	if (command == FI_ENABLE)
		error = mroce_fi_ep_enable(mroce_fi_ep_of(fid));
	else if (command == FI_GETOPSFLAG || command == FI_SETOPSFLAG)
		error = op_flags(ep, command, arg);
	mroce_device_unlock(ep->device);
	return error;
}

static ssize_t ep_cancel(fid_t fid, void *context)
{
	struct mroce_ep *ep = &mroce_fi_ep_of(fid)->base;

	/* It is no error if the operation is past canceling: its completion is coming. */
	mroce_device_lock(ep->device);
	if (!mroce_receive_cancel(ep, context) && mroce_tx_cancel(ep, context))
		mroce_device_submit(ep->device, false);
	mroce_device_unlock(ep->device);
	return 0;
}

static int give(const void *value, size_t size, void *optval, size_t *optlen)
{
	size_t room;

	if (!optval || !optlen)
		return -FI_EINVAL;
	room = *optlen;
	*optlen = size;
	if (room < size)
		return -FI_ETOOSMALL;
	memcpy(optval, value, size);
	return 0;
}

static int pep_getopt(fid_t fid, int level, int name, void *optval, size_t *optlen)
{
	(void)fid;
	if (level != FI_OPT_ENDPOINT || name != FI_OPT_CM_DATA_SIZE)
		return -FI_ENOPROTOOPT;
	return give(&(size_t){MROCE_CM_DATA_SIZE}, sizeof(size_t), optval, optlen);
}

/* The field that holds an option which can be set; its base is NULL for any other. */
static struct iovec option_of(struct mroce_ep *ep, int level, int name)
{
	if (level == FI_OPT_ENDPOINT && name == FI_OPT_MIN_MULTI_RECV)
		return (struct iovec){&ep->min_multi_recv, sizeof(ep->min_multi_recv)};
	if (level == FI_OPT_ENDPOINT && name == MROCE_OPT_SHARED_MEMORY_PERMITTED)
		return (struct iovec){&ep->shm_permitted, sizeof(ep->shm_permitted)};
	return (struct iovec){0};
}

static int ep_getopt(fid_t fid, int level, int name, void *optval, size_t *optlen)
{
	struct mroce_ep *ep = &mroce_fi_ep_of(fid)->base;
	struct iovec option = option_of(ep, level, name);
	int error;

	if (!option.iov_base)
		return mroce_fi_ep_of(fid)->type == FI_EP_MSG
			       ? pep_getopt(fid, level, name, optval, optlen)
			       : -FI_ENOPROTOOPT;
	mroce_device_lock(ep->device);
	error = give(option.iov_base, option.iov_len, optval, optlen);
	mroce_device_unlock(ep->device);
	return error;
}

static int ep_setopt(fid_t fid, int level, int name, const void *optval, size_t optlen)
{
	struct mroce_ep *ep = &mroce_fi_ep_of(fid)->base;
	struct iovec option = option_of(ep, level, name);

	if (!option.iov_base)
		return -FI_ENOPROTOOPT;
	if (!optval || optlen != option.iov_len)
		return -FI_EINVAL;
	mroce_device_lock(ep->device);
	memcpy(option.iov_base, optval, optlen);
	mroce_device_unlock(ep->device);
	return 0;
}

static ssize_t no_cancel(fid_t fid, void *context)
{
	(void)fid, (void)context;
	return -FI_ENOSYS;
}

static int no_setopt(fid_t fid, int level, int name, const void *optval, size_t optlen)
{
	(void)fid, (void)level, (void)name, (void)optval, (void)optlen;
	return -FI_ENOPROTOOPT;
}

static int no_tx_ctx(struct fid_ep *fid, int index, struct fi_tx_attr *attr, struct fid_ep **tx,
		     void *context)
{
	(void)fid, (void)index, (void)attr, (void)tx, (void)context;
	return -FI_ENOSYS;
}

static int no_rx_ctx(struct fid_ep *fid, int index, struct fi_rx_attr *attr, struct fid_ep **rx,
		     void *context)
{
	(void)fid, (void)index, (void)attr, (void)rx, (void)context;
	return -FI_ENOSYS;
}

static ssize_t no_size_left(struct fid_ep *fid)
{
	(void)fid;
	return -FI_ENOSYS;
}

struct fi_ops_ep mroce_fi_ep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = ep_cancel,
	.getopt = ep_getopt,
	.setopt = ep_setopt,
	.tx_ctx = no_tx_ctx,
	.rx_ctx = no_rx_ctx,
	.rx_size_left = no_size_left,
	.tx_size_left = no_size_left,
};

struct fi_ops_ep mroce_pep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = no_cancel,
	.getopt = pep_getopt,
	.setopt = no_setopt,
	.tx_ctx = no_tx_ctx,
	.rx_ctx = no_rx_ctx,
	.rx_size_left = no_size_left,
	.tx_size_left = no_size_left,
};
