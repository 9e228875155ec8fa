/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What happens when a data packet comes for a running QP (§4.2.2, §5.5). */
#ifndef MROCE_ON_DATA_H
#define MROCE_ON_DATA_H

#include "engine/qp/qp.h"

void mroce_on_data(struct mroce_qp *qp, const struct mroce_packet *packet,
		   const struct metaroce_arrival *arrival, uint64_t now);

#endif
