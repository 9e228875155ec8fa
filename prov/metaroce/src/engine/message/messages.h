/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A Tag's incoming messages, from their first packet to their completion in order (§3.3). */
#ifndef MROCE_MESSAGES_H
#define MROCE_MESSAGES_H

#include "engine/message/tag.h"

struct mroce_message *mroce_message_find(const struct mroce_tag *tag, uint16_t msn);
void mroce_message_insert(struct mroce_tag *tag, struct mroce_message *message);
/* The region that the message names, if it allows the access. */
struct mroce_region *mroce_message_region(const struct mroce_tag *tag,
					  const struct mroce_message *message, uint32_t access);
/* What ACKs report. It passes a read with immediate, as no ACK follows that one's completion. */
uint16_t mroce_messages_cdmsn(const struct mroce_tag *tag);
/* Completes what it can, now that changed, which may be NULL, has wholly arrived. */
void mroce_messages_advance(struct mroce_tag *tag, struct mroce_message *changed);
/* Puts the receive side in error from msn on; returns nak. */
uint8_t mroce_messages_fail(struct mroce_tag *tag, uint16_t msn, uint8_t nak,
			    enum mroce_status status);
/* Completes the receives that messages hold; with posted, the private ones that wait too. */
void mroce_messages_flush(struct mroce_tag *tag, enum mroce_status status, bool posted);

#endif
