/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The scripted peer's messages, and what it expects in return for them. */
#include <inttypes.h>
#include <string.h>

#include "tool/conform/rig/rig.h"
#include "util/clock.h"

/* What Linux's default socket buffer holds at any MTU. */
#define WINDOW_BYTES 0x8000
#define CLAIM_ALIGNMENT 64

const uint8_t *mroce_rig_noise(struct mroce_rig *rig)
{
	return rig->noise + mroce_random(&rig->random) % (MROCE_RIG_NOISE / 2);
}

/* Leaves a gap, so that a case can look at the bytes around its own. */
uint64_t mroce_rig_claim(struct mroce_rig *rig, uint32_t length)
{
	uint64_t offset = rig->qp.claimed + CLAIM_ALIGNMENT;

	rig->qp.claimed = offset + (length / CLAIM_ALIGNMENT + 1) * CLAIM_ALIGNMENT;
	if (rig->qp.claimed + CLAIM_ALIGNMENT > rig->region.length)
		mroce_rig_skip(rig, "the target's region is used up");
	return rig->region.address + offset;
}

static bool consumes_receive(uint8_t opcode)
{
	return mroce_leading_opcode(opcode) == MROCE_SEND ||
	       (mroce_opcode_headers(opcode) & MROCE_HAS_IMMDT);
}

static struct mroce_packet begin(struct mroce_rig *rig, uint8_t opcode, uint64_t address,
				 uint32_t length)
{
	struct mroce_packet message = {
		.opcode = opcode,
		.data = {.flags = MROCE_ACK_REQUEST,
			 .address = address,
			 .rkey = rig->region.rkey,
			 .message_length = length,
			 .immediate = (uint32_t)mroce_random(&rig->random)},
	};

	if (rig->lacks[opcode])
		mroce_rig_skip(rig, "the target does not support %s", mroce_opcode_text(opcode));
	message.data.msn = rig->qp.msn++;
	if (consumes_receive(opcode))
		message.data.csn = rig->qp.csn++;
	return message;
}

struct mroce_packet mroce_rig_message(struct mroce_rig *rig, uint8_t opcode, uint32_t length)
{
	bool remote = mroce_opcode_headers(opcode) & MROCE_HAS_RETH;
	struct mroce_packet message =
		begin(rig, opcode, remote ? mroce_rig_claim(rig, length) : 0, length);

	if (opcode != MROCE_READ && opcode != MROCE_READ_IMM_PRESENT) {
		message.payload = mroce_rig_noise(rig);
		message.payload_length = length;
	}
	return message;
}

struct mroce_packet mroce_rig_send(struct mroce_rig *rig, uint32_t length)
{
	return mroce_rig_message(rig, rig->lacks[MROCE_SEND_LAST] ? MROCE_SEND : MROCE_SEND_LAST,
				 length);
}

struct mroce_packet mroce_rig_read(struct mroce_rig *rig, uint64_t address, uint32_t length)
{
	return begin(rig, MROCE_READ, address, length);
}

struct mroce_packet mroce_rig_atomic(struct mroce_rig *rig, uint8_t opcode, uint64_t address,
				     uint64_t swap_add, uint64_t compare)
{
	struct mroce_packet message = begin(rig, opcode, address, 0);

	message.data.swap_add = swap_add;
	message.data.compare = compare;
	return message;
}

static uint32_t packets_in(const struct mroce_rig *rig, uint32_t length)
{
	return length ? (length - 1) / rig->link.mtu + 1 : 1;
}

struct mroce_packet mroce_rig_part(const struct mroce_rig *rig, struct mroce_packet message,
				   uint32_t posn)
{
	uint32_t offset = posn * rig->link.mtu;

	if (posn + 1 < packets_in(rig, message.payload_length))
		message.opcode = mroce_leading_opcode(message.opcode);
	if (offset)
		message.payload += offset;
	message.payload_length = MROCE_MIN(message.payload_length - offset, rig->link.mtu);
	message.data.posn = (uint16_t)posn;
	return message;
}

void mroce_rig_deliver(struct mroce_rig *rig, struct mroce_packet message)
{
	for (uint32_t posn = 0; posn < packets_in(rig, message.payload_length); posn++) {
		if (posn && posn * rig->link.mtu % WINDOW_BYTES == 0)
			mroce_rig_flush(rig);
		mroce_rig_post(rig, mroce_rig_part(rig, message, posn));
	}
	mroce_rig_flush(rig);
}

struct mroce_rig_packet *mroce_rig_post_early(struct mroce_rig *rig, struct mroce_packet packet)
{
	struct mroce_rig_packet *sent = mroce_rig_post(rig, packet);
	struct mroce_rig_watch watch = mroce_rig_watch(sent->mark, rig->patience);

	while (sent->state == MROCE_SENT_FLYING) {
		mroce_rig_forbid_nak(rig);
		if (!mroce_rig_hear(rig, &watch))
			mroce_rig_fail(rig, "FSN %u was neither acknowledged nor refused",
				       sent->packet.data.fsn);
	}
	return sent;
}

/* The next packet that was taken of a message or response; it must come. */
static const struct mroce_heard *next_part(struct mroce_rig *rig, struct mroce_rig_watch *watch,
					   bool response, uint16_t msn)
{
	const struct mroce_heard *heard;

	while ((heard = mroce_rig_hear(rig, watch))) {
		if (heard->taken && mroce_carries_response(&heard->packet) == response &&
		    heard->packet.data.msn == msn) {
			mroce_rig_check(rig, !heard->packet.data.tag, heard, "the Tag is not 0");
			watch->deadline = mroce_monotonic() + rig->patience;
			return heard;
		}
		mroce_rig_forbid_nak(rig);
	}
	mroce_rig_fail(rig, "the target's %s with MSN %u did not come, or not whole",
		       response ? "response" : "message", msn);
}

/* A sender need not disclose its padding (§8.2). */
static void check_bytes(struct mroce_rig *rig, const struct mroce_heard *heard,
			const uint8_t *bytes, uint32_t length)
{
	const struct mroce_packet *packet = &heard->packet;
	uint32_t offset = packet->data.posn * rig->link.mtu;
	uint32_t size = MROCE_MIN(length - offset, rig->link.mtu);

	mroce_rig_check(rig, offset <= length, heard, "the POSN is past the end of the message");
	mroce_rig_check(
		rig,
		packet->payload_length == size ||
			(!packet->pad && packet->payload_length == size + mroce_padding(size)),
		heard, "the payload has the wrong length");
	for (uint32_t i = 0; i < size; i++)
		mroce_rig_check(rig, packet->payload[i] == (bytes ? bytes[offset + i] : 0), heard,
				"the payload has the wrong bytes");
}

void mroce_rig_expect_back(struct mroce_rig *rig, struct mroce_packet message)
{
	bool immediate = mroce_opcode_headers(message.opcode) & MROCE_HAS_IMMDT;
	uint32_t length =
		mroce_leading_opcode(message.opcode) == MROCE_SEND ? message.payload_length : 0;
	struct mroce_rig_watch watch = mroce_rig_watch(0, rig->patience);
	uint16_t msn = rig->qp.back_msn++;
	uint16_t csn = rig->qp.back_csn++;
	uint32_t missing = packets_in(rig, length);

	while (missing || immediate) {
		const struct mroce_heard *heard = next_part(rig, &watch, false, msn);
		const struct mroce_packet *packet = &heard->packet;

		mroce_rig_check(rig, mroce_leading_opcode(packet->opcode) == MROCE_SEND, heard,
				"the message came back as other than a send");
		mroce_rig_check(rig, packet->data.csn == csn, heard, "the CSN is out of sequence");
		check_bytes(rig, heard, message.payload, length);
		missing -= missing && packet->data.posn < packets_in(rig, length);
		if (!immediate || !mroce_ends_send(packet->opcode))
			continue;
		mroce_rig_check(rig,
				packet->opcode == MROCE_SEND_IMM_PRESENT &&
					packet->data.immediate == message.data.immediate,
				heard, "the immediate did not come back as it went");
		immediate = false;
	}
	if (mroce_seq_before(rig->qp.cdmsn, msn))
		rig->qp.cdmsn = msn;
}

void mroce_rig_round_trip(struct mroce_rig *rig, struct mroce_packet message)
{
	mroce_rig_deliver(rig, message);
	mroce_rig_expect_back(rig, message);
}

void mroce_rig_expect_read(struct mroce_rig *rig, struct mroce_packet read, const uint8_t *bytes)
{
	struct mroce_rig_watch watch = mroce_rig_watch(0, rig->patience);

	for (uint32_t missing = packets_in(rig, read.data.message_length); missing; missing--) {
		const struct mroce_heard *heard = next_part(rig, &watch, true, read.data.msn);

		mroce_rig_check(rig, heard->packet.opcode == MROCE_READ_RESPONSE, heard,
				"a read drew the wrong kind of response");
		check_bytes(rig, heard, bytes, read.data.message_length);
	}
}

void mroce_rig_expect_memory(struct mroce_rig *rig, uint64_t address, const uint8_t *bytes,
			     uint32_t length)
{
	struct mroce_packet read = mroce_rig_read(rig, address, length);

	mroce_rig_deliver(rig, read);
	mroce_rig_expect_read(rig, read, bytes);
}

void mroce_rig_expect_written(struct mroce_rig *rig, struct mroce_packet write)
{
	mroce_rig_expect_memory(rig, write.data.address, write.payload, write.data.message_length);
}

void mroce_rig_expect_original(struct mroce_rig *rig, struct mroce_packet atomic, uint64_t value)
{
	struct mroce_rig_watch watch = mroce_rig_watch(0, rig->patience);
	const struct mroce_heard *heard = next_part(rig, &watch, true, atomic.data.msn);

	mroce_rig_check(rig, heard->packet.opcode == MROCE_ATOMIC_ACK, heard,
			"an atomic drew the wrong kind of response");
	if (heard->packet.data.swap_add != value)
		mroce_rig_fail(rig,
			       "the atomic found 0x%" PRIx64 ", and should have found 0x%" PRIx64,
			       heard->packet.data.swap_add, value);
}

void mroce_rig_expect_word(struct mroce_rig *rig, uint64_t address, uint64_t value)
{
	struct mroce_packet atomic = mroce_rig_atomic(rig, MROCE_FETCH_ADD, address, 0, 0);

	mroce_rig_deliver(rig, atomic);
	mroce_rig_expect_original(rig, atomic, value);
}

void mroce_rig_expect_cdmsn(struct mroce_rig *rig, struct mroce_rig_packet *sent)
{
	uint64_t deadline = mroce_monotonic() + rig->patience;

	while (rig->polled_at < deadline) {
		struct mroce_rig_watch watch = mroce_rig_watch(sent->mark, rig->quiet);
		const struct mroce_heard *heard;

		while ((heard = mroce_rig_hear_ack(rig, &watch, sent->packet.flow_id))) {
			const struct mroce_ack *ack = &heard->packet.ack;

			if (mroce_status_cumulative(ack->status) && !ack->tag &&
			    ack->cdmsn == sent->packet.data.msn)
				return;
		}
		mroce_rig_transmit(rig, sent);
	}
	mroce_rig_fail(rig, "the CDMSN never reached %u", sent->packet.data.msn);
}

void mroce_rig_expect_working(struct mroce_rig *rig)
{
	struct mroce_rig_packet *sent = mroce_rig_post(rig, mroce_rig_message(rig, MROCE_WRITE, 8));

	mroce_rig_flush(rig);
	mroce_rig_expect_cdmsn(rig, sent);
}
