/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The packets that the target sends when nothing is lost. */
#include "tool/conform/cases/cases.h"

#define REQUESTER MROCE_CASE_REQUESTER
#define LARGE (MROCE_SERVE_RECEIVE_SIZE - 100)

/* Returns the first or the last packet of the message, by POSN. */
static const struct mroce_heard *fetch(struct mroce_rig *rig, uint32_t length, bool last)
{
	struct mroce_packet send = mroce_rig_send(rig, length);
	const struct mroce_heard *found = mroce_provoke(rig, send, NULL);

	mroce_rig_expect_back(rig, send);
	for (size_t i = mroce_mark_after(rig, found); i < rig->heard_count; i++) {
		const struct mroce_heard *heard = &rig->heard[i];

		if (heard->taken && (heard->packet.data.posn > found->packet.data.posn) == last)
			found = heard;
	}
	return found;
}

static void segments(struct mroce_rig *rig)
{
	mroce_rig_round_trip(rig, mroce_rig_send(rig, LARGE));
	mroce_rig_round_trip(rig, mroce_rig_send(rig, rig->link.mtu + 4));
	mroce_rig_round_trip(rig, mroce_rig_send(rig, rig->link.mtu - 4));
}

static void ect(struct mroce_rig *rig)
{
	const struct mroce_heard *heard = fetch(rig, 64, true);

	mroce_rig_check(rig, heard->tclass & MROCE_ECN_ECT0, heard, "the data is not ECT(0)");
}

static void discloses_padding(struct mroce_rig *rig)
{
	const struct mroce_heard *heard = fetch(rig, 61, true);

	mroce_rig_check(rig, heard->packet.payload_length == 61, heard,
			"the Padding field does not count the padding");
}

static void ends_with_last(struct mroce_rig *rig)
{
	const struct mroce_heard *heard = fetch(rig, rig->link.mtu + 8, true);

	mroce_rig_check(rig, mroce_ends_send(heard->packet.opcode), heard,
			"the send does not end with a last-packet opcode");
}

static void asks_first(struct mroce_rig *rig)
{
	const struct mroce_heard *heard = fetch(rig, LARGE, false);

	mroce_rig_check(rig, heard->packet.data.flags & MROCE_ACK_REQUEST, heard,
			"the first packet of fast start lacks the A bit");
}

static void starts_on_flow_zero(struct mroce_rig *rig)
{
	const struct mroce_heard *heard = fetch(rig, LARGE, false);

	mroce_rig_check(rig, !heard->packet.flow_id, heard, "fast start began on another flow");
}

/* The packets of a message may go in any order, so the last on each flow will do. */
static void asks_last(struct mroce_rig *rig)
{
	const struct mroce_heard *heard = fetch(rig, 3 * rig->link.mtu + 8, true);

	for (size_t i = mroce_mark_after(rig, heard); i < rig->heard_count; i++) {
		if (rig->heard[i].taken && rig->heard[i].packet.flow_id == heard->packet.flow_id)
			heard = &rig->heard[i];
	}
	mroce_rig_check(rig, heard->packet.data.flags & MROCE_ACK_REQUEST, heard,
			"the last packet that it had to send lacks the A bit");
}

static void flows_have_entropy(struct mroce_rig *rig)
{
	const struct mroce_heard *first = NULL;
	bool several = false;

	mroce_rig_expect_memory(rig, rig->region.address + rig->region.length / 4 * 3, NULL,
				(uint32_t)MROCE_MIN(rig->region.length / 4, 0x40000));
	for (size_t i = 0; i < rig->heard_count; i++) {
		const struct mroce_heard *heard = &rig->heard[i];

		if (!heard->taken)
			continue;
		if (!first)
			first = heard;
		if (heard->packet.flow_id != first->packet.flow_id &&
		    heard->entropy != first->entropy)
			return;
		several |= heard->packet.flow_id != first->packet.flow_id;
	}
	if (!several)
		mroce_rig_skip(rig, "the target sends on one flow");
	mroce_rig_fail(rig, "all its flows have one source port");
}

static void mark_all(struct mroce_packet *ack)
{
	ack->ack.cnp = 1;
}

static void hint_least(struct mroce_packet *ack)
{
	ack->ack.rate_hint = 1;
}

static void hint_most(struct mroce_packet *ack)
{
	ack->ack.rate_hint = UINT16_MAX;
}

static void more_ports(struct mroce_packet *ack)
{
	ack->ack.active_ports = UINT16_MAX;
}

static void goes_on(struct mroce_rig *rig, void (*edit_ack)(struct mroce_packet *ack))
{
	rig->script.edit_ack = edit_ack;
	for (unsigned int i = 0; i < 4; i++)
		mroce_rig_round_trip(rig, mroce_rig_send(rig, LARGE));
}

static void survives_marks(struct mroce_rig *rig)
{
	goes_on(rig, mark_all);
}

static void survives_hints(struct mroce_rig *rig)
{
	goes_on(rig, hint_least);
	goes_on(rig, hint_most);
}

static void ignores_unknown_ports(struct mroce_rig *rig)
{
	goes_on(rig, more_ports);
}

const struct mroce_case mroce_cases_sender[] = {
	{"tx-segments", "2.3", REQUESTER, segments,
	 "a message goes in full packets, under one MSN and CSN"},
	{"tx-ect", "6.1", REQUESTER, ect, "data is sent with ECT(0)"},
	{"tx-padding", "8.2", REQUESTER | MROCE_CASE_SHOULD, discloses_padding,
	 "the Padding field is set"},
	{"tx-send-last", "8.8.3", REQUESTER | MROCE_CASE_SHOULD, ends_with_last,
	 "a send ends with a last-packet opcode"},
	{"tx-ask-first", "4.2.1", REQUESTER | MROCE_CASE_FRESH, asks_first,
	 "the first packet of fast start has the A bit"},
	{"tx-ask-last", "4.2.1", REQUESTER, asks_last, "the last packet to send has the A bit"},
	{"tx-flow-zero", "6.1.3", REQUESTER | MROCE_CASE_SHOULD | MROCE_CASE_FRESH,
	 starts_on_flow_zero, "fast start begins on flow 0"},
	{"tx-entropy", "7.1", REQUESTER | MROCE_CASE_SHOULD, flows_have_entropy,
	 "flows have source ports of their own"},
	{"tx-marks", "6.1.2", REQUESTER, survives_marks,
	 "the window stays open though every packet is marked"},
	{"tx-rate-hints", "8.5.8", REQUESTER, survives_hints,
	 "the window stays open at the least and the greatest rate hint"},
	{"tx-active-ports", "8.5.7", REQUESTER, ignores_unknown_ports,
	 "ports that it does not know of are ignored"},
	{0},
};
