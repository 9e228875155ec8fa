/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/attr.h"

#include "ofi/core/limits.h"

#define MESSAGE_CAPS (FI_MSG | FI_TAGGED)
#define MEMORY_CAPS (FI_RMA | FI_ATOMIC)
#define MESSAGE_SIDES (FI_SEND | FI_RECV)
#define MEMORY_SIDES (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define DOMAIN_CAPS (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define TX_CAPS (MESSAGE_CAPS | MEMORY_CAPS | FI_SEND | FI_READ | FI_WRITE | FI_FENCE)
#define RX_CAPS                                                                                    \
	(MESSAGE_CAPS | MEMORY_CAPS | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_RMA_EVENT |  \
	 FI_MULTI_RECV | FI_DIRECTED_RECV | FI_SOURCE | FI_SOURCE_ERR)

/* Only memory and UDP ports limit these. */
#define OBJECT_COUNT 32768
#define REGION_COUNT (1U << 24)
/* All 64 bits, with any mask. */
#define TAG_FORMAT 0xaaaaaaaaaaaaaaaaULL

/* What one kind of endpoint offers. */
struct kind {
	enum fi_ep_type type;
	uint32_t protocol;
	uint64_t caps;
	uint64_t tx_flags;
	uint64_t rx_flags;
	uint64_t order;
	size_t order_size;
	size_t max_message;
	size_t cq_data_size;
};

static const struct kind plain = {
	.type = FI_EP_MSG,
	.protocol = MROCE_PROTO_PLAIN,
	.caps = MROCE_PLAIN_CAPS,
	.tx_flags = MROCE_PLAIN_TX_FLAGS,
	.rx_flags = MROCE_PLAIN_RX_FLAGS,
	.order = MROCE_PLAIN_ORDER,
	.max_message = MROCE_PLAIN_MAX_MESSAGE,
	.cq_data_size = MROCE_PLAIN_CQ_DATA_SIZE,
};

static const struct kind framed = {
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

struct check {
	const char *name;
	bool unmet;
};

static const char *first_unmet(const struct check *checks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (checks[i].unmet)
			return checks[i].name;
	return NULL;
}

static const char *check_queues(const struct kind *kind, const struct fi_tx_attr *tx,
				const struct fi_rx_attr *rx)
{
	const struct check checks[] = {
		{"tx_attr->caps", tx->caps & ~kind->caps},
		{"tx_attr->op_flags", tx->op_flags & ~kind->tx_flags},
		{"tx_attr->msg_order", tx->msg_order & ~kind->order},
		{"tx_attr->comp_order", tx->comp_order},
		{"tx_attr->inject_size", tx->inject_size > MROCE_INJECT_SIZE},
		{"tx_attr->size", tx->size > MROCE_QUEUE_MAX},
		{"tx_attr->iov_limit", tx->iov_limit > MROCE_IOV_LIMIT},
		{"tx_attr->rma_iov_limit", tx->rma_iov_limit > MROCE_RMA_IOV_LIMIT},
		{"rx_attr->caps", rx->caps & ~kind->caps},
		{"rx_attr->op_flags", rx->op_flags & ~kind->rx_flags},
		{"rx_attr->msg_order", rx->msg_order & ~kind->order},
		{"rx_attr->comp_order", rx->comp_order},
		{"rx_attr->size", rx->size > MROCE_QUEUE_MAX},
		{"rx_attr->iov_limit", rx->iov_limit > MROCE_IOV_LIMIT},
	};

	return first_unmet(checks, MROCE_COUNT(checks));
}

static const char *check_endpoint(const struct kind *kind, const struct fi_ep_attr *ep)
{
	const struct check checks[] = {
		{"ep_attr->protocol", ep->protocol && ep->protocol != kind->protocol},
		{"ep_attr->protocol_version", ep->protocol_version > MROCE_PROTO_VERSION},
		{"ep_attr->max_msg_size", ep->max_msg_size > kind->max_message},
		{"ep_attr->max_order_raw_size", ep->max_order_raw_size > kind->order_size},
		{"ep_attr->max_order_war_size", ep->max_order_war_size > kind->order_size},
		{"ep_attr->max_order_waw_size", ep->max_order_waw_size > kind->order_size},
		{"ep_attr->tx_ctx_cnt", ep->tx_ctx_cnt > 1},
		{"ep_attr->rx_ctx_cnt", ep->rx_ctx_cnt > 1},
		{"ep_attr->auth_key_size", ep->auth_key_size},
	};

	return first_unmet(checks, MROCE_COUNT(checks));
}

static const char *check_domain(const struct kind *kind, const struct fi_domain_attr *domain)
{
	const struct check checks[] = {
		{"domain_attr->threading", domain->threading > FI_THREAD_ENDPOINT},
		{"domain_attr->resource_mgmt", domain->resource_mgmt > FI_RM_ENABLED},
		{"domain_attr->av_type", domain->av_type > FI_AV_TABLE},
		{"domain_attr->mr_key_size", domain->mr_key_size > MROCE_KEY_SIZE},
		{"domain_attr->cq_data_size", domain->cq_data_size > kind->cq_data_size},
		{"domain_attr->cq_cnt", domain->cq_cnt > OBJECT_COUNT},
		{"domain_attr->ep_cnt", domain->ep_cnt > OBJECT_COUNT},
		{"domain_attr->cntr_cnt", domain->cntr_cnt > OBJECT_COUNT},
		{"domain_attr->max_ep_tx_ctx", domain->max_ep_tx_ctx > 1},
		{"domain_attr->max_ep_rx_ctx", domain->max_ep_rx_ctx > 1},
		{"domain_attr->max_ep_stx_ctx", domain->max_ep_stx_ctx},
		{"domain_attr->max_ep_srx_ctx", domain->max_ep_srx_ctx},
		{"domain_attr->mr_iov_limit", domain->mr_iov_limit > MROCE_MR_IOV_LIMIT},
		{"domain_attr->mr_cnt", domain->mr_cnt > REGION_COUNT},
		{"domain_attr->caps", domain->caps & ~(kind->caps & DOMAIN_CAPS)},
		{"domain_attr->auth_key_size", domain->auth_key_size},
	};

	return first_unmet(checks, MROCE_COUNT(checks));
}

static const char *check(const struct kind *kind, const struct fi_info *hints)
{
	const char *unmet = hints->caps & ~kind->caps ? "caps" : NULL;

	if (!unmet && (hints->caps & FI_SOURCE_ERR) && !(hints->caps & FI_SOURCE))
		unmet = "FI_SOURCE_ERR without FI_SOURCE";
	if (!unmet)
		unmet = check_queues(kind, hints->tx_attr, hints->rx_attr);
	if (!unmet)
		unmet = check_endpoint(kind, hints->ep_attr);
	return unmet ? unmet : check_domain(kind, hints->domain_attr);
}

/* Primary capabilities are given only if asked for, and so is any that changes behaviour. */
static uint64_t answer_caps(const struct kind *kind, const struct fi_info *hints)
{
	uint64_t caps = hints->caps | hints->tx_attr->caps | hints->rx_attr->caps;

	if (!hints->caps)
		return caps | (kind->caps & ~FI_SOURCE_ERR);
	if (!(caps & (MESSAGE_CAPS | MEMORY_CAPS)))
		caps |= kind->caps & (MESSAGE_CAPS | MEMORY_CAPS);
	if ((caps & MESSAGE_CAPS) && !(caps & MESSAGE_SIDES))
		caps |= MESSAGE_SIDES;
	if ((caps & MEMORY_CAPS) && !(caps & MEMORY_SIDES))
		caps |= MEMORY_SIDES;
	if ((caps & FI_MSG) && (caps & FI_RECV))
		caps |= kind->caps & FI_MULTI_RECV;
	return caps | (kind->caps & (DOMAIN_CAPS | FI_FENCE));
}

/* On a plain QP a write with data uses up a receive, which the application must agree to. */
static bool data_needs_receive(const struct kind *kind, const struct fi_info *hints)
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

/* Fields are set one by one: the running library's structure may be longer than ours. */
static void answer_domain(const struct kind *kind, uint32_t version, const struct fi_info *hints,
			  struct fi_domain_attr *attr)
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
	attr->cq_cnt = OBJECT_COUNT;
	attr->ep_cnt = OBJECT_COUNT;
	attr->tx_ctx_cnt = OBJECT_COUNT;
	attr->rx_ctx_cnt = OBJECT_COUNT;
	attr->cntr_cnt = OBJECT_COUNT;
	attr->max_ep_tx_ctx = 1;
	attr->max_ep_rx_ctx = 1;
	attr->mr_iov_limit = MROCE_MR_IOV_LIMIT;
	attr->mr_cnt = REGION_COUNT;
	attr->caps = kind->caps & DOMAIN_CAPS;
	attr->max_err_data = MROCE_CM_DATA_SIZE;
}

static void answer_endpoint(const struct kind *kind, const struct fi_ep_attr *hint, uint64_t caps,
			    struct fi_ep_attr *attr)
{
	attr->type = kind->type;
	attr->protocol = kind->protocol;
	attr->protocol_version = MROCE_PROTO_VERSION;
	attr->max_msg_size = kind->max_message;
	attr->max_order_raw_size = kind->order_size;
	attr->max_order_war_size = kind->order_size;
	attr->max_order_waw_size = kind->order_size;
	if (caps & FI_TAGGED)
		attr->mem_tag_format = hint->mem_tag_format ? hint->mem_tag_format : TAG_FORMAT;
	attr->tx_ctx_cnt = 1;
	attr->rx_ctx_cnt = 1;
}

static void answer_queues(const struct kind *kind, const struct fi_info *hints,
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
	info->rx_attr->caps = info->caps & RX_CAPS;
	info->rx_attr->op_flags = rx->op_flags;
	info->rx_attr->msg_order = kind->order;
	info->rx_attr->size = rx->size ? rx->size : MROCE_RX_SIZE;
	info->rx_attr->iov_limit = MROCE_IOV_LIMIT;
}

static const char *answer(struct kind kind, uint32_t version, const struct fi_info *hints,
			  bool local_only, struct fi_info *info)
{
	bool needs_receive = data_needs_receive(&kind, hints);
	const char *unmet;

	if (local_only)
		kind.caps &= ~FI_REMOTE_COMM;
	if (needs_receive && !offers_rx_cq_data(hints))
		kind.cq_data_size = 0;
	unmet = check(&kind, hints);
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
	struct kind kind = framed;

	if (type == FI_EP_RDM) {
		kind.type = FI_EP_RDM;
		kind.caps = MROCE_RDM_CAPS;
		return answer(kind, version, hints, local_only, info);
	}
	if (hints->ep_attr->protocol == MROCE_PROTO_PLAIN)
		return answer(plain, version, hints, local_only, info);
	/* Plain where that is enough. It has just two atomics, so those who want them must say so.
	 */
	if ((hints->caps & (FI_MSG | FI_RMA)) && !(hints->caps & FI_ATOMIC) &&
	    !answer(plain, version, hints, local_only, info))
		return NULL;
	return answer(kind, version, hints, local_only, info);
}
