/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Receiver not ready (§4.10): the holds that a BRNR and an HRNR impose, and their cancels. */
#ifndef MROCE_RNR_H
#define MROCE_RNR_H

#include "engine/message/tag.h"

/* A BRNR of this status has refused the packet, which the Tags take back. */
void mroce_rnr_refused(struct mroce_tags *tags, struct mroce_sent *sent, uint8_t status,
		       uint64_t now);
/* A packet of a Tag that is held has been acknowledged. */
void mroce_rnr_acked(struct mroce_tag *tag, const struct mroce_sent *sent);
/* An HRNR has come. Returns whether it is not the first of its hold. */
bool mroce_rnr_hrnr(struct mroce_tags *tags, uint8_t status, uint64_t now);
/* The peer has taken or refused some packet, so the time towards hrnr_limit starts anew. */
void mroce_rnr_heard(struct mroce_tags *tags);
/* Returns whether it found a hold. This and mroce_rnr_expire may end an HRNR's: see hrnr.until. */
bool mroce_rnr_cancel_input(struct mroce_tags *tags, const struct mroce_rnr_cancel *cancel,
			    uint64_t now);
void mroce_rnr_expire(struct mroce_tags *tags, uint64_t now);
/* We have answered with an HRNR, and must cancel it when we are ready. */
void mroce_rnr_note_busy(struct mroce_tags *tags);
/* Tells the peer that a Tag has a receive again; with no tag, that our HRNR is over. */
void mroce_rnr_cancel_send(struct mroce_tags *tags, struct mroce_tag *tag);

#endif
