/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Sends as a stream of bytes; see struct mroce_stream. A packet that comes in its turn is passed on
 * from the datapath's own buffer, so that its owner copies it once, to where it belongs.
 */
#ifndef MROCE_STREAM_H
#define MROCE_STREAM_H

#include "engine/message/tag.h"

/* The size of the objects in piece_pool. */
size_t mroce_stream_piece_size(void);
/* Has the stream's owner fill a Send whose first packet is about to leave. */
void mroce_stream_fill(struct mroce_tag *tag, struct mroce_wr *wr);
/* Passes a packet on, or holds it. Returns MROCE_DELIVERED, MROCE_IGNORED or MROCE_NAK_INVALID. */
uint8_t mroce_stream_place(struct mroce_tag *tag, struct mroce_message *message,
			   const struct mroce_packet *packet);
/* Passes on the held packets whose turn has come. All earlier messages are complete. */
void mroce_stream_pass(struct mroce_tag *tag, struct mroce_message *message);
/* Frees those that are still held. */
void mroce_stream_drop(struct mroce_tag *tag, struct mroce_message *message);

#endif
