/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A Tag's send queue: posting, ordering and completion at the requester (chapter 3, §5.4). */
#ifndef MROCE_REQUESTER_H
#define MROCE_REQUESTER_H

#include "engine/message/tag.h"

/* As engine.h says of mroce_qp_post_send and mroce_qp_withdraw_send. */
int mroce_requester_post(struct mroce_tags *tags, struct mroce_wr *wr);
int mroce_requester_withdraw(struct mroce_tags *tags, struct mroce_wr *wr);
/* Numbers the requests that were posted before the start. */
void mroce_requester_start(struct mroce_tag *tag);
/* The request whose packet may go next, or NULL. */
struct mroce_wr *mroce_requester_next(const struct mroce_tag *tag);
/* One more of its packets is acknowledged. */
void mroce_requester_acked(struct mroce_tag *tag, struct mroce_wr *wr);
/* Whether an ACK's CDMSN names a message that has not been sent (§4.2.3). */
bool mroce_requester_unsent(const struct mroce_tag *tag, uint16_t cdmsn);
/* Whether the response would be acknowledged. */
bool mroce_requester_awaits(const struct mroce_tag *tag, const struct mroce_packet *response);
/* Returns as mroce_tags_deliver does. */
uint8_t mroce_requester_response(struct mroce_tag *tag, const struct mroce_packet *packet);
/* This request fails once those before it have completed, and later ones are flushed. */
void mroce_requester_fail(struct mroce_tag *tag, uint16_t msn, enum mroce_status status);
/* Fails the requests that have outlasted wqe_timeout; returns whether any is left to time. */
bool mroce_requester_expire(struct mroce_tags *tags, uint64_t now);
/* Fails all requests (§5.3.3), whose packets must have been dropped. */
void mroce_requester_flush(struct mroce_tag *tag, enum mroce_status first,
			   enum mroce_status others);

#endif
