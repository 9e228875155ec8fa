/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How two ends come to share memory, and what either refuses. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm/memory.h"
#include "test/shm/ends.h"

static void start(void)
{
	end_open(&near);
	end_open(&far);
}

TestSuite(meeting, .init = start, .fini = ends_close);

static int map_memory(size_t size, int seals)
{
	int fd = memfd_create("test", MFD_ALLOW_SEALING);
	int error;

	EXPECT(!ftruncate(fd, (off_t)size) && !fcntl(fd, F_ADD_SEALS, seals));
	error = mroce_shm_map(far.shm, fd, false);
	close(fd);
	return error;
}

Test(meeting, memory_that_could_raise_sigbus_is_refused)
{
	size_t size = mroce_shm_memory_size(far.shm->info.ring_size);

	EXPECT_EQ(map_memory(size, 0), -EPROTO);
	EXPECT_EQ(map_memory(size, F_SEAL_GROW | F_SEAL_SEAL), -EPROTO);
	EXPECT_EQ(map_memory(size - 4096, F_SEAL_SHRINK), -EPROTO);
	EXPECT_EQ(map_memory(size + 4096, F_SEAL_SHRINK), -EPROTO);
	EXPECT_EQ(mroce_shm_map(far.shm, far.hub.fd, false), -EPROTO);
	EXPECT_EQ(map_memory(size, F_SEAL_SHRINK), 0);
}

Test(meeting, a_ring_larger_than_was_invited_is_refused)
{
	far.shm->info.ring_size = MROCE_SHM_RING_MIN;
	EXPECT_EQ(mroce_shm_visit(near.shm, &far.invitation), 0);
	EXPECT_EQ(mroce_shm_admit(far.shm), -EPROTO);
}

Test(meeting, any_size_in_an_invitation_gives_a_lawful_ring)
{
	static const uint32_t sizes[][2] = {
		{0, MROCE_SHM_RING_MIN}, {100000, 64 << 10}, {UINT32_MAX, MROCE_SHM_RING_MAX}};

	for (size_t i = 0; i < MROCE_COUNT(sizes); i++) {
		struct mroce_shm_info info;

		ends_close();
		ends_open(sizes[i][0]);
		EXPECT_EQ(mroce_shm_hub_list(&far.hub, 0, &info, 1), 1);
		EXPECT_EQ(info.ring_size, sizes[i][1]);
	}
}

Test(meeting, nobody_is_admitted_before_a_visit_or_visited_after_leaving)
{
	struct mroce_shm_info info;

	EXPECT_EQ(mroce_shm_admit(far.shm), -EAGAIN);
	EXPECT_EQ(mroce_shm_hub_list(&far.hub, 0, &info, 1), 0);
	mroce_shm_leave(far.shm, false);
	EXPECT_EQ(mroce_shm_visit(near.shm, &far.invitation), -ECONNREFUSED);
}

Test(meeting, a_peer_that_left_before_the_start_is_heard_after_it)
{
	EXPECT_EQ(mroce_shm_visit(near.shm, &far.invitation), 0);
	EXPECT_EQ(mroce_shm_admit(far.shm), 0);
	mroce_shm_start(far.shm);
	put_frame(&far, FRAME_LANE, 8);
	mroce_shm_leave(far.shm, false);
	ends_settle();
	EXPECT(!near.ended && !near.taken[FRAME_LANE]);
	mroce_shm_start(near.shm);
	ends_settle();
	EXPECT(near.ended == MROCE_PEER_CLOSED && near.taken[FRAME_LANE] == 1);
}

Test(meeting, an_end_can_be_its_own_peer)
{
	EXPECT_EQ(mroce_shm_visit(near.shm, &near.invitation), 0);
	EXPECT_EQ(mroce_shm_admit(near.shm), 0);
	mroce_shm_start(near.shm);
	EXPECT(mroce_shm_hub_arm(&near.hub, false));
	post_frame(&near, FRAME_LANE, LONGEST);
	EXPECT(mroce_shm_hub_listen(&near.hub));
	expect_status(post_immediate(&near, GATED_LANE, 8000), MROCE_OK);
	EXPECT(near.taken[FRAME_LANE] == 1 && near.taken[GATED_LANE] == 1);
}

Test(meeting, another_user_is_neither_visited_nor_admitted)
{
	int error;

	/* The bare system call changes this thread alone. */
	if (geteuid() || syscall(SYS_setresuid, -1, 1, -1))
		cr_skip_test("needs root");
	error = mroce_shm_visit(near.shm, &far.invitation);
	EXPECT_EQ(syscall(SYS_setresuid, -1, 0, -1), 0);
	EXPECT_EQ(error, -EACCES);
	EXPECT_EQ(mroce_shm_admit(far.shm), -EACCES);
	EXPECT(!near.shm->memory && !far.shm->memory);
}

Test(meeting, a_limit_on_the_size_of_files_is_an_error_and_no_signal)
{
	struct rlimit limit;
	int error;

	EXPECT_EQ(getrlimit(RLIMIT_FSIZE, &limit), 0);
	EXPECT_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, limit.rlim_max}), 0);
	error = mroce_shm_visit(near.shm, &far.invitation);
	EXPECT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
	EXPECT_EQ(error, -EFBIG);
}
