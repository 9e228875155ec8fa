/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Atomics: FetchAdd and CmpSwap where they serve, and otherwise an ATOMIC frame and its RESULT. */
#ifndef MROCE_FRAMING_ATOMIC_H
#define MROCE_FRAMING_ATOMIC_H

#include <rdma/fi_atomic.h>

#include "framing/tx.h"

/* The most bytes that one framed operation covers. */
#define MROCE_ATOMIC_MAX 1024U

_Static_assert(2 * MROCE_ATOMIC_MAX <= MROCE_EAGER_MIN, "both operands must fit a frame");

/* The request's iov is where the results go, if it fetches. */
struct mroce_atomic {
	struct mroce_request request;
	enum fi_datatype datatype;
	enum fi_op op;
	/* Bytes at the target. */
	size_t size;
	struct iovec operands[MROCE_IOV_LIMIT];
	size_t operand_count;
	struct iovec compares[MROCE_IOV_LIMIT];
	size_t compare_count;
};

/* For the request of a struct mroce_atomic. */
extern const struct mroce_tx_ops mroce_atomic_plain_ops;
extern const struct mroce_tx_ops mroce_atomic_framed_ops;

/* Whether the wire has this operation, for one aligned element. */
static inline bool mroce_atomic_is_native(enum fi_datatype datatype, enum fi_op op)
{
	return (datatype == FI_INT64 || datatype == FI_UINT64) && (op == FI_SUM || op == FI_CSWAP);
}

/* Carries out an ATOMIC frame and answers it; false if it is malformed. */
bool mroce_atomic_serve(struct mroce_peer *peer, const struct mroce_frame *frame,
			const uint8_t *payload, size_t size);

#endif
