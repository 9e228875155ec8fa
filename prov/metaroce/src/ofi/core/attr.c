/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/attr.h"

#include <string.h>

#include "ofi/core/hints.h"

#define MESSAGE_CAPS (FI_MSG | FI_TAGGED)
#define MEMORY_CAPS (FI_RMA | FI_ATOMIC)
#define MESSAGE_SIDES (FI_SEND | FI_RECV)
#define MEMORY_SIDES (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define TX_CAPS (MESSAGE_CAPS | MEMORY_CAPS | FI_SEND | FI_READ | FI_WRITE | FI_FENCE)
#define RX_CAPS                                                                                    \
	(MESSAGE_CAPS | MEMORY_CAPS | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_RMA_EVENT |  \
	 FI_MULTI_RECV | MROCE_TAGGED_MULTI_RECV | MROCE_DIRECTED_CAPS | FI_SOURCE |               \
	 FI_SOURCE_ERR)
#define VERSION_2_CAPS                                                                             \
	(MROCE_TAGGED_DIRECTED_RECV | MROCE_TAGGED_MULTI_RECV | MROCE_EXACT_DIRECTED_RECV)

/* All 64 bits, with any mask. */
#define TAG_FORMAT 0xaaaaaaaaaaaaaaaaULL

static const struct mroce_kind plain = {
	.type = FI_EP_MSG,
	.protocol = MROCE_PROTO_PLAIN,
	.caps = MROCE_PLAIN_CAPS,
	.tx_flags = MROCE_PLAIN_TX_FLAGS,
	.rx_flags = MROCE_PLAIN_RX_FLAGS,
	.order = MROCE_PLAIN_ORDER,
	.max_message = MROCE_PLAIN_MAX_MESSAGE,
	.cq_data_size = MROCE_PLAIN_CQ_DATA_SIZE,
};

static const struct mroce_kind framed = {
	.type = FI_EP_MSG,
	.protocol = MROCE_PROTO_FRAMED,
	.caps = MROCE_FRAMED_CAPS,
	.tx_flags = MROCE_FRAMED_TX_FLAGS,
	.rx_flags = MROCE_FRAMED_RX_FLAGS,
	.order = MROCE_FRAMED_ORDER,
	.order_size = MROCE_ORDER_SIZE,
	.max_message = MROCE_FRAMED_MAX_MESSAGE,
	.cq_data_size = MROCE_FRAMED_CQ_DATA_SIZE,
};

/* Primary capabilities are given only if asked for, and so is any that changes behaviour. */
static uint64_t answer_caps(const struct mroce_kind *kind, const struct fi_info *hints)
{
	uint64_t caps = hints->caps | hints->tx_attr->caps | hints->rx_attr->caps;

	if (!hints->caps)
		return caps | (kind->caps & ~(FI_SOURCE_ERR | VERSION_2_CAPS));
	if (!(caps & (MESSAGE_CAPS | MEMORY_CAPS)))
		caps |= kind->caps & (MESSAGE_CAPS | MEMORY_CAPS);
	if ((caps & MESSAGE_CAPS) && !(caps & MESSAGE_SIDES))
		caps |= MESSAGE_SIDES;
	if ((caps & MEMORY_CAPS) && !(caps & MEMORY_SIDES))
		caps |= MEMORY_SIDES;
	if ((caps & FI_MSG) && (caps & FI_RECV))
		caps |= kind->caps & FI_MULTI_RECV;
	return caps | (kind->caps & (MROCE_DOMAIN_CAPS | FI_FENCE));
}

/* On a plain QP a write with data uses up a receive, which the application must agree to. */
static bool data_needs_receive(const struct mroce_kind *kind, const struct fi_info *hints)
{
	return kind->protocol == MROCE_PROTO_PLAIN && (answer_caps(kind, hints) & FI_RMA);
}

static bool offers_rx_cq_data(const struct fi_info *hints)
{
	return (hints->rx_attr->mode ? hints->rx_attr->mode : hints->mode) & FI_RX_CQ_DATA;
}

/*
 * None is required, but virtual addresses and our random keys are taken where they are offered:
 * Open MPI would otherwise ask for 64-bit keys. Not with FI_RMA_EVENT, whose users choose a key for
 * each counter, as fi_multi_mr does whatever the answer.
 */
static int answer_mr_mode(uint32_t version, const struct fi_info *hints)
{
	int offered = hints->domain_attr->mr_mode;
	int legacy = offered & (FI_MR_BASIC | FI_MR_SCALABLE);

	if (legacy == FI_MR_BASIC || legacy == FI_MR_SCALABLE)
		return legacy;
	if (version < FI_VERSION(1, 5))
		return FI_MR_SCALABLE;
	return hints->caps & FI_RMA_EVENT ? 0 : offered & (FI_MR_VIRT_ADDR | FI_MR_PROV_KEY);
}

static void answer_domain_tail(const struct fi_domain_attr *hint, struct fi_domain_attr *attr)
{
	struct mroce_domain_tail tail = {.tclass = hint->tclass,
					 .max_cntr_value = UINT64_MAX,
					 .max_err_cntr_value = UINT64_MAX};

	memcpy((char *)attr + MROCE_DOMAIN_TAIL_OFFSET, &tail, mroce_domain_tail_size());
}

/* Fields are set one by one: the running library's structure may be longer than ours. */
static void answer_domain(const struct mroce_kind *kind, uint32_t version,
			  const struct fi_info *hints, struct fi_domain_attr *attr)
{
	const struct fi_domain_attr *hint = hints->domain_attr;

	attr->threading = hint->threading ? hint->threading : FI_THREAD_SAFE;
	attr->control_progress = hint->control_progress ? hint->control_progress : FI_PROGRESS_AUTO;
	attr->data_progress = hint->data_progress ? hint->data_progress : FI_PROGRESS_AUTO;
	attr->resource_mgmt = hint->resource_mgmt ? hint->resource_mgmt : FI_RM_ENABLED;
	attr->av_type = hint->av_type;
	attr->mr_mode = answer_mr_mode(version, hints);
	attr->mr_key_size = MROCE_KEY_SIZE;
	attr->cq_data_size = kind->cq_data_size;
	attr->cq_cnt = MROCE_OBJECT_COUNT;
	attr->ep_cnt = MROCE_OBJECT_COUNT;
	attr->tx_ctx_cnt = MROCE_OBJECT_COUNT;
	attr->rx_ctx_cnt = MROCE_OBJECT_COUNT;
	attr->cntr_cnt = MROCE_OBJECT_COUNT;
	attr->max_ep_tx_ctx = 1;
	attr->max_ep_rx_ctx = 1;
	attr->mr_iov_limit = MROCE_MR_IOV_LIMIT;
	attr->mr_cnt = MROCE_REGION_COUNT;
	attr->caps = kind->caps & MROCE_DOMAIN_CAPS;
	attr->max_err_data = MROCE_CM_DATA_SIZE;
	answer_domain_tail(hint, attr);
}

static void answer_endpoint(const struct mroce_kind *kind, const struct fi_ep_attr *hint,
			    uint64_t caps, struct fi_ep_attr *attr)
{
	attr->type = kind->type;
	attr->protocol = kind->protocol;
	attr->protocol_version = MROCE_PROTO_VERSION;
	attr->max_msg_size = kind->max_message;
	attr->max_order_raw_size = kind->order_size;
	attr->max_order_war_size = kind->order_size;
	attr->max_order_waw_size = kind->order_size;
	attr->mem_tag_format = hint->mem_tag_format;
	if (caps & FI_TAGGED && !attr->mem_tag_format)
		attr->mem_tag_format = TAG_FORMAT;
	attr->tx_ctx_cnt = 1;
	attr->rx_ctx_cnt = 1;
}

static void answer_queues(const struct mroce_kind *kind, const struct fi_info *hints,
			  struct fi_info *info)
{
	const struct fi_tx_attr *tx = hints->tx_attr;
	const struct fi_rx_attr *rx = hints->rx_attr;

	info->tx_attr->caps = info->caps & TX_CAPS;
	info->tx_attr->op_flags = tx->op_flags;
	info->tx_attr->msg_order = kind->order;
	info->tx_attr->inject_size = MROCE_INJECT_SIZE;
	info->tx_attr->size = tx->size ? tx->size : MROCE_TX_SIZE;
	info->tx_attr->iov_limit = MROCE_IOV_LIMIT;
	info->tx_attr->rma_iov_limit = MROCE_RMA_IOV_LIMIT;
	info->tx_attr->tclass = tx->tclass;
	info->rx_attr->caps = info->caps & RX_CAPS;
	info->rx_attr->op_flags = rx->op_flags;
	info->rx_attr->msg_order = kind->order;
	info->rx_attr->total_buffered_recv = rx->total_buffered_recv;
	info->rx_attr->size = rx->size ? rx->size : MROCE_RX_SIZE;
	info->rx_attr->iov_limit = MROCE_IOV_LIMIT;
}

static const char *answer(struct mroce_kind kind, uint32_t version, const struct fi_info *hints,
			  bool local_only, struct fi_info *info)
{
	bool needs_receive = data_needs_receive(&kind, hints);
	const char *unmet;

	if (fi_version() < FI_VERSION(2, 0))
		kind.caps &= ~VERSION_2_CAPS;
	/* To a program of 1.x, this bit means something else. */
	if (version < FI_VERSION(2, 0))
		kind.caps &= ~MROCE_EXACT_DIRECTED_RECV;
	if (local_only)
		kind.caps &= ~FI_REMOTE_COMM;
	if (needs_receive && !offers_rx_cq_data(hints))
		kind.cq_data_size = 0;
	unmet = mroce_hints_unmet(&kind, hints);
	if (unmet)
		return unmet;
	info->caps = answer_caps(&kind, hints);
	if (needs_receive && kind.cq_data_size) {
		info->mode = FI_RX_CQ_DATA;
		info->rx_attr->mode = FI_RX_CQ_DATA;
	}
	answer_queues(&kind, hints, info);
	answer_endpoint(&kind, hints->ep_attr, info->caps, info->ep_attr);
	answer_domain(&kind, version, hints, info->domain_attr);
	return NULL;
}

const char *mroce_attr_answer(uint32_t version, const struct fi_info *hints, enum fi_ep_type type,
			      bool local_only, struct fi_info *info)
{
	struct mroce_kind kind = framed;

	if (type == FI_EP_RDM) {
		kind.type = FI_EP_RDM;
		kind.caps = MROCE_RDM_CAPS;
		return answer(kind, version, hints, local_only, info);
	}
	if (hints->ep_attr->protocol == MROCE_PROTO_PLAIN)
		return answer(plain, version, hints, local_only, info);
	/* Plain where that is enough. It has just two atomics, so they must be asked for. */
	if ((hints->caps & (FI_MSG | FI_RMA)) && !(hints->caps & FI_ATOMIC) &&
	    !answer(plain, version, hints, local_only, info))
		return NULL;
	return answer(kind, version, hints, local_only, info);
}
