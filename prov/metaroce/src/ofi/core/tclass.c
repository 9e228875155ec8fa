/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/tclass.h"

#include <rdma/fabric.h>

#define DSCP_MAX 63
/* Code points that RFC 4594 gives to low-priority data, high-throughput data and routing. */
#define DSCP_CS1 8
#define DSCP_AF11 10
#define DSCP_CS6 48

bool mroce_tclass_valid(uint32_t tclass)
{
	return tclass == FI_TC_UNSPEC ||
	       (tclass >= FI_TC_DSCP && tclass <= FI_TC_DSCP + DSCP_MAX) ||
	       (tclass >= FI_TC_BEST_EFFORT && tclass <= FI_TC_NETWORK_CTRL);
}

uint8_t mroce_tclass_dscp(uint32_t tclass, const struct mroce_qp_settings *settings)
{
	switch (tclass) {
	case FI_TC_UNSPEC:
	case FI_TC_BEST_EFFORT:
		return (uint8_t)settings->data_dscp;
	case FI_TC_LOW_LATENCY:
	case FI_TC_DEDICATED_ACCESS:
		/* The one class that a network set up for MetaRoCE is known to serve first. */
		return (uint8_t)settings->ack_dscp;
	case FI_TC_BULK_DATA:
		return DSCP_AF11;
	case FI_TC_SCAVENGER:
		return DSCP_CS1;
	case FI_TC_NETWORK_CTRL:
		return DSCP_CS6;
	default:
		return fi_tc_dscp_get(tclass);
	}
}
