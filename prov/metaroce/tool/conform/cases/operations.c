/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each operation of table 8.1, used as it is meant to be. */
#include "tool/conform/cases/cases.h"

/* Also shows the state of a target that has seen nothing. */
static void first_exchange(struct mroce_rig *rig)
{
	struct mroce_packet write =
		mroce_rig_message(rig, MROCE_WRITE_IMM_PRESENT, rig->link.mtu + 4);
	struct mroce_rig_packet *sent = mroce_rig_post(rig, mroce_rig_part(rig, write, 0));
	const struct mroce_heard *heard = mroce_rig_await_acked(rig, sent);

	mroce_rig_check(rig, heard->packet.ack.cdmsn == (uint16_t)(write.data.msn - 1), heard,
			"the CDMSN does not start one below the first MSN");
	mroce_rig_post(rig, mroce_rig_part(rig, write, 1));
	mroce_rig_flush(rig);
	heard = mroce_rig_await_data(rig, 0);
	mroce_rig_check(rig, !heard->packet.data.fsn, heard, "the FSN does not start at zero");
	mroce_rig_check(rig, heard->packet.data.msn == rig->qp.back_msn, heard,
			"the first MSN is not that of the PSN");
	mroce_rig_expect_back(rig, write);
}

static void send_last(struct mroce_rig *rig)
{
	mroce_rig_round_trip(rig, mroce_rig_message(rig, MROCE_SEND_LAST, 100));
	mroce_rig_round_trip(rig, mroce_rig_message(rig, MROCE_SEND_LAST, 2 * rig->link.mtu));
}

static void send_full(struct mroce_rig *rig)
{
	mroce_rig_round_trip(rig, mroce_rig_message(rig, MROCE_SEND, MROCE_SERVE_RECEIVE_SIZE));
}

static void send_short(struct mroce_rig *rig)
{
	mroce_rig_round_trip(rig, mroce_rig_message(rig, MROCE_SEND, 64));
	mroce_rig_round_trip(rig, mroce_rig_message(rig, MROCE_SEND, rig->link.mtu + 64));
}

static void send_immediate(struct mroce_rig *rig)
{
	mroce_rig_round_trip(rig, mroce_rig_message(rig, MROCE_SEND_IMM_PRESENT, 64));
	mroce_rig_round_trip(rig,
			     mroce_rig_message(rig, MROCE_SEND_IMM_PRESENT, 2 * rig->link.mtu + 8));
}

static void send_empty(struct mroce_rig *rig)
{
	mroce_rig_round_trip(rig, mroce_rig_send(rig, 0));
}

static void send_padded(struct mroce_rig *rig)
{
	for (uint32_t length = 1; length < 8; length++)
		mroce_rig_round_trip(rig, mroce_rig_send(rig, length));
}

static void write_acknowledged(struct mroce_rig *rig)
{
	struct mroce_rig_packet *sent =
		mroce_rig_post(rig, mroce_rig_message(rig, MROCE_WRITE, 64));

	mroce_rig_flush(rig);
	mroce_rig_expect_cdmsn(rig, sent);
	mroce_forbid_data(rig, 0, "a plain write consumed a receive");
}

static void read_zeroed(struct mroce_rig *rig)
{
	mroce_rig_expect_memory(rig, mroce_rig_claim(rig, 64), NULL, 64);
	mroce_rig_expect_memory(rig, rig->region.address + rig->region.length - 8, NULL, 8);
}

static void write_placed(struct mroce_rig *rig)
{
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, 2 * rig->link.mtu + 7);

	write.data.address += 3;
	mroce_rig_deliver(rig, write);
	mroce_rig_expect_written(rig, write);
	mroce_rig_expect_memory(rig, write.data.address - 3, NULL, 3);
	mroce_rig_expect_memory(rig, write.data.address + write.payload_length, NULL, 8);
}

static void write_immediate(struct mroce_rig *rig)
{
	struct mroce_packet write =
		mroce_rig_message(rig, MROCE_WRITE_IMM_PRESENT, 2 * rig->link.mtu + 12);

	mroce_rig_round_trip(rig, write);
	if (!rig->lacks[MROCE_READ])
		mroce_rig_expect_written(rig, write);
}

static void write_immediate_empty(struct mroce_rig *rig)
{
	mroce_rig_round_trip(rig, mroce_rig_message(rig, MROCE_WRITE_IMM_PRESENT, 0));
}

static void read_empty(struct mroce_rig *rig)
{
	mroce_rig_expect_memory(rig, rig->region.address, NULL, 0);
}

static void read_large(struct mroce_rig *rig)
{
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, 100001);

	mroce_rig_deliver(rig, write);
	mroce_rig_expect_written(rig, write);
}

static void read_immediate(struct mroce_rig *rig)
{
	struct mroce_packet read = mroce_rig_message(rig, MROCE_READ_IMM_PRESENT, 256);

	mroce_rig_deliver(rig, read);
	mroce_rig_expect_read(rig, read, NULL);
	mroce_rig_expect_back(rig, read);
}

static void execute(struct mroce_rig *rig, struct mroce_packet atomic, uint64_t original)
{
	mroce_rig_deliver(rig, atomic);
	mroce_rig_expect_original(rig, atomic, original);
}

static void fetch_add(struct mroce_rig *rig)
{
	uint64_t word = mroce_rig_claim(rig, 8);

	execute(rig, mroce_rig_atomic(rig, MROCE_FETCH_ADD, word, 0x01020304ffffffff, 0), 0);
	execute(rig, mroce_rig_atomic(rig, MROCE_FETCH_ADD, word, 1, 0), 0x01020304ffffffff);
	execute(rig, mroce_rig_atomic(rig, MROCE_FETCH_ADD, word, UINT64_MAX, 0),
		0x0102030500000000);
	mroce_rig_expect_word(rig, word, 0x01020304ffffffff);
}

static void cmp_swap(struct mroce_rig *rig)
{
	const uint64_t value = 0x1122334455667788;
	uint64_t word = mroce_rig_claim(rig, 8);

	execute(rig, mroce_rig_atomic(rig, MROCE_CMP_SWAP, word, value, 0), 0);
	execute(rig, mroce_rig_atomic(rig, MROCE_CMP_SWAP, word, 5, (uint32_t)value), value);
	execute(rig, mroce_rig_atomic(rig, MROCE_CMP_SWAP, word, 6, value), value);
	execute(rig, mroce_rig_atomic(rig, MROCE_CMP_SWAP, word, 7, 0), 6);
}

const struct mroce_case mroce_cases_operations[] = {
	{"op-first", "8.5.5", MROCE_CASE_FRESH, first_exchange,
	 "the FSN starts at zero, and the MSN, CSN and CDMSN where the PSNs put them"},
	/* These two come first, as a peer that uses Send Last ends every send with it (§9.1). */
	{"op-send-full", "8.8.3", 0, send_full,
	 "a plain send ends when it fills the receive buffer"},
	{"op-send-short", "8.8.3", MROCE_CASE_SHOULD | MROCE_CASE_FRESH, send_short,
	 "a plain send ends on a short packet"},
	{"op-send-last", "8.8.3", MROCE_CASE_SHOULD, send_last, "Send Last ends a send"},
	{"op-send-immediate", "8.4", MROCE_CASE_SHOULD, send_immediate,
	 "a send carries an immediate, unswapped"},
	{"op-send-empty", "8.2.3", 0, send_empty, "a send may have no payload"},
	{"op-send-padded", "8.2", 0, send_padded, "a send need not be a multiple of 4 bytes"},
	{"op-write", "8.3", 0, write_acknowledged, "a write is delivered, and consumes no receive"},
	{"op-read", "8.3", MROCE_CASE_SHOULD, read_zeroed,
	 "a read returns the memory, up to the region's last byte"},
	{"op-write-placed", "8.3", 0, write_placed,
	 "an unaligned write of several packets changes its bytes and no others"},
	{"op-write-immediate", "8.4", 0, write_immediate,
	 "a write with immediate completes a receive"},
	{"op-write-immediate-empty", "8.2.3", 0, write_immediate_empty,
	 "a write with immediate may have no payload"},
	{"op-read-empty", "8.2.3", MROCE_CASE_SHOULD, read_empty,
	 "a read of no bytes draws an empty response"},
	{"op-read-large", "2.3", 0, read_large, "a long response comes in full packets, by POSN"},
	{"op-read-immediate", "8.4", MROCE_CASE_SHOULD, read_immediate,
	 "a read with immediate is answered, and completes a receive"},
	{"op-fetch-add", "8.8.1", MROCE_CASE_SHOULD, fetch_add,
	 "FetchAdd adds in 64 bits, and returns the old value"},
	{"op-cmp-swap", "8.8.2", MROCE_CASE_SHOULD, cmp_swap,
	 "CmpSwap swaps only on a match of all 64 bits"},
	{0},
};
