/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* RMA, as Writes and Reads. Each completes once its bytes are in place. */
#ifndef MROCE_FRAMING_RMA_H
#define MROCE_FRAMING_RMA_H

#include "framing/tx.h"

extern const struct mroce_tx_ops mroce_rma_plain_ops;
extern const struct mroce_tx_ops mroce_rma_framed_ops;

#endif
