/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tags (§10.6), unordered completion (§3.3.2) and shared receive queues (§3.4.1). */
#include "test/engine/qp/peer.h"

RIG_SUITE(tags);
RIG_SUITE(unordered);
RIG_SUITE(shared);

TEST_BOTH(tags, all_256_have_their_own_sequences_and_queues)
{
	start();
	for (unsigned int tag = 2; tag < 256; tag++)
		EXPECT_EQ(mroce_qp_add_tag(rig.qp, tag, &(struct mroce_tag_attr){0}), 0);
	EXPECT_EQ(mroce_qp_add_tag(rig.qp, 256, &(struct mroce_tag_attr){0}), -EINVAL);
	for (uint16_t tag = 0; tag < 256; tag++) {
		struct work *recv = POST_RECV(.tag = tag, .length = 8);
		struct work *send = POST(MROCE_OP_SEND, .tag = tag, .length = 8);

		EXPECT_EQ(collect(), 1);
		EXPECT(OUT(0).data.tag == tag && !OUT(0).data.msn && !OUT(0).data.csn);
		ACK_ALL(.tag = tag, .delivered = 1);
		EXPECT_EQ(ANSWER(DATA(MROCE_SEND_LAST, .fsn = tag, .tag = tag))->tag, tag);
		EXPECT(send->order && recv->order && recv->wr.tag == tag);
	}
}

TEST_BOTH(tags, each_may_start_at_its_own_psn)
{
	struct work *recv;

	open_qp();
	EXPECT_EQ(mroce_qp_reset_send(rig.qp, 1, 0x11112222), 0);
	EXPECT_EQ(mroce_qp_reset_recv(rig.qp, 1, 0x33334444), 0);
	start();
	recv = POST_RECV(.tag = 1, .length = 8);
	POST(MROCE_OP_SEND, .tag = 1);
	collect();
	EXPECT(OUT(0).data.csn == 0x1111 && OUT(0).data.msn == 0x2222);
	exchange(DATA(MROCE_SEND_LAST, .tag = 1, .csn = 0x3333, .msn = 0x4444));
	EXPECT_DONE(recv, MROCE_OK);
	EXPECT_EQ(mroce_qp_send_psn(rig.qp, 0), 0);
}

TEST_BOTH(tags, a_gap_on_one_holds_no_other)
{
	start();
	POST_RECV(.length = 8);
	POST_RECV(.length = 8);
	POST_RECV(.tag = 1, .length = 8);
	exchange(small_send(1));
	exchange(DATA(MROCE_SEND_LAST, .fsn = 2, .tag = 1));
	EXPECT(rig.completions == 1 && rig.work[2].order);
}

/* Two Tags deliver a message on one flow; returns the mask of those whose CDMSN is reported. */
static unsigned int reported_tags(void)
{
	unsigned int reported = 0;

	start();
	inject(small_write(0));
	inject(DATA(MROCE_WRITE, .fsn = 1, .tag = 1, .length = 8));
	advance(RTT);
	for (size_t i = 0; i < rig.count; i++)
		reported |= (OUT(i).ack.cdmsn == 0) << OUT(i).ack.tag;
	return reported;
}

TEST_BOTH(tags, every_active_tag_gets_its_cdmsn)
{
	EXPECT_EQ(reported_tags(), 3);
}

TEST_BOTH(tags, our_own_peer_is_told_only_the_last_tags_cdmsn)
{
	rig.peer.features = MROCE_FEATURES_IMPLIED;
	EXPECT_EQ(reported_tags(), 2);
}

TEST_BOTH(tags, a_duplicate_is_answered_with_its_own_tag)
{
	start();
	exchange(DATA(MROCE_WRITE, .tag = 1, .length = 8));
	exchange(DATA(MROCE_WRITE, .fsn = 1, .length = 8));
	EXPECT_EQ(ANSWER(DATA(MROCE_WRITE, .tag = 1, .length = 8))->tag, 1);
}

TEST_BOTH(tags, a_tag_reaches_only_its_key_space)
{
	rig.tags[1].key_space = 1;
	start();
	EXPECT_NAK(DATA(MROCE_WRITE, .tag = 1, .length = 8), MROCE_NAK_ADDRESS);
	EXPECT_EQ(rig.memory[0], 0);
}

TEST_BOTH(tags, an_unknown_one_draws_a_brnr_until_it_is_added)
{
	start();
	EXPECT_EQ(ANSWER(DATA(MROCE_WRITE, .tag = 9, .length = 8))->status, OUR_BRNR);
	EXPECT_EQ(last_ack()->refused[0], 1);
	EXPECT_EQ(mroce_qp_add_tag(rig.qp, 9, &(struct mroce_tag_attr){0}), 0);
	EXPECT_EQ(ANSWER(DATA(MROCE_WRITE, .fsn = 1, .una = 1, .tag = 9, .length = 8))->status, 0);
	EXPECT_HOLDS(rig.memory, 8, 0);
}

TEST_BOTH(unordered, receives_complete_as_they_are_delivered)
{
	rig.tags[0].unordered_receive = true;
	start();
	POST_RECV(.length = 8);
	POST_RECV(.length = 8);
	EXPECT_EQ(ANSWER(small_send(1))->cdmsn, NOTHING);
	EXPECT_EQ(rig.work[1].order, 1);
	EXPECT_HOLDS(rig.work[1].buffer, 8, 1);
	EXPECT_EQ(ANSWER(small_send(0))->cdmsn, 1);
	EXPECT_EQ(rig.work[0].order, 2);
}

TEST_BOTH(unordered, sends_complete_as_they_are_acknowledged)
{
	rig.tags[0].unordered_send = true;
	start_one_flow();
	POST(MROCE_OP_SEND, .length = 8);
	POST(MROCE_OP_SEND, .length = 8);
	collect();
	exchange(ACK(.cumulative = NOTHING, .sacked = 2));
	EXPECT(rig.work[1].order && !rig.work[0].order);
}

TEST_BOTH(unordered, is_chosen_for_each_tag_and_queue)
{
	rig.tags[0].unordered_send = true;
	rig.tags[1].unordered_receive = true;
	start_one_flow();
	for (int i = 0; i < 2; i++) {
		POST_RECV(.length = 8);
		POST(MROCE_OP_SEND, .tag = 1);
	}
	collect();
	exchange(small_send(1));
	exchange(ACK(.cumulative = NOTHING, .sacked = 2));
	EXPECT_EQ(rig.completions, 0);
}

TEST_BOTH(unordered, a_completion_fence_holds_only_its_send)
{
	rig.tags[0].unordered_send = true;
	start_one_flow();
	for (int i = 0; i < 3; i++)
		POST(MROCE_OP_SEND, .flags = i == 1 ? MROCE_WR_COMPLETION_FENCE : 0);
	EXPECT_EQ(collect(), 3);
	exchange(ACK(.cumulative = NOTHING, .sacked = 6));
	ACK_ALL(.delivered = 3);
	EXPECT(rig.work[2].order == 1 && rig.work[0].order == 2 && rig.work[1].order == 3);
}

TEST_BOTH(unordered, a_completion_fence_holds_only_its_receive)
{
	rig.tags[0].unordered_receive = true;
	start();
	for (int i = 0; i < 3; i++)
		POST_RECV(.length = 8, .flags = i == 1 ? MROCE_WR_COMPLETION_FENCE : 0);
	exchange(small_send(1));
	exchange(small_send(2));
	exchange(small_send(0));
	EXPECT(rig.work[2].order == 1 && rig.work[0].order == 2 && rig.work[1].order == 3);
}

/* Tags 2 and 3 share a queue of this many receives; 0 and 1 stay private. */
static void share(unsigned int receives)
{
	start();
	EXPECT_EQ(mroce_srq_open(&rig.srq), 0);
	for (unsigned int tag = 2; tag < 4; tag++)
		EXPECT_EQ(mroce_qp_add_tag(rig.qp, tag, &(struct mroce_tag_attr){.srq = rig.srq}),
			  0);
	while (receives--)
		mroce_srq_post(rig.srq,
			       &new_work(&(struct work_fields){.length = 2 * MTU}, true)->wr);
}

static const struct work *completed(unsigned int order)
{
	size_t i = 0;

	EXPECT(order <= rig.completions);
	while (rig.work[i].order != order)
		i++;
	return &rig.work[i];
}

static struct mroce_packet shared_send(uint16_t fsn, uint8_t tag, uint16_t n)
{
	return DATA(MROCE_SEND_LAST, .fsn = fsn, .tag = tag, .msn = n, .csn = n, .length = 8);
}

TEST_BOTH(shared, buffers_are_taken_on_arrival_and_complete_in_order)
{
	share(3);
	exchange(shared_send(0, 3, 0));
	exchange(shared_send(1, 2, 1));
	EXPECT_EQ(rig.completions, 1);
	exchange(shared_send(2, 2, 0));
	EXPECT(completed(1)->wr.tag == 3 && completed(2)->wr.tag == 2);
	/* Each arrival took the buffer that was posted last. */
	EXPECT(completed(1) == &rig.work[2] && completed(3) == &rig.work[1]);
	EXPECT_HOLDS(completed(2)->buffer, 8, 0);
	EXPECT_HOLDS(completed(3)->buffer, 8, 1);
}

TEST_BOTH(shared, a_private_tag_does_not_draw_from_it)
{
	share(1);
	EXPECT_EQ(ANSWER(small_send(0))->status, OUR_BRNR);
	exchange(shared_send(1, 2, 0));
	EXPECT_EQ(rig.completions, 1);
}

/* Two Tags each deliver their second message first; the queue must keep room for a first. */
TEST_BOTH(shared, out_of_order_messages_cannot_take_the_last_buffer)
{
	share(2);
	EXPECT_EQ(ANSWER(shared_send(0, 2, 2))->refused[0], 1);
	exchange(shared_send(1, 2, 1));
	EXPECT_EQ(ANSWER(shared_send(2, 3, 1))->refused[0], 5);
	exchange(shared_send(3, 2, 0));
	EXPECT_EQ(rig.completions, 2);
}

TEST_BOTH(shared, a_drawn_buffer_is_flushed_and_the_rest_stay)
{
	share(2);
	exchange(DATA(MROCE_SEND, .tag = 2, .length = MTU));
	mroce_qp_fail(rig.qp, MROCE_PEER_SILENT);
	collect();
	EXPECT_EQ(rig.completions, 1);
	EXPECT(completed(1)->wr.status != MROCE_OK && completed(1)->wr.qp == rig.qp);
}

TEST_BOTH(shared, an_rnr_cancel_promises_one_message)
{
	share(1);
	exchange(shared_send(0, 2, 0));
	EXPECT_EQ(ANSWER(shared_send(1, 2, 1))->status, OUR_BRNR);
	for (int i = 0; i < 3; i++)
		mroce_srq_post(rig.srq, &new_work(&(struct work_fields){.length = 8}, true)->wr);
	EXPECT_EQ(collect(), 1);
	EXPECT(OUT(0).opcode == MROCE_RNR_CANCEL && OUT(0).cancel.tag == 2);
	EXPECT_EQ(OUT(0).cancel.posted_csn, 1);
}

static void refill(void *context)
{
	mroce_srq_post(context, &new_work(&(struct work_fields){.length = 8}, true)->wr);
}

TEST_BOTH(shared, refill_runs_before_a_message_is_refused)
{
	share(0);
	mroce_srq_set_refill(rig.srq, refill, rig.srq);
	EXPECT_EQ(ANSWER(shared_send(0, 2, 0))->status, MROCE_ACK_IN_ORDER);
	EXPECT_EQ(rig.completions, 1);
}
