/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The scripted peer: one end of a static QP, on plain UDP sockets, that a case drives packet by
 * packet. It keeps a log of all that it hears, and acknowledges the target's data unless the case
 * says otherwise. A function that finds the target at fault ends the case and does not return.
 */
#ifndef MROCE_RIG_H
#define MROCE_RIG_H

#include <setjmp.h>

#include "tool/conform/rules/describe.h"
#include "tool/conform/rules/rules.h"
#include "tool/serve/link.h"

#define MROCE_RIG_FLOWS 4096
#define MROCE_RIG_SOURCES 8
/* This source port sends with a zero UDP checksum. */
#define MROCE_RIG_NO_CHECKSUM (MROCE_RIG_SOURCES - 1)
#define MROCE_RIG_HEARD_MAX 0x10000
#define MROCE_RIG_SENT_MAX 0x4000
#define MROCE_RIG_DATAGRAM_MAX (MROCE_HEADER_MAX + MROCE_PAYLOAD_MAX + 8)
#define MROCE_RIG_NOISE 0x40000
#define MROCE_DETAIL_SIZE 400

enum mroce_verdict {
	MROCE_VERDICT_PASS,
	/* Something that the specification only recommends is missing. */
	MROCE_VERDICT_WARN,
	MROCE_VERDICT_FAIL,
	MROCE_VERDICT_SKIP,
	MROCE_VERDICTS,
};

/* What becomes of a data packet from the target. */
enum mroce_fate {
	MROCE_FATE_TAKE,
	MROCE_FATE_LOSE,
	/* With a BRNR. */
	MROCE_FATE_REFUSE,
};

struct mroce_heard {
	/* The payload is kept only for control packets and for data that was taken. */
	struct mroce_packet packet;
	uint64_t at;
	/* The source port, below any IPv6 flow label. */
	uint64_t entropy;
	uint8_t tclass;
	/* It came to one of our source ports, and not to the port that we listen on. */
	bool misdirected;
	bool taken;
};

enum mroce_sent_state {
	/* It has its FSN, and as yet the network has lost it. */
	MROCE_SENT_BOUND,
	MROCE_SENT_FLYING,
	/* Answered by an HRNR. */
	MROCE_SENT_HELD,
	/* Answered by a BRNR. */
	MROCE_SENT_REFUSED,
	MROCE_SENT_ACKED,
	/* Given up: UNA may pass it. */
	MROCE_SENT_DROPPED,
};

struct mroce_rig_packet {
	struct mroce_packet packet;
	enum mroce_sent_state state;
	/* The length of the log when it last went. */
	size_t mark;
};

struct mroce_rig_flow {
	uint16_t next_fsn;
	/* Of the target's flow of this number; fates is a ring of one more than enum mroce_fate. */
	uint16_t expected_fsn;
	uint32_t timestamp;
	uint8_t fates[MROCE_VECTOR_BITS];
};

struct mroce_rig_region {
	uint64_t address;
	uint64_t length;
	uint32_t rkey;
};

struct mroce_rig;

/* What a case may set; all is zero at its start. */
struct mroce_rig_script {
	/* Sees each data packet that has not been taken or refused before. */
	enum mroce_fate (*fate)(struct mroce_rig *rig, const struct mroce_heard *heard);
	/* Alters each automatic ACK. */
	void (*edit_ack)(struct mroce_packet *ack);
	/* Alters each datagram before it gets its mCRC, and returns its new length. */
	size_t (*mangle)(uint8_t *datagram, size_t length);
	bool spoil_mcrc;
	bool mark_ce;
	unsigned int source;
	/* Of our BRNRs. */
	uint8_t backoff;
	/* For the hooks' own use. */
	uint8_t status;
	const struct mroce_heard *chosen;
};

/* The state of the QP; zeroed for each fresh target. */
struct mroce_rig_qp {
	/* Our next MSN and CSN, and those of the target's next message that a case will look at. */
	uint16_t msn;
	uint16_t csn;
	uint16_t back_msn;
	uint16_t back_csn;
	/* The last of the target's messages that we have whole. */
	uint16_t cdmsn;
	uint64_t claimed;
	struct mroce_rig_flow flows[MROCE_RIG_FLOWS];
};

struct mroce_rig {
	struct mroce_static_link link;
	struct mroce_rig_region region;
	/* How long to wait for what must come, and to watch for what must not. */
	uint64_t patience;
	uint64_t quiet;
	bool verbose;
	/* By opcode: the optional ones that the target has refused, and those it has accepted. */
	bool lacks[UINT8_MAX + 1];
	bool proven[UINT8_MAX + 1];

	struct mroce_rig_script script;
	struct mroce_rig_qp qp;
	struct mroce_rules *rules;
	/* The listening socket comes last. */
	int sockets[MROCE_RIG_SOURCES + 1];
	uint64_t polled_at;
	uint64_t random;
	/* The first NAK that fails a Tag or the QP. */
	const struct mroce_heard *nak;
	size_t heard_count;
	size_t sent_count;
	struct mroce_heard heard[MROCE_RIG_HEARD_MAX];
	struct mroce_rig_packet sent[MROCE_RIG_SENT_MAX];
	uint8_t noise[MROCE_RIG_NOISE];

	/* Of the case in hand: whether its subject is only recommended, and how it is going. */
	bool recommended;
	jmp_buf escape;
	enum mroce_verdict verdict;
	char detail[MROCE_DETAIL_SIZE];
	char broken_rule[MROCE_DETAIL_SIZE];
};

/* Opens the sockets. Returns a negative errno. */
int mroce_rig_open(struct mroce_rig *rig);
void mroce_rig_close(struct mroce_rig *rig);
/* Prepares for a target that has just started. False if memory is short. */
bool mroce_rig_reset(struct mroce_rig *rig);
/* Discards what an earlier target left in the sockets. */
void mroce_rig_drain(struct mroce_rig *rig);
/* Empties the logs, which voids all pointers into them. */
void mroce_rig_forget(struct mroce_rig *rig);

/* Ends the case. A failure in a case that is only recommended becomes a warning. */
_Noreturn void mroce_rig_end(struct mroce_rig *rig, enum mroce_verdict verdict, const char *format,
			     ...) __attribute__((format(printf, 3, 4)));
#define mroce_rig_fail(rig, ...) mroce_rig_end(rig, MROCE_VERDICT_FAIL, __VA_ARGS__)
#define mroce_rig_skip(rig, ...) mroce_rig_end(rig, MROCE_VERDICT_SKIP, __VA_ARGS__)
/* Fails unless holds, citing the packet. */
void mroce_rig_check(struct mroce_rig *rig, bool holds, const struct mroce_heard *heard,
		     const char *fault);

/* Hearing. A mark is a length of the log: rig->heard_count, at some moment. */

/* Takes in what has come, or what comes first before the deadline. */
void mroce_rig_pump(struct mroce_rig *rig, uint64_t deadline);
void mroce_rig_linger(struct mroce_rig *rig, uint64_t duration);

struct mroce_rig_watch {
	size_t mark;
	uint64_t deadline;
};

/* Watches the log from mark on, and for duration from now. */
struct mroce_rig_watch mroce_rig_watch(size_t mark, uint64_t duration);
/* Each gives the next such packet, or NULL once the time is up. */
const struct mroce_heard *mroce_rig_hear(struct mroce_rig *rig, struct mroce_rig_watch *watch);
const struct mroce_heard *mroce_rig_hear_data(struct mroce_rig *rig, struct mroce_rig_watch *watch);
const struct mroce_heard *mroce_rig_hear_ack(struct mroce_rig *rig, struct mroce_rig_watch *watch,
					     uint16_t flow_id);
/* The first data packet, or the first ACK or NAK of a flow, from mark on; one must come. */
const struct mroce_heard *mroce_rig_await_data(struct mroce_rig *rig, size_t mark);
const struct mroce_heard *mroce_rig_await_ack(struct mroce_rig *rig, size_t mark, uint16_t flow_id);
/* Waits for a while without data from the target; fails with fault if there is none. */
void mroce_rig_await_silence(struct mroce_rig *rig, const char *fault);

/* Sending packets. */

/* Sends it as it is, but for the QP numbers if they are zero and the timestamp. */
void mroce_rig_emit(struct mroce_rig *rig, struct mroce_packet *packet);
/* Sends it under the flow's next FSN, and does not use that up. */
void mroce_rig_try(struct mroce_rig *rig, struct mroce_packet *packet);
/* Gives it the flow's next FSN. */
struct mroce_rig_packet *mroce_rig_bind(struct mroce_rig *rig, struct mroce_packet packet);
/* Sends it, for the first time or again. */
void mroce_rig_transmit(struct mroce_rig *rig, struct mroce_rig_packet *sent);
struct mroce_rig_packet *mroce_rig_post(struct mroce_rig *rig, struct mroce_packet packet);
/* The first ACK that acknowledges it, with no retransmission; it must come. */
const struct mroce_heard *mroce_rig_await_acked(struct mroce_rig *rig,
						const struct mroce_rig_packet *sent);
/* Retransmits until all that was transmitted is acknowledged. */
void mroce_rig_flush(struct mroce_rig *rig);
/* Ends the case if a NAK has come: as skipped, if it only shows that an option is absent. */
void mroce_rig_forbid_nak(struct mroce_rig *rig);
/* Applies an ACK to what was sent. */
void mroce_rig_take_ack(struct mroce_rig *rig, const struct mroce_heard *heard);

/* Answering the target's data. */

void mroce_rig_take_data(struct mroce_rig *rig, struct mroce_heard *heard);
/* The ACK that states what we have of a flow. */
struct mroce_packet mroce_rig_ack(const struct mroce_rig *rig, uint16_t flow_id);
/* Sends an HRNR or NAK for a packet. */
void mroce_rig_nak(struct mroce_rig *rig, const struct mroce_heard *heard, uint8_t status);

/* Messages: a packet with the last packet's opcode, and the whole payload. */

/* Each takes the next MSN, and CSN if it needs one. A write or read gets unused memory. */
struct mroce_packet mroce_rig_message(struct mroce_rig *rig, uint8_t opcode, uint32_t length);
/* A send that ends in a way that the target supports. */
struct mroce_packet mroce_rig_send(struct mroce_rig *rig, uint32_t length);
struct mroce_packet mroce_rig_read(struct mroce_rig *rig, uint64_t address, uint32_t length);
struct mroce_packet mroce_rig_atomic(struct mroce_rig *rig, uint8_t opcode, uint64_t address,
				     uint64_t swap_add, uint64_t compare);
/* The address of zeroed memory that no case has used. */
uint64_t mroce_rig_claim(struct mroce_rig *rig, uint32_t length);
/* Random bytes, at most half of MROCE_RIG_NOISE. */
const uint8_t *mroce_rig_noise(struct mroce_rig *rig);
struct mroce_packet mroce_rig_part(const struct mroce_rig *rig, struct mroce_packet message,
				   uint32_t posn);
/* Sends all of it and flushes. */
void mroce_rig_deliver(struct mroce_rig *rig, struct mroce_packet message);
/* Sends a packet whose message may have to wait for an earlier one, and awaits any answer. */
struct mroce_rig_packet *mroce_rig_post_early(struct mroce_rig *rig, struct mroce_packet packet);

/* The target's next message must be this one, sent back. */
void mroce_rig_expect_back(struct mroce_rig *rig, struct mroce_packet message);
void mroce_rig_round_trip(struct mroce_rig *rig, struct mroce_packet message);
/* The response to a read must hold these bytes; zeros for NULL. */
void mroce_rig_expect_read(struct mroce_rig *rig, struct mroce_packet read, const uint8_t *bytes);
void mroce_rig_expect_memory(struct mroce_rig *rig, uint64_t address, const uint8_t *bytes,
			     uint32_t length);
/* Reads a write's memory back. */
void mroce_rig_expect_written(struct mroce_rig *rig, struct mroce_packet write);
void mroce_rig_expect_original(struct mroce_rig *rig, struct mroce_packet atomic, uint64_t value);
/* Adds zero to a word, which must hold value. */
void mroce_rig_expect_word(struct mroce_rig *rig, uint64_t address, uint64_t value);
/* The CDMSN must reach that of a packet's message. It may lag, so this asks again (§4.2.5). */
void mroce_rig_expect_cdmsn(struct mroce_rig *rig, struct mroce_rig_packet *sent);
/* A write must go through, with every message before it delivered. */
void mroce_rig_expect_working(struct mroce_rig *rig);

#endif
