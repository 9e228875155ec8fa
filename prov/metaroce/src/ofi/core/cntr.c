/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/cntr.h"

#include <stdlib.h>

#include "ofi/core/fid.h"

struct mroce_cntr {
	struct mroce_object base;
	uint64_t successes;
	uint64_t errors;
	/* It has changed since a poll set last looked, and since a waiter did. */
	bool unpolled;
	bool unwaited;
};

static struct mroce_cntr *cntr_of(struct fid *fid)
{
	return MROCE_CONTAINER(fid, struct mroce_cntr, base.fid);
}

static void signal_change(struct mroce_cntr *cntr)
{
	cntr->unwaited = true;
	mroce_device_note_completion(cntr->base.domain->device);
	mroce_wait_signal(&cntr->base.wait);
}

void mroce_cntr_count(struct mroce_cntr *cntr, bool success)
{
	if (!cntr)
		return;
	mroce_device_assert_locked(cntr->base.domain->device);
	if (success)
		cntr->successes++;
	else
		cntr->errors++;
	cntr->unpolled = true;
	signal_change(cntr);
}

static void prepare_sleep(struct mroce_cntr *cntr)
{
	mroce_wait_arm(&cntr->base.wait);
	mroce_device_prepare_sleep(cntr->base.domain->device);
}

static uint64_t read_value(struct mroce_cntr *cntr, const uint64_t *field)
{
	uint64_t value;

	mroce_device_lock(cntr->base.domain->device);
	mroce_device_progress(cntr->base.domain->device);
	value = *field;
	mroce_device_unlock(cntr->base.domain->device);
	return value;
}

static int change(struct mroce_cntr *cntr, uint64_t *field, bool relative, uint64_t value)
{
	mroce_device_lock(cntr->base.domain->device);
	*field = relative ? *field + value : value;
	signal_change(cntr);
	mroce_device_unlock(cntr->base.domain->device);
	return 0;
}

static uint64_t cntr_read(struct fid_cntr *fid)
{
	return read_value(cntr_of(&fid->fid), &cntr_of(&fid->fid)->successes);
}

static uint64_t cntr_readerr(struct fid_cntr *fid)
{
	return read_value(cntr_of(&fid->fid), &cntr_of(&fid->fid)->errors);
}

static int cntr_add(struct fid_cntr *fid, uint64_t value)
{
	return change(cntr_of(&fid->fid), &cntr_of(&fid->fid)->successes, true, value);
}

static int cntr_set(struct fid_cntr *fid, uint64_t value)
{
	return change(cntr_of(&fid->fid), &cntr_of(&fid->fid)->successes, false, value);
}

static int cntr_adderr(struct fid_cntr *fid, uint64_t value)
{
	return change(cntr_of(&fid->fid), &cntr_of(&fid->fid)->errors, true, value);
}

static int cntr_seterr(struct fid_cntr *fid, uint64_t value)
{
	return change(cntr_of(&fid->fid), &cntr_of(&fid->fid)->errors, false, value);
}

struct threshold_wait {
	struct mroce_cntr *cntr;
	uint64_t threshold;
	bool started;
	/* As the wait began. */
	uint64_t errors;
};

static ssize_t attempt_threshold(void *context, bool arm)
{
	struct threshold_wait *wait = context;
	struct mroce_cntr *cntr = wait->cntr;
	ssize_t ret = -FI_EAGAIN;

	mroce_device_lock(cntr->base.domain->device);
	if (!wait->started)
		wait->errors = cntr->errors;
	wait->started = true;
	if (cntr->successes < wait->threshold)
		mroce_device_progress(cntr->base.domain->device);
	if (cntr->successes >= wait->threshold)
		ret = 0;
	else if (cntr->errors != wait->errors)
		ret = -FI_EAVAIL;
	else if (arm)
		prepare_sleep(cntr);
	mroce_device_unlock(cntr->base.domain->device);
	return ret;
}

static int cntr_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
	struct threshold_wait wait = {.cntr = cntr_of(&fid->fid), .threshold = threshold};

	return (int)mroce_wait_for(&wait.cntr->base.wait, timeout, attempt_threshold, &wait);
}

/* Whether it has counted since the last check with the same arm. */
static bool cntr_check(struct mroce_object *object, bool arm)
{
	struct mroce_cntr *cntr = cntr_of(&object->fid);
	bool *news = arm ? &cntr->unwaited : &cntr->unpolled;
	bool ready;

	mroce_device_lock(cntr->base.domain->device);
	mroce_device_progress(cntr->base.domain->device);
	ready = *news;
	*news = false;
	if (!ready && arm)
		prepare_sleep(cntr);
	mroce_device_unlock(cntr->base.domain->device);
	return ready;
}

static struct fi_ops_cntr cntr_ops = {
	.size = sizeof(cntr_ops),
	.read = cntr_read,
	.readerr = cntr_readerr,
	.add = cntr_add,
	.set = cntr_set,
	.wait = cntr_wait,
	.adderr = cntr_adderr,
	.seterr = cntr_seterr,
};

int mroce_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		    void *context)
{
	struct mroce_cntr *cntr;
	int ret;

	if (!attr)
		return -FI_EINVAL;
	if (attr->events != FI_CNTR_EVENTS_COMP)
		return -FI_ENOSYS;
	if (attr->flags)
		return -FI_EBADFLAGS;
	cntr = calloc(1, sizeof(*cntr));
	if (!cntr)
		return -FI_ENOMEM;
	cntr->base.cntr = (struct fid_cntr){{FI_CLASS_CNTR, context, &mroce_object_ops}, &cntr_ops};
	cntr->base.domain = mroce_domain_of(domain);
	cntr->base.check = cntr_check;
	ret = mroce_object_open(&cntr->base, attr->wait_obj, attr->wait_set);
	if (!ret)
		*fid = &cntr->base.cntr;
	return ret;
}
