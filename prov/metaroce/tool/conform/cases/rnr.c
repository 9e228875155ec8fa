/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the target cannot take yet: §4.10, §5.2 and the RNR rows of §5.5. */
#include "tool/conform/cases/cases.h"

#define UNKNOWN_TAG 200
#define FAR_MSN 30000
#define MOST_RECEIVES 4096

static const struct mroce_heard *refusal(struct mroce_rig *rig, struct mroce_packet *packet)
{
	const struct mroce_heard *heard = mroce_draw_refusal(rig, packet);

	if (!heard)
		mroce_rig_fail(rig, "a packet that cannot be delivered drew no RNR or NAK");
	return heard;
}

/* The FSN is spent, and the next packet's UNA passes it. */
static const struct mroce_heard *not_ready(struct mroce_rig *rig, struct mroce_packet *packet)
{
	const struct mroce_heard *heard = refusal(rig, packet);

	rig->qp.flows[packet->flow_id].next_fsn++;
	mroce_rig_check(rig, mroce_is_rnr(heard), heard, "the answer is not an RNR");
	return heard;
}

static void outside_msns(struct mroce_rig *rig, int offset)
{
	struct mroce_packet write = mroce_decoy(rig, 16);

	mroce_rig_expect_working(rig);
	write.data.msn = (uint16_t)(rig->qp.msn + offset);
	not_ready(rig, &write);
	if (!rig->lacks[MROCE_READ])
		mroce_rig_expect_memory(rig, write.data.address, NULL, 16);
}

static void old_msn(struct mroce_rig *rig)
{
	outside_msns(rig, -1);
}

static void far_msn(struct mroce_rig *rig)
{
	outside_msns(rig, FAR_MSN);
}

static void unknown_tag(struct mroce_rig *rig)
{
	struct mroce_packet write = mroce_decoy(rig, 16);
	const struct mroce_heard *heard;

	write.data.tag = UNKNOWN_TAG;
	heard = refusal(rig, &write);
	if (heard->packet.ack.status == MROCE_NAK_OPERATIONAL)
		mroce_rig_skip(rig, "the target does not support Tags");
	rig->qp.flows[0].next_fsn++;
	mroce_rig_check(rig, mroce_is_rnr(heard), heard, "the answer is not an RNR");
}

static void unknown_qp(struct mroce_rig *rig)
{
	struct mroce_packet write = mroce_decoy(rig, 16);
	const struct mroce_heard *heard;

	write.dst_qp = rig->link.peer_qp ^ 0x555555;
	heard = refusal(rig, &write);
	mroce_rig_check(rig, mroce_ack_kind(heard->packet.ack.status) == MROCE_ACK_HRNR, heard,
			"the answer is not an HRNR");
	mroce_rig_check(
		rig, heard->packet.src_qp == write.dst_qp && heard->packet.dst_qp == rig->link.qp,
		heard, "the HRNR does not swap the QP fields");
}

static void high_flow(struct mroce_rig *rig)
{
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, 16);
	struct mroce_rig_watch watch = mroce_rig_watch(0, rig->patience);
	struct mroce_rig_packet *sent;

	write.flow_id = MROCE_RIG_FLOWS - 1;
	sent = mroce_rig_post(rig, write);
	while (sent->state != MROCE_SENT_ACKED && !rig->nak) {
		if (!mroce_rig_hear(rig, &watch))
			mroce_rig_fail(rig, "flow %u drew neither an ACK nor a NAK", write.flow_id);
	}
	if (!rig->nak)
		return;
	mroce_rig_check(rig,
			rig->nak->packet.ack.status == MROCE_NAK_FLOW_ID &&
				rig->nak->packet.flow_id == write.flow_id,
			rig->nak, "the answer is not a Flow ID NAK for that flow");
	rig->nak = NULL;
	sent->state = MROCE_SENT_DROPPED;
	write.flow_id = 0;
	mroce_rig_deliver(rig, write);
}

static void cumulative_frozen(struct mroce_rig *rig)
{
	struct mroce_packet stale = mroce_decoy(rig, 16);
	struct mroce_rig_packet *refused;
	const struct mroce_heard *heard;

	mroce_rig_expect_working(rig);
	stale.data.msn = (uint16_t)(rig->qp.msn - 1);
	refused = mroce_rig_post_early(rig, stale);
	if (refused->state != MROCE_SENT_REFUSED) {
		refused->state = MROCE_SENT_DROPPED;
		mroce_rig_skip(rig, "the target answers an old MSN with no BRNR");
	}
	/* Until it is dropped, UNA stays at the refused FSN, and the rig fails any ACK of it. */
	heard = mroce_rig_await_acked(rig,
				      mroce_rig_post(rig, mroce_rig_message(rig, MROCE_WRITE, 8)));
	mroce_rig_check(rig,
			mroce_vector_names(&heard->packet.ack, heard->packet.ack.refused,
					   refused->packet.data.fsn),
			heard, "the next ACK forgets the refused FSN");
	refused->state = MROCE_SENT_DROPPED;
	heard = mroce_rig_await_acked(rig,
				      mroce_rig_post(rig, mroce_rig_message(rig, MROCE_WRITE, 8)));
	mroce_rig_check(
		rig, !mroce_seq_before(heard->packet.ack.cumulative_fsn, refused->packet.data.fsn),
		heard, "UNA did not release the refused FSN");
}

/* With the first send missing none completes, so the target cannot post its receives again. */
static const struct mroce_rig_packet *use_up_receives(struct mroce_rig *rig,
						      struct mroce_packet *missing)
{
	const struct mroce_rig_packet *sent;

	*missing = mroce_rig_send(rig, 12);
	do {
		sent = mroce_rig_post_early(rig, mroce_rig_send(rig, 12));
	} while (sent->state == MROCE_SENT_ACKED && rig->sent_count < MOST_RECEIVES);
	return sent;
}

static void release_receives(struct mroce_rig *rig, struct mroce_packet missing)
{
	size_t count = rig->sent_count;

	mroce_rig_round_trip(rig, missing);
	for (size_t i = 0; i < count; i++)
		mroce_rig_expect_back(rig, rig->sent[i].packet);
}

static void no_receive(struct mroce_rig *rig)
{
	struct mroce_packet missing;
	bool refused = use_up_receives(rig, &missing)->state != MROCE_SENT_ACKED;

	release_receives(rig, missing);
	if (!refused)
		mroce_rig_skip(rig, "the target has over %d receives posted", MOST_RECEIVES);
}

static void cancels(struct mroce_rig *rig)
{
	struct mroce_packet missing;
	const struct mroce_rig_packet *last = use_up_receives(rig, &missing);
	bool brnr = last->state == MROCE_SENT_REFUSED;
	struct mroce_rig_watch watch;
	const struct mroce_heard *heard;

	release_receives(rig, missing);
	if (!brnr)
		mroce_rig_skip(rig, "the target sent no BRNR");
	watch = mroce_rig_watch(0, rig->patience);
	while ((heard = mroce_rig_hear(rig, &watch))) {
		if (heard->packet.opcode != MROCE_RNR_CANCEL)
			continue;
		mroce_rig_check(rig, !heard->packet.cancel.tag, heard, "it names the wrong Tag");
		if (!mroce_seq_before(heard->packet.cancel.posted_csn, last->packet.data.csn))
			return;
	}
	mroce_rig_fail(rig, "no RNR-Cancel told of a receive for CSN %u", last->packet.data.csn);
}

const struct mroce_case mroce_cases_rnr[] = {
	{"rnr-no-receive", "4.10", 0, no_receive,
	 "a send with no receive is refused, and delivered when tried again"},
	{"rnr-cancel-sent", "4.10.1", MROCE_CASE_SHOULD, cancels,
	 "an RNR-Cancel follows a BRNR once a receive is posted"},
	{"rnr-frozen", "4.10", 0, cumulative_frozen,
	 "the Cumulative FSN stays before a refused FSN until UNA passes it"},
	{"rnr-old-msn", "5.5", MROCE_CASE_SHOULD, old_msn,
	 "a delivered MSN draws an RNR, and no write"},
	{"rnr-far-msn", "5.5", MROCE_CASE_SHOULD, far_msn,
	 "an MSN far ahead draws an RNR, and no write"},
	{"rnr-unknown-tag", "5.2.2", MROCE_CASE_SHOULD, unknown_tag, "an unknown Tag draws an RNR"},
	{"rnr-unknown-qp", "5.2.3", MROCE_CASE_SHOULD, unknown_qp, "an unknown QP draws an HRNR"},
	{"rnr-high-flow", "5.2.1", 0, high_flow,
	 "flow 4095 is accepted, or draws a Flow ID NAK that leaves the QP well"},
	{0},
};
