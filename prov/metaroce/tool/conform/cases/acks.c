/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* When the target acknowledges, and what its ACKs say. */
#include "tool/conform/cases/cases.h"

#define FAR 30000
#define MARKS 17
#define CNP_MAX 15

static struct mroce_rig_packet *bind_write(struct mroce_rig *rig, uint8_t flags)
{
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, 16);

	write.data.flags = flags;
	return mroce_rig_bind(rig, write);
}

static const struct mroce_heard *acked_write(struct mroce_rig *rig)
{
	return mroce_rig_await_acked(rig,
				     mroce_rig_post(rig, mroce_rig_message(rig, MROCE_WRITE, 16)));
}

static void on_request(struct mroce_rig *rig)
{
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, 2 * rig->link.mtu);

	for (uint32_t posn = 0; posn < 2; posn++) {
		struct mroce_rig_packet *sent =
			mroce_rig_post(rig, mroce_rig_part(rig, write, posn));
		const struct mroce_heard *heard = mroce_rig_await_acked(rig, sent);

		mroce_rig_check(rig, heard->packet.ack.max_fsn == sent->packet.data.fsn, heard,
				"Max FSN is not the FSN just sent");
		mroce_rig_check(rig, !heard->packet.ack.tag, heard, "the Tag is not 0");
	}
}

static void at_end_of_message(struct mroce_rig *rig)
{
	struct mroce_rig_packet *sent = bind_write(rig, 0);

	mroce_rig_transmit(rig, sent);
	mroce_rig_await_acked(rig, sent);
}

static void echoes_timestamp(struct mroce_rig *rig)
{
	struct mroce_rig_packet *sents[2];

	for (size_t i = 0; i < MROCE_COUNT(sents); i++) {
		const struct mroce_heard *heard;

		sents[i] = bind_write(rig, MROCE_ACK_REQUEST);
		mroce_rig_transmit(rig, sents[i]);
		heard = mroce_rig_await_acked(rig, sents[i]);
		mroce_rig_check(rig,
				heard->packet.ack.echo_timestamp == sents[i]->packet.data.timestamp,
				heard, "the Echo Timestamp is not that of the latest packet");
	}
}

/* A receiver need not keep what comes out of order (chapter 4), but it must answer. */
static void on_gap(struct mroce_rig *rig)
{
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, 3 * rig->link.mtu);
	struct mroce_rig_packet *hole = mroce_rig_bind(rig, mroce_rig_part(rig, write, 0));
	struct mroce_packet part = mroce_rig_part(rig, write, 1);

	part.data.flags = 0;
	mroce_rig_await_ack(rig, mroce_rig_post(rig, part)->mark, 0);
	mroce_rig_transmit(rig, hole);
	mroce_rig_post(rig, mroce_rig_part(rig, write, 2));
	mroce_rig_flush(rig);
}

/* The rig fails any ACK for a packet that is bound but not transmitted. */
static void sack_bits(struct mroce_rig *rig)
{
	static const size_t present[] = {1, 2, 5, 9, 31, 32, 35};
	struct mroce_rig_packet *sents[36];
	const struct mroce_heard *heard = NULL;
	bool kept;

	for (size_t i = 0; i < MROCE_COUNT(sents); i++)
		sents[i] = bind_write(rig, MROCE_ACK_REQUEST);
	for (size_t i = 0; i < MROCE_COUNT(present); i++) {
		struct mroce_rig_packet *sent = sents[present[i]];

		mroce_rig_transmit(rig, sent);
		heard = mroce_rig_await_ack(rig, sent->mark, 0);
	}
	for (size_t i = 0; i < MROCE_COUNT(present); i++)
		mroce_rig_check(rig,
				sents[present[i]]->state != MROCE_SENT_ACKED ||
					mroce_is_rnr(heard) ||
					mroce_acknowledges(&heard->packet.ack,
							   sents[present[i]]->packet.data.fsn),
				heard, "a SACK leaves out an FSN that an earlier one had");
	kept = sents[present[0]]->state == MROCE_SENT_ACKED;
	for (size_t i = 0; i < MROCE_COUNT(sents); i++) {
		if (sents[i]->state == MROCE_SENT_BOUND)
			mroce_rig_transmit(rig, sents[i]);
	}
	mroce_rig_flush(rig);
	if (!kept)
		mroce_rig_skip(rig, "the target keeps nothing that comes out of order");
}

static void hole_filled(struct mroce_rig *rig)
{
	struct mroce_rig_packet *hole = bind_write(rig, MROCE_ACK_REQUEST);
	struct mroce_rig_packet *later =
		mroce_rig_post(rig, mroce_rig_message(rig, MROCE_WRITE, 16));
	const struct mroce_heard *heard;

	mroce_rig_await_ack(rig, later->mark, 0);
	mroce_rig_transmit(rig, hole);
	heard = mroce_rig_await_acked(rig, hole);
	mroce_rig_check(rig, heard->packet.ack.echo_timestamp == hole->packet.data.timestamp, heard,
			"the Echo Timestamp is not that of the packet that came last");
	mroce_rig_check(rig,
			later->state != MROCE_SENT_ACKED ||
				mroce_acknowledges(&heard->packet.ack, later->packet.data.fsn),
			heard, "the ACK that fills a hole leaves out what lay behind it");
	mroce_rig_flush(rig);
}

static void on_duplicate(struct mroce_rig *rig)
{
	struct mroce_rig_packet *old = mroce_rig_post(rig, mroce_rig_message(rig, MROCE_WRITE, 16));
	uint16_t newest = acked_write(rig)->packet.ack.max_fsn;
	const struct mroce_heard *heard;

	old->mark = rig->heard_count;
	old->packet.data.flags = MROCE_RETRANSMIT;
	mroce_rig_emit(rig, &old->packet);
	heard = mroce_rig_await_ack(rig, old->mark, 0);
	mroce_rig_check(rig, mroce_acknowledges(&heard->packet.ack, newest), heard,
			"the answer to a duplicate does not restate what was received");
}

static void far_ahead(struct mroce_rig *rig, bool with_una)
{
	uint16_t newest = acked_write(rig)->packet.ack.max_fsn;
	struct mroce_packet ghost = mroce_decoy(rig, 16);
	size_t mark = rig->heard_count;
	const struct mroce_heard *heard;

	ghost.data.flags = 0;
	ghost.data.fsn = (uint16_t)(newest + FAR);
	ghost.data.una = (uint16_t)(newest + (with_una ? FAR : 1));
	mroce_rig_emit(rig, &ghost);
	heard = mroce_rig_await_ack(rig, mark, 0);
	mroce_rig_check(rig,
			mroce_status_cumulative(heard->packet.ack.status) &&
				heard->packet.ack.max_fsn == newest,
			heard, "a packet outside the window changed the flow's state");
	if (!rig->lacks[MROCE_READ])
		mroce_rig_expect_memory(rig, ghost.data.address, NULL, 16);
}

static void out_of_window(struct mroce_rig *rig)
{
	far_ahead(rig, false);
}

static void una_not_applied(struct mroce_rig *rig)
{
	far_ahead(rig, true);
}

static void una_skips(struct mroce_rig *rig)
{
	const struct mroce_heard *heard;

	acked_write(rig);
	rig->qp.flows[0].next_fsn += 3;
	heard = acked_write(rig);
	mroce_rig_check(
		rig,
		mroce_acknowledges(&heard->packet.ack, (uint16_t)(heard->packet.ack.max_fsn - 2)),
		heard, "the Cumulative FSN did not follow UNA");
}

static void una_lags(struct mroce_rig *rig)
{
	struct mroce_rig_packet *sent;

	acked_write(rig);
	sent = bind_write(rig, MROCE_ACK_REQUEST);
	sent->packet.data.una = (uint16_t)(sent->packet.data.fsn - 1000);
	sent->state = MROCE_SENT_FLYING;
	sent->mark = rig->heard_count;
	mroce_rig_emit(rig, &sent->packet);
	mroce_rig_await_acked(rig, sent);
}

static void counts_ce(struct mroce_rig *rig)
{
	const struct mroce_heard *heard;

	for (unsigned int marked = 0; marked < 4; marked++) {
		rig->script.mark_ce = marked % 2;
		heard = acked_write(rig);
		mroce_rig_check(rig, heard->packet.ack.cnp == marked % 2, heard,
				marked % 2 ? "CNP does not count a CE mark"
					   : "CNP counts a mark that is not there");
	}
	rig->script.mark_ce = false;
}

/* No packet here asks for an ACK or ends a message, so only the marks can call for one. */
static void reports_every_ce(struct mroce_rig *rig)
{
	struct mroce_rig_watch watch = mroce_rig_watch(0, rig->patience);
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, MARKS * rig->link.mtu + 4);
	unsigned int counted = 0;

	rig->script.mark_ce = true;
	for (unsigned int i = 0; i < MARKS; i++) {
		struct mroce_packet part = mroce_rig_part(rig, write, i);

		part.data.flags = 0;
		mroce_rig_post(rig, part);
		while (i + 1 - counted > CNP_MAX) {
			const struct mroce_heard *heard = mroce_rig_hear_ack(rig, &watch, 0);

			if (!heard)
				mroce_rig_fail(rig, "%u CE marks drew no ACK that counts them",
					       i + 1 - counted);
			counted += heard->packet.ack.cnp;
			mroce_rig_check(rig, counted <= i + 1, heard, "CNP counts marks twice");
		}
	}
	rig->script.mark_ce = false;
	mroce_rig_post(rig, mroce_rig_part(rig, write, MARKS));
	mroce_rig_flush(rig);
}

static void to_listening_port(struct mroce_rig *rig)
{
	const struct mroce_heard *heard = acked_write(rig);

	mroce_rig_check(rig, !heard->misdirected, heard, "the ACK went to the data's source port");
}

static void entropy_follows(struct mroce_rig *rig)
{
	uint64_t first = acked_write(rig)->entropy;

	for (rig->script.source = 1; rig->script.source < MROCE_RIG_NO_CHECKSUM;
	     rig->script.source++) {
		if (acked_write(rig)->entropy != first)
			return;
	}
	mroce_rig_fail(rig, "the ACKs kept one source port while the data used %d",
		       MROCE_RIG_NO_CHECKSUM);
}

/* A small reply may share its class with an ACK, so the two are compared apart. */
static void own_class(struct mroce_rig *rig)
{
	const struct mroce_heard *ack = acked_write(rig);
	struct mroce_packet send = mroce_rig_send(rig, MROCE_SERVE_RECEIVE_SIZE);
	const struct mroce_heard *data = mroce_provoke(rig, send, NULL);

	mroce_rig_expect_back(rig, send);
	mroce_rig_check(rig, ack->tclass >> 2 != data->tclass >> 2, ack,
			"ACKs have the DSCP of data");
}

const struct mroce_case mroce_cases_acks[] = {
	{"ack-requested", "4.2.2", 0, on_request, "a packet with the A bit is acknowledged"},
	{"ack-end-of-message", "4.2.2", MROCE_CASE_SHOULD, at_end_of_message,
	 "the end of a message is acknowledged unasked"},
	{"ack-timestamp", "4.5.1", 0, echoes_timestamp, "an ACK echoes the latest timestamp"},
	{"ack-gap", "4.2.2", 0, on_gap, "a packet behind a gap draws an ACK unasked"},
	{"ack-sack-bits", "8.5.9", 0, sack_bits,
	 "a SACK's bits name the FSNs that came, and no others"},
	{"ack-hole-filled", "4.5.1", 0, hole_filled,
	 "filling a hole acknowledges all, with the late packet's timestamp"},
	{"ack-duplicate", "4.2.2", 0, on_duplicate,
	 "a duplicate draws an ACK that restates the flow"},
	{"ack-out-of-window", "4.2.3", 0, out_of_window,
	 "a packet far ahead is dropped and answered, and leaves Max FSN alone"},
	{"ack-una-dropped", "5.5", 0, una_not_applied,
	 "the UNA of a dropped packet is not applied"},
	{"ack-una-skips", "4.9", 0, una_skips, "UNA moves the Cumulative FSN past skipped FSNs"},
	{"ack-una-lags", "4.9", 0, una_lags, "a UNA that lags does not make a packet unacceptable"},
	{"ack-cnp", "8.5.1", 0, counts_ce, "CNP counts the CE marks since the last ACK"},
	{"ack-cnp-limit", "4.2.2", 0, reports_every_ce, "an ACK goes before 16 CE marks gather"},
	{"ack-port", "7.1.1", 0, to_listening_port, "an ACK goes to the peer's UDP port"},
	{"ack-entropy", "7.1.1", 0, entropy_follows,
	 "an ACK's source port changes with the data's"},
	{"ack-class", "4.2.2", MROCE_CASE_SHOULD, own_class,
	 "ACKs have a traffic class of their own"},
	{0},
};
