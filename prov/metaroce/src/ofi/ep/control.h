/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Frames that the provider sends for itself. One that cannot be sent fails the connection. */
#ifndef MROCE_OFI_CONTROL_H
#define MROCE_OFI_CONTROL_H

#include "ofi/ep/frame.h"

struct mroce_control_frame;
struct mroce_ep;
struct mroce_peer;

/* Follows one frame until it is acknowledged. Zeroed memory follows none. */
struct mroce_control_handle {
	struct mroce_control_frame *control;
	/* Optional; runs at the ACK. */
	void (*acknowledged)(struct mroce_control_handle *handle);
};

void mroce_control_init(struct mroce_ep *ep);
/* Each adds the credit that is due, and does nothing without a connection. */
void mroce_control_send(struct mroce_peer *peer, struct mroce_frame *frame);
void mroce_control_send_with(struct mroce_peer *peer, struct mroce_frame *frame,
			     const void *payload, size_t size);
/* The handle lets go of any frame that it followed before. */
void mroce_control_send_followed(struct mroce_peer *peer, struct mroce_frame *frame,
				 struct mroce_control_handle *handle);
/* Lets go of the frame, which is still sent. */
void mroce_control_unfollow(struct mroce_control_handle *handle);
/* Takes the frame back, but not the credit that it grants; false if it has left. */
bool mroce_control_withdraw(struct mroce_control_handle *handle);

#endif
