/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How the target recovers lost data, and which ACKs it believes. */
#include <string.h>

#include "tool/conform/cases/cases.h"

#define REQUESTER MROCE_CASE_REQUESTER
#define LARGE (MROCE_SERVE_RECEIVE_SIZE - 100)
#define SAETH_END (MROCE_BASE_SIZE + 20)
#define SAETH_STATUS (MROCE_BASE_SIZE + 6)
#define REPEATED_SACKS 24

/* Loses a message of one packet, and takes it when it comes again. */
static const struct mroce_heard *lose_once(struct mroce_rig *rig)
{
	struct mroce_packet send = mroce_rig_send(rig, 64);
	const struct mroce_heard *first = mroce_provoke(rig, send, mroce_lose_all);
	const struct mroce_heard *again =
		mroce_await_repeat(rig, first, mroce_mark_after(rig, first), "a loss stands");

	mroce_relent(rig, send);
	return again;
}

static void retransmits(struct mroce_rig *rig)
{
	const struct mroce_heard *again = lose_once(rig);

	mroce_rig_check(rig, again->packet.data.flags & MROCE_RETRANSMIT, again,
			"a retransmission lacks the R bit");
}

static void retransmission_asks(struct mroce_rig *rig)
{
	const struct mroce_heard *again = lose_once(rig);

	mroce_rig_check(rig, again->packet.data.flags & MROCE_ACK_REQUEST, again,
			"a retransmission lacks the A bit");
}

/* A tail probe may come first (§4.7), and a few timeouts may keep the entropy (§4.8). */
static void keep_losing(struct mroce_rig *rig, bool for_entropy, const char *fault)
{
	struct mroce_packet send = mroce_rig_send(rig, 64);
	const struct mroce_heard *first = mroce_provoke(rig, send, mroce_lose_all);
	const struct mroce_heard *again = first;

	do {
		mroce_rig_check(rig, again->at < first->at + rig->patience, again, fault);
		again = mroce_await_repeat(rig, first, mroce_mark_after(rig, again), fault);
	} while (for_entropy ? again->entropy == first->entropy
			     : !(again->packet.data.flags & MROCE_TIMEOUT));
	mroce_relent(rig, send);
}

static void timeout_bit(struct mroce_rig *rig)
{
	keep_losing(rig, false, "no retransmission had the T bit");
}

static void changes_entropy(struct mroce_rig *rig)
{
	keep_losing(rig, true, "timeouts did not change the source port");
}

static void response_retransmitted(struct mroce_rig *rig)
{
	uint64_t word = mroce_rig_claim(rig, 8);
	struct mroce_packet add = mroce_rig_atomic(rig, MROCE_FETCH_ADD, word, 9, 0);
	const struct mroce_heard *first;

	rig->script.fate = mroce_lose_all;
	mroce_rig_deliver(rig, add);
	first = mroce_rig_await_data(rig, 0);
	mroce_await_repeat(rig, first, mroce_mark_after(rig, first), "a lost response stands");
	rig->script.fate = NULL;
	mroce_rig_expect_original(rig, add, 0);
	mroce_rig_expect_word(rig, word, 9);
}

static enum mroce_fate lose_a_third(struct mroce_rig *rig, const struct mroce_heard *heard)
{
	(void)heard;
	return mroce_random(&rig->random) % 3 ? MROCE_FATE_TAKE : MROCE_FATE_LOSE;
}

static void heavy_loss(struct mroce_rig *rig)
{
	rig->script.fate = lose_a_third;
	mroce_rig_round_trip(rig, mroce_rig_send(rig, LARGE));
}

static enum mroce_fate lose_the_first(struct mroce_rig *rig, const struct mroce_heard *heard)
{
	if (!rig->script.chosen)
		rig->script.chosen = heard;
	return mroce_same_fsn(heard, rig->script.chosen) ? MROCE_FATE_LOSE : MROCE_FATE_TAKE;
}

/* Each timeout may be followed by one retransmission for the SACK, and one tail probe. */
static void once_for_a_hole(struct mroce_rig *rig)
{
	struct mroce_packet send = mroce_rig_send(rig, LARGE);
	const struct mroce_heard *hole = mroce_provoke(rig, send, lose_the_first);
	unsigned int timeouts = 0;
	unsigned int others = 0;
	struct mroce_packet sack;

	mroce_await_repeat(rig, hole, mroce_mark_after(rig, hole), "a hole stands");
	for (unsigned int i = 0; i < REPEATED_SACKS; i++) {
		sack = mroce_rig_ack(rig, hole->packet.flow_id);
		mroce_rig_emit(rig, &sack);
		mroce_rig_linger(rig, rig->quiet / REPEATED_SACKS);
	}
	for (size_t i = mroce_mark_after(rig, hole); i < rig->heard_count; i++) {
		const struct mroce_heard *heard = &rig->heard[i];

		if (!mroce_carries_meth(&heard->packet) || !mroce_same_fsn(heard, hole))
			continue;
		if ((heard->packet.data.flags & MROCE_TIMEOUT) || heard->entropy != hole->entropy)
			timeouts++;
		else
			others++;
	}
	mroce_relent(rig, send);
	if (sack.ack.status != MROCE_ACK_SELECTIVE)
		mroce_rig_skip(rig, "the target sent one packet on the flow");
	if (others > 2 * (timeouts + 1) && others > REPEATED_SACKS / 2)
		mroce_rig_fail(rig, "one hole was resent %u times, with %u timeouts", others,
			       timeouts);
}

/* Every copy is answered in the same way, in case the target finds one of the ACKs too old. */
static void believes(struct mroce_rig *rig, size_t (*mangle)(uint8_t *, size_t))
{
	rig->script.mangle = mangle;
	mroce_rig_round_trip(rig, mroce_rig_send(rig, 64));
	mroce_rig_await_silence(rig, "it keeps retransmitting what was acknowledged");
}

static size_t as_it_is(uint8_t *datagram, size_t length)
{
	(void)datagram;
	return length;
}

static void stops(struct mroce_rig *rig)
{
	believes(rig, as_it_is);
}

static size_t set_reserved(uint8_t *datagram, size_t length)
{
	if (datagram[0] == MROCE_ACK) {
		datagram[1] = datagram[SAETH_STATUS + 1] = 0xff;
		datagram[MROCE_BASE_SIZE] |= 0xf0;
		memset(datagram + MROCE_BASE_SIZE + 12, 0xff, 2);
	}
	return length;
}

static void ack_reserved(struct mroce_rig *rig)
{
	believes(rig, set_reserved);
}

static size_t add_vector(uint8_t *datagram, size_t length)
{
	if (datagram[0] != MROCE_ACK)
		return length;
	memset(datagram + SAETH_END, 0xff, MROCE_VECTOR_BITS / 8);
	return SAETH_END + MROCE_VECTOR_BITS / 8;
}

static void needless_vector(struct mroce_rig *rig)
{
	believes(rig, add_vector);
}

static size_t shorten_vector(uint8_t *datagram, size_t length)
{
	if (datagram[0] != MROCE_ACK)
		return length;
	datagram[SAETH_STATUS] = MROCE_ACK_SELECTIVE;
	memset(datagram + SAETH_END, 0, 4);
	return SAETH_END + 4;
}

static void short_vector(struct mroce_rig *rig)
{
	believes(rig, shorten_vector);
}

static size_t make_bare_brnr(uint8_t *datagram, size_t length)
{
	if (datagram[0] == MROCE_ACK)
		datagram[SAETH_STATUS] = MROCE_ACK_BRNR;
	return length;
}

static void bare_brnr(struct mroce_rig *rig)
{
	believes(rig, make_bare_brnr);
}

/* Answers the packet with a false ACK; retransmissions must outlast it. */
static void disbelieves(struct mroce_rig *rig, int cumulative, int max, uint32_t src_qp)
{
	struct mroce_packet send = mroce_rig_send(rig, 64);
	const struct mroce_heard *first = mroce_provoke(rig, send, mroce_lose_all);
	struct mroce_packet ack = mroce_rig_ack(rig, first->packet.flow_id);

	ack.src_qp = src_qp;
	ack.ack.cumulative_fsn = (uint16_t)(first->packet.data.fsn + cumulative);
	ack.ack.max_fsn = (uint16_t)(first->packet.data.fsn + max);
	ack.ack.echo_timestamp = first->packet.data.timestamp;
	mroce_rig_emit(rig, &ack);
	mroce_rig_linger(rig, rig->quiet);
	mroce_await_repeat(rig, first, rig->heard_count, "it believed an ACK that it must discard");
	mroce_relent(rig, send);
}

static void ack_of_unsent(struct mroce_rig *rig)
{
	disbelieves(rig, 1, 1, 0);
}

static void max_of_unsent(struct mroce_rig *rig)
{
	disbelieves(rig, 0, 1, 0);
}

static void max_before_cumulative(struct mroce_rig *rig)
{
	disbelieves(rig, 0, -1, 0);
}

static void ack_from_elsewhere(struct mroce_rig *rig)
{
	disbelieves(rig, 0, 0, rig->link.qp ^ 0x555555);
}

const struct mroce_case mroce_cases_recovery[] = {
	{"retx-lost", "4.5.2", REQUESTER, retransmits,
	 "a lost packet comes again under its FSN, with the R bit"},
	{"retx-ask", "4.2.1", REQUESTER, retransmission_asks, "a retransmission has the A bit"},
	{"retx-timeout-bit", "8.2", REQUESTER | MROCE_CASE_SHOULD, timeout_bit,
	 "a retransmission by timeout has the T bit"},
	{"retx-entropy", "4.8", REQUESTER, changes_entropy,
	 "timeouts change the flow's source port"},
	{"retx-response", "5.5", 0, response_retransmitted,
	 "a lost Atomic Ack comes again, and the atomic does not"},
	{"retx-heavy-loss", "4.6", REQUESTER, heavy_loss, "a message survives the loss of a third"},
	{"retx-hole-once", "4.6", REQUESTER, once_for_a_hole,
	 "repeated SACKs do not repeat a retransmission"},
	{"retx-stops", "4.4.1", REQUESTER, stops, "what is acknowledged is not sent again"},
	{"retx-ack-reserved", "8", REQUESTER, ack_reserved, "reserved bits in an ACK are ignored"},
	{"retx-ack-vector", "8.5", REQUESTER, needless_vector,
	 "a vector that the status does not call for is ignored"},
	{"retx-sack-short", "8.5", REQUESTER, short_vector,
	 "a SACK with a short vector is accepted"},
	{"retx-brnr-short", "8.5", REQUESTER, bare_brnr,
	 "the Cumulative FSN of a BRNR without vectors is processed"},
	{"retx-ack-unsent", "4.2.3", REQUESTER, ack_of_unsent,
	 "an ACK whose Cumulative FSN was not sent is discarded"},
	{"retx-max-unsent", "4.2.3", REQUESTER, max_of_unsent,
	 "an ACK whose Max FSN was not sent is discarded"},
	{"retx-max-before", "4.2.3", REQUESTER, max_before_cumulative,
	 "an ACK whose Max FSN is before its Cumulative FSN is discarded"},
	{"retx-ack-source-qp", "5.2.4", REQUESTER, ack_from_elsewhere,
	 "an ACK from another QP is discarded"},
	{0},
};
