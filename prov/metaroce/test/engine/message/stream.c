/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A Tag whose Sends are one stream of bytes. */
#include "engine/message/stream.h"

#include <string.h>

#include "test/engine/message/pair.h"

/* Three Sends: of three packets, of no bytes, and of two full packets. */
static const struct part {
	uint16_t send;
	uint16_t posn;
	uint32_t offset;
	uint32_t size;
	bool last;
} parts[] = {
	{0, 0, 0, MTU, false},		 {0, 1, MTU, MTU, false},
	{0, 2, 2 * MTU, 5, true},	 {1, 0, 2 * MTU + 5, 0, true},
	{2, 0, 2 * MTU + 5, MTU, false}, {2, 1, 3 * MTU + 5, MTU, true},
};

#define PARTS MROCE_COUNT(parts)
#define SENDS 3
#define TOTAL (4 * MTU + 5)

static struct mroce_stream stream;
static uint8_t source[TOTAL];
/* The datapath's buffer, which the next packet overwrites. */
static uint8_t datagram[MTU + 1];
static uint8_t sink[TOTAL];
static size_t sunk;
static const uint8_t *last_passed;
static uint16_t first_msn = UINT16_MAX;

static void receive(struct mroce_qp *qp, const uint8_t *bytes, size_t size)
{
	EXPECT(qp == responder.tags.qp && sunk + size <= sizeof(sink));
	memcpy(sink + sunk, bytes, size);
	sunk += size;
	last_passed = bytes;
}

static void stream_init(void)
{
	pair_init();
	stream = (struct mroce_stream){.receive = receive, .held_limit = SIZE_MAX};
	mroce_tags_get(&responder.tags, 0)->stream = &stream;
	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = i % 251 + 1;
}

TestSuite(stream, .init = stream_init, .fini = pair_fini);

static struct mroce_packet packet_for(size_t index)
{
	const struct part *part = &parts[index];
	uint16_t msn = first_msn + part->send;

	return (struct mroce_packet){.opcode = part->last ? MROCE_SEND_LAST : MROCE_SEND,
				     .data = {.msn = msn, .csn = msn, .posn = part->posn},
				     .payload = memcpy(datagram, source + part->offset, part->size),
				     .payload_length = part->size};
}

static void dispatch(void)
{
	for (struct mroce_wr *wr; (wr = completed(&responder));)
		wr->done(wr);
}

static uint8_t arrive(size_t index)
{
	struct mroce_packet packet = packet_for(index);
	uint8_t verdict = mroce_tags_deliver(&responder.tags, &packet);

	dispatch();
	memset(datagram, 0, sizeof(datagram));
	return verdict;
}

static void expect_all(void)
{
	EXPECT_EQ(sunk, TOTAL);
	EXPECT(!memcmp(sink, source, TOTAL));
	EXPECT(!stream.held && !mroce_tags_get(&responder.tags, 0)->rq.held);
	EXPECT_EQ(responder.tags.messages, 0);
}

Test(stream, every_order_of_packets_gives_the_same_bytes_as_early_as_it_can)
{
	for (unsigned int order = 0; order < 6 * 5 * 4 * 3 * 2; order++) {
		size_t left[PARTS] = {0, 1, 2, 3, 4, 5};
		unsigned int digits = order;
		unsigned int arrived = 0;

		sunk = 0;
		for (size_t count = PARTS; count; digits /= count--) {
			size_t *chosen = &left[digits % count];
			size_t missing;

			EXPECT_EQ(arrive(*chosen), MROCE_DELIVERED);
			arrived |= 1U << *chosen;
			*chosen = left[count - 1];
			missing = (size_t)__builtin_ctz(~arrived);
			EXPECT_EQ(sunk, missing < PARTS ? parts[missing].offset : TOTAL);
		}
		expect_all();
		first_msn += SENDS;
	}
}

Test(stream, a_posn_that_was_passed_on_is_not_passed_again)
{
	EXPECT_EQ(arrive(0), MROCE_DELIVERED);
	EXPECT_EQ(arrive(0), MROCE_NAK_INVALID);
	EXPECT_EQ(arrive(1), MROCE_NAK_INVALID);
	EXPECT_EQ(sunk, MTU);
}

Test(stream, a_posn_that_is_held_cannot_come_again)
{
	EXPECT_EQ(arrive(1), MROCE_DELIVERED);
	EXPECT_EQ(arrive(1), MROCE_NAK_INVALID);
	EXPECT(!sunk && !stream.held);
}

Test(stream, a_packet_past_the_end_of_its_send_is_refused)
{
	struct mroce_packet packet = packet_for(1);

	packet.data.posn = 3;
	EXPECT_EQ(arrive(2), MROCE_DELIVERED);
	EXPECT_EQ(mroce_tags_deliver(&responder.tags, &packet), MROCE_NAK_INVALID);
	EXPECT_EQ(stream.held, 0);
}

Test(stream, a_packet_longer_than_the_mtu_is_refused)
{
	struct mroce_packet packet = packet_for(0);

	packet.payload_length++;
	EXPECT_EQ(mroce_tags_deliver(&responder.tags, &packet), MROCE_NAK_INVALID);
	EXPECT(!completed(&responder));
}

Test(stream, the_limit_drops_early_packets_but_never_the_one_in_turn)
{
	stream.held_limit = MTU;
	EXPECT_EQ(arrive(4), MROCE_DELIVERED);
	EXPECT_EQ(arrive(5), MROCE_IGNORED);
	EXPECT_EQ(arrive(2), MROCE_IGNORED);
	EXPECT_EQ(arrive(1), MROCE_IGNORED);
	EXPECT_EQ(counters.drop_no_memory, 3);
	EXPECT_EQ(stream.held, mroce_stream_piece_size() + MTU);
	for (size_t i = 0; i < 4; i++)
		EXPECT_EQ(arrive(i), MROCE_DELIVERED);
	EXPECT_EQ(arrive(5), MROCE_DELIVERED);
	expect_all();
}

Test(stream, one_tag_leaves_a_fifth_of_the_limit_to_the_others)
{
	struct mroce_packet packet = packet_for(1);
	size_t each = mroce_stream_piece_size() + MTU;

	stream.held_limit = 50 * each;
	while (mroce_tags_deliver(&responder.tags, &packet) == MROCE_DELIVERED)
		packet.data.posn++;
	EXPECT_EQ(stream.held, 40 * each);
}

Test(stream, a_packet_in_its_turn_is_copied_only_if_it_was_reassembled)
{
	struct mroce_packet packet;

	stream.held_limit = 0;
	EXPECT_EQ(arrive(0), MROCE_DELIVERED);
	EXPECT(last_passed == datagram);
	packet = packet_for(1);
	packet.reassembled = true;
	EXPECT_EQ(mroce_tags_deliver(&responder.tags, &packet), MROCE_DELIVERED);
	memset(datagram, 0, sizeof(datagram));
	dispatch();
	for (size_t i = 2; i < PARTS; i++)
		EXPECT_EQ(arrive(i), MROCE_DELIVERED);
	expect_all();
}

Test(stream, a_flush_frees_what_is_held_and_passes_none_of_it_on)
{
	for (size_t i = 1; i < PARTS; i++)
		EXPECT_EQ(arrive(i), MROCE_DELIVERED);
	EXPECT_EQ(stream.held, 5 * mroce_stream_piece_size() + TOTAL - MTU);
	mroce_tags_flush(&responder.tags, MROCE_CANCELED);
	EXPECT(!completed(&responder) && !stream.held);
}

static size_t fill(struct mroce_wr *wr, uint32_t mtu)
{
	wr->iov[0] = (struct iovec){source, 2UL * mtu + 5};
	return 7UL * mtu;
}

Test(stream, a_send_is_filled_as_it_leaves_and_what_waits_counts_as_backlog)
{
	struct mroce_wr *wr;

	stream.fill = fill;
	mroce_tags_get(&requester.tags, 0)->stream = &stream;
	wr = post_send((struct mroce_wr){0}, 0);
	EXPECT(!wr->length && mroce_tags_backlog(&requester.tags) == 1);
	EXPECT_EQ(carry_all(&requester), 3);
	EXPECT_EQ(mroce_tags_backlog(&requester.tags), 7);
	EXPECT(completed(&requester) == wr);
	dispatch();
	EXPECT(sunk == 2 * MTU + 5 && !memcmp(sink, source, sunk));
}
