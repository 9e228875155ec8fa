/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An end that does not poll is woken for all that concerns it, its peer's end included. */
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test/shm/ends.h"

static void start(void)
{
	ends_open(MROCE_SHM_RING_MIN);
}

TestSuite(bells, .init = start, .fini = ends_close);

static bool rings(const struct end *end)
{
	return poll(&(struct pollfd){.fd = end->hub.fd, .events = POLLIN}, 1, 0) == 1;
}

static void fall_asleep(struct end *end)
{
	EXPECT(mroce_shm_hub_arm(&end->hub, false));
	EXPECT(!rings(end));
}

Test(bells, one_rings_for_a_run_of_records_and_none_for_an_end_that_polls)
{
	expect_status(post_frame(&near, FRAME_LANE, 8), MROCE_OK);
	EXPECT(!near.counters.local_bells && !far.counters.local_bells);
	fall_asleep(&far);
	for (int i = 0; i < 3; i++)
		put_frame(&near, FRAME_LANE, 8);
	EXPECT(rings(&far) && near.counters.local_bells == 1);
	end_step(&far);
	EXPECT(far.taken[FRAME_LANE] == 4 && !far.hub.armed);
	fall_asleep(&far);
	mroce_shm_hub_disarm(&far.hub);
	put_frame(&near, FRAME_LANE, 8);
	EXPECT(!rings(&far));
}

Test(bells, an_end_that_computes_is_woken_only_by_what_the_other_waits_for)
{
	expect_status(post_frame(&near, FRAME_LANE, 8), MROCE_OK);
	EXPECT(mroce_shm_hub_arm(&far.hub, true));
	put_frame(&near, FRAME_LANE, 8);
	EXPECT(!rings(&far));
	mroce_shm_hurry(near.shm);
	EXPECT(rings(&far));
	ends_settle();
	EXPECT(mroce_shm_hub_arm(&far.hub, true));
	post_frame(&near, FRAME_LANE, 8);
	EXPECT(rings(&far));
	ends_settle();
	EXPECT(mroce_shm_hub_arm(&far.hub, true));
	while (mroce_shm_has_room(near.shm, FRAME_LANE, 8))
		put_frame(&near, FRAME_LANE, 8);
	EXPECT(!rings(&far) && !post_frame(&near, FRAME_LANE, 4000)->wr.packets_sent);
	EXPECT(rings(&far));
}

Test(bells, arming_fails_while_a_record_an_answer_or_readiness_waits)
{
	post_frame(&near, GATED_LANE, 0);
	EXPECT(!mroce_shm_hub_arm(&far.hub, false));
	far.not_ready = true;
	end_step(&far);
	EXPECT(!mroce_shm_hub_arm(&near.hub, false));
	end_step(&near);
	fall_asleep(&near);
	mroce_shm_hub_disarm(&near.hub);
	far.not_ready = false;
	end_step(&far);
	EXPECT(!mroce_shm_hub_arm(&near.hub, false));
}

Test(bells, one_rings_for_readiness_and_for_an_answer)
{
	struct request *request = post_frame(&near, GATED_LANE, 0);

	far.not_ready = true;
	ends_settle();
	far.not_ready = false;
	for (int i = 0; i < 2; i++) {
		fall_asleep(&near);
		end_step(&far);
		EXPECT(rings(&near) && request->pending);
		end_step(&near);
	}
	EXPECT(!request->pending);
}

Test(bells, one_rings_for_room_in_the_ring)
{
	while (mroce_shm_has_room(near.shm, FRAME_LANE, 1000))
		put_frame(&near, FRAME_LANE, 1000);
	EXPECT(!post_frame(&near, FRAME_LANE, 4000)->wr.packets_sent);
	fall_asleep(&near);
	end_step(&far);
	EXPECT(rings(&near));
}

Test(bells, one_rings_for_room_though_the_reader_tries_to_sleep_after_each_poll)
{
	while (mroce_shm_has_room(near.shm, FRAME_LANE, 8))
		put_frame(&near, FRAME_LANE, 8);
	EXPECT(!post_frame(&near, FRAME_LANE, 4000)->wr.packets_sent);
	fall_asleep(&near);
	while (!mroce_shm_hub_arm(&far.hub, false))
		mroce_shm_hub_poll(&far.hub);
	EXPECT(rings(&near));
}

Test(bells, a_reader_that_sleeps_or_leaves_confirms_what_was_put)
{
	for (int leaves = 0; leaves < 2; leaves++) {
		put_frame(&near, FRAME_LANE, 8);
		end_step(&far);
		EXPECT(mroce_shm_unconfirmed(near.shm));
		if (leaves)
			mroce_shm_leave(far.shm, true);
		else
			fall_asleep(&far);
		mroce_shm_drain(near.shm);
		EXPECT(!mroce_shm_unconfirmed(near.shm));
	}
}

static void poll_in_vain(struct end *end)
{
	for (int i = 0; i < 100000; i++)
		EXPECT(!mroce_shm_hub_poll(&end->hub));
}

Test(bells, an_idle_connection_is_not_polled_until_one_rings)
{
	poll_in_vain(&far);
	put_frame(&near, FRAME_LANE, 8);
	EXPECT(!mroce_shm_hub_poll(&far.hub));
	EXPECT(mroce_shm_hub_listen(&far.hub) && mroce_shm_hub_poll(&far.hub));
	EXPECT_EQ(far.taken[FRAME_LANE], 1);
}

Test(bells, a_connection_whose_peer_waits_for_readiness_stays_polled)
{
	struct request *request = post_frame(&near, GATED_LANE, 0);

	far.not_ready = true;
	ends_settle();
	poll_in_vain(&near);
	poll_in_vain(&far);
	far.not_ready = false;
	expect_status(request, MROCE_OK);
}

Test(bells, what_a_peer_wrote_and_answered_before_it_left_is_taken)
{
	struct request *answered = post_frame(&far, FRAME_LANE, 8);
	struct request *unanswered;

	end_step(&near);
	unanswered = post_frame(&far, FRAME_LANE, 8);
	for (int i = 0; i < 100; i++)
		put_frame(&near, FRAME_LANE, 8);
	mroce_shm_leave(near.shm, false);
	EXPECT(rings(&far) && mroce_shm_hub_listen(&far.hub));
	EXPECT(far.ended == MROCE_PEER_CLOSED && far.taken[FRAME_LANE] == 100);
	EXPECT(!answered->pending && unanswered->pending && !rings(&far) && !near.ended);
	mroce_shm_close(far.shm);
	far.shm = NULL;
	expect_status(unanswered, MROCE_CANCELED);
}

Test(bells, nothing_is_pulled_from_a_peer_that_has_left)
{
	post_immediate(&near, GATED_LANE, 100000);
	mroce_shm_leave(near.shm, true);
	mroce_shm_hub_poll(&far.hub);
	ends_settle();
	EXPECT(far.ended == MROCE_PEER_RESTARTED && !far.taken[GATED_LANE]);
	EXPECT_HEX(far.memory, 4, "00000000");
}

Test(bells, a_record_that_a_dead_writer_left_half_written_is_not_seen)
{
	struct mroce_ring *ring = &near.shm->writer.ring;
	struct mroce_shm_record *record;

	/* An earlier lap leaves its bytes on every line. */
	for (int i = 0; i < 6; i++)
		expect_status(post_frame(&near, FRAME_LANE, 4000), MROCE_OK);
	put_frame(&near, FRAME_LANE, 8);
	record = mroce_ring_reserve(ring, 1000);
	record->length = 900;
	memset(record->body, 0xff, 500);
	shutdown(near.shm->fd, SHUT_WR);
	end_step(&far);
	EXPECT(far.ended == MROCE_PEER_EXITED && far.taken[FRAME_LANE] == 7);
}

Test(bells, a_child_that_closes_what_it_inherited_ends_nothing)
{
	struct request *request = post_frame(&near, FRAME_LANE, 8);
	pid_t child = fork();
	int status;

	if (!child) {
		mroce_shm_hub_disown(&near.hub);
		post_frame(&near, OTHER_LANE, 8);
		mroce_shm_drain(near.shm);
		mroce_shm_close(near.shm);
		_exit((int)near.pending);
	}
	EXPECT(waitpid(child, &status, 0) == child && !status);
	expect_status(request, MROCE_OK);
	EXPECT(!far.ended && !far.taken[OTHER_LANE]);
}

Test(bells, an_end_serves_from_the_first_record_of_a_request_to_the_last)
{
	struct request *request = post(prepare(&near, MROCE_OP_WRITE, GATED_LANE, LONGEST));

	expect_status(request, MROCE_OK);
	EXPECT(!mroce_shm_serving(far.shm));
	request = post(prepare(&near, MROCE_OP_READ, GATED_LANE, LONGEST));
	EXPECT(mroce_shm_serving(far.shm));
	while (end_step(&far))
		continue;
	EXPECT(request->pending && mroce_shm_serving(far.shm));
	expect_status(request, MROCE_OK);
	EXPECT(!mroce_shm_serving(far.shm));
}
