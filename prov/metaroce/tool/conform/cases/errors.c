/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* §5.3 to §5.5: what puts a Tag or the QP in error. */
#include "tool/conform/cases/cases.h"
#include "util/clock.h"

#define FATAL MROCE_CASE_FATAL
#define UNDEFINED_OPCODE 0xc8
#define RESERVED_ATOMIC 0xd6
#define RESERVED_NAK 0x64

/* Some errors are found only on execution, so an ACK may come before the NAK. */
static const struct mroce_heard *draw_nak(struct mroce_rig *rig, struct mroce_packet *packet)
{
	uint64_t deadline = mroce_monotonic() + rig->patience;
	uint64_t retry = 0;

	for (uint64_t wait = rig->quiet; !rig->nak;) {
		if (rig->polled_at >= deadline)
			mroce_rig_fail(rig, "no NAK came");
		if (rig->polled_at >= retry) {
			mroce_rig_try(rig, packet);
			packet->data.flags |= MROCE_RETRANSMIT | MROCE_TIMEOUT;
			retry = mroce_monotonic() + wait;
			wait *= 2;
		}
		mroce_rig_pump(rig, MROCE_MIN(retry, deadline));
	}
	rig->qp.flows[0].next_fsn++;
	return rig->nak;
}

static void check_status(struct mroce_rig *rig, uint8_t status, uint8_t or_status)
{
	char text[MROCE_DESCRIPTION_SIZE];
	uint8_t got = rig->nak->packet.ack.status;

	if (got != status && got != or_status)
		mroce_rig_fail(rig, "the NAK should have status 0x%02x: %s", status,
			       mroce_describe(&rig->nak->packet, text));
}

static void refused_either(struct mroce_rig *rig, struct mroce_packet packet, uint8_t status,
			   uint8_t or_status)
{
	const struct mroce_heard *heard = draw_nak(rig, &packet);
	const struct mroce_ack *nak = &heard->packet.ack;

	check_status(rig, status, or_status);
	mroce_rig_check(rig,
			!heard->packet.flow_id && !nak->tag && nak->cdmsn == packet.data.msn &&
				nak->cumulative_fsn == packet.data.fsn &&
				nak->max_fsn == packet.data.fsn,
			heard, "the NAK does not name the offending packet");
}

static void refused(struct mroce_rig *rig, struct mroce_packet packet, uint8_t status)
{
	refused_either(rig, packet, status, status);
}

/* Moves the FSN and MSN on, so that a NAK's fields tell something, and shows that reads work. */
static struct mroce_packet after_a_read(struct mroce_rig *rig)
{
	mroce_rig_expect_memory(rig, mroce_rig_claim(rig, 8), NULL, 8);
	return mroce_rig_message(rig, MROCE_READ, 16);
}

static struct mroce_packet after_an_atomic(struct mroce_rig *rig)
{
	uint64_t word = mroce_rig_claim(rig, 16);

	mroce_rig_expect_word(rig, word, 0);
	return mroce_rig_atomic(rig, MROCE_FETCH_ADD, word, 1, 0);
}

static struct mroce_packet after_a_write(struct mroce_rig *rig)
{
	mroce_rig_expect_working(rig);
	return mroce_rig_message(rig, MROCE_WRITE, 16);
}

static void with_wrong_key(struct mroce_rig *rig, struct mroce_packet packet)
{
	packet.data.rkey ^= 0x55555555;
	refused(rig, packet, MROCE_NAK_ADDRESS);
}

static void write_key(struct mroce_rig *rig)
{
	with_wrong_key(rig, after_a_write(rig));
}

static void read_key(struct mroce_rig *rig)
{
	with_wrong_key(rig, after_a_read(rig));
}

static void atomic_key(struct mroce_rig *rig)
{
	with_wrong_key(rig, after_an_atomic(rig));
}

/* §5.5.1 has Address Invalid for a range outside the region, and §9.1 Invalid Request. */
static void at_address(struct mroce_rig *rig, struct mroce_packet packet, uint64_t address)
{
	packet.data.address = address;
	refused_either(rig, packet, MROCE_NAK_ADDRESS, MROCE_NAK_INVALID);
}

static uint64_t region_end(const struct mroce_rig *rig)
{
	return rig->region.address + rig->region.length;
}

static void write_past_end(struct mroce_rig *rig)
{
	at_address(rig, after_a_write(rig), region_end(rig) - 15);
}

static void write_before_start(struct mroce_rig *rig)
{
	at_address(rig, after_a_write(rig), rig->region.address - 1);
}

static void write_wrapping(struct mroce_rig *rig)
{
	at_address(rig, after_a_write(rig), UINT64_MAX - 7);
}

static void read_past_end(struct mroce_rig *rig)
{
	at_address(rig, after_a_read(rig), region_end(rig) - 15);
}

static void atomic_past_end(struct mroce_rig *rig)
{
	at_address(rig, after_an_atomic(rig), region_end(rig));
}

static void misaligned_atomic(struct mroce_rig *rig)
{
	struct mroce_packet atomic = after_an_atomic(rig);

	atomic.data.address += 4;
	refused(rig, atomic, MROCE_NAK_INVALID);
}

static void empty_write(struct mroce_rig *rig)
{
	struct mroce_packet write = after_a_write(rig);

	write.payload_length = write.data.message_length = 0;
	refused(rig, write, MROCE_NAK_INVALID);
}

static void write_too_long(struct mroce_rig *rig)
{
	struct mroce_packet write = after_a_write(rig);

	write.payload_length += 4;
	refused(rig, write, MROCE_NAK_INVALID);
}

static void send_too_long(struct mroce_rig *rig)
{
	struct mroce_packet send;

	mroce_rig_expect_working(rig);
	send = mroce_rig_send(rig, MROCE_SERVE_RECEIVE_SIZE + 4);
	refused(rig, mroce_rig_part(rig, send, MROCE_SERVE_RECEIVE_SIZE / rig->link.mtu),
		MROCE_NAK_INVALID);
}

static void invalidate_unknown(struct mroce_rig *rig)
{
	struct mroce_packet send = mroce_rig_message(rig, MROCE_SEND_INVALIDATE, 16);

	send.data.rkey ^= 0x55555555;
	if (draw_nak(rig, &send)->packet.ack.status == MROCE_NAK_INVALID)
		mroce_rig_skip(rig, "the target does not support Send with Invalidate");
	check_status(rig, MROCE_NAK_ADDRESS, MROCE_NAK_ADDRESS);
}

static size_t make_undefined(uint8_t *datagram, size_t length)
{
	datagram[0] = UNDEFINED_OPCODE;
	return length;
}

static size_t make_reserved_atomic(uint8_t *datagram, size_t length)
{
	datagram[0] = RESERVED_ATOMIC;
	return length;
}

static void with_opcode(struct mroce_rig *rig, size_t (*mangle)(uint8_t *, size_t))
{
	struct mroce_packet packet = after_a_write(rig);

	rig->script.mangle = mangle;
	draw_nak(rig, &packet);
	rig->script.mangle = NULL;
	check_status(rig, MROCE_NAK_INVALID, MROCE_NAK_INVALID);
}

static void undefined_opcode(struct mroce_rig *rig)
{
	with_opcode(rig, make_undefined);
}

static void reserved_atomic(struct mroce_rig *rig)
{
	with_opcode(rig, make_reserved_atomic);
}

/* The packet that drew the NAK had no MSN, so this write has the one that is due. */
static struct mroce_packet after_qp_error(struct mroce_rig *rig)
{
	undefined_opcode(rig);
	mroce_rig_linger(rig, rig->quiet);
	rig->qp.msn--;
	return mroce_rig_message(rig, MROCE_WRITE, 16);
}

static void qp_stays_in_error(struct mroce_rig *rig)
{
	struct mroce_packet write = after_qp_error(rig);
	size_t mark = rig->heard_count;

	mroce_rig_try(rig, &write);
	mroce_forbid_ack(rig, mark, &write, "a QP in error acknowledged a write");
}

static void qp_in_error_answers(struct mroce_rig *rig)
{
	struct mroce_packet write = after_qp_error(rig);
	uint64_t deadline = mroce_monotonic() + rig->patience;
	const struct mroce_heard *heard;

	/* On a slow machine, the NAK for a second try of the bad packet may come this late. */
	do {
		heard = mroce_draw_refusal(rig, &write);
		if (!heard)
			mroce_rig_fail(rig, "a QP in error does not answer");
	} while (heard->packet.ack.max_fsn != write.data.fsn && heard->at < deadline &&
		 heard->packet.ack.status == MROCE_NAK_INVALID);
	mroce_rig_check(rig,
			heard->packet.ack.status == MROCE_NAK_OPERATIONAL ||
				mroce_ack_kind(heard->packet.ack.status) == MROCE_ACK_HRNR,
			heard, "the answer is neither Operational Error nor an HRNR");
}

static enum mroce_fate nak_all(struct mroce_rig *rig, const struct mroce_heard *heard)
{
	mroce_rig_nak(rig, heard, rig->script.status);
	return MROCE_FATE_LOSE;
}

static void nak_fails_tag(struct mroce_rig *rig, uint8_t status)
{
	struct mroce_rig_watch watch;
	const struct mroce_heard *heard;

	rig->script.status = status;
	mroce_provoke(rig, mroce_rig_send(rig, 64), nak_all);
	mroce_rig_await_silence(rig, "it keeps retransmitting what a NAK failed");
	watch = mroce_rig_watch(mroce_rig_post(rig, mroce_rig_send(rig, 64))->mark, rig->quiet);
	while ((heard = mroce_rig_hear_data(rig, &watch)))
		mroce_rig_check(rig, heard->packet.data.msn == rig->qp.back_msn, heard,
				"a Tag in error sent another message");
}

static void takes_nak(struct mroce_rig *rig)
{
	nak_fails_tag(rig, MROCE_NAK_INVALID);
}

static void takes_reserved_nak(struct mroce_rig *rig)
{
	nak_fails_tag(rig, RESERVED_NAK);
}

const struct mroce_case mroce_cases_errors[] = {
	{"error-write-key", "5.5.1", FATAL, write_key,
	 "a write with a wrong key draws Address Invalid"},
	{"error-read-key", "5.5.1", FATAL, read_key,
	 "a read with a wrong key draws Address Invalid"},
	{"error-atomic-key", "5.5.1", FATAL, atomic_key,
	 "an atomic with a wrong key draws Address Invalid"},
	{"error-write-end", "5.5.1", FATAL, write_past_end,
	 "a write one byte past the region draws a NAK"},
	{"error-write-start", "5.5.1", FATAL, write_before_start,
	 "a write one byte before the region draws a NAK"},
	{"error-write-wrap", "5.5.1", FATAL, write_wrapping,
	 "a write whose range wraps draws a NAK"},
	{"error-read-end", "5.5.1", FATAL, read_past_end,
	 "a read one byte past the region draws a NAK"},
	{"error-atomic-end", "5.5.1", FATAL, atomic_past_end,
	 "an atomic past the region draws a NAK"},
	{"error-atomic-misaligned", "5.5", FATAL, misaligned_atomic,
	 "a misaligned atomic draws Invalid Request"},
	{"error-empty-write", "8.2.3", FATAL, empty_write,
	 "a Write of no bytes draws Invalid Request"},
	{"error-write-length", "5.2.5", FATAL, write_too_long,
	 "four bytes past a write's length draw Invalid Request"},
	{"error-send-length", "5.5", FATAL, send_too_long,
	 "a send longer than the receive draws Invalid Request"},
	{"error-invalidate", "8.8.4", FATAL | MROCE_CASE_MAY, invalidate_unknown,
	 "invalidating an unknown key draws Address Invalid"},
	{"error-opcode", "5.5.2", FATAL, undefined_opcode,
	 "an undefined opcode draws Invalid Request"},
	{"error-reserved-atomic", "5.5", FATAL, reserved_atomic,
	 "a reserved atomic opcode draws Invalid Request"},
	{"error-qp-stays", "5.3.4", FATAL, qp_stays_in_error,
	 "a QP in error delivers nothing more"},
	{"error-qp-answers", "5.2.6", FATAL | MROCE_CASE_SHOULD, qp_in_error_answers,
	 "a QP in error answers with Operational Error or an HRNR"},
	{"error-nak", "5.4", FATAL | MROCE_CASE_REQUESTER, takes_nak,
	 "a NAK puts the Tag in error"},
	{"error-nak-unknown", "8.5.6", FATAL | MROCE_CASE_REQUESTER, takes_reserved_nak,
	 "an unknown Ack Status is taken for a NAK"},
	{0},
};
