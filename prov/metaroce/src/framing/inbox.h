/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The shared receive queues into which frames arrive, to be handed to the part that deals with
 * each. A queue starts empty, and grows to a limit.
 */
#ifndef MROCE_FRAMING_INBOX_H
#define MROCE_FRAMING_INBOX_H

#include "framing/frame.h"

struct mroce_ep;
struct mroce_peer;

enum {
	MROCE_INBOX_MESSAGES,
	MROCE_INBOX_CONTROL,
	/* Writes with CQ data. It runs dry while the application lags behind them. */
	MROCE_INBOX_NOTICES,
	MROCE_INBOXES,
};

struct mroce_inbox {
	struct mroce_ep *ep;
	struct mroce_srq *srq;
	size_t buffer_size;
	size_t count;
	size_t limit;
};

/* Harmless if they are open already. */
int mroce_inboxes_open(struct mroce_ep *ep);
/* Every connection must be closed. */
void mroce_inboxes_close(struct mroce_ep *ep);
struct mroce_srq *mroce_inbox_srq(struct mroce_ep *ep, enum mroce_lane lane);
/*
 * Hands on a frame that came on this lane; false if it breaks the rules. The payload of an EAGER
 * frame may be NULL, and then becomes the last of peer->partials.
 */
bool mroce_inbox_take(struct mroce_peer *peer, enum mroce_lane lane,
		      const struct mroce_frame *frame, const uint8_t *payload, size_t size);
/* The same for the immediate of a Write of this length, as it lay on the wire. */
bool mroce_inbox_take_immediate(struct mroce_peer *peer, enum mroce_lane lane, uint32_t immediate,
				uint32_t length);
/* Whether Writes with CQ data may come now. */
bool mroce_inbox_takes_notices(const struct mroce_ep *ep);

#endif
