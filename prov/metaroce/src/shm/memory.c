/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "shm/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

int mroce_shm_make_memory(uint32_t ring_size)
{
	size_t size = mroce_shm_memory_size(ring_size);
	struct rlimit limit;
	int error;
	int fd;

	/* Passing this limit would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < size)
		return -EFBIG;
	fd = memfd_create("metaroce", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return -errno;
	/* The pages are taken now, when a lack of them is an error and not a signal. */
	if (!fallocate(fd, 0, 0, (off_t)size) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return fd;
	error = -errno;
	close(fd);
	return error;
}

static bool is_sound(int fd, size_t size)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;

	return seals >= 0 && seals & F_SEAL_SHRINK && !fstat(fd, &status) &&
	       status.st_size == (off_t)size;
}

int mroce_shm_map(struct mroce_shm *shm, int fd, bool maker)
{
	uint32_t ring_size = shm->info.ring_size;
	size_t size = mroce_shm_memory_size(ring_size);
	struct mroce_shm_side *sides;
	uint8_t *rings;

	if (!is_sound(fd, size))
		return -EPROTO;
	sides = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (sides == MAP_FAILED)
		return -errno;
	shm->memory = sides;
	rings = (uint8_t *)sides + MROCE_SHM_SIDES_SIZE;
	shm->own = &sides[!maker];
	shm->peer = &sides[maker];
	shm->writer.ring = (struct mroce_ring){rings + (maker ? 0 : ring_size), .size = ring_size};
	shm->reader.ring = (struct mroce_ring){rings + (maker ? ring_size : 0), .size = ring_size};
	atomic_store(&shm->own->token_address, (uintptr_t)&shm->token);
	/* A child may change its user, and has no use for the memory. */
	return madvise(sides, size, MADV_DONTFORK) ? -errno : 0;
}

void mroce_shm_loop_back(struct mroce_shm *shm)
{
	shm->peer = shm->own;
	shm->reader.ring = shm->writer.ring;
}

void mroce_shm_unmap(struct mroce_shm *shm)
{
	if (shm->memory)
		munmap(shm->memory, mroce_shm_memory_size(shm->info.ring_size));
	shm->memory = NULL;
}
