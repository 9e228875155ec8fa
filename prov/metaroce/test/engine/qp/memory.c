/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The engine without memory. The linker sends the program's allocations through here. */
#include <stdlib.h>

#include "test/engine/qp/peer.h"

RIG_SUITE(no_memory);

/* While not negative, the allocations left before all fail. */
static int allowance = -1;
static size_t bytes_asked;

static bool allowed(size_t size)
{
	bytes_asked += size;
	return allowance < 0 || (allowance && allowance--);
}

#define WRAP(name, parameters, ...)                                                                \
	void *__real_##name parameters;                                                            \
	void *__wrap_##name parameters;                                                            \
	void *__wrap_##name parameters                                                             \
	{                                                                                          \
		return allowed(size) ? __real_##name(__VA_ARGS__) : NULL;                          \
	}

WRAP(malloc, (size_t size), size)
WRAP(calloc, (size_t count, size_t size), count, size)
WRAP(realloc, (void *old, size_t size), old, size)

TEST_BOTH(no_memory, a_packet_is_dropped_unacknowledged_and_taken_when_it_comes_again)
{
	start();
	allowance = 0;
	EXPECT_EQ(exchange(small_write(0)), 0);
	EXPECT_COUNT(drop_no_memory, 1);
	allowance = -1;
	EXPECT_EQ(ANSWER(small_write(0))->cdmsn, 0);
}

TEST_BOTH(no_memory, opening_fails_cleanly)
{
	struct mroce_engine *engine;
	struct mroce_qp *qp;

	start();
	allowance = 0;
	EXPECT_EQ(mroce_engine_open(&rig.attr, &engine), -ENOMEM);
	EXPECT_EQ(mroce_srq_open(&rig.srq), -ENOMEM);
	EXPECT_EQ(mroce_qp_add_tag(rig.qp, 200, &(struct mroce_tag_attr){0}), -ENOMEM);
	for (int first = 0;; first++) {
		allowance = first;
		if (mroce_qp_open(rig.engine, &(struct mroce_qp_attr){0}, &qp) != -ENOMEM)
			break;
	}
	allowance = -1;
	EXPECT(mroce_engine_next_qp(rig.engine, rig.qp) == qp);
}

static void peers_requests(void)
{
	inject(DATA(MROCE_SEND_LAST, .flow = 1, .length = 8));
	inject(DATA(MROCE_FETCH_ADD, .flow = 20, .msn = 1, .swap_add = 1));
	inject(DATA(MROCE_READ, .flow = 40, .msn = 2, .total = 8));
	inject(echo_request());
}

TEST_BOTH(no_memory, traffic_recovers_wherever_memory_runs_out)
{
	for (int first = 0; first < 60; first++) {
		start();
		POST_RECV(.length = 8);
		POST(MROCE_OP_WRITE, .length = 24 * MTU);
		allowance = first;
		peers_requests();
		collect();
		allowance = -1;
		peers_requests();
		for (int round = 0; round < 40; round++) {
			advance(RTT);
			ACK_ALL(.delivered = 0);
		}
		EXPECT_DONE(&rig.work[0], MROCE_OK);
		EXPECT_DONE(&rig.work[1], MROCE_OK);
		EXPECT(!memcmp(rig.memory, &(uint64_t){1}, sizeof(uint64_t)));
		EXPECT_EQ(qp_info().tx_bytes, 24 * MTU + 8);
		rig_fini();
		rig_init();
	}
}

/* A Read of 40 packets has sent 32 packets, of which only the first and the last may be lost. */
static void close_the_region_in_mid_read(void)
{
	set("sack", "off");
	set("fwnd_max", "32");
	start_one_flow();
	memcpy(rig.memory, pattern(0), REGION_SIZE);
	exchange(DATA(MROCE_READ, .total = 40 * MTU - 8));
	EXPECT_EQ(count_of(MROCE_READ_RESPONSE), 32);
	inject(ACK(.cumulative = NOTHING, .sacked = 0x7ffffffe));
	bytes_asked = 0;
	deregister();
	memset(rig.memory, 0, REGION_SIZE);
}

TEST_BOTH(no_memory, closing_a_region_copies_only_what_is_unacknowledged_or_unsent)
{
	uint64_t posns = 0;

	set("rto_count", "0");
	close_the_region_in_mid_read();
	EXPECT_WITHIN(bytes_asked, 9 * MTU, 11 * MTU);
	for (int round = 0; round < 3; round++) {
		await_output();
		for (size_t i = 0; i < rig.count; i++) {
			const struct mroce_packet *packet = &OUT(i);

			posns |= 1ULL << packet->data.posn;
			EXPECT(!memcmp(packet->payload, pattern(0) + packet->data.posn * MTU,
				       packet->payload_length));
		}
	}
	EXPECT_EQ(posns, 0xff80000001);
	ACK_ALL(.delivered = 0);
	EXPECT(mroce_qp_settled(rig.qp) && qp_info().tx_bytes == 40 * MTU - 8);
}

TEST_BOTH(no_memory, a_read_that_cannot_be_copied_fails_its_qp)
{
	for (int first = 0; first < 3; first++) {
		start_one_flow();
		exchange(DATA(MROCE_READ, .total = 2 * MTU));
		inject(DATA(MROCE_READ, .fsn = 1, .msn = 1, .total = MTU));
		allowance = first;
		mroce_region_deregister(rig.engine, &rig.region);
		allowance = -1;
		rig.registered = false;
		EXPECT_EQ(qp_info().status, MROCE_NO_MEMORY);
		rig_fini();
		rig_init();
	}
}
