/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A Tag (§3.1): one ordered stream of messages in each direction. */
#ifndef MROCE_TAG_H
#define MROCE_TAG_H

#include "engine/reliability/tx_flow.h"

/* Messages of one Tag that either end tracks at a time (§5.5). */
#define MROCE_MESSAGE_WINDOW 1024
/* Responses that a QP holds; far more than a requester of ours asks for, as ACKs can lag. */
#define MROCE_RESPONSE_LIMIT 512

/* How far a BRNR holds a send queue (§4.10). */
enum mroce_hold {
	MROCE_HOLD_NONE,
	MROCE_HOLD_BACKOFF,
	/* What an RNR-Cancel granted may go, and then one probe. */
	MROCE_HOLD_PROBE,
	MROCE_HOLD_PROBED,
};

struct mroce_send_queue {
	/* Work requests by MSN, and the first that has packets never sent. */
	struct mroce_list wrs;
	struct mroce_wr *next;
	/* Packets that a BRNR refused, by MSN. */
	struct mroce_list refused;
	uint64_t backoff_until;
	uint64_t held_since;
	uint64_t canceled_at;
	enum mroce_hold hold;
	/* Once set, the request numbered error_msn fails with it, and later ones are flushed. */
	enum mroce_status error;
	uint16_t error_msn;
	uint16_t next_msn;
	uint16_t next_csn;
	uint16_t granted_csn;
	/* The requests that the latest error flushed, to which responses may still come. */
	uint16_t abandoned_msn;
	uint16_t abandoned_count;
	bool granted;
	bool own_psn;
};

struct mroce_recv_queue {
	/* Private receives that no message has taken, by CSN. */
	struct mroce_list posted;
	/* Messages that have begun to arrive and are not complete, by MSN. */
	struct mroce_list messages;
	/* In the shared queue's list of Tags that await an RNR-Cancel. */
	struct mroce_list starved_link;
	enum mroce_status error;
	uint16_t error_msn;
	uint16_t cdmsn;
	/* The CSN of the next receive to be posted, and of the next to complete. */
	uint16_t posted_csn;
	uint16_t expected_csn;
	/* The CSN of the first posted receive that is unnumbered. */
	uint16_t unnumbered_csn;
	/* The latest send that only a full buffer ended, and its packets; 0 if none. */
	uint16_t filled_msn;
	uint32_t filled_packets;
	uint8_t nak;
	bool flushed;
	bool report;
	bool starved;
	bool own_psn;
};

struct mroce_tag {
	/* In the QP's list of Tags with a packet to send. */
	struct mroce_list ready_link;
	struct mroce_qp *qp;
	struct mroce_tag_attr attr;
	struct mroce_send_queue sq;
	struct mroce_recv_queue rq;
	/* Read and atomic responses until they are acknowledged, and the first not wholly sent. */
	struct mroce_list responses;
	struct mroce_wr *next_response;
	uint8_t id;
	bool responses_first;
};

/* An incoming message: the virtual receive WQE of §3.1. */
struct mroce_message {
	struct mroce_list link;
	struct mroce_wr *recv;
	/* An atomic's, until it executes. */
	struct mroce_response *response;
	uint64_t address;
	uint64_t swap_add;
	uint64_t compare;
	uint32_t rkey;
	uint32_t length;
	uint32_t immediate;
	uint32_t received;
	/* 0 until the end is known. */
	uint32_t packets;
	uint32_t highest_posn;
	uint16_t msn;
	uint16_t csn;
	uint8_t op;
	uint8_t flags;
	bool consumes;
	/* A read with immediate completes only once its response is acknowledged (§3.3.1). */
	bool awaits_ack;
};

struct mroce_response {
	struct mroce_wr wr;
	/* A read's region, while its bytes are taken from there. */
	struct mroce_region *region;
	struct mroce_list reader_link;
	/* The read's bytes, if its region went away first. */
	void *snapshot;
};

struct mroce_srq {
	struct mroce_list posted;
	struct mroce_list starved;
	uint32_t count;
	void (*refill)(void *context);
	void *context;
};

/* What becomes of a new data packet; otherwise a NAK's status. */
enum {
	MROCE_DELIVERED = MROCE_ACK_IN_ORDER,
	MROCE_REFUSED = MROCE_ACK_BRNR,
	MROCE_BUSY = MROCE_ACK_HRNR,
	MROCE_IGNORED = 0xff,
};

static inline bool mroce_wr_is_response(const struct mroce_wr *wr)
{
	return wr->op >= MROCE_OP_READ_RESPONSE;
}

static inline bool mroce_wr_solicits(const struct mroce_wr *wr)
{
	return wr->op >= MROCE_OP_READ && wr->op <= MROCE_OP_CMP_SWAP;
}

static inline bool mroce_wr_consumes(const struct mroce_wr *wr)
{
	return wr->op == MROCE_OP_SEND || (wr->flags & MROCE_WR_IMMEDIATE);
}

/* Whether the receive side takes packets of this message now (§5.5). */
static inline bool mroce_tag_tracks(const struct mroce_tag *tag, uint16_t msn)
{
	return (uint16_t)(msn - tag->rq.cdmsn - 1) < MROCE_MESSAGE_WINDOW;
}

/* tag.c */
/* Gives the Tag the QP's PSNs, where it has none of its own. */
void mroce_tag_start(struct mroce_tag *tag);
/* Keeps the Tag in the ready list exactly while it has a packet that may go. */
void mroce_tag_refresh(struct mroce_tag *tag);
void mroce_tags_refresh(struct mroce_qp *qp);
/* The next packet of a ready Tag; NULL without memory. */
struct mroce_sent *mroce_tag_take(struct mroce_tag *tag);

/* requester.c */
void mroce_requester_start(struct mroce_tag *tag);
/* The request whose packet may go next, or NULL. */
struct mroce_wr *mroce_requester_next(const struct mroce_tag *tag);
void mroce_requester_acked(struct mroce_tag *tag, struct mroce_wr *wr);
/* Whether the response would be acknowledged. */
bool mroce_requester_awaits(const struct mroce_tag *tag, const struct mroce_packet *response);
uint8_t mroce_requester_response(struct mroce_tag *tag, const struct mroce_packet *packet);
void mroce_requester_fail(struct mroce_tag *tag, uint16_t msn, enum mroce_status status);
/* The QP's packets must have been dropped. */
void mroce_requester_flush(struct mroce_tag *tag, enum mroce_status status);

/* packetize.c */
/* Fills in what the message determines; returns the number of payload entries. */
size_t mroce_packetize(const struct mroce_qp *qp, const struct mroce_sent *sent,
		       struct mroce_packet *packet, struct iovec payload[MROCE_IOV_MAX]);
uint32_t mroce_packet_count(const struct mroce_qp *qp, uint32_t length);
uint32_t mroce_payload_length(const struct mroce_qp *qp, const struct mroce_sent *sent);
/* Whether packet holds its POSN's share of a message; sets *size to that share (§5.2.5). */
bool mroce_payload_fits(const struct mroce_qp *qp, const struct mroce_packet *packet,
			uint32_t message_length, uint32_t *size);

/* rnr.c */
void mroce_rnr_refused(struct mroce_qp *qp, struct mroce_sent *sent, uint8_t status, uint64_t now);
void mroce_rnr_acked(struct mroce_tag *tag, const struct mroce_sent *sent);
void mroce_rnr_hrnr(struct mroce_qp *qp, uint8_t status, uint64_t now);
void mroce_rnr_cancel_input(struct mroce_qp *qp, const struct mroce_rnr_cancel *cancel,
			    uint64_t now);
void mroce_rnr_cancel_send(struct mroce_qp *qp, struct mroce_tag *tag);
uint64_t mroce_rnr_expire(struct mroce_qp *qp, uint64_t now);

/* responder.c: takes in requests */
uint8_t mroce_responder_request(struct mroce_tag *tag, const struct mroce_packet *packet);

/* messages.c: completes them in order */
struct mroce_message *mroce_message_find(const struct mroce_tag *tag, uint16_t msn);
void mroce_message_insert(struct mroce_tag *tag, struct mroce_message *message);
/* The region that the message names, if it allows the access. */
struct mroce_region *mroce_message_region(const struct mroce_tag *tag,
					  const struct mroce_message *message, uint32_t access);
/* What ACKs report. It passes a read with immediate, as no ACK follows that one's completion. */
uint16_t mroce_messages_cdmsn(const struct mroce_tag *tag);
void mroce_messages_advance(struct mroce_tag *tag, struct mroce_message *changed);
/* Puts the receive side in error from msn on; returns nak. */
uint8_t mroce_messages_fail(struct mroce_tag *tag, uint16_t msn, uint8_t nak,
			    enum mroce_status status);
/* Completes the receives that messages hold; with posted, the private ones that wait too. */
void mroce_messages_flush(struct mroce_tag *tag, enum mroce_status status, bool posted);

/* recv_queue.c */
/* The receive for a message with this CSN, or NULL if it must be refused. */
struct mroce_wr *mroce_recv_draw(struct mroce_tag *tag, uint16_t csn);

/* response.c */
struct mroce_response *mroce_response_open(struct mroce_tag *tag, uint16_t msn);
void mroce_response_close(struct mroce_qp *qp, struct mroce_response *response);
/* region is NULL for a read of no bytes. */
void mroce_response_read(struct mroce_tag *tag, struct mroce_response *response,
			 struct mroce_region *region, const struct mroce_message *message);
void mroce_response_atomic(struct mroce_tag *tag, struct mroce_region *region,
			   struct mroce_message *message);
void mroce_response_acked(struct mroce_tag *tag, struct mroce_wr *wr);
/* Gives up all the Tag's responses, or those to from_msn and later. */
void mroce_responses_drop(struct mroce_tag *tag, const uint16_t *from_msn);
/* Cuts the response loose from its region. */
void mroce_response_detach(struct mroce_response *response);

/* region.c */
/* Executes a FetchAdd or a CmpSwap, and returns the original value. */
uint64_t mroce_region_atomic(const struct mroce_region *region, const struct mroce_message *atomic);

#endif
