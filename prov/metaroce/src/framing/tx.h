/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of a transmit operation of any kind: admission, fences, posting and completion. */
#ifndef MROCE_FRAMING_TX_H
#define MROCE_FRAMING_TX_H

#include "framing/outbox.h"
#include "framing/peer.h"

#define MROCE_LEVELS                                                                               \
	(FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)

struct mroce_tx;

/* What an application's call asks for. */
struct mroce_request {
	/* The flags of its completion, such as FI_TAGGED | FI_SEND. */
	uint64_t kind;
	uint64_t flags;
	const struct iovec *iov;
	size_t iov_count;
	fi_addr_t addr;
	void *context;
	uint64_t tag;
	uint64_t data;
	uint64_t address;
	uint64_t key;
	/* One of the inject calls, which report only failure. */
	bool silent;
	/* From the extensions, on a plain endpoint: its Tag, and MROCE_WR_* flags. */
	uint8_t lane;
	uint8_t wr_flags;
};

/* What differs between kinds of operation. */
struct mroce_tx_ops {
	/* May still refuse the call, or replace tx->ops with a more specific table. */
	int (*prepare)(struct mroce_tx *tx, const struct mroce_request *request);
	/* Begins it, once no fence holds it back. */
	void (*start)(struct mroce_tx *tx);
	/* Its work request has succeeded. */
	void (*sent)(struct mroce_tx *tx);
	/* The frame that it awaited has come; false if that breaks the rules. */
	bool (*answered)(struct mroce_tx *tx, const struct mroce_frame *frame,
			 const uint8_t *payload, size_t size);
	/* It is about to be freed. */
	void (*destroy)(struct mroce_tx *tx);
};

/* Where an operation's work request is. */
enum mroce_tx_wr_state {
	/* There is none yet, or the last has completed. */
	MROCE_TX_IDLE,
	MROCE_TX_POSTED,
	/* It waits for its lane to recover, or for the connection's end to give the cause. */
	MROCE_TX_HELD,
};

/* What the application has been told. */
enum mroce_tx_report_state {
	MROCE_TX_UNREPORTED,
	/* Its bytes are copied, and it is reported as soon as the peer shows life. */
	MROCE_TX_COPIED,
	MROCE_TX_REPORTED,
};

struct mroce_tx {
	const struct mroce_tx_ops *ops;
	struct mroce_peer *peer;
	struct mroce_list link;
	struct mroce_list backlog;
	struct mroce_index_node by_context;
	uint64_t kind;
	uint64_t flags;
	void *context;
	union {
		uint64_t tag;
		struct {
			uint8_t op;
			uint8_t datatype;
			uint16_t count;
		} atomic;
	};
	uint64_t data;
	uint64_t address;
	uint64_t key;
	size_t length;
	/* Bytes that are not yet posted. */
	size_t remaining;
	/* Our own buffer, if any: room for a header, then the bytes. */
	uint8_t *copy;
	struct mroce_pool *copy_pool;
	/* The bytes of an offered message whose buffer a cancel has released. */
	void *released;
	/* Follows a send's OFFER, and after a cancel the frame that asks whether the peer lives. */
	struct mroce_outbox_handle outbox;
	/* What a send's frame cost, and the units of credit that it grants. */
	uint32_t cost;
	uint16_t granted;
	uint8_t iov_count;
	uint8_t lane;
	uint8_t wr_flags;
	enum mroce_tx_wr_state wr_state : 8;
	enum mroce_tx_report_state report_state : 8;
	/* The type of frame that answers it, an ACCEPT, a RECEIPT or a RESULT; or 0. */
	enum mroce_frame_type awaits : 8;
	/* It counts in the transmit queue's depth, and in ep->committed. */
	bool slot;
	bool committed;
	/* The peer has acted on a part of it, so it cannot be withdrawn. */
	bool begun;
	/* A write whose NOTICE is yet to be posted. */
	bool notice_due;
	/* fi_cancel has named it, so any failure is reported as FI_ECANCELED. */
	bool canceled;
	/* What an answer said, while the work request was still posted. */
	enum mroce_status status;
	struct mroce_map_node node;
	struct iovec iov[MROCE_IOV_LIMIT];
	uint8_t header[MROCE_RECORD_SIZE + MROCE_FRAME_MAX];
	/* Describes the frame in its work request, if that is a Send on a framed QP. */
	struct mroce_record record;
	struct mroce_wr wr;
};

/* The whole of an application's call: it takes the lock. */
ssize_t mroce_tx_call(struct mroce_ep *ep, const struct mroce_request *request);
/* Cancels the oldest operation with this context, as far as it can be; false if there is none. */
bool mroce_tx_cancel(struct mroce_ep *ep, void *context);

/* Whether a fence would hold it back. */
bool mroce_tx_fenced(const struct mroce_tx *tx);
/* Gives it a buffer of its own, up to the eager limit, and returns where the bytes go; or NULL. */
uint8_t *mroce_tx_buffer(struct mroce_tx *tx, size_t size);
/* Copies its bytes, so that the application's buffers are free. */
bool mroce_tx_copy(struct mroce_tx *tx);
/* If its completion level allows, copies its bytes and reports it before it is sent. */
bool mroce_tx_complete_early(struct mroce_tx *tx);
/* The peer has shown life, which some early completions wait for. */
void mroce_tx_peer_alive(struct mroce_peer *peer);
/* It gives up its place in the transmit queue. */
void mroce_tx_free_slot(struct mroce_tx *tx);
/* Returns the id by which the peer's answer, a frame of this type, will find it. */
uint32_t mroce_tx_await(struct mroce_tx *tx, enum mroce_frame_type type);

/* Begins its work request, on tx->lane and with no buffer. */
struct mroce_wr *mroce_tx_wr(struct mroce_tx *tx, enum mroce_op op);
/* Begins a Write or a Read of the last bytes that remain, so that an overrun changes nothing. */
struct mroce_wr *mroce_tx_piece(struct mroce_tx *tx, enum mroce_op op);
/* Begins the Send of a frame. The payload is its own buffer's first size bytes, or its iov. */
void mroce_tx_frame(struct mroce_tx *tx, const struct mroce_frame *frame, size_t size);
/* Hands its work request to the engine. False if it is held or has finished instead. */
bool mroce_tx_post(struct mroce_tx *tx);
/* Takes it back from wherever it waits; false if a packet of it has been sent. */
bool mroce_tx_withdraw(struct mroce_tx *tx);
/* Its work request has completed: goes on, holds it if it failed and hold is set, or finishes. */
void mroce_tx_done(struct mroce_tx *tx, bool hold);

/* Tells the application, unless that is done. */
void mroce_tx_report(struct mroce_tx *tx, enum mroce_status status);
/* A send that has completed is lost. Says so, once for a connection. */
void mroce_tx_report_loss(struct mroce_peer *peer, uint64_t kind, enum mroce_status status);
/* Reports and frees it. */
void mroce_tx_finish(struct mroce_tx *tx, enum mroce_status status);
/* Finishes it with tx->status, unless its work request or an answer is still to come. */
void mroce_tx_settle(struct mroce_tx *tx);
/* The peer's connection has closed. */
void mroce_tx_fail_all(struct mroce_peer *peer);
/* Takes in an answer; false if no operation of this peer awaits it. */
bool mroce_tx_input(struct mroce_peer *peer, const struct mroce_frame *frame,
		    const uint8_t *payload, size_t size);

#endif
