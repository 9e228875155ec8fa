/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Chapter 3. A message that comes back shows that its receive has completed. */
#include "tool/conform/cases/cases.h"

/* Delivers the second packet of a write, and returns the first. */
static struct mroce_packet half_a_write(struct mroce_rig *rig, struct mroce_packet write)
{
	mroce_rig_post(rig, mroce_rig_part(rig, write, 1));
	mroce_rig_flush(rig);
	return mroce_rig_part(rig, write, 0);
}

static void waits_for(struct mroce_rig *rig, struct mroce_packet later, struct mroce_packet missing,
		      const char *fault)
{
	size_t mark = rig->heard_count;

	mroce_rig_post_early(rig, later);
	mroce_forbid_data(rig, mark, fault);
	mroce_rig_post(rig, missing);
	mroce_rig_flush(rig);
}

static void after_write(struct mroce_rig *rig, uint8_t opcode)
{
	struct mroce_packet missing =
		half_a_write(rig, mroce_rig_message(rig, MROCE_WRITE, rig->link.mtu + 8));
	struct mroce_packet later =
		opcode == MROCE_SEND ? mroce_rig_send(rig, 40) : mroce_rig_message(rig, opcode, 40);

	waits_for(rig, later, missing, "a receive completed before an earlier write was whole");
	mroce_rig_expect_back(rig, later);
}

static void immediate_after_write(struct mroce_rig *rig)
{
	after_write(rig, MROCE_WRITE_IMM_PRESENT);
}

static void send_after_write(struct mroce_rig *rig)
{
	after_write(rig, MROCE_SEND);
}

static void send_after_unseen(struct mroce_rig *rig)
{
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, 40);
	struct mroce_packet send = mroce_rig_send(rig, 40);

	waits_for(rig, send, write, "a receive completed though an earlier MSN was missing");
	mroce_rig_expect_back(rig, send);
}

static void immediate_waits_for_data(struct mroce_rig *rig)
{
	struct mroce_packet write =
		mroce_rig_message(rig, MROCE_WRITE_IMM_PRESENT, rig->link.mtu + 8);

	waits_for(rig, mroce_rig_part(rig, write, 1), mroce_rig_part(rig, write, 0),
		  "a write with immediate completed before it was whole");
	mroce_rig_expect_back(rig, write);
}

static void sends_match(struct mroce_rig *rig)
{
	struct mroce_packet sends[3];

	for (uint32_t i = 0; i < MROCE_COUNT(sends); i++)
		sends[i] = mroce_rig_send(rig, 100 * (i + 1));
	mroce_rig_post_early(rig, sends[2]);
	waits_for(rig, sends[1], sends[0], "a receive completed before an earlier one");
	for (size_t i = 0; i < MROCE_COUNT(sends); i++)
		mroce_rig_expect_back(rig, sends[i]);
}

static void atomic_after_write(struct mroce_rig *rig)
{
	/* The same in either byte order. */
	static const uint8_t word[8] = {1, 2, 3, 4, 4, 3, 2, 1};
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, sizeof(word));
	struct mroce_packet add = mroce_rig_atomic(rig, MROCE_FETCH_ADD, write.data.address, 1, 0);

	write.payload = word;
	waits_for(rig, add, write, "an atomic was executed before an earlier write");
	mroce_rig_expect_original(rig, add, 0x0102030404030201);
}

static void atomics_in_order(struct mroce_rig *rig)
{
	uint64_t word = mroce_rig_claim(rig, 8);
	struct mroce_packet first = mroce_rig_atomic(rig, MROCE_FETCH_ADD, word, 10, 0);
	struct mroce_packet second = mroce_rig_atomic(rig, MROCE_FETCH_ADD, word, 200, 0);

	waits_for(rig, second, first, "an atomic was executed before an earlier one");
	mroce_rig_expect_original(rig, first, 0);
	mroce_rig_expect_original(rig, second, 10);
}

static void concurrent_reads(struct mroce_rig *rig)
{
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, 512);
	struct mroce_packet reads[2];

	mroce_rig_deliver(rig, write);
	rig->script.fate = mroce_lose_all;
	for (size_t i = 0; i < MROCE_COUNT(reads); i++) {
		reads[i] = mroce_rig_read(rig, write.data.address + 256 * i, 256);
		if (mroce_rig_post_early(rig, reads[i])->state != MROCE_SENT_ACKED)
			mroce_rig_fail(rig, "read %zu of two was refused", i + 1);
	}
	rig->script.fate = NULL;
	for (size_t i = 0; i < MROCE_COUNT(reads); i++)
		mroce_rig_expect_read(rig, reads[i], write.payload + 256 * i);
}

static enum mroce_fate lose_responses(struct mroce_rig *rig, const struct mroce_heard *heard)
{
	(void)rig;
	return mroce_carries_response(&heard->packet) ? MROCE_FATE_LOSE : MROCE_FATE_TAKE;
}

static void read_immediate_waits(struct mroce_rig *rig)
{
	struct mroce_packet read = mroce_rig_message(rig, MROCE_READ_IMM_PRESENT, 64);

	rig->script.fate = lose_responses;
	mroce_rig_deliver(rig, read);
	mroce_rig_await_data(rig, 0);
	mroce_forbid_data(rig, 0,
			  "a read with immediate completed before its data was acknowledged");
	rig->script.fate = NULL;
	mroce_rig_expect_read(rig, read, NULL);
	mroce_rig_expect_back(rig, read);
}

static void cdmsn_waits(struct mroce_rig *rig)
{
	struct mroce_packet first = mroce_rig_message(rig, MROCE_WRITE, 16);
	struct mroce_rig_packet *second =
		mroce_rig_post_early(rig, mroce_rig_message(rig, MROCE_WRITE, 16));
	struct mroce_rig_watch watch = mroce_rig_watch(0, rig->quiet);
	const struct mroce_heard *heard;

	mroce_rig_transmit(rig, second);
	while ((heard = mroce_rig_hear_ack(rig, &watch, 0)))
		mroce_rig_check(rig,
				!mroce_status_cumulative(heard->packet.ack.status) ||
					mroce_seq_before(heard->packet.ack.cdmsn, first.data.msn),
				heard, "the CDMSN passed a message that is missing");
	mroce_rig_deliver(rig, first);
	mroce_rig_expect_cdmsn(rig, second);
}

const struct mroce_case mroce_cases_ordering[] = {
	{"order-immediate-after-write", "3.2.1", 0, immediate_after_write,
	 "a write with immediate completes only after earlier writes"},
	{"order-send-after-write", "3.2.1", 0, send_after_write,
	 "a send completes only after earlier writes"},
	{"order-send-after-gap", "3.3.1", 0, send_after_unseen,
	 "a send waits for a message of which nothing has come"},
	{"order-immediate-whole", "3.3.1", 0, immediate_waits_for_data,
	 "a write with immediate completes only once it is whole"},
	{"order-sends", "3.4", 0, sends_match, "reordered sends match their receives, in order"},
	{"order-atomic-after-write", "3.4.3", 0, atomic_after_write,
	 "an atomic is executed only after earlier writes"},
	{"order-atomics", "3.4.3", 0, atomics_in_order, "reordered atomics are executed by MSN"},
	{"order-reads", "3.2.3", MROCE_CASE_SHOULD, concurrent_reads,
	 "two reads may be outstanding"},
	{"order-read-immediate", "3.3.1", 0, read_immediate_waits,
	 "a read with immediate completes only once its data is acknowledged"},
	{"order-cdmsn", "3.4.4", 0, cdmsn_waits,
	 "the CDMSN counts only messages delivered in order"},
	{0},
};
