/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Every operation, at the lengths and positions where the cutting into records changes. */
#include <errno.h>

#include "test/shm/ends.h"

TestSuite(transfers, .fini = ends_close);

static void frame_of(size_t length)
{
	expect_status(post_frame(&near, FRAME_LANE, length), MROCE_OK);
	EXPECT_EQ(far.taken[FRAME_LANE], near.numbered[FRAME_LANE]);
}

static void accesses_of(size_t length)
{
	uint32_t writes = far.accesses[MROCE_OP_WRITE];
	uint32_t reads = far.accesses[MROCE_OP_READ];
	uint8_t beyond = far.memory[length];

	expect_status(post_immediate(&near, GATED_LANE, length), MROCE_OK);
	EXPECT_EQ(far.taken[GATED_LANE], near.numbered[GATED_LANE]);
	EXPECT_EQ(far.immediate_length, length);
	post(prepare(&near, MROCE_OP_WRITE, GATED_LANE, length));
	expect_status(post(prepare(&near, MROCE_OP_READ, GATED_LANE, length)), MROCE_OK);
	EXPECT_EQ(far.memory[length], beyond);
	EXPECT_EQ(far.accesses[MROCE_OP_WRITE], writes + 2);
	EXPECT_EQ(far.accesses[MROCE_OP_READ], reads + 1);
}

/* The sizes of a line, of pieces, of what is streamed or pulled, of the rings, and of pulls. */
static void try_lengths(uint32_t ring_size, bool pulls)
{
	static const size_t edges[] = {2,	 24,	   64,	      4 << 10, 8 << 10,
				       16 << 10, 64 << 10, 256 << 10, 1 << 20, 3 << 20};
	uint64_t total = 0;

	ends_open(ring_size);
	if (!pulls)
		end_forbid_pulls(&far);
	frame_of(0);
	for (size_t i = 0; i < 3 * MROCE_COUNT(edges); i++) {
		size_t length = edges[i / 3] + i % 3 - 1;

		frame_of(length);
		accesses_of(length);
		total += length;
	}
	EXPECT(near.counters.local_tx_bytes == 3 * total &&
	       far.counters.local_rx_bytes == 3 * total);
	EXPECT(near.counters.local_rx_bytes == total && far.counters.local_tx_bytes == total);
	EXPECT_EQ(far.counters.local_pulled_bytes > 2 * total, pulls);
	EXPECT_EQ(near.shm->info.copies, !pulls);
}

Test(transfers, of_each_length_through_the_smallest_ring)
{
	try_lengths(MROCE_SHM_RING_MIN, false);
}

Test(transfers, of_each_length_through_the_largest_ring)
{
	try_lengths(MROCE_SHM_RING_MAX, false);
}

Test(transfers, of_each_length_with_pulls_beside_the_smallest_ring)
{
	need_pulls();
	try_lengths(MROCE_SHM_RING_MIN, true);
}

Test(transfers, of_each_length_with_pulls_beside_the_largest_ring)
{
	need_pulls();
	try_lengths(MROCE_SHM_RING_MAX, true);
}

Test(transfers, a_target_that_is_too_short_gets_the_first_bytes)
{
	static const size_t capacities[] = {0, 1, 5000, MROCE_SHM_PULL_MAX + 1};

	ends_open(MROCE_SHM_RING_MIN);
	for (size_t i = 0; i < MROCE_COUNT(capacities); i++) {
		far.capacity = capacities[i];
		frame_of(8000);
		frame_of(LONGEST);
	}
}

static uint64_t atomic(enum mroce_op op, uint64_t swap_add, uint64_t compare)
{
	struct request *request = prepare(&near, op, OTHER_LANE, 0);

	request->wr.address += sizeof(uint64_t);
	request->wr.swap_add = swap_add;
	request->wr.compare = compare;
	expect_status(post(request), MROCE_OK);
	return request->wr.original;
}

Test(transfers, atomics_give_the_value_that_they_found)
{
	ends_open(MROCE_SHM_RING_MIN);
	EXPECT_EQ(atomic(MROCE_OP_FETCH_ADD, 1ULL << 40, 0), 0);
	EXPECT_EQ(atomic(MROCE_OP_CMP_SWAP, 5, 1), 1ULL << 40);
	EXPECT_EQ(atomic(MROCE_OP_CMP_SWAP, 9, 1ULL << 40), 1ULL << 40);
	EXPECT_EQ(atomic(MROCE_OP_FETCH_ADD, 1, 0), 9);
	EXPECT_HEX(far.memory, 8, "0000000000000000");
	EXPECT(far.accesses[MROCE_OP_FETCH_ADD] == 2 && far.accesses[MROCE_OP_CMP_SWAP] == 2);
}

Test(transfers, a_read_of_no_bytes_takes_any_key)
{
	struct request *request;

	ends_open(MROCE_SHM_RING_MIN);
	request = prepare(&near, MROCE_OP_READ, GATED_LANE, 0);
	request->wr.rkey++;
	expect_status(post(request), MROCE_OK);
}

/* Bytes of earlier records lie where later labels will, and none may be taken for one. */
Test(transfers, records_start_on_every_line_before_the_ring_and_the_positions_wrap)
{
	for (uint32_t back = MROCE_SHM_LINE; back <= 5 << 10; back += MROCE_SHM_LINE) {
		ends_open(MROCE_SHM_RING_MIN);
		ends_start_at(-back);
		post_frame(&near, FRAME_LANE, 4096);
		post_frame(&far, FRAME_LANE, 100);
		accesses_of(8000);
		for (size_t length = 0; length < 300; length += 37)
			frame_of(length);
		EXPECT(near.shm->writer.ring.head < 1 << 20 && near.taken[FRAME_LANE] == 1);
		ends_close();
	}
}

Test(transfers, puts_and_posts_keep_their_order_over_many_laps)
{
	uint64_t random = 1;
	size_t puts = 0;

	ends_open(MROCE_SHM_RING_MIN);
	ends_start_at(-20 * MROCE_SHM_RING_MIN);
	for (int i = 0; i < 5000; i++) {
		size_t length = mroce_random(&random) % (16U << i % 11);
		bool put = i % 5 && mroce_shm_has_room(near.shm, FRAME_LANE, length);

		puts += put;
		if (put)
			put_frame(&near, FRAME_LANE, length);
		else
			post_frame(&near, FRAME_LANE, length);
		end_step(mroce_random(&random) & 1 ? &near : &far);
		if (near.pending > 20)
			ends_settle();
	}
	ends_settle();
	EXPECT(far.taken[FRAME_LANE] == 5000 && puts > 500);
}

Test(transfers, puts_stop_at_a_full_ring_and_resume_with_no_request_posted)
{
	ends_open(MROCE_SHM_RING_MIN);
	EXPECT(!mroce_shm_unconfirmed(near.shm));
	for (size_t length = 0; length <= 8192; length += 512) {
		do
			put_frame(&near, FRAME_LANE, length);
		while (mroce_shm_has_room(near.shm, FRAME_LANE, length));
		EXPECT(mroce_shm_unconfirmed(near.shm) && !near.busy);
		frame_of(0);
		EXPECT(!mroce_shm_unconfirmed(near.shm));
	}
	while (mroce_shm_has_room(near.shm, FRAME_LANE, 100))
		put_frame(&near, FRAME_LANE, 100);
	ends_settle();
	EXPECT(mroce_shm_has_room(near.shm, FRAME_LANE, 100));
}

Test(transfers, more_requests_than_can_be_awaited_complete_in_order)
{
	ends_open(MROCE_SHM_RING_MAX);
	for (int i = 0; i < REQUESTS; i++) {
		struct request *request = prepare(&near, MROCE_OP_FETCH_ADD, OTHER_LANE, 0);

		request->wr.swap_add = 1;
		post(request);
	}
	EXPECT(near.busy && mroce_shm_busy(near.shm));
	ends_settle();
	EXPECT(!near.busy && !mroce_shm_busy(near.shm));
	for (int i = 0; i < REQUESTS; i++)
		EXPECT_EQ(near.requests[i].wr.original, i);
}

static void read_again(struct request *request)
{
	EXPECT_EQ(request->wr.status, MROCE_OK);
	if (near.posted < 200)
		post(prepare(&near, MROCE_OP_READ, GATED_LANE, 3000));
}

Test(transfers, a_request_posted_by_a_completion_overwrites_no_answer)
{
	ends_open(MROCE_SHM_RING_MIN);
	memcpy(far.memory, pattern(0), 3000);
	near.completed = read_again;
	for (int i = 0; i < 8; i++)
		post(prepare(&near, MROCE_OP_READ, GATED_LANE, 3000));
	ends_settle();
	EXPECT_EQ(far.accesses[MROCE_OP_READ], 200);
}

Test(transfers, a_long_one_holds_up_no_other_lane)
{
	struct request *long_one;
	struct request *short_one;

	ends_open(MROCE_SHM_RING_MIN);
	memcpy(far.memory, pattern(0), LONGEST);
	long_one = post(prepare(&near, MROCE_OP_READ, FRAME_LANE, LONGEST));
	short_one = post_frame(&near, OTHER_LANE, 4000);
	for (int i = 0; i < 5; i++) {
		end_step(&far);
		end_step(&near);
	}
	EXPECT(!short_one->pending && long_one->pending);
	expect_status(long_one, MROCE_OK);
}

Test(transfers, only_a_request_that_has_not_begun_can_be_withdrawn)
{
	struct request *begun;
	struct request *waiting[2];

	ends_open(MROCE_SHM_RING_MIN);
	for (int i = 0; i < MROCE_SHM_AWAITED_MAX; i++)
		begun = post_frame(&near, FRAME_LANE, 1);
	for (int i = 0; i < 2; i++)
		waiting[i] = post(prepare(&near, MROCE_OP_WRITE, FRAME_LANE, 8));
	post_frame(&near, FRAME_LANE, 1);
	EXPECT_EQ(mroce_shm_withdraw(near.shm, &begun->wr), -EBUSY);
	for (int i = 2; i--; near.pending--) {
		EXPECT_EQ(mroce_shm_withdraw(near.shm, &waiting[i]->wr), 0);
		waiting[i]->pending = false;
	}
	expect_status(begun, MROCE_OK);
	EXPECT_EQ(far.taken[FRAME_LANE], MROCE_SHM_AWAITED_MAX + 1);
	EXPECT(!far.accesses[MROCE_OP_WRITE] && !near.busy);
}
