/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Frames that the provider sends for itself. One that cannot be sent fails the connection. */
#ifndef MROCE_FRAMING_OUTBOX_H
#define MROCE_FRAMING_OUTBOX_H

#include "framing/frame.h"

struct mroce_outbox_frame;
struct mroce_ep;
struct mroce_peer;

/* Follows one frame until it is acknowledged. Zeroed memory follows none. */
struct mroce_outbox_handle {
	struct mroce_outbox_frame *frame;
	/* Optional; runs at the ACK. */
	void (*acknowledged)(struct mroce_outbox_handle *handle);
};

void mroce_outbox_init(struct mroce_ep *ep);
/* Each adds the credit that is due, and does nothing without a connection. */
void mroce_outbox_send(struct mroce_peer *peer, struct mroce_frame *frame);
void mroce_outbox_send_with(struct mroce_peer *peer, struct mroce_frame *frame, const void *payload,
			    size_t size);
/* The handle lets go of any frame that it followed before. */
void mroce_outbox_send_followed(struct mroce_peer *peer, struct mroce_frame *frame,
				struct mroce_outbox_handle *handle);
/* Lets go of the frame, which is still sent. */
void mroce_outbox_unfollow(struct mroce_outbox_handle *handle);
/* Takes the frame back, but not the credit that it grants; false if it has left. */
bool mroce_outbox_withdraw(struct mroce_outbox_handle *handle);

#ifndef NDEBUG
/* Asserts peer->outbox_bytes, and returns how many of the frames are committed. */
size_t mroce_outbox_check(const struct mroce_peer *peer);
#endif

#endif
