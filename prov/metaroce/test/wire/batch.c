/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "wire/batch.h"

#include <string.h>

#include "test/util/expect.h"
#include "util/iov.h"

/* The base header, the METH and the mCRC. */
#define OVERHEAD 36

static struct mroce_batch batch;
static struct mroce_route route;
static uint8_t memory[MROCE_PAYLOAD_MAX];

static void start(void)
{
	for (size_t i = 0; i < sizeof(memory); i++)
		memory[i] = (uint8_t)mroce_hash(i);
	mroce_batch_init(&batch, &(struct mroce_batch_limits){64, 65000, 1024, UINT32_MAX});
}

/* Adds a send of the first length bytes of memory, gathered from that many pieces. */
static void add(uint32_t length, size_t pieces)
{
	struct mroce_packet packet = {.opcode = MROCE_SEND, .payload_length = length};
	struct iovec iov[8];

	for (size_t i = 0; i < pieces; i++) {
		size_t from = length * i / pieces;

		iov[i] = (struct iovec){memory + from, length * (i + 1) / pieces - from};
	}
	EXPECT_EQ(mroce_batch_add(&batch, &route, &packet, iov, pieces),
		  OVERHEAD + (length + 3) / 4 * 4);
}

/* Cuts the bursts into datagrams as a datapath would, and counts them. */
static size_t intact_packets(void)
{
	static uint8_t bytes[MROCE_PAYLOAD_MAX + OVERHEAD];
	struct mroce_packet packet;
	size_t count = 0;

	for (const struct metaroce_burst *b = batch.bursts; b < batch.bursts + batch.burst_count;
	     b++) {
		EXPECT_EQ(mroce_iov_length(b->iov, b->iov_count), b->length);
		for (size_t i = 0; i < b->packet_count; i++, count++) {
			size_t length = mroce_iov_read(b->iov, b->iov_count, i * b->segment_size,
						       bytes, b->segment_size);

			EXPECT_EQ(mroce_packet_decode(&packet, bytes, length), MROCE_DECODED);
			EXPECT(!memcmp(packet.payload, memory, packet.payload_length));
		}
	}
	return count;
}

TestSuite(batch, .init = start);

Test(batch, any_length_and_gather_decodes)
{
	for (uint32_t length = 0; length < 1500; length++) {
		mroce_batch_reset(&batch);
		add(length, length % 8 + 1);
		EXPECT_EQ(intact_packets(), 1);
	}
}

Test(batch, large_payloads_are_not_copied)
{
	add(8192, 1);
	EXPECT(batch.bursts[0].iov[1].iov_base == memory);
}

Test(batch, nor_is_the_first_transmission_of_a_read_response)
{
	struct mroce_packet packet = {.opcode = MROCE_READ_RESPONSE, .payload_length = 4096};

	start();
	mroce_batch_add(&batch, &route, &packet, &(struct iovec){memory, 4096}, 1);
	EXPECT(batch.bursts[0].iov[1].iov_base == memory);
}

Test(batch, a_short_packet_ends_a_burst_and_a_longer_one_starts_another)
{
	static const uint32_t lengths[] = {4096, 4096, 5, 5, 4096};

	for (size_t i = 0; i < MROCE_COUNT(lengths); i++)
		add(lengths[i], 1);
	EXPECT_EQ(batch.burst_count, 3);
	EXPECT_EQ(batch.bursts[0].packet_count, 3);
	EXPECT_EQ(batch.bursts[0].segment_size, 4096 + OVERHEAD);
	EXPECT_EQ(intact_packets(), 5);
}

Test(batch, any_change_of_route_starts_a_burst)
{
	uint8_t *fields[] = {&route.port, &route.tclass, (uint8_t *)&route.entropy,
			     &route.dst.ip[15], (uint8_t *)&route.dst.udp_port};

	add(8, 1);
	for (size_t i = 0; i < MROCE_COUNT(fields); i++) {
		++*fields[i];
		add(8, 1);
		add(8, 1);
		EXPECT_EQ(batch.burst_count, i + 2);
	}
}

Test(batch, bursts_keep_to_each_limit)
{
	static const struct mroce_batch_limits limits[] = {{3, 65000, 1024, UINT32_MAX},
							   {64, 13000, 1024, UINT32_MAX},
							   {64, 65000, 8, UINT32_MAX}};

	for (size_t i = 0; i < MROCE_COUNT(limits); i++) {
		mroce_batch_init(&batch, &limits[i]);
		for (int packet = 0; packet < 4; packet++)
			add(4096, 1);
		EXPECT_EQ(batch.bursts[0].packet_count, 3);
		EXPECT_EQ(intact_packets(), 4);
	}
}

Test(batch, is_full_at_its_bytes_but_still_has_room)
{
	batch.limits.bytes = 1;
	EXPECT(!mroce_batch_full(&batch));
	add(0, 1);
	EXPECT(mroce_batch_full(&batch) && mroce_batch_has_room(&batch));
}

Test(batch, runs_out_of_room_before_it_overflows)
{
	static const uint32_t lengths[] = {0, 1024, 1416, 1417, MROCE_MTU_MAX};

	for (size_t i = 0; i < MROCE_COUNT(lengths); i++) {
		size_t added = 0;

		for (mroce_batch_reset(&batch); mroce_batch_has_room(&batch); added++)
			add(lengths[i], 8);
		EXPECT(batch.iov_count <= MROCE_BATCH_IOVS);
		EXPECT(batch.scratch_used <= sizeof(batch.scratch));
		EXPECT_EQ(intact_packets(), added);
	}
}
