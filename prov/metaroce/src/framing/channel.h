/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How operations reach a peer. Each connection has one kind of channel, chosen as it is made. */
#ifndef MROCE_FRAMING_CHANNEL_H
#define MROCE_FRAMING_CHANNEL_H

#include "util/base.h"

struct mroce_frame;
struct mroce_hello;
struct mroce_peer;
struct mroce_request;
struct mroce_rx;
struct mroce_tx;
struct mroce_tx_ops;
struct mroce_wr;

struct mroce_channel {
	/* Its capabilities beyond a QP's: FI_TAGGED, FI_MULTI_RECV, FI_PEEK, FI_ATOMIC. */
	uint64_t extras;
	size_t max_message;
	/* The flags that may be an endpoint's defaults. */
	uint64_t tx_flags;
	uint64_t rx_flags;

	/* Prepares the peer's new QP. May fail, with a negative errno. */
	int (*open)(struct mroce_peer *peer);
	/* Optional. The peer's hello has come, and its limits are known. */
	void (*greeted)(struct mroce_peer *peer, const struct mroce_hello *hello);
	/* Framed alone. Takes in a SHARE frame; false if it breaks the rules. */
	bool (*share)(struct mroce_peer *peer, const struct mroce_frame *frame);
	/* The connection has closed, perhaps before open: fails all that depended on it. */
	void (*close)(struct mroce_peer *peer);

	const struct mroce_tx_ops *send;
	const struct mroce_tx_ops *rma;
	const struct mroce_tx_ops *atomic;
	/* Through shared memory alone: sends an eager message now, or does nothing and says so. */
	bool (*put)(struct mroce_peer *peer, const struct mroce_request *request, size_t length);
	/* Posts the work request of an RMA or an atomic. False if tx is held or has finished. */
	bool (*post)(struct mroce_tx *tx);
	/* Runs as the work request of any transmit operation completes. */
	void (*done)(struct mroce_wr *wr);
	/* fi_cancel has named it. May finish tx. */
	void (*cancel)(struct mroce_tx *tx);

	/* Optional, both. Takes a receive in place of the matcher; false if it cannot. */
	bool (*take_receive)(struct mroce_rx *rx);
	/* fi_cancel has named a receive that it took. */
	void (*cancel_receive)(struct mroce_rx *rx);
};

/* A QP as the specification has it: each operation is one work request, and nothing is added. */
extern const struct mroce_channel mroce_plain_channel;
/* A QP that carries the frames of docs/framing.md. */
extern const struct mroce_channel mroce_framed_channel;

#endif
