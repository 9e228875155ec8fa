/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A receive's memory and its completion. */
#ifndef MROCE_FRAMING_RX_H
#define MROCE_FRAMING_RX_H

#include "framing/peer.h"

/* What an application's call asks for. */
struct mroce_receive {
	/* FI_MSG or FI_TAGGED. */
	uint64_t kind;
	uint64_t flags;
	const struct iovec *iov;
	size_t iov_count;
	fi_addr_t addr;
	void *context;
	uint64_t tag;
	uint64_t ignore;
	/* From the extensions, on a plain endpoint: its Tag, and MROCE_WR_* flags. */
	uint8_t lane;
	uint8_t wr_flags;
};

/* A message, just arrived or stored. */
struct mroce_inbound {
	struct mroce_peer *peer;
	uint64_t tag;
	uint64_t data;
	uint64_t length;
	uint32_t id;
	/* Those of its frame. */
	uint8_t flags;
	/* The sender still has the bytes; if lost, it will never send them. */
	bool offered;
	bool lost;
	/* It is the CQ data of a write, whose bytes are in their region. */
	bool written;
	const uint8_t *bytes;
	/* Not NULL while some of the bytes are still to come. */
	struct mroce_partial *partial;
};

struct mroce_rx {
	struct mroce_posted posted;
	struct mroce_index_node by_context;
	struct mroce_ep *ep;
	uint64_t kind;
	uint64_t flags;
	void *context;
	size_t capacity;
	uint8_t iov_count;
	uint8_t lane;
	uint8_t wr_flags;
	/* A multi-receive buffer is retired when it takes no more, and freed with its last part. */
	bool retired;
	/* fi_cancel has named it; if a message had it by then, it is reported only on failure. */
	bool canceled;
	size_t parts;
	struct mroce_rx *whole;
	struct iovec iov[MROCE_IOV_LIMIT];
	/* In peer->placing. */
	struct mroce_list link;
	union {
		struct {
			struct mroce_inbound message;
			struct mroce_region region;
		};
		struct mroce_wr wr;
	};
};

/* Gives it a place in the queue and in the CQ. NULL if memory has run out. */
struct mroce_rx *mroce_rx_alloc(struct mroce_ep *ep, const struct mroce_receive *receive);
/* The same for the next length bytes of a multi-receive buffer, which it may retire. */
struct mroce_rx *mroce_rx_carve(struct mroce_rx *whole, uint64_t length);
/* Each of these reports and frees it. The error of a success is NULL. */
void mroce_rx_report(struct mroce_rx *rx, struct fi_cq_tagged_entry *entry, fi_addr_t source,
		     const struct mroce_cq_error *error);
void mroce_rx_complete(struct mroce_rx *rx, const struct mroce_inbound *message,
		       enum mroce_status status);
void mroce_rx_cancel(struct mroce_rx *rx);
/* Reports a write's CQ data with no receive; false if memory has run out. */
bool mroce_rx_announce(const struct mroce_inbound *message);

#endif
