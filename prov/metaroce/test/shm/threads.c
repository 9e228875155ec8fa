/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Each end on its own thread. They use one mapping, as ThreadSanitizer knows memory only by its
 * address and would else see no two accesses meet.
 */
#include <poll.h>
#include <pthread.h>
#include <sched.h>

#include "test/shm/ends.h"

#define OPERATIONS 4000
#define WINDOW 16
/* A bell that has not rung by then is lost. */
#define PATIENCE_MS 60000

static bool sleeps;
static _Atomic int finished;

TestSuite(threads, .fini = ends_close);

static void share_one_mapping(void)
{
	far.shm->own = near.shm->peer;
	far.shm->peer = near.shm->own;
	far.shm->reader.ring.bytes = near.shm->writer.ring.bytes;
	far.shm->writer.ring.bytes = near.shm->reader.ring.bytes;
}

/* Reads stay clear of what Writes and atomics change. */
static void access_memory(struct end *end, size_t length)
{
	struct request *request =
		prepare(end, length ? MROCE_OP_READ : MROCE_OP_FETCH_ADD, OTHER_LANE, length);

	request->wr.address += length ? 2 << 20 : 1 << 20;
	request->wr.swap_add = 1;
	post(request);
}

static void begin_operation(struct end *end, uint64_t bits)
{
	size_t length = 1 + (bits >> 16) % (16U << (bits >> 8) % 12);

	if (bits % 8 == 0)
		access_memory(end, 0);
	else if (bits % 8 == 1)
		access_memory(end, length);
	else if (bits % 8 == 2)
		post_immediate(end, GATED_LANE, length);
	else if (bits % 8 > 3 && mroce_shm_has_room(end->shm, FRAME_LANE, length))
		put_frame(end, FRAME_LANE, length);
	else
		post_frame(end, FRAME_LANE, length);
}

/* A socket orders memory as well, so an end that spins leaves it alone while it can. */
static void wait_for_news(struct end *end)
{
	if (!sleeps && !mroce_list_empty(&end->hub.polled)) {
		sched_yield();
		return;
	}
	if (!end->hub.not_ready && mroce_shm_hub_arm(&end->hub, false))
		EXPECT_EQ(
			poll(&(struct pollfd){.fd = end->hub.fd, .events = POLLIN}, 1, PATIENCE_MS),
			1);
	mroce_shm_hub_disarm(&end->hub);
	mroce_shm_hub_listen(&end->hub);
}

static void advance(struct end *end, uint64_t *random)
{
	end->not_ready = mroce_random(random) % 4 == 0;
	if (!mroce_shm_hub_poll(&end->hub))
		wait_for_news(end);
}

static void expect_success(struct request *request)
{
	EXPECT_EQ(request->wr.status, MROCE_OK);
}

/* The end that finishes first serves the other, until that one leaves. */
static void *run(void *context)
{
	struct end *end = context;
	uint64_t random = end == &near;

	end->completed = expect_success;
	for (int i = 0; i < OPERATIONS; i++) {
		while (end->pending == WINDOW || end->requests[end->posted % REQUESTS].pending)
			advance(end, &random);
		begin_operation(end, mroce_random(&random));
	}
	while (end->pending)
		advance(end, &random);
	if (finished++) {
		mroce_shm_drain(end->shm);
		mroce_shm_leave(end->shm, false);
		return NULL;
	}
	/* An end that spins would else hear of that only once it has gone idle. */
	while (!end->ended) {
		advance(end, &random);
		if (atomic_load_explicit(&finished, memory_order_relaxed) == 2)
			mroce_shm_hub_listen(&end->hub);
	}
	return NULL;
}

static void exchange(uint32_t ring_size)
{
	pthread_t thread;

	ends_open(ring_size);
	share_one_mapping();
	ends_start_at(-4 * MROCE_SHM_RING_MAX);
	end_forbid_pulls(&far);
	memcpy(near.memory + (2 << 20), pattern(0), 1 << 16);
	memcpy(far.memory + (2 << 20), pattern(0), 1 << 16);
	EXPECT_EQ(pthread_create(&thread, NULL, run, &far), 0);
	run(&near);
	pthread_join(thread, NULL);
	EXPECT(!memcmp(near.taken, far.numbered, sizeof(near.taken)));
	EXPECT(!memcmp(far.taken, near.numbered, sizeof(far.taken)));
	EXPECT_EQ(near.ended + far.ended, MROCE_PEER_CLOSED);
}

Test(threads, that_spin_see_whole_records_and_answers)
{
	exchange(MROCE_SHM_RING_MAX);
}

Test(threads, that_sleep_lose_no_bell)
{
	sleeps = true;
	exchange(MROCE_SHM_RING_MIN);
}
