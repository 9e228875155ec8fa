/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/poll.h"

#include <stdlib.h>

#include "ofi/core/fid.h"

struct member {
	struct mroce_list link;
	/* A CQ or a counter. */
	struct mroce_object *object;
};

struct pollset {
	/* Its refs count the members. */
	struct mroce_object base;
	/* Guards members, and is taken before the device's. */
	pthread_mutex_t lock;
	struct mroce_list members;
};

static struct pollset *pollset_of(struct fid *fid)
{
	return MROCE_CONTAINER(fid, struct pollset, base.fid);
}

static struct member *find_member(struct pollset *set, const struct fid *fid)
{
	mroce_list_for_each (&set->members, member, struct member, link)
		if (&member->object->fid == fid)
			return member;
	return NULL;
}

static int pollset_poll(struct fid_poll *fid, void **contexts, int count)
{
	struct pollset *set = pollset_of(&fid->fid);
	int found = 0;

	pthread_mutex_lock(&set->lock);
	for (unsigned int i = 0; i < set->base.refs && found < count; i++) {
		struct member *member = mroce_list_first(&set->members, struct member, link);

		/* Members take turns, so that a short array starves none. */
		mroce_list_rotate(&set->members, &member->link);
		if (member->object->check(member->object, false))
			contexts[found++] = member->object->fid.context;
	}
	pthread_mutex_unlock(&set->lock);
	return found;
}

static int add_member(struct pollset *set, struct fid *fid)
{
	size_t fclass = fid && fid->fclass == FI_CLASS_CNTR ? FI_CLASS_CNTR : FI_CLASS_CQ;
	struct member *member = malloc(sizeof(*member));

	if (!member)
		return -FI_ENOMEM;
	member->object = mroce_object_hold(fid, fclass, set->base.domain);
	if (!member->object) {
		free(member);
		return -FI_EINVAL;
	}
	mroce_list_append(&set->members, &member->link);
	set->base.refs++;
	return 0;
}

static int pollset_add(struct fid_poll *fid, struct fid *other, uint64_t flags)
{
	struct pollset *set = pollset_of(&fid->fid);
	int ret;

	if (flags)
		return -FI_EBADFLAGS;
	pthread_mutex_lock(&set->lock);
	ret = find_member(set, other) ? -FI_EALREADY : add_member(set, other);
	pthread_mutex_unlock(&set->lock);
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
	member = find_member(set, other);
	if (member) {
		mroce_object_drop(member->object);
		mroce_list_remove(&member->link);
		set->base.refs--;
		free(member);
		ret = 0;
	}
	pthread_mutex_unlock(&set->lock);
	return ret;
}

static void pollset_destroy(struct mroce_object *object)
{
	pthread_mutex_destroy(&pollset_of(&object->fid)->lock);
}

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
	set->base.poll = (struct fid_poll){{FI_CLASS_POLL, NULL, &mroce_object_ops}, &poll_ops};
	set->base.domain = mroce_domain_of(domain);
	set->base.destroy = pollset_destroy;
	pthread_mutex_init(&set->lock, NULL);
	mroce_list_init(&set->members);
	*fid = &set->base.poll;
	return mroce_object_open(&set->base, FI_WAIT_NONE, NULL);
}
