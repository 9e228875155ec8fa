/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/poll.h"

#include <stdlib.h>

#include "ofi/core/cntr.h"
#include "ofi/core/cq.h"
#include "ofi/core/fid.h"

struct member {
	struct mroce_list link;
	struct fid *fid;
	/* One of the two. */
	struct mroce_cq *cq;
	struct mroce_cntr *cntr;
};

struct pollset {
	struct fid_poll fid;
	struct mroce_domain *domain;
	/* Guards members, and is taken before the device's. count changes under both. */
	pthread_mutex_t lock;
	struct mroce_list members;
	unsigned int count;
};

static struct pollset *pollset_of(struct fid *fid)
{
	return MROCE_CONTAINER(fid, struct pollset, fid.fid);
}

static struct member *find_member(struct pollset *set, const struct fid *fid)
{
	mroce_list_for_each (&set->members, member, struct member, link)
		if (member->fid == fid)
			return member;
	return NULL;
}

static int pollset_poll(struct fid_poll *fid, void **contexts, int count)
{
	struct pollset *set = pollset_of(&fid->fid);
	int found = 0;

	pthread_mutex_lock(&set->lock);
	for (unsigned int i = 0; i < set->count && found < count; i++) {
		struct member *member = mroce_list_first(&set->members, struct member, link);

		/* Members take turns, so that a short array starves none. */
		mroce_list_remove(&member->link);
		mroce_list_append(&set->members, &member->link);
		if (member->cq ? mroce_cq_check(member->fid, false)
			       : mroce_cntr_check(member->fid, false))
			contexts[found++] = member->fid->context;
	}
	pthread_mutex_unlock(&set->lock);
	return found;
}

static int add_member(struct pollset *set, struct member *member)
{
	if (find_member(set, member->fid))
		return -FI_EALREADY;
	member->cq = mroce_cq_hold(member->fid, set->domain);
	member->cntr = mroce_cntr_hold(member->fid, set->domain);
	if (!member->cq && !member->cntr)
		return -FI_EINVAL;
	mroce_list_append(&set->members, &member->link);
	set->count++;
	return 0;
}

static int pollset_add(struct fid_poll *fid, struct fid *other, uint64_t flags)
{
	struct pollset *set = pollset_of(&fid->fid);
	struct member *member;
	int ret;

	if (flags)
		return -FI_EBADFLAGS;
	member = calloc(1, sizeof(*member));
	if (!member)
		return -FI_ENOMEM;
	member->fid = other;
	pthread_mutex_lock(&set->lock);
	mroce_device_lock(set->domain->device);
	ret = add_member(set, member);
	mroce_device_unlock(set->domain->device);
	pthread_mutex_unlock(&set->lock);
	if (ret)
		free(member);
	return ret;
}

static int pollset_del(struct fid_poll *fid, struct fid *other, uint64_t flags)
{
	struct pollset *set = pollset_of(&fid->fid);
	struct member *member;
	int ret = -FI_ENOENT;

	if (flags)
		return -FI_EBADFLAGS;
	pthread_mutex_lock(&set->lock);
	mroce_device_lock(set->domain->device);
	member = find_member(set, other);
	if (member) {
		mroce_cq_drop(member->cq);
		mroce_cntr_drop(member->cntr);
		mroce_list_remove(&member->link);
		set->count--;
		free(member);
		ret = 0;
	}
	mroce_device_unlock(set->domain->device);
	pthread_mutex_unlock(&set->lock);
	return ret;
}

static int pollset_close(struct fid *fid)
{
	struct pollset *set = pollset_of(fid);
	int ret = mroce_domain_remove_child(set->domain, &set->count);

	if (ret)
		return ret;
	pthread_mutex_destroy(&set->lock);
	free(set);
	return 0;
}

static struct fi_ops fid_ops = {
	.size = sizeof(fid_ops),
	.close = pollset_close,
	.bind = mroce_no_bind,
	.control = mroce_no_control,
	.ops_open = mroce_no_ops_open,
};

static struct fi_ops_poll poll_ops = {
	.size = sizeof(poll_ops),
	.poll = pollset_poll,
	.poll_add = pollset_add,
	.poll_del = pollset_del,
};

int mroce_poll_open(struct fid_domain *domain, struct fi_poll_attr *attr, struct fid_poll **fid)
{
	struct pollset *set;

	if (attr && attr->flags)
		return -FI_EBADFLAGS;
	set = calloc(1, sizeof(*set));
	if (!set)
		return -FI_ENOMEM;
	set->fid.fid = (struct fid){FI_CLASS_POLL, NULL, &fid_ops};
	set->fid.ops = &poll_ops;
	set->domain = mroce_domain_of(domain);
	pthread_mutex_init(&set->lock, NULL);
	mroce_list_init(&set->members);
	mroce_domain_add_child(set->domain);
	*fid = &set->fid;
	return 0;
}
