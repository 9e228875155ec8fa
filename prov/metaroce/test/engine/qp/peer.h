/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The packets that the peer sends to the rig, and its usual moves. */
#ifndef MROCE_TEST_PEER_H
#define MROCE_TEST_PEER_H

#include "test/engine/qp/rig.h"

struct data_fields {
	uint8_t opcode;
	uint16_t flow;
	uint16_t fsn;
	uint16_t una;
	uint8_t tag;
	uint16_t msn;
	uint16_t csn;
	uint16_t posn;
	/* The A bit is set unless quiet. */
	bool quiet;
	uint8_t flags;
	/* Of the payload, which is taken from pattern(msn). */
	uint32_t length;
	/* The Message Length; by default this packet ends the message. */
	uint32_t total;
	/* Added to ADDRESS and KEY. */
	int64_t offset;
	uint32_t other_key;
	uint64_t swap_add;
	uint64_t compare;
};

struct ack_fields {
	uint16_t flow;
	uint16_t cumulative;
	/* By default, the highest FSN that the rest names. */
	uint16_t max;
	uint64_t sacked;
	uint64_t refused;
	/* By default, what the vectors call for; a BRNR then asks for BACKOFF. */
	uint8_t status;
	uint8_t tag;
	/* The CDMSN is this many past the one before the first. */
	uint16_t delivered;
	uint8_t cnp;
	uint16_t gbps;
	uint16_t ports;
	/* The age of the echoed timestamp; by default, RTT. */
	uint64_t rtt;
};

#define NOTHING 0xffff
#define BACKOFF_CODE 6
#define BACKOFF (320 * MROCE_US)
#define HRNR (MROCE_ACK_HRNR | BACKOFF_CODE)
/* What the engine asks for by default. */
#define OUR_HRNR 0x2a
#define OUR_BRNR 0x4a

#define DATA(code, ...) data_packet(&(struct data_fields){.opcode = (code), __VA_ARGS__})
#define ACK(...) ack_packet(&(struct ack_fields){__VA_ARGS__})
struct mroce_packet data_packet(const struct data_fields *fields);
struct mroce_packet ack_packet(const struct ack_fields *fields);
/* An eight-byte send whose FSN, MSN and CSN are all n. */
struct mroce_packet small_send(uint16_t n);
/* An eight-byte write whose FSN and MSN are n. */
struct mroce_packet small_write(uint16_t n);
/* An HRNR or a NAK of one of the engine's packets (table 8.5). */
struct mroce_packet nak_of(const struct mroce_packet *packet, uint8_t status);
struct mroce_packet rnr_cancel(uint8_t tag, uint16_t posted_csn);
struct mroce_packet echo_request(void);
struct mroce_packet echo_response(const struct mroce_packet *request, enum mroce_echo_error error);

/* Sends a packet that must draw exactly one ACK or NAK, and returns that. */
#define ANSWER(packet) (exchange(packet), EXPECT_EQ(count_of(MROCE_ACK), 1), last_ack())
const struct mroce_ack *last_ack(void);
/* The same, checking its status and, as table 8.5 has it, that it names the packet. */
#define EXPECT_NAK(packet, status) expect_nak(__FILE__, __LINE__, packet, status)
void expect_nak(const char *file, int line, struct mroce_packet packet, uint8_t status);
/* Encodes a packet, lets edit change its bytes and length, seals it again and sends it. */
size_t exchange_edited(struct mroce_packet packet, size_t (*edit)(uint8_t *bytes, size_t length));
/* The same, with one byte replaced. */
size_t exchange_with_byte(struct mroce_packet packet, uint8_t at, uint8_t value);

/* Acknowledges all that each flow has sent; fields gives the rest. Returns as collect does. */
#define ACK_ALL(...) ack_all((struct ack_fields){__VA_ARGS__})
size_t ack_all(struct ack_fields fields);
/* Acknowledges that many packets of a flow, one to an ACK; returns how many that drew. */
size_t ack_singly(uint16_t flow, unsigned int packets, struct ack_fields fields);
/* Starts another QP to the same peer, numbered OUR_QP + 1, with the device's settings. */
struct mroce_qp *second_qp(void);
/* Starts the QP on a write that does not end, of which fast start sends this many packets. */
void fill_window(unsigned int packets);
/* The same on flow 0 alone. */
void fill_flow(unsigned int packets);
/* Starts the QP, and acknowledges each Send whose last packet asks; returns how many did. */
unsigned int ack_requests_of_eight_sends(uint32_t length, uint8_t flags);

#endif
