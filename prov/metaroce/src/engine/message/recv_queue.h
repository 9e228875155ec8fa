/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Private and shared receive queues (§3.4, §3.4.1). wr.h declares the calls on shared ones. */
#ifndef MROCE_RECV_QUEUE_H
#define MROCE_RECV_QUEUE_H

#include "engine/message/tag.h"

/* As engine.h says of mroce_qp_post_recv and mroce_qp_cancel_recv. */
int mroce_recv_post(struct mroce_tags *tags, struct mroce_wr *wr);
int mroce_recv_cancel(struct mroce_tags *tags, struct mroce_wr *wr);
/* The receive for a message with this CSN, or NULL if it must be refused. */
struct mroce_wr *mroce_recv_draw(struct mroce_tag *tag, uint16_t csn);

#endif
