/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What fi_getinfo promises and endpoints keep. */
#ifndef MROCE_OFI_LIMITS_H
#define MROCE_OFI_LIMITS_H

#include "framing/limits.h"
#include "ofi/core/newer.h"

#define MROCE_PROVIDER_VERSION FI_VERSION(0, 1)

/* fi_info.addr_format for struct mroce_name, and the two values of fi_ep_attr.protocol. */
#define MROCE_ADDR_FORMAT (FI_PROV_SPECIFIC | 0x4d52)
#define MROCE_PROTO_PLAIN (FI_PROV_SPECIFIC | 0x4d52)
#define MROCE_PROTO_FRAMED (FI_PROV_SPECIFIC | 0x4d53)
#define MROCE_PROTO_VERSION 1

#define MROCE_RMA_IOV_LIMIT 1
#define MROCE_KEY_SIZE 4
/* Bytes of one atomic operation that MROCE_ATOMIC_ORDER covers. */
#define MROCE_ORDER_SIZE 1024
/* The deepest queue that an application may ask for. */
#define MROCE_QUEUE_MAX (1U << 24)
/* Only memory and UDP ports limit these. */
#define MROCE_OBJECT_COUNT 32768
#define MROCE_REGION_COUNT (1U << 24)

#define MROCE_PLAIN_CAPS                                                                           \
	(FI_MSG | FI_RMA | FI_ATOMIC | FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ |   \
	 FI_REMOTE_WRITE | FI_RMA_EVENT | FI_FENCE | FI_LOCAL_COMM | FI_REMOTE_COMM)
#define MROCE_FRAMED_CAPS (MROCE_PLAIN_CAPS | FI_TAGGED | FI_MULTI_RECV | MROCE_TAGGED_MULTI_RECV)
#define MROCE_DIRECTED_CAPS                                                                        \
	(FI_DIRECTED_RECV | MROCE_TAGGED_DIRECTED_RECV | MROCE_EXACT_DIRECTED_RECV)
#define MROCE_RDM_CAPS (MROCE_FRAMED_CAPS | MROCE_DIRECTED_CAPS | FI_SOURCE | FI_SOURCE_ERR)
#define MROCE_DOMAIN_CAPS (FI_LOCAL_COMM | FI_REMOTE_COMM)

/* Packets are placed as they come (§3.2.5), so RMA has no order. */
#define MROCE_ATOMIC_ORDER                                                                         \
	(FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW)

#endif
