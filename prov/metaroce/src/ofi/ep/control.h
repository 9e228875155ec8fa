/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Frames that the provider sends for itself. One that cannot be sent fails the connection. */
#ifndef MROCE_OFI_CONTROL_H
#define MROCE_OFI_CONTROL_H

#include "ofi/ep/frame.h"

struct mroce_ep;
struct mroce_peer;

void mroce_control_init(struct mroce_ep *ep);
/* Both add the credit that is due, and do nothing without a connection. */
void mroce_control_send(struct mroce_peer *peer, struct mroce_frame *frame);
void mroce_control_send_with(struct mroce_peer *peer, struct mroce_frame *frame,
			     const void *payload, size_t size);

#endif
