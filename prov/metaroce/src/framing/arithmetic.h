/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What each operation of fi_atomic(3) does to one element of each datatype. */
#ifndef MROCE_FRAMING_ARITHMETIC_H
#define MROCE_FRAMING_ARITHMETIC_H

#include <rdma/fi_domain.h>

#include "util/base.h"

/* Bytes in the largest element. */
#define MROCE_ELEMENT_MAX sizeof(long double _Complex)

/* The size of an element; 0 unless op is defined for datatype. Any numbers are safe. */
size_t mroce_arithmetic_size(unsigned int datatype, unsigned int op);

/* Whether op takes a second operand. */
static inline bool mroce_arithmetic_compares(unsigned int op)
{
	return op >= FI_CSWAP && op <= FI_MSWAP;
}

/* Updates target. No pointer need be aligned, and an operand that op lacks may be NULL. */
void mroce_arithmetic_apply(enum fi_datatype datatype, enum fi_op op, void *target,
			    const void *operand, const void *compare);

#endif
