/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The error states of a work queue and of a QP (§5.3). */
#include "test/engine/qp/peer.h"

RIG_SUITE(error_state);

/* Its FSN is already acknowledged, so the peer would discard a NAK of it. */
TEST_BOTH(error_state, a_region_that_goes_while_an_atomic_waits_fails_the_qp)
{
	start();
	POST_RECV(.length = 8);
	exchange(DATA(MROCE_FETCH_ADD, .fsn = 1, .msn = 1, .swap_add = 1));
	deregister();
	exchange(small_send(0));
	EXPECT(!rig.memory[0] && !count_of(MROCE_ATOMIC_ACK));
	EXPECT_EQ(rig.events[MROCE_QP_FAILED].status, MROCE_LOCAL_ACCESS);
}

TEST_BOTH(error_state, a_read_outlives_its_region)
{
	start_one_flow();
	memcpy(rig.memory, pattern(0), MTU);
	exchange(DATA(MROCE_READ, .total = MTU));
	deregister();
	memset(rig.memory, 0xee, sizeof(rig.memory));
	await_output();
	EXPECT_HOLDS(find(MROCE_READ_RESPONSE)->packet.payload, MTU, 0);
}

TEST_BOTH(error_state, reads_that_outlive_a_region_cannot_take_unbounded_memory)
{
	struct iovec iov = {(void *)pattern(0), PATTERN_SIZE};
	struct mroce_region large = {&iov, 1, ADDRESS, .access = MROCE_ACCESS_READ};

	start();
	EXPECT_EQ(mroce_region_register(rig.engine, &large, 0, KEY + 1), 0);
	for (uint16_t n = 0; n < 20; n++)
		inject(DATA(MROCE_READ, .fsn = n, .msn = n, .other_key = 1, .total = PATTERN_SIZE));
	mroce_region_deregister(rig.engine, &large);
	EXPECT_EQ(qp_info().status, MROCE_LOCAL_ACCESS);
}

TEST_BOTH(error_state, a_failed_receive_queue_flushes_until_it_is_reset)
{
	start();
	exchange(DATA(MROCE_WRITE, .other_key = 1, .length = 8));
	POST_RECV(.length = 8);
	exchange(DATA(MROCE_WRITE, .flow = 1, .msn = 1, .length = 8));
	EXPECT_DONE(&rig.work[0], MROCE_FLUSHED);
	EXPECT_EQ(rig.memory[0], 0);
	EXPECT_EQ(ANSWER(DATA(MROCE_WRITE, .flow = 2, .tag = 1, .length = 8))->status, 0);
	EXPECT_EQ(mroce_qp_reset_recv(rig.qp, 0, 0x00200010), 0);
	POST_RECV(.length = 8);
	exchange(DATA(MROCE_SEND_LAST, .fsn = 1, .una = 1, .msn = 0x10, .csn = 0x20));
	EXPECT_DONE(&rig.work[1], MROCE_OK);
}

TEST_BOTH(error_state, messages_before_the_failed_one_still_complete)
{
	start();
	POST_RECV(.length = 8);
	exchange(DATA(MROCE_WRITE, .fsn = 1, .msn = 1, .other_key = 1, .length = 8));
	exchange(small_send(0));
	EXPECT_DONE(&rig.work[0], MROCE_OK);
}

TEST_BOTH(error_state, silence_fails_the_qp_and_all_its_queues)
{
	set("timeout", "2s");
	start();
	POST_RECV(.tag = 1, .length = 8);
	exchange(small_write(0));
	EXPECT_WITHIN(await_done(POST(MROCE_OP_SEND, .length = 8)), 2 * MROCE_S, 2200 * MROCE_MS);
	EXPECT_DONE(&rig.work[1], MROCE_PEER_SILENT);
	EXPECT(rig.work[0].order && rig.work[0].wr.status != MROCE_OK);
	EXPECT(qp_info().status == MROCE_PEER_SILENT && rig.events[MROCE_QP_FAILED].count == 1);
	POST(MROCE_OP_SEND, .tag = 1);
	POST_RECV(.length = 8);
	EXPECT_EQ(advance(MROCE_S), 0);
	EXPECT(rig.completions == 4 && rig.work[2].wr.status && rig.work[3].wr.status);
}

TEST_BOTH(error_state, a_failed_qp_tells_delivered_requests_from_the_others)
{
	start_one_flow();
	POST(MROCE_OP_SEND, .length = 8);
	POST(MROCE_OP_SEND, .length = 8);
	collect();
	exchange(ACK(.cumulative = NOTHING, .sacked = 2));
	await_done(&rig.work[1]);
	EXPECT_DONE(&rig.work[0], MROCE_PEER_SILENT);
	EXPECT_DONE(&rig.work[1], MROCE_FLUSHED_COMPLETE);
}

TEST_BOTH(error_state, an_unacknowledged_response_fails_the_qp)
{
	set("timeout", "100ms");
	start();
	exchange(DATA(MROCE_READ, .total = 8));
	advance(200 * MROCE_MS);
	EXPECT_EQ(rig.events[MROCE_QP_FAILED].status, MROCE_PEER_SILENT);
}

TEST_BOTH(error_state, qp_timeout_and_retry_count_multiply)
{
	set("qp_timeout", "20");
	set("retry_count", "2");
	start();
	EXPECT_WITHIN(await_done(POST(MROCE_OP_SEND, .length = 8)), 3 * (4096LL << 20),
		      3 * (4096LL << 20) * 11 / 10);
	EXPECT_DONE(&rig.work[0], MROCE_PEER_UNANSWERED);
}

/* §10.4 bounds the time without progress, whatever else the peer sends. */
TEST_BOTH(error_state, a_peer_that_talks_but_never_acknowledges_is_given_up)
{
	set("timeout", "100ms");
	start();
	POST(MROCE_OP_SEND, .length = 8);
	for (uint16_t n = 0; n < 20; n++) {
		inject(small_write(n));
		advance(10 * MROCE_MS);
	}
	EXPECT(rig.work[0].order && rig.work[0].wr.status != MROCE_OK);
}

TEST_BOTH(error_state, a_slow_request_fails_at_wqe_timeout)
{
	struct work *read;

	set("wqe_timeout", "50ms");
	start();
	read = POST(MROCE_OP_READ, .length = 8);
	collect();
	ACK_ALL(.delivered = 1);
	EXPECT_WITHIN(await_done(read), 50 * MROCE_MS, 65 * MROCE_MS);
	EXPECT_DONE(read, MROCE_WQE_TIMEOUT);
}

TEST_BOTH(error_state, a_response_to_an_abandoned_read_is_acknowledged_and_discarded)
{
	struct work *read;

	set("wqe_timeout", "50ms");
	start();
	read = POST(MROCE_OP_READ, .length = 8);
	collect();
	ACK_ALL(.delivered = 1);
	await_done(read);
	memset(read->buffer, 0x5a, 8);
	EXPECT_EQ(ANSWER(DATA(MROCE_READ_RESPONSE, .length = 8))->cumulative_fsn, 0);
	EXPECT(!memcmp(read->buffer, "ZZZZZZZZ", 8));
}

TEST_BOTH(error_state, a_read_response_of_the_wrong_length_fails_the_read)
{
	struct work *read;

	start();
	read = POST(MROCE_OP_READ, .length = 8);
	collect();
	EXPECT_NAK(DATA(MROCE_READ_RESPONSE, .length = 12), MROCE_NAK_INVALID);
	EXPECT_DONE(read, MROCE_BAD_REQUEST);
}

TEST_BOTH(error_state, closing_completes_everything)
{
	start();
	POST_RECV(.length = 2 * MTU);
	POST(MROCE_OP_READ, .length = 8);
	exchange(DATA(MROCE_SEND, .length = MTU));
	mroce_qp_close(rig.qp);
	rig.qp = NULL;
	EXPECT_DONE(&rig.work[0], MROCE_CANCELED);
	EXPECT_DONE(&rig.work[1], MROCE_CANCELED);
	EXPECT_EQ(advance(MROCE_S), 0);
}
