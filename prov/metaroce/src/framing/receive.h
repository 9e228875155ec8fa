/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Posting receives, and delivering messages to them. */
#ifndef MROCE_FRAMING_RECEIVE_H
#define MROCE_FRAMING_RECEIVE_H

#include "framing/rx.h"

/* The whole of an application's call: it takes the lock. */
ssize_t mroce_receive_call(struct mroce_ep *ep, const struct mroce_receive *receive);
/* Takes in an EAGER or OFFER frame; false if it breaks the rules. */
bool mroce_receive_input(struct mroce_peer *peer, const struct mroce_frame *frame,
			 const uint8_t *payload, size_t size);
/* Takes in a remote write with CQ data. */
void mroce_receive_notice(struct mroce_peer *peer, uint64_t length, uint64_t data);
/* Cancels the oldest receive with this context, as far as it can be; false if there is none. */
bool mroce_receive_cancel(struct mroce_ep *ep, void *context);
void mroce_receive_cancel_all(struct mroce_ep *ep);

#endif
