/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What an endpoint sends on the message lane. A change to its bytes needs a new framing version. */
#include "framing/credit.h"
#include "test/framing/script.h"

#define LONGEST (256 * KIB)
/* The payload that costs all of the initial credit. */
#define DRAIN (MROCE_CREDIT_FLOOR - MROCE_CREDIT_OVERHEAD)

static struct script script;
static fi_addr_t address;
static uint8_t bytes[LONGEST + 1];

static void open_script(uint8_t version)
{
	pattern_fill(bytes, sizeof(bytes), 1);
	pair_open((struct setup){0});
	script_open(&script, version);
	address = script_introduce(&script);
}

static void send_tag(uint64_t tag, const void *payload, size_t length, struct op *op)
{
	OK(fi_tsend(bob.ep, payload, length, NULL, address, tag, op));
}

/* Gives bob 4 MiB. */
static void grant(void)
{
	script_send(&script, FRAME(CREDIT, .credit = UINT16_MAX), 0);
	script_flush(&script);
}

/* Spends bob's credit, so that his next sends become ready together, at the grant. */
static void drain(void)
{
	struct op sent = {0};

	send_tag(0, bytes, DRAIN, &sent);
	AWAIT(&bob, &sent);
	script_await(&script, MROCE_FRAME_EAGER, 1);
	script.stream_size = script.parsed = script.sends = script.counts[MROCE_FRAME_EAGER] = 0;
}

CASE(packer, the_hello_gives_both_limits)
{
	open_script(2);
	EXPECT_HEX(script.hello.bytes, script.hello.length, "01 03 0400 00004000");
	script_close(&script);
}

CASE(packer, frames_that_are_ready_share_a_send)
{
	static const char text[] = "abcde";

	open_script(2);
	drain();
	for (size_t i = 0; i < 5; i++)
		send_tag(i, text, i, NULL);
	OK(fi_senddata(bob.ep, text, 5, NULL, 9, address, NULL));
	grant();
	script_await(&script, MROCE_FRAME_EAGER, 6);
	EXPECT_EQ(script.sends, 1);
	EXPECT_HEX(script.stream, script.stream_size,
		   "0c 000000 11 01 0000 0000000000000000"
		   "0c 000001 11 01 0000 0000000000000001 61"
		   "0c 000002 11 01 0000 0000000000000002 6162"
		   "0c 000003 11 01 0000 0000000000000003 616263"
		   "0c 000004 11 01 0000 0000000000000004 61626364"
		   "0c 000005 11 02 0000 0000000000000009 6162636465");
	script_close(&script);
}

CASE(packer, a_peer_of_version_1_gets_a_send_for_each_frame_and_no_deferred_payload)
{
	open_script(1);
	drain();
	send_tag(7, "hi", 2, NULL);
	send_tag(8, bytes, 4097, NULL);
	grant();
	script_await(&script, MROCE_FRAME_OFFER, 1);
	EXPECT(script.sends == 2 && script.send_sizes[0] == 14);
	EXPECT_HEX(script.stream, script.stream_size,
		   "11 01 0000 0000000000000007 6869"
		   "12 01 0000 0000000000000008 00000000 0000000000001001");
	script_close(&script);
}

CASE(packer, a_payload_past_the_copy_limit_is_deferred_behind_later_frames)
{
	open_script(2);
	drain();
	send_tag(7, bytes, 4097, NULL);
	send_tag(8, "hi", 2, NULL);
	grant();
	script_await_deferred(&script, 4097);
	EXPECT_EQ(script.stream_size, 38 + 4097);
	EXPECT_HEX(script.stream, 38,
		   "8c 001001 11 01 0000 0000000000000007"
		   "0c 000002 11 01 0000 0000000000000008 6869"
		   "00 001001");
	EXPECT(!memcmp(script.stream + 38, bytes, 4097));
	script_close(&script);
}

CASE(packer, a_payload_up_to_the_copy_limit_follows_its_frame)
{
	open_script(2);
	grant();
	send_tag(7, bytes, 4096, NULL);
	script_await(&script, MROCE_FRAME_EAGER, 1);
	EXPECT_EQ(script.stream_size, 16 + 4096);
	EXPECT_HEX(script.stream, 16, "0c 001000 11 01 0000 0000000000000007");
	EXPECT(!memcmp(script.stream + 16, bytes, 4096));
	script_close(&script);
}

/* The records that continue payloads carry these bytes, and no others. */
static void expect_deferred(const uint8_t *expected, size_t size)
{
	script_await_deferred(&script, size);
	EXPECT_EQ(script.deferred, size);
	for (const uint8_t *at = script.stream; at < script.stream + script.stream_size;) {
		struct mroce_record record = mroce_record_decode(at);

		at += MROCE_RECORD_SIZE + record.header;
		if (!record.header) {
			EXPECT(!memcmp(at, expected, record.length));
			expected += record.length;
		}
		at += record.deferred ? 0 : record.length;
	}
}

CASE(packer, every_packet_but_the_last_is_full)
{
	struct iovec iov[] = {
		{bytes + 50001, 1}, {bytes, 0}, {bytes + 50002, 9998}, {bytes + 60000, 40000}};
	size_t mtu;

	open_script(2);
	mtu = mroce_qp_max_message(mroce_conn_qp(script.conn)) / MROCE_MESSAGE_PACKETS;
	drain();
	send_tag(0, bytes, 50001, NULL);
	OK(fi_sendv(bob.ep, iov, NULL, MROCE_COUNT(iov), address, NULL));
	for (size_t i = 0; i < 200; i++)
		send_tag(i, bytes, 101, NULL);
	grant();
	expect_deferred(bytes, 100000);
	EXPECT_EQ(script.counts[MROCE_FRAME_EAGER], 202);
	EXPECT_WITHIN(script.sends, 2, MROCE_COUNT(script.send_sizes));
	for (size_t i = 0; i < script.sends - 1; i++)
		EXPECT_EQ(script.send_sizes[i] % mtu, 0);
	script_close(&script);
}

CASE(packer, a_long_message_is_eager_only_within_the_limit_and_the_credit)
{
	open_script(2);
	send_tag(1, bytes, 4097, NULL);
	script_await(&script, MROCE_FRAME_OFFER, 1);
	EXPECT_HEX(script.stream, script.stream_size,
		   "18 000000 12 01 0000 0000000000000001 00000000 0000000000001001");
	grant();
	send_tag(2, bytes, LONGEST + 1, NULL);
	send_tag(3, bytes, LONGEST, NULL);
	expect_deferred(bytes, LONGEST);
	EXPECT_EQ(script.latest[MROCE_FRAME_OFFER].tag, 2);
	script_send(&script, FRAME(CREDIT, .flags = MROCE_FRAME_THROTTLE), 0);
	script_flush(&script);
	send_tag(4, bytes, 4097, NULL);
	script_await(&script, MROCE_FRAME_OFFER, 3);
	EXPECT_EQ(script.counts[MROCE_FRAME_WANT], 0);
	script_close(&script);
}

CASE(packer, a_longer_message_is_eager_only_if_no_earlier_one_hides_an_offer)
{
	uint8_t *longer = pattern_new(MIB, 1);
	struct op sent = {0};

	pair_open((struct setup){0});
	script_open_with(&script, "01 01 0400 00001000");
	address = script_introduce(&script);
	grant();
	script_pause();
	send_tag(1, longer, MIB, &sent);
	send_tag(2, longer, LONGEST + 1, NULL);
	/* It is too long to be copied. */
	EXPECT(node_pending(&bob, &sent));
	script_resume();
	expect_deferred(longer, MIB);
	AWAIT(&bob, &sent);
	EXPECT(script.counts[MROCE_FRAME_EAGER] == 1 && script.latest[MROCE_FRAME_OFFER].tag == 2);
	script_close(&script);
	free(longer);
}

static void expect_eager_up_to_8k(void)
{
	grant();
	send_tag(1, bytes, 8 * KIB, NULL);
	send_tag(2, bytes, 8 * KIB + 1, NULL);
	script_await(&script, MROCE_FRAME_OFFER, 1);
	EXPECT(script.latest[MROCE_FRAME_EAGER].tag == 1 &&
	       script.latest[MROCE_FRAME_OFFER].tag == 2);
	script_close(&script);
}

CASE(packer, an_explicit_eager_limit_is_announced_and_kept)
{
	setenv("FI_METAROCE_EAGER_LIMIT", "8k", 1);
	open_script(2);
	EXPECT_HEX(script.hello.bytes, script.hello.length, "01 03 0008 00002000");
	expect_eager_up_to_8k();
}

CASE(packer, the_eager_limit_of_the_peer_is_kept)
{
	pair_open((struct setup){0});
	script_open_with(&script, "01 01 0008 00002000");
	address = script_introduce(&script);
	expect_eager_up_to_8k();
}

static void send_with(uint64_t flags, uint64_t tag, size_t length, struct op *op)
{
	struct fi_msg_tagged message = {
		&(struct iovec){bytes, length}, NULL, 1, address, tag, .context = op};

	OK(fi_tsendmsg(bob.ep, &message, flags));
}

static void expect_completion_at_ack(uint64_t flags)
{
	struct op sent = {0};

	script_pause();
	send_with(flags, 1, 4097, &sent);
	EXPECT(node_pending(&bob, &sent));
	script_resume();
	AWAIT(&bob, &sent);
}

CASE(packer, a_deferred_send_completes_at_its_ack_if_it_asks_to_or_more_follow)
{
	open_script(2);
	grant();
	expect_completion_at_ack(FI_TRANSMIT_COMPLETE);
	expect_completion_at_ack(FI_MORE);
	script_close(&script);
}

/* Part of it is in flight, and will be sent again; the rest is beyond the first window. */
CASE(packer, a_lone_deferred_send_frees_its_buffer_without_an_ack)
{
	uint8_t *buffer = pattern_new(LONGEST, 1);
	struct op sent = {0};

	open_script(2);
	grant();
	script_pause();
	send_tag(1, buffer, LONGEST, &sent);
	AWAIT(&bob, &sent);
	memset(buffer, 0, LONGEST);
	free(buffer);
	sleep_ms(20);
	script_resume();
	expect_deferred(bytes, LONGEST);
	script_close(&script);
}

CASE(packer, a_run_of_frames_does_not_starve_a_deferred_payload)
{
	const uint8_t *at;
	size_t frames = 0;

	open_script(2);
	drain();
	send_tag(0, bytes, 4097, NULL);
	for (size_t i = 0; i < 100; i++)
		send_tag(1, bytes, 4096, NULL);
	grant();
	script_await(&script, MROCE_FRAME_EAGER, 101);
	script_await_deferred(&script, 4097);
	for (at = script.stream; mroce_record_decode(at).header; frames++) {
		struct mroce_record record = mroce_record_decode(at);

		at += MROCE_RECORD_SIZE + record.header + (record.deferred ? 0 : record.length);
	}
	EXPECT_WITHIN(frames, 2, 10);
	script_close(&script);
}

CASE(packer, a_deferred_send_waits_for_the_receipt_that_it_asks_for)
{
	struct op sent = {0};
	struct fi_msg message = {&(struct iovec){bytes, 4097}, NULL, 1, .context = &sent};

	open_script(2);
	grant();
	message.addr = address;
	OK(fi_sendmsg(bob.ep, &message, FI_DELIVERY_COMPLETE));
	script_await_deferred(&script, 4097);
	EXPECT_HEX(script.stream, 16, "88 001001 11 04 0000 00000000 00 001001");
	EXPECT(node_pending(&bob, &sent));
	script_send(&script, FRAME(RECEIPT, .id = 0), 0);
	AWAIT(&bob, &sent);
	script_close(&script);
}

CASE(packer, a_deferred_send_can_be_canceled_until_its_frame_leaves)
{
	/* Far more than a new connection may have in flight. */
	struct op ahead[12] = {0};
	struct op canceled = {0};
	struct op small = {0};

	open_script(2);
	grant();
	script_pause();
	for (size_t i = 0; i < MROCE_COUNT(ahead); i++)
		send_with(FI_TRANSMIT_COMPLETE, i, LONGEST, &ahead[i]);
	EXPECT(node_pending(&bob, &ahead[0]));
	send_tag(100, bytes, LONGEST, &canceled);
	send_tag(101, bytes, 0, &small);
	OK(fi_cancel(&bob.ep->fid, &canceled));
	OK(fi_cancel(&bob.ep->fid, &ahead[0]));
	AWAIT_ERROR(&bob, &canceled, FI_ECANCELED);
	script_resume();
	for (size_t i = 0; i < MROCE_COUNT(ahead); i++)
		AWAIT(&bob, &ahead[i]);
	AWAIT(&bob, &small);
	script_settle(&script);
	EXPECT_EQ(script.counts[MROCE_FRAME_EAGER], MROCE_COUNT(ahead) + 1);
	EXPECT_EQ(script.deferred, MROCE_COUNT(ahead) * LONGEST);
	EXPECT_EQ(script.latest[MROCE_FRAME_RETURN].amount,
		  UINT16_MAX * MROCE_CREDIT_UNIT - MROCE_COUNT(ahead) * mroce_credit_cost(LONGEST) -
			  mroce_credit_cost(0));
	script_close(&script);
}

CASE(packer, the_end_of_the_connection_fails_every_send_that_it_cuts_off)
{
	struct op sent[12] = {0};

	setenv("FI_METAROCE_TIMEOUT", "1s", 1);
	open_script(2);
	grant();
	script_pause();
	for (size_t i = 0; i < MROCE_COUNT(sent); i++)
		send_with(FI_TRANSMIT_COMPLETE, i, LONGEST, &sent[i]);
	for (size_t i = 0; i < MROCE_COUNT(sent); i++)
		AWAIT_ERROR(&bob, &sent[i], ANY_ERROR);
	script_resume();
	script_close(&script);
}
