/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The limits that an endpoint enforces. */
#ifndef MROCE_FRAMING_LIMITS_H
#define MROCE_FRAMING_LIMITS_H

#define MROCE_IOV_LIMIT 4
#define MROCE_MR_IOV_LIMIT 4
#define MROCE_INJECT_SIZE 256
#define MROCE_CM_DATA_SIZE 256
/*
 * Operations outstanding on one side of an endpoint, by default. They take memory only
 * while they are posted. No progress frees a receive's place, so a consumer that retries hangs at
 * that limit, which must be out of its reach.
 */
#define MROCE_TX_SIZE 1024
#define MROCE_RX_SIZE (1U << 21)
/* An FI_EP_RDM endpoint with this many connections accepts no more. */
#define MROCE_CONNECTIONS_MAX (1U << 18)
/* §2.3's limit at the smallest MTU, which a peer may impose. */
#define MROCE_PLAIN_MAX_MESSAGE ((size_t)64 << 20)
#define MROCE_FRAMED_MAX_MESSAGE (SIZE_MAX >> 1)

/* Keys that the application registers; endpoints use the other spaces. */
#define MROCE_USER_KEY_SPACE 0

/* Flags that may be an endpoint's defaults. */
#define MROCE_PLAIN_TX_FLAGS (FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE)
#define MROCE_FRAMED_TX_FLAGS (MROCE_PLAIN_TX_FLAGS | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)
#define MROCE_PLAIN_RX_FLAGS FI_COMPLETION
#define MROCE_FRAMED_RX_FLAGS (FI_COMPLETION | FI_MULTI_RECV)

#endif
