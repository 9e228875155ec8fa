/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The shared receive queues in which frames land. Each starts empty, and grows to a limit. */
#ifndef MROCE_OFI_INBOX_H
#define MROCE_OFI_INBOX_H

#include "ofi/ep/frame.h"

struct mroce_ep;
struct mroce_peer;
struct mroce_wr;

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

/* Acts on a completed receive; false if the peer broke the rules. */
bool mroce_input(struct mroce_peer *peer, const struct mroce_wr *wr);

#endif
