/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Packets that may have to be resent after their memory has gone back to its owner. */
#ifndef MROCE_DETACH_H
#define MROCE_DETACH_H

#include "engine/message/tag.h"

/* Until sent is forgotten, it has a copy of its request and payload. False without memory. */
bool mroce_packet_detach(const struct mroce_tags *tags, struct mroce_sent *sent);
/*
 * Its request has failed. True if it must keep its FSN until the peer answers it, as only a refusal
 * lets UNA pass one (§4.4.1); it is then detached, and its answer concerns no request.
 */
bool mroce_packet_abandon(const struct mroce_tags *tags, struct mroce_sent *sent);
/* The work request of a packet whose wr is this one, which may be a copy; NULL if abandoned. */
struct mroce_wr *mroce_wr_origin(const struct mroce_wr *wr);
/* Copies a range of its bytes to to, and sends it from there; no other byte can be sent after. */
void mroce_wr_move_bytes(struct mroce_wr *wr, size_t offset, size_t length, void *to);

#endif
