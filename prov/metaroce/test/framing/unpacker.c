/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What an endpoint makes of version 2's stream, and of messages that have arrived in part. */
#include "ofi/ep/ep.h"
#include "test/framing/script.h"

#define LENGTH 3000
#define HALF (LENGTH / 2)
#define LONGEST (256 * KIB)

static struct script script;
static uint8_t source[LONGEST];
/* Zeros follow the part that a receive has. */
static uint8_t sinks[4][2 * LENGTH + 1];
static struct op ops[4];

/* It gets the credit for several messages of LENGTH. */
static void open_script(void)
{
	if (!bob.ep)
		pair_open((struct setup){0});
	pattern_fill(source, sizeof(source), 1);
	script_open(&script, 2);
	script_send(&script, FRAME(WANT, .amount = 16 * KIB), 0);
	script_settle(&script);
}

static void receive(size_t index, uint64_t tag, size_t length, uint64_t flags)
{
	struct fi_msg_tagged message = {.msg_iov = &(struct iovec){sinks[index], length},
					.iov_count = 1,
					.addr = FI_ADDR_UNSPEC,
					.tag = tag,
					.context = &ops[index]};

	memset(sinks[index], 0, sizeof(sinks[index]));
	OK(fi_trecvmsg(bob.ep, &message, flags | FI_COMPLETION));
}

static bool untouched(const uint8_t *bytes, size_t size)
{
	return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

static void expect_bytes(size_t index, const void *expected, size_t length)
{
	EXPECT_EQ(ops[index].entry.len, length);
	EXPECT(!memcmp(sinks[index], expected, length));
	EXPECT(untouched(sinks[index] + length, sizeof(sinks[index]) - length));
}

static void expect_message(size_t index, const void *expected, size_t length)
{
	AWAIT(&bob, &ops[index]);
	expect_bytes(index, expected, length);
}

/* Bob has acted on all that was sent, and has not completed this receive. */
static void expect_pending(size_t index)
{
	script_settle(&script);
	node_poll(&bob, 0);
	EXPECT(!ops[index].done);
}

static void expect_none_stored(uint64_t tag)
{
	receive(3, tag, 0, FI_PEEK);
	AWAIT_ERROR(&bob, &ops[3], FI_ENOMSG);
}

static void send_half(struct mroce_frame frame)
{
	script_defer(&script, frame, LENGTH);
	script_continue(&script, source, HALF);
	script_flush(&script);
}

static void send_rest(void)
{
	script_continue(&script, source + HALF, LENGTH - HALF);
}

/* Returns once bob knows. */
static void end_connection(void)
{
	struct mroce_ep *ep = mroce_fi_ep_base(bob.ep);
	uint64_t end = now_ms() + PATIENCE;

	script_flush(&script);
	script_close(&script);
	for (size_t connections = 1; connections; node_poll(&bob, 1)) {
		EXPECT(now_ms() < end);
		mroce_device_lock(ep->device);
		connections = ep->connections;
		mroce_device_unlock(ep->device);
	}
	mroce_fi_ep_check(bob.ep);
}

static uint8_t *append(uint8_t *at, const char *hex, const uint8_t *payload, size_t size)
{
	return mempcpy(at + from_hex(at, hex), payload, size);
}

/* A deferred payload in two records, and between them a short, a long and an empty message. */
static size_t write_stream(uint8_t *stream)
{
	uint8_t *at = append(stream, "8c 000800 11 01 0000 0000000000000000", source, 0);

	at = append(at, "14 000005 11 03 0000 0000000000000001 0102030405060708", source + 1, 5);
	at = append(at, "00 000003", source, 3);
	at = append(at, "0c 000800 11 01 0000 0000000000000002", source + 2, 2048);
	at = append(at, "0c 000000 11 01 0000 0000000000000003", source, 0);
	return (size_t)(append(at, "00 0007fd", source + 3, 2045) - stream);
}

/* Sends it as a first piece, and then pieces of one size. */
static void pass_stream(size_t first, size_t others, bool posted)
{
	static const size_t lengths[] = {2048, 5, 2048, 0};
	uint8_t stream[2 * LENGTH];
	size_t size = write_stream(stream);

	for (size_t i = 0; i < MROCE_COUNT(lengths); i++) {
		script_pay(&script, lengths[i]);
		if (posted)
			receive(i, i, LENGTH, 0);
	}
	for (size_t at = 0, piece = first; at < size; at += piece, piece = others)
		script_send_bytes(&script, MROCE_LANE_MESSAGE, stream + at,
				  MROCE_MIN(piece, size - at));
	if (!posted)
		script_flush(&script);
	for (size_t i = 0; i < MROCE_COUNT(lengths); i++) {
		if (!posted)
			receive(i, i, LENGTH, 0);
		expect_message(i, source + i, lengths[i]);
	}
	EXPECT_EQ(ops[1].entry.data, 0x0102030405060708);
}

CASE(unpacker, every_cut_of_a_stream_gives_the_same_messages)
{
	uint8_t stream[2 * LENGTH];
	size_t size;

	host_keep_windows_open();
	open_script();
	size = write_stream(stream);
	for (size_t cut = 0; cut <= size; cut++)
		pass_stream(cut, size, true);
	script_close(&script);
}

CASE(unpacker, a_stream_may_come_in_the_smallest_pieces)
{
	host_keep_windows_open();
	open_script();
	for (size_t piece = 1; piece < 30; piece += 3) {
		pass_stream(piece, piece, true);
		pass_stream(piece, piece, false);
	}
	script_close(&script);
}

CASE(unpacker, the_longest_record_that_is_taken_whole_may_be_cut)
{
	uint8_t stream[MROCE_RECORD_WHOLE_MAX];
	size_t size;

	open_script();
	size = (size_t)(append(stream,
			       "18 0007ff 11 07 0000 0000000000000001 0000000000000000 00000009",
			       source, 2047) -
			stream);
	receive(0, 1, LENGTH, 0);
	script_send_bytes(&script, MROCE_LANE_MESSAGE, stream, size - 1);
	expect_pending(0);
	script_send_bytes(&script, MROCE_LANE_MESSAGE, stream + size - 1, 1);
	expect_message(0, source, 2047);
	script_await(&script, MROCE_FRAME_RECEIPT, 1);
	script_close(&script);
}

CASE(unpacker, a_record_against_the_rules_ends_its_connection_alone)
{
	static const char *const faults[] = {
		/* Continuations: empty, deferred, of nothing, and past the end. */
		"00 000000",
		"8c 000800 11 01 0000 0000000000000001 00 000000",
		"8c 000800 11 01 0000 0000000000000001 80 000800",
		"00 000001",
		"8c 000800 11 01 0000 0000000000000001 00 000001 61 00 000800",
		/* A header's size that no frame has, or not this one. */
		"21 000000",
		"03 000001 11 00 0000",
		"05 000000 11 00 0000 00",
		"04 000008 11 01 0000 0000000000000001",
		"84 000800 11 01 0000",
		/* A short payload is never deferred. */
		"84 0007ff 11 00 0000",
		/* Only an EAGER frame has a long payload, and an OFFER has none. */
		"08 000800 1d 00 0000 00000000",
		"90 000800 12 00 0000 00000000 0000000000000800",
		"10 000001 12 00 0000 00000000 0000000000000001 61",
		/* Another lane's frame, another version's, and a frame without a record. */
		"04 000000 15 00 0000",
		"04 000000 21 00 0000",
		"11 00 0000 0000000000000000 0000000000000000 00",
		/* More than its credit pays for. */
		"84 000f89 11 00 0000",
		"04 ffffff 11 00 0000",
	};

	pair_open((struct setup){0});
	for (size_t i = 0; i < MROCE_COUNT(faults); i++) {
		uint8_t bytes[64];
		size_t size = from_hex(bytes, faults[i]);

		/* In one piece, and byte by byte. */
		for (size_t piece = size; piece; piece = piece > 1) {
			script_open(&script, 2);
			for (size_t at = 0; at < size; at += piece)
				script_send_bytes(&script, MROCE_LANE_MESSAGE, bytes + at, piece);
			script_expect_dropped(&script);
		}
	}
}

CASE(unpacker, a_message_past_the_eager_limit_ends_its_connection_whatever_its_credit)
{
	setenv("FI_METAROCE_EAGER_LIMIT", "4k", 1);
	open_script();
	receive(0, 1, 4096, 0);
	script_defer(&script, FRAME(EAGER, TAGGED(1)), 4096);
	script_continue(&script, source, 4096);
	expect_message(0, source, 4096);
	script_defer(&script, FRAME(EAGER, TAGGED(1)), 4097);
	script_expect_dropped(&script);
}

CASE(unpacker, a_receive_takes_over_a_message_in_mid_payload)
{
	open_script();
	send_half(FRAME(EAGER, TAGGED(1)));
	receive(0, 1, LENGTH, 0);
	expect_pending(0);
	expect_none_stored(1);
	send_rest();
	expect_message(0, source, LENGTH);
	script_close(&script);
}

CASE(unpacker, a_peek_finds_a_message_in_mid_payload_and_a_claim_keeps_it)
{
	open_script();
	/* The claim is collected before the rest comes, and after. */
	for (int late = 0; late < 2; late++) {
		send_half(FRAME(EAGER, TAGGED(1)));
		receive(0, 1, 0, FI_PEEK);
		AWAIT(&bob, &ops[0]);
		EXPECT_EQ(ops[0].entry.len, LENGTH);
		receive(0, 1, 0, FI_PEEK | FI_CLAIM);
		AWAIT(&bob, &ops[0]);
		expect_none_stored(1);
		if (!late)
			receive(0, 1, LENGTH, FI_CLAIM);
		expect_pending(0);
		send_rest();
		script_flush(&script);
		if (late)
			receive(0, 1, LENGTH, FI_CLAIM);
		expect_message(0, source, LENGTH);
	}
	script_close(&script);
}

CASE(unpacker, a_discard_in_mid_payload_skips_the_rest)
{
	open_script();
	send_half(FRAME(EAGER, TAGGED(1)));
	receive(0, 1, LENGTH, FI_PEEK | FI_DISCARD);
	receive(1, 1, LENGTH, 0);
	send_rest();
	AWAIT(&bob, &ops[0]);
	EXPECT(untouched(sinks[0], sizeof(sinks[0])));
	send_half(FRAME(EAGER, TAGGED(1)));
	send_rest();
	expect_message(1, source, LENGTH);
	script_close(&script);
}

CASE(unpacker, a_short_receive_is_truncated_wherever_its_buffer_ends)
{
	static const size_t sizes[] = {0, HALF - 1, HALF, HALF + 1, LENGTH - 1};

	open_script();
	for (size_t i = 0; i < 2 * MROCE_COUNT(sizes); i++) {
		size_t size = sizes[i / 2];

		if (i % 2)
			receive(0, 1, size, 0);
		send_half(FRAME(EAGER, TAGGED(1)));
		if (i % 2 == 0)
			receive(0, 1, size, 0);
		send_rest();
		AWAIT_ERROR(&bob, &ops[0], FI_ETRUNC);
		expect_bytes(0, source, size);
		EXPECT_EQ(ops[0].olen, LENGTH - size);
	}
	script_close(&script);
}

CASE(unpacker, a_multi_receive_buffer_is_released_only_when_every_payload_is_whole)
{
	struct fi_msg message = {&(struct iovec){sinks[0], LENGTH + 8}, NULL, 1, FI_ADDR_UNSPEC,
				 .context = &ops[0]};
	size_t least = 1;

	open_script();
	OK(fi_setopt(&bob.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least, sizeof(least)));
	send_half(FRAME(EAGER));
	OK(fi_recvmsg(bob.ep, &message, FI_MULTI_RECV | FI_COMPLETION));
	script_send(&script, FRAME(EAGER), 8);
	AWAIT(&bob, &ops[0]);
	EXPECT(ops[0].entry.buf == sinks[0] + LENGTH && !(ops[0].entry.flags & FI_MULTI_RECV));
	expect_pending(0);
	send_rest();
	expect_message(0, source, LENGTH);
	EXPECT(ops[0].entry.buf == sinks[0] && ops[0].entry.flags & FI_MULTI_RECV);
	script_close(&script);
}

CASE(unpacker, a_cancel_in_mid_payload_shows_only_if_the_rest_never_comes)
{
	open_script();
	for (size_t i = 0; i < 2; i++) {
		receive(i, 1, LENGTH, 0);
		send_half(FRAME(EAGER, TAGGED(1)));
		OK(fi_cancel(&bob.ep->fid, &ops[i]));
		expect_pending(i);
		if (!i)
			send_rest();
	}
	expect_message(0, source, LENGTH);
	end_connection();
	AWAIT_ERROR(&bob, &ops[1], FI_ECANCELED);
}

static void expect_receipts(unsigned int count)
{
	script_settle(&script);
	EXPECT_EQ(script.counts[MROCE_FRAME_RECEIPT], count);
}

CASE(unpacker, a_receipt_waits_for_the_whole_payload)
{
	enum {
		BEFORE,
		AMID,
		AFTER,
		TIMES
	};

	open_script();
	for (uint32_t id = 0; id < 2 * TIMES; id++) {
		uint8_t level = id < TIMES ? MROCE_FRAME_ON_DELIVERY : MROCE_FRAME_ON_MATCH;
		unsigned int posted = id % TIMES;

		if (posted == BEFORE)
			receive(0, 1, LENGTH, 0);
		send_half(FRAME(EAGER, .flags = MROCE_FRAME_TAGGED | level, .tag = 1, .id = id));
		if (posted == AMID)
			receive(0, 1, LENGTH, 0);
		expect_receipts(id);
		send_rest();
		if (posted == AFTER) {
			expect_receipts(id + (level == MROCE_FRAME_ON_DELIVERY));
			receive(0, 1, LENGTH, 0);
		}
		expect_message(0, source, LENGTH);
		expect_receipts(id + 1);
		EXPECT_EQ(script.latest[MROCE_FRAME_RECEIPT].id, id);
	}
	script_close(&script);
}

CASE(unpacker, a_small_message_passes_deferred_payloads_but_is_matched_after_them)
{
	open_script();
	for (int stored = 0; stored < 2; stored++) {
		for (size_t i = 0; i < 3 && !stored; i++)
			receive(i, 1, LENGTH, 0);
		send_half(FRAME(EAGER, TAGGED(1)));
		script_defer(&script, FRAME(EAGER, TAGGED(1)), 2048);
		script_send(&script, FRAME(EAGER, TAGGED(1)), 8);
		script_flush(&script);
		for (size_t i = 0; i < 3 && stored; i++)
			receive(i, 1, LENGTH, 0);
		expect_message(2, (uint8_t[8]){0}, 8);
		expect_pending(0);
		send_rest();
		expect_message(0, source, LENGTH);
		expect_pending(1);
		script_continue(&script, source + 1, 2048);
		expect_message(1, source + 1, 2048);
	}
	script_close(&script);
}

CASE(unpacker, an_end_in_mid_payload_fails_the_receive_that_has_the_message)
{
	for (int followed = 0; followed < 2; followed++) {
		open_script();
		receive(0, 1, LENGTH, 0);
		send_half(FRAME(EAGER, TAGGED(1)));
		if (followed)
			script_send(&script, FRAME(EAGER, TAGGED(1)), 0);
		end_connection();
		AWAIT_ERROR(&bob, &ops[0], ANY_ERROR);
		EXPECT_EQ(ops[0].entry.len, 0);
	}
	receive(0, 1, LENGTH, 0);
	expect_message(0, source, 0);
	expect_none_stored(1);
}

CASE(unpacker, an_end_in_mid_payload_forgets_a_stored_message_unless_that_leaves_a_gap)
{
	open_script();
	send_half(FRAME(EAGER, TAGGED(1)));
	send_rest();
	send_half(FRAME(EAGER, TAGGED(1)));
	script_send(&script, FRAME(EAGER, TAGGED(1)), 0);
	script_defer(&script, FRAME(EAGER, TAGGED(1)), LENGTH);
	end_connection();
	for (size_t i = 0; i < 3; i++)
		receive(i, 1, LENGTH, 0);
	expect_message(0, source, LENGTH);
	AWAIT_ERROR(&bob, &ops[1], ANY_ERROR);
	expect_message(2, source, 0);
	expect_none_stored(1);
}

CASE(unpacker, an_end_in_mid_payload_fails_a_claim)
{
	open_script();
	send_half(FRAME(EAGER, TAGGED(1)));
	receive(0, 1, 0, FI_PEEK | FI_CLAIM);
	AWAIT(&bob, &ops[0]);
	end_connection();
	receive(0, 1, LENGTH, FI_CLAIM);
	AWAIT_ERROR(&bob, &ops[0], ANY_ERROR);
}

CASE(unpacker, an_end_within_a_record_leaves_no_message)
{
	static const char *const starts[] = {"0c 00", "0c 000002 11 01 0000 0000000000000001 68",
					     "0c 000800 11 01 0000 0000000000000001 68"};

	for (size_t i = 0; i < MROCE_COUNT(starts); i++) {
		uint8_t bytes[32];

		open_script();
		script_send_bytes(&script, MROCE_LANE_MESSAGE, bytes, from_hex(bytes, starts[i]));
		end_connection();
		expect_none_stored(1);
	}
}

CASE(unpacker, an_endpoint_closes_with_messages_in_mid_payload)
{
	setenv("FI_METAROCE_LINGER", "0", 1);
	open_script();
	receive(0, 1, LENGTH, 0);
	send_half(FRAME(EAGER, TAGGED(1)));
	script_defer(&script, FRAME(EAGER, TAGGED(2)), LENGTH);
	script_flush(&script);
	CLOSE(bob.ep);
	node_poll(&bob, 0);
	EXPECT(!ops[0].done);
	script_close(&script);
}

/* Returns its balance after that. */
static uint64_t offer(struct script *sender, size_t length)
{
	script_send(sender, FRAME(OFFER, TAGGED(0), .length = length), 0);
	script_settle(sender);
	return sender->balance;
}

CASE(unpacker, an_offer_widens_the_window_only_if_the_message_could_be_eager)
{
	pair_open((struct setup){0});
	script_open(&script, 1);
	EXPECT(offer(&script, LONGEST) <= MROCE_CREDIT_FLOOR);
	script_close(&script);
	script_open(&script, 2);
	EXPECT(offer(&script, LONGEST + 1) <= MROCE_CREDIT_FLOOR);
	EXPECT(offer(&script, LONGEST) >= mroce_credit_cost(LONGEST));
	script_close(&script);
}

CASE(unpacker, an_offer_widens_the_window_only_from_spare_room)
{
	static struct script senders[24];
	const size_t pool = 16 * MIB / 8 * 5;
	const size_t most = pool / 2 - 4 * 2 * mroce_credit_cost(LONGEST);
	uint64_t promised = 0;

	setenv("FI_METAROCE_UNEXPECTED_LIMIT", "16m", 1);
	pair_open((struct setup){0});
	for (size_t i = 0; i < MROCE_COUNT(senders); i++) {
		script_open(&senders[i], 2);
		script_settle(&senders[i]);
		promised += MROCE_CREDIT_FLOOR - mroce_credit_cost(0);
		EXPECT_EQ(offer(&senders[i], LONGEST) > MROCE_CREDIT_FLOOR, promised < most);
		promised += senders[i].balance - (MROCE_CREDIT_FLOOR - mroce_credit_cost(0));
	}
	EXPECT_WITHIN(promised, most, pool / 2);
	/* A shorter message still finds room. */
	EXPECT(offer(&senders[MROCE_COUNT(senders) - 1], 32 * KIB) >= mroce_credit_cost(32 * KIB));
	for (size_t i = 0; i < MROCE_COUNT(senders); i++) {
		script_settle(&senders[i]);
		EXPECT_EQ(senders[i].counts[MROCE_FRAME_RECALL], 0);
		script_close(&senders[i]);
	}
}

NETWORK_CASE(unpacker, the_longest_eager_messages_keep_within_the_unexpected_limit)
{
	const size_t pool = 16 * MIB / 8 * 5;
	size_t before;
	size_t sent = 0;

	setenv("FI_METAROCE_UNEXPECTED_LIMIT", "16m", 1);
	host_keep_windows_open();
	open_script();
	before = heap_in_use();
	/* It spends all that it gets, though it is throttled. */
	for (; offer(&script, LONGEST) >= mroce_credit_cost(LONGEST); sent += LONGEST) {
		EXPECT(sent < pool);
		script_defer(&script, FRAME(EAGER, TAGGED(1)), LONGEST);
		script_continue(&script, source, LONGEST);
	}
	EXPECT(script.throttled);
	EXPECT_WITHIN(sent, pool / 2, pool * 4 / 5);
	EXPECT(heap_in_use() < before + pool);
	node_pass(&alice, alice.peer, &bob, LONGEST);
	script_close(&script);
}
