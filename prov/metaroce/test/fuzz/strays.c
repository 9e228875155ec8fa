/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A live transfer among packets that do not belong, and the limits on what those draw. */
#include <string.h>

#include "test/fuzz/fuzz.h"
#include "test/fuzz/pair.h"
#include "test/util/expect.h"

#define MESSAGES 600

static struct pair pair;
static struct mroce_counters *counters;

static void begin(void)
{
	static struct mroce_settings settings;
	struct mroce_engine_attr attr = {.port_count = 1,
					 .port_mbps = {100000},
					 .entropy_count = 64,
					 .burst_packets = 8,
					 .burst_bytes = 65000};

	mroce_settings_init(&settings);
	attr.settings = settings.qp;
	pair_open(&pair, &attr,
		  &(struct mroce_qp_peer){.mtu = 1024, .features = MROCE_FEATURES_IMPLIED});
	counters = mroce_engine_counters(pair.sides[1].engine);
}

static void end(void)
{
	pair_close(&pair);
}

TestSuite(strays, .init = begin, .fini = end);

/* To side 1, from side 0 as far as it can tell. */
static struct mroce_packet packet_of(uint8_t opcode)
{
	static const uint8_t junk[MROCE_PAYLOAD_MAX];

	return (struct mroce_packet){.opcode = opcode,
				     .dst_qp = 2,
				     .src_qp = 1,
				     .data = {.rkey = PAIR_KEY, .message_length = 8},
				     .payload = junk,
				     .payload_length = 8};
}

static void input(const uint8_t *bytes, size_t length)
{
	mroce_engine_input(pair.sides[1].engine,
			   &(struct metaroce_arrival){.segment_size = (uint32_t)length,
						      .length = (uint32_t)length,
						      .data = bytes},
			   pair.now);
}

/* Flips bits of one byte, cuts the datagram, and seals it again. */
static void send_edited(struct mroce_packet packet, size_t at, uint8_t bits, size_t cut)
{
	static uint8_t bytes[MROCE_HEADER_MAX + MROCE_PAYLOAD_MAX];
	size_t length = mroce_packet_encode(&packet, bytes) - cut;

	bytes[at] ^= bits;
	fuzz_seal(bytes, length);
	input(bytes, length);
}

static void send_one_of_each(uint64_t *random)
{
	struct mroce_packet write = packet_of(MROCE_WRITE);
	struct mroce_packet response = packet_of(MROCE_READ_RESPONSE);
	struct mroce_packet ack = packet_of(MROCE_ACK);
	struct mroce_packet control = packet_of(MROCE_CONTROL);
	uint64_t noise[8];

	for (size_t i = 0; i < MROCE_COUNT(noise); i++)
		noise[i] = mroce_random(random);
	input((uint8_t *)noise, sizeof(noise));
	send_edited(write, 0, 0, 16);
	send_edited(write, 0, 0x80, 0);
	send_edited(write, 2, 0x10, 0);
	send_edited(write, 2, 0x0f, 0);
	send_edited(write, 4, 0x40, 0);
	send_edited(write, 8, 0x40, 0);
	send_edited(write, 12, 0x40, 0);
	response.flow_id = 1000;
	response.data.msn = 0x4000;
	send_edited(response, 0, 0, 0);
	ack.ack = (struct mroce_ack){.cumulative_fsn = 0x4000, .max_fsn = 0x4000};
	send_edited(ack, 0, 0, 0);
	control.control.type = 0x7777;
	send_edited(control, 0, 0, 0);
}

/* Every packet for side 1 comes twice. */
static unsigned int repeat_data(void)
{
	unsigned int count = 0;

	pair_pump(&pair);
	for (size_t i = 0; i < pair.queued; i++) {
		if (pair.queue[i]->to == 1 && pair.queue[i]->bytes[0] < MROCE_RNR_CANCEL) {
			pair_input(&pair, pair.queue[i]);
			count++;
		}
	}
	return count;
}

Test(strays, a_transfer_survives_them_and_each_kind_is_counted)
{
	uint64_t random = 1;
	unsigned int rounds = 0;
	unsigned int repeats = 0;

	for (; rounds < MESSAGES || !pair_finished(&pair); rounds++) {
		struct mroce_wr request = {.op = rounds / 2 % 4, .tag = rounds % PAIR_TAGS};

		EXPECT(rounds < 10 * MESSAGES);
		if (rounds < MESSAGES)
			pair_post(&pair, rounds % 2, &request, 1 + rounds * 13);
		send_one_of_each(&random);
		repeats += repeat_data();
		pair_step(&pair);
	}
	EXPECT_EQ(pair.faults, 0);
	for (const uint64_t *const *counter =
		     (const uint64_t *[]){&counters->drop_mcrc, &counters->drop_short,
					  &counters->drop_foreign, &counters->drop_version,
					  &counters->drop_flow, &counters->drop_unknown_qp,
					  &counters->drop_source_qp, &counters->drop_window,
					  &counters->drop_response, &counters->drop_control,
					  &counters->ack_drop_cumulative, NULL};
	     *counter; counter++)
		EXPECT_EQ(**counter, rounds);
	EXPECT(repeats > MESSAGES && counters->drop_duplicate >= repeats);
}

/* Sends the packet 10,000 times in 10 ms; returns how many replies that drew. */
static uint64_t replies_to(struct mroce_packet packet)
{
	for (int i = 0; i < 10000; i++, pair.now += MROCE_US) {
		send_edited(packet, 0, 0, 0);
		pair_pump(&pair);
	}
	EXPECT_EQ(counters->tx_packets + counters->replies_suppressed, 10000);
	return counters->tx_packets;
}

Test(strays, replies_about_unknown_qps_are_rate_limited)
{
	struct mroce_packet packet = packet_of(MROCE_WRITE);

	packet.dst_qp = 9;
	EXPECT_WITHIN(replies_to(packet), 64, 64 + 11);
}

Test(strays, flow_id_naks_are_rate_limited)
{
	struct mroce_packet packet = packet_of(MROCE_WRITE);

	packet.flow_id = 4000;
	EXPECT_WITHIN(replies_to(packet), 512, 512 + 501);
}

Test(strays, naks_of_a_qp_in_error_are_rate_limited)
{
	mroce_qp_fail(pair.sides[1].qp, MROCE_BAD_REQUEST);
	EXPECT_WITHIN(replies_to(packet_of(MROCE_WRITE)), 512, 512 + 501);
}

Test(strays, echo_responses_are_rate_limited)
{
	EXPECT_WITHIN(replies_to(packet_of(MROCE_CONTROL)), 1024, 1024 + 1001);
}

Test(strays, replies_that_wait_hold_at_most_a_mebibyte)
{
	struct mroce_packet echo = packet_of(MROCE_CONTROL);

	echo.payload_length = 8192;
	for (int i = 0; i < 1000; i++)
		send_edited(echo, 0, 0, 0);
	pair_pump(&pair);
	EXPECT_WITHIN(counters->tx_bytes, 1 << 19, 1 << 20);
	EXPECT_EQ(counters->tx_packets + counters->replies_suppressed, 1000);
}
