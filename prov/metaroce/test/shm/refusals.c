/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Requests that are denied, and lanes that go back. */
#include "test/shm/ends.h"

static void start(void)
{
	ends_open(MROCE_SHM_RING_MIN);
}

TestSuite(refusals, .init = start, .fini = ends_close);

static bool is_untouched(const struct end *end)
{
	return !end->memory[0] && !memcmp(end->memory, end->memory + 1, LONGEST - 1);
}

/* It fails alone: the frame behind it on its lane arrives. */
static void expect_denial(struct request *request)
{
	post(request);
	expect_status(post_frame(&near, request->wr.tag, 0), MROCE_OK);
	expect_status(request, MROCE_REMOTE_ACCESS);
	EXPECT_EQ(far.accesses[request->wr.op], 0);
}

static void deny_in_each_way(enum mroce_op op, size_t length, uint32_t right)
{
	struct request *request = prepare(&near, op, GATED_LANE, length);

	request->wr.rkey++;
	request->wr.swap_add = 1;
	expect_denial(request);
	request = prepare(&near, op, GATED_LANE, length);
	request->wr.address += (LONGEST - length) / 8 * 8 + 8;
	expect_denial(request);
	far.region.access = ~right;
	expect_denial(prepare(&near, op, GATED_LANE, length));
	EXPECT(is_untouched(&far));
}

Test(refusals, a_wrong_key_range_or_access_changes_nothing)
{
	static const size_t lengths[] = {8, 8000, 2 * MROCE_SHM_PULL_MAX};

	for (size_t i = 0; i < MROCE_COUNT(lengths); i++) {
		deny_in_each_way(MROCE_OP_WRITE, lengths[i], MROCE_ACCESS_WRITE);
		deny_in_each_way(MROCE_OP_READ, lengths[i], MROCE_ACCESS_READ);
	}
	deny_in_each_way(MROCE_OP_FETCH_ADD, 0, MROCE_ACCESS_ATOMIC);
	deny_in_each_way(MROCE_OP_CMP_SWAP, 0, MROCE_ACCESS_ATOMIC);
}

Test(refusals, a_request_fails_if_its_region_was_away_for_any_piece)
{
	for (enum mroce_op op = MROCE_OP_WRITE; op <= MROCE_OP_READ; op++) {
		struct request *request;

		near.shm->info.copies = true;
		request = post(prepare(&near, op, GATED_LANE, 100000));
		end_step(&far);
		end_step(&near);
		far.region.access = 0;
		end_step(&far);
		far.region.access = UINT32_MAX;
		expect_status(request, MROCE_REMOTE_ACCESS);
		EXPECT_EQ(far.accesses[op], 0);
		expect_status(post(prepare(&near, op, GATED_LANE, 100000)), MROCE_OK);
	}
}

static struct request *add_one(unsigned int lane)
{
	struct request *request = prepare(&near, MROCE_OP_FETCH_ADD, lane, 0);

	request->wr.address += LONGEST / 8 * 8 - 8;
	request->wr.swap_add = 1;
	return post(request);
}

Test(refusals, the_gated_lane_alone_waits_for_the_owner_and_nothing_is_done_twice)
{
	static const size_t lengths[] = {8, 8000, 100000, 2 * MROCE_SHM_PULL_MAX};

	for (uint32_t i = 0; i < MROCE_COUNT(lengths); i++) {
		struct request *before = add_one(GATED_LANE);
		struct request *gated = post_immediate(&near, GATED_LANE, lengths[i]);
		struct request *behind = add_one(GATED_LANE);
		struct request *frame = post_frame(&near, GATED_LANE, 0);

		far.not_ready = true;
		expect_status(post_frame(&near, OTHER_LANE, 8), MROCE_OK);
		EXPECT(!before->pending && gated->pending && behind->pending && far.hub.not_ready);
		EXPECT_EQ(far.taken[GATED_LANE], 2 * i);
		far.not_ready = false;
		expect_status(frame, MROCE_OK);
		EXPECT(before->wr.original == 2 * i && behind->wr.original == 2 * i + 1);
		EXPECT(far.accesses[MROCE_OP_WRITE] == i + 1 && !far.hub.not_ready);
	}
}

Test(refusals, frames_keep_their_order_while_the_owner_wavers)
{
	uint64_t random = 1;

	for (int i = 0; i < 20000; i++) {
		uint64_t bits = mroce_random(&random);

		if (near.pending < 100 && bits & 3)
			post_frame(&near, GATED_LANE, 0);
		far.not_ready = bits & 4;
		end_step(bits & 8 ? &near : &far);
	}
	far.not_ready = false;
	ends_settle();
	EXPECT(far.taken[GATED_LANE] == near.posted && near.posted > 1000 && !near.pending);
}

Test(refusals, lanes_whose_pulls_fail_go_back_and_copy_from_then_on)
{
	struct request *last;

	end_forbid_pulls(&far);
	post_frame(&near, FRAME_LANE, 100000);
	post_frame(&near, FRAME_LANE, 8);
	post_immediate(&near, GATED_LANE, 100000);
	last = add_one(GATED_LANE);
	/* A frame that was put could not be written again. */
	EXPECT(!mroce_shm_has_room(near.shm, FRAME_LANE, 8));
	expect_status(last, MROCE_OK);
	EXPECT(far.taken[FRAME_LANE] == 2 && far.taken[GATED_LANE] == 1 && !last->wr.original);
	EXPECT(near.shm->info.copies && !far.counters.local_pulled_bytes);
	put_frame(&near, FRAME_LANE, 8);
	ends_settle();
	EXPECT_EQ(far.taken[FRAME_LANE], 3);
}

Test(refusals, a_message_goes_on_by_the_ring_from_the_pull_that_failed)
{
	struct request *request;

	need_pulls();
	request = post_frame(&near, FRAME_LANE, LONGEST);
	end_step(&far);
	end_forbid_pulls(&far);
	expect_status(request, MROCE_OK);
	EXPECT_EQ(far.counters.local_pulled_bytes, MROCE_SHM_PULL_MAX);
	EXPECT(far.counters.local_rx_bytes == LONGEST && far.taken[FRAME_LANE] == 1);
}

/* So it is once the peer has run another program, or its ID has gone to another process. */
Test(refusals, a_pull_from_a_process_without_the_token_counts_as_failed)
{
	need_pulls();
	near.shm->token++;
	expect_status(post_frame(&near, FRAME_LANE, 100000), MROCE_OK);
	EXPECT(near.shm->info.copies && !far.counters.local_pulled_bytes);
}
