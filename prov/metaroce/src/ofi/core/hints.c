/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/hints.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ofi/core/provider.h"
#include "ofi/core/tclass.h"

#define TEXT_SIZE 320

struct check {
	const char *name;
	enum rule {
		/* A number up to the supported one. */
		AT_MOST,
		/* Zero, or the supported value. */
		EQUAL,
		/* Some of the supported bits, which libfabric names as one of three types. */
		CAPS,
		FLAGS,
		ORDER,
		TCLASS,
	} rule;
	uint64_t asked;
	uint64_t supported;
};

#define CHECK(field, rule, supported)                                                              \
	{                                                                                          \
#field, rule, hints->field, supported                                              \
	}

static bool met(const struct check *check)
{
	switch (check->rule) {
	case AT_MOST:
		return check->asked <= check->supported;
	case EQUAL:
		return !check->asked || check->asked == check->supported;
	case TCLASS:
		return mroce_tclass_valid((uint32_t)check->asked);
	default:
		return !(check->asked & ~check->supported);
	}
}

static void describe_bits(const struct check *check, char *text)
{
	static const enum fi_type types[] = {
		[CAPS] = FI_TYPE_CAPS, [FLAGS] = FI_TYPE_OP_FLAGS, [ORDER] = FI_TYPE_MSG_ORDER};
	uint64_t missing = check->asked & ~check->supported;
	char names[TEXT_SIZE / 2] = "";

	fi_tostr_r(names, sizeof(names), &missing, types[check->rule]);
	snprintf(text, TEXT_SIZE,
		 "%s: asked %#" PRIx64 ", supported %#" PRIx64 ", missing %#" PRIx64 " %s",
		 check->name, check->asked, check->supported, missing, names);
}

static const char *describe(const struct check *check)
{
	static _Thread_local char text[TEXT_SIZE];

	if (check->rule == AT_MOST)
		snprintf(text, sizeof(text), "%s: asked %" PRIu64 ", supported %" PRIu64,
			 check->name, check->asked, check->supported);
	else if (check->rule == EQUAL)
		snprintf(text, sizeof(text), "%s: asked %#" PRIx64 ", supported %#" PRIx64,
			 check->name, check->asked, check->supported);
	else if (check->rule == TCLASS)
		snprintf(text, sizeof(text),
			 "%s: asked %#" PRIx64 ", supported the named classes and DSCP 0 to 63",
			 check->name, check->asked);
	else
		describe_bits(check, text);
	return text;
}

static const char *first_unmet(const struct check *checks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!met(&checks[i]))
			return describe(&checks[i]);
	return NULL;
}

static const char *check_tx(const struct mroce_kind *kind, const struct fi_info *hints)
{
	const struct check checks[] = {
		CHECK(tx_attr->caps, CAPS, kind->caps),
		CHECK(tx_attr->op_flags, FLAGS, kind->tx_flags),
		CHECK(tx_attr->msg_order, ORDER, kind->order),
		CHECK(tx_attr->comp_order, ORDER, 0),
		CHECK(tx_attr->inject_size, AT_MOST, MROCE_INJECT_SIZE),
		CHECK(tx_attr->size, AT_MOST, MROCE_QUEUE_MAX),
		CHECK(tx_attr->iov_limit, AT_MOST, MROCE_IOV_LIMIT),
		CHECK(tx_attr->rma_iov_limit, AT_MOST, MROCE_RMA_IOV_LIMIT),
		CHECK(tx_attr->tclass, TCLASS, 0),
	};

	return first_unmet(checks, MROCE_COUNT(checks));
}

/* What a lone sender may have stored. The settings are read only for a hint that needs them. */
static uint64_t buffered_bytes(const struct mroce_kind *kind, const struct fi_info *hints)
{
	struct mroce_settings settings;

	if (!hints->rx_attr->total_buffered_recv || kind->protocol == MROCE_PROTO_PLAIN ||
	    mroce_provider_settings(&settings))
		return 0;
	return settings.unexpected_limit / 2;
}

static const char *check_rx(const struct mroce_kind *kind, const struct fi_info *hints)
{
	const struct check checks[] = {
		CHECK(rx_attr->caps, CAPS, kind->caps),
		CHECK(rx_attr->op_flags, FLAGS, kind->rx_flags),
		CHECK(rx_attr->msg_order, ORDER, kind->order),
		CHECK(rx_attr->comp_order, ORDER, 0),
		CHECK(rx_attr->total_buffered_recv, AT_MOST, buffered_bytes(kind, hints)),
		CHECK(rx_attr->size, AT_MOST, MROCE_QUEUE_MAX),
		CHECK(rx_attr->iov_limit, AT_MOST, MROCE_IOV_LIMIT),
	};

	return first_unmet(checks, MROCE_COUNT(checks));
}

static const char *check_endpoint(const struct mroce_kind *kind, const struct fi_info *hints)
{
	const struct check checks[] = {
		CHECK(ep_attr->protocol, EQUAL, kind->protocol),
		CHECK(ep_attr->protocol_version, AT_MOST, MROCE_PROTO_VERSION),
		CHECK(ep_attr->max_msg_size, AT_MOST, kind->max_message),
		CHECK(ep_attr->msg_prefix_size, AT_MOST, 0),
		CHECK(ep_attr->max_order_raw_size, AT_MOST, kind->order_size),
		CHECK(ep_attr->max_order_war_size, AT_MOST, kind->order_size),
		CHECK(ep_attr->max_order_waw_size, AT_MOST, kind->order_size),
		CHECK(ep_attr->tx_ctx_cnt, AT_MOST, 1),
		CHECK(ep_attr->rx_ctx_cnt, AT_MOST, 1),
		CHECK(ep_attr->auth_key_size, AT_MOST, 0),
	};

	return first_unmet(checks, MROCE_COUNT(checks));
}

static struct mroce_domain_tail read_tail(const struct fi_domain_attr *attr)
{
	struct mroce_domain_tail tail = {0};

	memcpy(&tail, (const char *)attr + MROCE_DOMAIN_TAIL_OFFSET, mroce_domain_tail_size());
	return tail;
}

static const char *check_domain(const struct mroce_kind *kind, const struct fi_info *hints)
{
	const struct mroce_domain_tail tail = read_tail(hints->domain_attr);
	const struct check checks[] = {
		CHECK(domain_attr->threading, AT_MOST, FI_THREAD_ENDPOINT),
		CHECK(domain_attr->control_progress, AT_MOST, MROCE_PROGRESS_CONTROL_UNIFIED),
		CHECK(domain_attr->data_progress, AT_MOST, MROCE_PROGRESS_CONTROL_UNIFIED),
		CHECK(domain_attr->resource_mgmt, AT_MOST, FI_RM_ENABLED),
		CHECK(domain_attr->av_type, AT_MOST, FI_AV_TABLE),
		CHECK(domain_attr->mr_key_size, AT_MOST, MROCE_KEY_SIZE),
		CHECK(domain_attr->cq_data_size, AT_MOST, kind->cq_data_size),
		CHECK(domain_attr->cq_cnt, AT_MOST, MROCE_OBJECT_COUNT),
		CHECK(domain_attr->ep_cnt, AT_MOST, MROCE_OBJECT_COUNT),
		CHECK(domain_attr->tx_ctx_cnt, AT_MOST, MROCE_OBJECT_COUNT),
		CHECK(domain_attr->rx_ctx_cnt, AT_MOST, MROCE_OBJECT_COUNT),
		CHECK(domain_attr->cntr_cnt, AT_MOST, MROCE_OBJECT_COUNT),
		CHECK(domain_attr->max_ep_tx_ctx, AT_MOST, 1),
		CHECK(domain_attr->max_ep_rx_ctx, AT_MOST, 1),
		CHECK(domain_attr->max_ep_stx_ctx, AT_MOST, 0),
		CHECK(domain_attr->max_ep_srx_ctx, AT_MOST, 0),
		CHECK(domain_attr->mr_iov_limit, AT_MOST, MROCE_MR_IOV_LIMIT),
		CHECK(domain_attr->mr_cnt, AT_MOST, MROCE_REGION_COUNT),
		CHECK(domain_attr->caps, CAPS, kind->caps & MROCE_DOMAIN_CAPS),
		CHECK(domain_attr->auth_key_size, AT_MOST, 0),
		CHECK(domain_attr->max_err_data, AT_MOST, MROCE_CM_DATA_SIZE),
		CHECK(domain_attr->tclass, TCLASS, 0),
		{"domain_attr->max_ep_auth_key", AT_MOST, tail.max_ep_auth_key, 0},
		{"domain_attr->max_group_id", AT_MOST, tail.max_group_id, 0},
	};

	return first_unmet(checks, MROCE_COUNT(checks));
}

static const char *check_general(const struct mroce_kind *kind, const struct fi_info *hints)
{
	const struct check checks[] = {
		CHECK(caps, CAPS, kind->caps),
		CHECK(fabric_attr->prov_version, AT_MOST, MROCE_PROVIDER_VERSION),
		CHECK(fabric_attr->api_version, AT_MOST, fi_version()),
	};

	if ((hints->caps & FI_SOURCE_ERR) && !(hints->caps & FI_SOURCE))
		return "FI_SOURCE_ERR without FI_SOURCE";
	return first_unmet(checks, MROCE_COUNT(checks));
}

const char *mroce_hints_unmet(const struct mroce_kind *kind, const struct fi_info *hints)
{
	const char *unmet = check_general(kind, hints);

	if (!unmet)
		unmet = check_tx(kind, hints);
	if (!unmet)
		unmet = check_rx(kind, hints);
	if (!unmet)
		unmet = check_endpoint(kind, hints);
	return unmet ? unmet : check_domain(kind, hints);
}
