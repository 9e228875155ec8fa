/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Read and atomic responses, which a responder sends as messages of its own. */
#ifndef MROCE_RESPONSE_H
#define MROCE_RESPONSE_H

#include "engine/message/tag.h"

/* NULL if the QP holds too many, or without memory. */
struct mroce_response *mroce_response_open(struct mroce_tag *tag, uint16_t msn);
void mroce_response_close(struct mroce_tags *tags, struct mroce_response *response);
/* Each posts the response. region is NULL for a read of no bytes. */
void mroce_response_read(struct mroce_tag *tag, struct mroce_response *response,
			 struct mroce_region *region, const struct mroce_message *message);
void mroce_response_atomic(struct mroce_tag *tag, struct mroce_region *region,
			   struct mroce_message *message);
/* One more of its packets is acknowledged. */
void mroce_response_acked(struct mroce_tag *tag, struct mroce_wr *wr);
/* Gives up all the Tag's responses, or those to from_msn and later. */
void mroce_responses_drop(struct mroce_tag *tag, const uint16_t *from_msn);
/* Cuts the response loose from its region, by copying what is unacknowledged or unsent. */
void mroce_response_detach(struct mroce_response *response);
/* The bytes of a read that were never sent. */
size_t mroce_response_unsent(const struct mroce_response *response);

#endif
