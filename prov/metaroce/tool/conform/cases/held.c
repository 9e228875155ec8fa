/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How the target takes RNRs and Flow ID NAKs. A loaded machine can only delay packets, so a case
 * that times something fails on a packet that is early, or only if every one of its tries is late.
 */
#include "tool/conform/cases/cases.h"

#define REQUESTER MROCE_CASE_REQUESTER
#define LONGEST_BACKOFF 15
#define LONGEST_WAIT (5 * MROCE_US << LONGEST_BACKOFF)
#define TRIES 8

static enum mroce_fate refuse_all(struct mroce_rig *rig, const struct mroce_heard *heard)
{
	(void)rig;
	(void)heard;
	return MROCE_FATE_REFUSE;
}

/* The refused data, under another FSN. */
static const struct mroce_heard *await_retry(struct mroce_rig *rig, const struct mroce_heard *old)
{
	struct mroce_rig_watch watch =
		mroce_rig_watch(mroce_mark_after(rig, old), rig->patience + LONGEST_WAIT);
	const struct mroce_heard *heard;

	while ((heard = mroce_rig_hear_data(rig, &watch))) {
		if (!mroce_carries_response(&heard->packet) &&
		    heard->packet.data.msn == old->packet.data.msn && !mroce_same_fsn(heard, old))
			return heard;
	}
	mroce_rig_fail(rig, "refused data did not come again under a new FSN");
}

static void new_fsn(struct mroce_rig *rig)
{
	struct mroce_packet send = mroce_rig_send(rig, 64);
	const struct mroce_heard *first;
	const struct mroce_heard *retry;

	rig->script.backoff = 8;
	first = mroce_provoke(rig, send, refuse_all);
	retry = await_retry(rig, first);
	mroce_rig_check(rig, !(retry->packet.data.flags & (MROCE_RETRANSMIT | MROCE_TIMEOUT)),
			retry, "data sent again after a BRNR has the R or T bit");
	mroce_rig_check(rig,
			retry->packet.flow_id != first->packet.flow_id ||
				mroce_seq_before(first->packet.data.fsn, retry->packet.data.una),
			retry, "UNA has not passed the refused FSN");
	mroce_relent(rig, send);
}

static void backs_off(struct mroce_rig *rig)
{
	struct mroce_packet send = mroce_rig_send(rig, 64);
	const struct mroce_heard *first;
	const struct mroce_heard *retry;

	rig->script.backoff = LONGEST_BACKOFF;
	first = mroce_provoke(rig, send, refuse_all);
	rig->script.fate = NULL;
	retry = await_retry(rig, first);
	mroce_rig_check(rig, retry->at - first->at >= LONGEST_WAIT, retry,
			"the retry came before the back-off was over");
	mroce_relent(rig, send);
}

static void cancel(struct mroce_rig *rig)
{
	struct mroce_packet packet = {
		.opcode = MROCE_RNR_CANCEL,
		.cancel = {.flows_available = UINT8_MAX,
			   .posted_csn = (uint16_t)(rig->qp.back_csn + 64)},
	};

	mroce_rig_emit(rig, &packet);
}

static void brnr_canceled(struct mroce_rig *rig)
{
	struct mroce_packet send = mroce_rig_send(rig, 64);
	const struct mroce_heard *refused;

	rig->script.backoff = LONGEST_BACKOFF;
	refused = mroce_provoke(rig, send, refuse_all);
	for (unsigned int i = 0; i < TRIES; i++) {
		const struct mroce_heard *retry;

		mroce_rig_linger(rig, LONGEST_WAIT / 32);
		cancel(rig);
		retry = await_retry(rig, refused);
		if (retry->at - refused->at < LONGEST_WAIT) {
			mroce_relent(rig, send);
			return;
		}
		refused = retry;
	}
	mroce_rig_fail(rig, "an RNR-Cancel did not cut the back-off short");
}

static void idle_cancel(struct mroce_rig *rig)
{
	cancel(rig);
	mroce_forbid_data(rig, 0, "an RNR-Cancel with nothing held drew data");
	mroce_rig_round_trip(rig, mroce_rig_send(rig, 64));
}

static enum mroce_fate refuse_requests(struct mroce_rig *rig, const struct mroce_heard *heard)
{
	(void)rig;
	return mroce_carries_response(&heard->packet) ? MROCE_FATE_TAKE : MROCE_FATE_REFUSE;
}

static void responds_while_refused(struct mroce_rig *rig)
{
	struct mroce_packet send = mroce_rig_send(rig, 64);

	rig->script.backoff = 12;
	mroce_provoke(rig, send, refuse_requests);
	mroce_rig_expect_memory(rig, mroce_rig_claim(rig, 64), NULL, 64);
	mroce_relent(rig, send);
}

static void later_sends_wait(struct mroce_rig *rig)
{
	struct mroce_packet first = mroce_rig_send(rig, 64);
	struct mroce_packet second = mroce_rig_send(rig, 32);
	const struct mroce_heard *refused;
	struct mroce_rig_watch watch;
	const struct mroce_heard *heard;

	/* A retry shows that a BRNR was taken, and its own BRNR precedes the second send. */
	rig->script.backoff = 8;
	refused = mroce_provoke(rig, first, refuse_all);
	rig->script.backoff = LONGEST_BACKOFF;
	refused = await_retry(rig, refused);
	mroce_rig_deliver(rig, second);
	watch = mroce_rig_watch(0, rig->quiet);
	while ((heard = mroce_rig_hear_data(rig, &watch)))
		mroce_rig_check(rig,
				heard->packet.data.msn == refused->packet.data.msn ||
					heard->at >= refused->at + LONGEST_WAIT,
				heard, "a later send went while a BRNR held the Tag");
	mroce_relent(rig, first);
	mroce_rig_expect_back(rig, second);
}

static enum mroce_fate answer_with_status(struct mroce_rig *rig, const struct mroce_heard *heard)
{
	if (mroce_carries_response(&heard->packet))
		return MROCE_FATE_TAKE;
	rig->script.chosen = heard;
	mroce_rig_nak(rig, heard, rig->script.status);
	return MROCE_FATE_LOSE;
}

/* Returns a packet after whose HRNR the target, which still acknowledges, has sent no data. */
static const struct mroce_heard *hold(struct mroce_rig *rig)
{
	const struct mroce_heard *held;

	mroce_rig_expect_working(rig);
	held = rig->script.chosen;
	mroce_rig_linger(rig, LONGEST_WAIT / 32);
	return held == rig->script.chosen ? held : NULL;
}

/* Whether, in a few tries, the time from an HRNR to the next data is below or above its wait. */
static bool hrnr_waits(struct mroce_rig *rig, bool canceled)
{
	struct mroce_packet send = mroce_rig_send(rig, 64);
	bool seen = false;

	rig->script.status = MROCE_ACK_HRNR | LONGEST_BACKOFF;
	mroce_provoke(rig, send, answer_with_status);
	for (unsigned int i = 0; i < TRIES && !seen; i++) {
		const struct mroce_heard *held = hold(rig);
		const struct mroce_heard *next;

		if (!held)
			continue;
		if (canceled)
			cancel(rig);
		next = mroce_rig_await_data(rig, mroce_mark_after(rig, held));
		seen = (next->at - held->at < LONGEST_WAIT) == canceled;
	}
	rig->script.fate = NULL;
	cancel(rig);
	mroce_relent(rig, send);
	return seen;
}

static void hrnr_holds(struct mroce_rig *rig)
{
	if (!hrnr_waits(rig, false))
		mroce_rig_fail(rig, "it sends data before an HRNR's back-off is over");
}

static void hrnr_canceled(struct mroce_rig *rig)
{
	if (!hrnr_waits(rig, true))
		mroce_rig_fail(rig, "an RNR-Cancel did not cut the back-off short");
}

static void responds_while_held(struct mroce_rig *rig)
{
	struct mroce_packet send = mroce_rig_send(rig, 64);

	rig->script.status = MROCE_ACK_HRNR | 12;
	mroce_provoke(rig, send, answer_with_status);
	mroce_rig_expect_memory(rig, mroce_rig_claim(rig, 64), NULL, 64);
	mroce_relent(rig, send);
}

static enum mroce_fate nak_flow_zero(struct mroce_rig *rig, const struct mroce_heard *heard)
{
	if (heard->packet.flow_id || rig->script.chosen)
		return MROCE_FATE_TAKE;
	return answer_with_status(rig, heard);
}

static void flow_zero_stays(struct mroce_rig *rig)
{
	struct mroce_packet send = mroce_rig_send(rig, MROCE_SERVE_RECEIVE_SIZE);
	const struct mroce_heard *first;

	rig->script.status = MROCE_NAK_FLOW_ID;
	rig->script.fate = nak_flow_zero;
	mroce_rig_round_trip(rig, send);
	first = rig->script.chosen;
	if (!first)
		mroce_rig_skip(rig, "the target sent nothing on flow 0");
	mroce_await_repeat(rig, first, mroce_mark_after(rig, first), "it acted on the NAK");
}

static enum mroce_fate only_flow_zero(struct mroce_rig *rig, const struct mroce_heard *heard)
{
	if (!heard->packet.flow_id)
		return MROCE_FATE_TAKE;
	rig->script.chosen = heard;
	mroce_rig_nak(rig, heard, MROCE_NAK_FLOW_ID);
	return MROCE_FATE_LOSE;
}

static void moves_to_lower_flows(struct mroce_rig *rig)
{
	rig->script.fate = only_flow_zero;
	for (unsigned int i = 0; i < 4; i++)
		mroce_rig_round_trip(rig, mroce_rig_send(rig, MROCE_SERVE_RECEIVE_SIZE));
	if (!rig->script.chosen)
		mroce_rig_skip(rig, "the target sends on one flow");
}

const struct mroce_case mroce_cases_held[] = {
	{"held-new-fsn", "4.10", REQUESTER, new_fsn,
	 "data that a BRNR refused comes under a new FSN, unmarked, and UNA moves on"},
	{"held-backoff", "8.5.6", REQUESTER, backs_off, "the retry waits for the BRNR's back-off"},
	{"held-later-sends", "4.10", REQUESTER, later_sends_wait,
	 "a BRNR holds the Tag's later sends"},
	{"held-cancel", "4.10.1", REQUESTER, brnr_canceled, "an RNR-Cancel ends a BRNR's back-off"},
	{"held-cancel-idle", "4.10.1", REQUESTER, idle_cancel,
	 "an RNR-Cancel that finds nothing held is dropped"},
	{"held-brnr-responds", "4.2.2", 0, responds_while_refused,
	 "ACKs and responses go on while a BRNR holds the Tag"},
	{"held-hrnr", "8.5.6", REQUESTER, hrnr_holds,
	 "an HRNR holds data, but not ACKs, for its back-off"},
	{"held-hrnr-cancel", "4.10.1", REQUESTER, hrnr_canceled,
	 "an RNR-Cancel ends an HRNR's back-off"},
	{"held-hrnr-responds", "4.2.2", 0, responds_while_held,
	 "responses go on while an HRNR holds the QP"},
	{"held-flow-zero", "8.5.6", REQUESTER, flow_zero_stays,
	 "a Flow ID NAK for flow 0 is ignored"},
	{"held-flow-nak", "8.5.6", REQUESTER | MROCE_CASE_SHOULD, moves_to_lower_flows,
	 "after a Flow ID NAK, the data moves to a supported flow"},
	{0},
};
