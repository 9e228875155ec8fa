/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Chapter 2: the four sequence numbers. */
#include "tool/conform/cases/cases.h"

#define WRAP_BATCH 32

static void deliver_backwards(struct mroce_rig *rig, struct mroce_packet message)
{
	for (uint32_t posn = (message.payload_length - 1) / rig->link.mtu + 1; posn--;)
		mroce_rig_post(rig, mroce_rig_part(rig, message, posn));
	mroce_rig_flush(rig);
}

static void write_by_posn(struct mroce_rig *rig)
{
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, 3 * rig->link.mtu + 20);

	deliver_backwards(rig, write);
	mroce_rig_expect_written(rig, write);
}

static void send_by_posn(struct mroce_rig *rig)
{
	struct mroce_packet send = mroce_rig_send(rig, 3 * rig->link.mtu + 20);

	deliver_backwards(rig, send);
	mroce_rig_expect_back(rig, send);
}

static void csn_counts_receives(struct mroce_rig *rig)
{
	for (unsigned int i = 0; i < 3; i++) {
		mroce_rig_deliver(rig, mroce_rig_message(rig, MROCE_WRITE, 16));
		mroce_rig_round_trip(rig, mroce_rig_send(rig, 16));
	}
}

static void csn_ignored(struct mroce_rig *rig)
{
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, 16);

	write.data.csn = (uint16_t)(rig->qp.csn + 0x4000);
	mroce_rig_deliver(rig, write);
	mroce_rig_round_trip(rig, mroce_rig_send(rig, 16));
}

static void send_once(struct mroce_rig *rig)
{
	struct mroce_packet send = mroce_rig_send(rig, 32);
	struct mroce_rig_packet *sent = mroce_rig_post(rig, send);

	mroce_rig_transmit(rig, sent);
	mroce_rig_flush(rig);
	mroce_rig_expect_back(rig, send);
	mroce_rig_transmit(rig, sent);
	/* A second delivery would come back in this one's place. */
	mroce_rig_round_trip(rig, mroce_rig_send(rig, 48));
}

static void atomic_once(struct mroce_rig *rig)
{
	uint64_t word = mroce_rig_claim(rig, 8);
	struct mroce_packet add = mroce_rig_atomic(rig, MROCE_FETCH_ADD, word, 7, 0);
	struct mroce_rig_packet *sent = mroce_rig_post(rig, add);

	mroce_rig_transmit(rig, sent);
	mroce_rig_flush(rig);
	mroce_rig_expect_original(rig, add, 0);
	mroce_rig_transmit(rig, sent);
	mroce_rig_expect_word(rig, word, 7);
}

static void write_once(struct mroce_rig *rig)
{
	struct mroce_rig_packet *old = mroce_rig_post(rig, mroce_rig_message(rig, MROCE_WRITE, 64));
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, 64);

	mroce_rig_flush(rig);
	write.data.address = old->packet.data.address;
	mroce_rig_deliver(rig, write);
	mroce_rig_transmit(rig, old);
	mroce_rig_await_acked(rig, old);
	mroce_rig_expect_written(rig, write);
}

static void msn_wraps(struct mroce_rig *rig)
{
	for (unsigned int i = 0; i < 8; i++) {
		mroce_rig_round_trip(rig, mroce_rig_send(rig, 24));
		if (i % 2)
			mroce_rig_expect_working(rig);
	}
}

static void fsn_wraps(struct mroce_rig *rig)
{
	struct mroce_packet write = mroce_decoy(rig, 4);

	for (uint32_t i = 1; i <= UINT16_MAX + 1 + WRAP_BATCH; i++) {
		write.data.msn = rig->qp.msn++;
		write.data.flags = i % WRAP_BATCH ? 0 : MROCE_ACK_REQUEST;
		mroce_rig_post(rig, write);
		if (write.data.flags) {
			mroce_rig_flush(rig);
			mroce_rig_forget(rig);
		}
	}
	mroce_rig_round_trip(rig, mroce_rig_send(rig, 24));
}

static void flows_apart(struct mroce_rig *rig)
{
	struct mroce_packet send = mroce_rig_send(rig, 3 * rig->link.mtu + 20);

	for (uint16_t posn = 0; posn < 4; posn++) {
		send.flow_id = (uint16_t)(3 - posn);
		rig->script.source = send.flow_id;
		mroce_rig_post(rig, mroce_rig_part(rig, send, posn));
	}
	mroce_rig_flush(rig);
	mroce_rig_expect_back(rig, send);
}

const struct mroce_case mroce_cases_sequence[] = {
	{"seq-write-posn", "2.3", 0, write_by_posn, "a write's packets are placed by POSN"},
	{"seq-send-posn", "2.3", 0, send_by_posn,
	 "a send is whole though its last packet came first"},
	{"seq-csn", "2.4", 0, csn_counts_receives, "the CSN counts only what consumes a receive"},
	{"seq-csn-ignored", "3.4", MROCE_CASE_SHOULD, csn_ignored,
	 "a plain write's CSN is ignored"},
	{"seq-send-once", "2.5", 0, send_once, "a repeated send is delivered once"},
	{"seq-atomic-once", "2.5", 0, atomic_once, "a repeated atomic is executed once"},
	{"seq-write-once", "2.5", 0, write_once, "a repeated write does not undo a later one"},
	{"seq-flows", "2.5", 0, flows_apart, "a message spans flows, each with its own FSNs"},
	{"seq-msn-wrap", "2.2", MROCE_CASE_WRAP, msn_wraps, "the MSN and CSN wrap, both ways"},
	{"seq-fsn-wrap", "2.5", 0, fsn_wraps, "the FSN wraps"},
	{0},
};
