/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/wait.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "ofi/core/fabric.h"
#include "ofi/core/fid.h"
#include "util/clock.h"

/* A reply on a short link comes sooner than two threads can wake. */
#define SPIN_TIME (50 * MROCE_US)

struct mroce_waitset {
	struct fid_wait fid;
	struct mroce_fabric *fabric;
	/* Members signal it without the lock, so its armed is unused. */
	struct mroce_wait wait;
	/* Taken before any member's. */
	pthread_mutex_t lock;
	struct mroce_list members;
};

static struct mroce_waitset *waitset_of(struct fid *fid)
{
	return MROCE_CONTAINER(fid, struct mroce_waitset, fid.fid);
}

static int join(struct mroce_wait *wait, struct fid_wait *set)
{
	if (!set || set->fid.fclass != FI_CLASS_WAIT)
		return -FI_EINVAL;
	wait->set = waitset_of(&set->fid);
	pthread_mutex_lock(&wait->set->lock);
	mroce_list_append(&wait->set->members, &wait->link);
	pthread_mutex_unlock(&wait->set->lock);
	return 0;
}

int mroce_wait_init(struct mroce_wait *wait, enum fi_wait_obj kind, struct fid_wait *set,
		    struct fid *owner, bool (*check)(struct fid *owner, bool arm))
{
	*wait = (struct mroce_wait){.kind = kind, .fd = -1, .owner = owner, .check = check};
	switch (kind) {
	case FI_WAIT_NONE:
	case FI_WAIT_UNSPEC:
	case FI_WAIT_YIELD:
		return 0;
	case FI_WAIT_FD:
	case FI_WAIT_POLLFD:
		wait->armed = true;
		wait->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		return wait->fd < 0 ? -errno : 0;
	case FI_WAIT_SET:
		wait->armed = true;
		return join(wait, set);
	default:
		return -FI_ENOSYS;
	}
}

void mroce_wait_destroy(struct mroce_wait *wait)
{
	if (wait->set) {
		pthread_mutex_lock(&wait->set->lock);
		mroce_list_remove(&wait->link);
		pthread_mutex_unlock(&wait->set->lock);
	}
	if (wait->fd >= 0)
		close(wait->fd);
}

static int get_pollfd(const struct mroce_wait *wait, struct fi_wait_pollfd *fds)
{
	bool fits = fds->nfds;

	fds->change_index = 1;
	fds->nfds = 1;
	if (!fits)
		return -FI_ETOOSMALL;
	fds->fd[0] = (struct pollfd){.fd = wait->fd, .events = POLLIN};
	return 0;
}

int mroce_wait_control(const struct mroce_wait *wait, int command, void *arg)
{
	if (command == FI_GETWAITOBJ) {
		*(enum fi_wait_obj *)arg = wait->kind;
		return 0;
	}
	if (command != FI_GETWAIT)
		return -FI_ENOSYS;
	if (wait->set)
		wait = &wait->set->wait;
	if (wait->fd < 0)
		return -FI_ENODATA;
	if (wait->kind == FI_WAIT_POLLFD)
		return get_pollfd(wait, arg);
	*(int *)arg = wait->fd;
	return 0;
}

static void drain(const struct mroce_wait *wait)
{
	eventfd_t count;

	if (wait->fd >= 0)
		eventfd_read(wait->fd, &count);
}

static void notify(struct mroce_wait *wait)
{
	wait->signals++;
	syscall(SYS_futex, &wait->signals, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
	if (wait->fd >= 0)
		eventfd_write(wait->fd, 1);
}

void mroce_wait_arm(struct mroce_wait *wait)
{
	if (!wait->armed)
		drain(wait);
	wait->armed = true;
}

void mroce_wait_wake(struct mroce_wait *wait)
{
	wait->armed = false;
	notify(wait);
	if (wait->set)
		notify(&wait->set->wait);
}

static void sleep_until(struct mroce_wait *wait, unsigned int signals, uint64_t deadline)
{
	struct timespec until = {.tv_sec = (time_t)(deadline / MROCE_S),
				 .tv_nsec = (long)(deadline % MROCE_S)};

	syscall(SYS_futex, &wait->signals, FUTEX_WAIT_BITSET_PRIVATE, signals,
		deadline == MROCE_NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
}

ssize_t mroce_wait_for(struct mroce_wait *wait, int timeout,
		       ssize_t (*attempt)(void *context, bool arm), void *context)
{
	uint64_t start = mroce_monotonic();
	uint64_t deadline = timeout < 0 ? MROCE_NEVER : start + (uint64_t)timeout * MROCE_MS;

	for (uint64_t now = start;; now = mroce_monotonic()) {
		bool arm = now - start >= SPIN_TIME && now < deadline;
		unsigned int signals = wait->signals;
		ssize_t ret = attempt(context, arm);

		if (ret != -FI_EAGAIN)
			return ret;
		if (now >= deadline)
			return -FI_ETIMEDOUT;
		if (arm)
			sleep_until(wait, signals, deadline);
	}
}

bool mroce_waitset_check(struct fid *fid)
{
	struct mroce_waitset *set = waitset_of(fid);
	bool ready = false;

	drain(&set->wait);
	pthread_mutex_lock(&set->lock);
	mroce_list_for_each (&set->members, member, struct mroce_wait, link)
		ready = ready || member->check(member->owner, true);
	pthread_mutex_unlock(&set->lock);
	return ready;
}

static ssize_t attempt_waitset(void *context, bool arm)
{
	(void)arm;
	return mroce_waitset_check(context) ? 0 : -FI_EAGAIN;
}

static int waitset_wait(struct fid_wait *fid, int timeout)
{
	return (int)mroce_wait_for(&waitset_of(&fid->fid)->wait, timeout, attempt_waitset,
				   &fid->fid);
}

static int waitset_control(struct fid *fid, int command, void *arg)
{
	return mroce_wait_control(&waitset_of(fid)->wait, command, arg);
}

static int waitset_close(struct fid *fid)
{
	struct mroce_waitset *set = waitset_of(fid);
	bool busy;

	pthread_mutex_lock(&set->lock);
	busy = !mroce_list_empty(&set->members);
	pthread_mutex_unlock(&set->lock);
	if (busy)
		return -FI_EBUSY;
	mroce_wait_destroy(&set->wait);
	pthread_mutex_destroy(&set->lock);
	set->fabric->refs--;
	free(set);
	return 0;
}

static struct fi_ops fid_ops = {
	.size = sizeof(fid_ops),
	.close = waitset_close,
	.bind = mroce_no_bind,
	.control = waitset_control,
	.ops_open = mroce_no_ops_open,
};

static struct fi_ops_wait waitset_ops = {.size = sizeof(waitset_ops), .wait = waitset_wait};

int mroce_waitset_open(struct fid_fabric *fabric, struct fi_wait_attr *attr, struct fid_wait **fid)
{
	struct mroce_waitset *set;
	int ret;

	if (!attr || attr->flags || attr->wait_obj == FI_WAIT_NONE || attr->wait_obj == FI_WAIT_SET)
		return -FI_EINVAL;
	set = calloc(1, sizeof(*set));
	if (!set)
		return -FI_ENOMEM;
	ret = mroce_wait_init(&set->wait, attr->wait_obj, NULL, &set->fid.fid, NULL);
	if (ret) {
		free(set);
		return ret;
	}
	set->fid.fid = (struct fid){FI_CLASS_WAIT, NULL, &fid_ops};
	set->fid.ops = &waitset_ops;
	set->fabric = mroce_fabric_of(fabric);
	set->fabric->refs++;
	pthread_mutex_init(&set->lock, NULL);
	mroce_list_init(&set->members);
	*fid = &set->fid;
	return 0;
}
