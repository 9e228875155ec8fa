/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/cntr.h"

#include <stdlib.h>

#include "ofi/core/fid.h"
#include "ofi/core/wait.h"

struct mroce_cntr {
	struct fid_cntr fid;
	struct mroce_domain *domain;
	uint64_t successes;
	uint64_t errors;
	/* It has changed since a poll set last looked, and since a waiter did. */
	bool unpolled;
	bool unwaited;
	unsigned int refs;
	struct mroce_wait wait;
};

static struct fi_ops fid_ops;

static struct mroce_cntr *cntr_of(struct fid *fid)
{
	return MROCE_CONTAINER(fid, struct mroce_cntr, fid.fid);
}

struct mroce_cntr *mroce_cntr_hold(struct fid *fid, struct mroce_domain *domain)
{
	if (!fid || fid->ops != &fid_ops || cntr_of(fid)->domain != domain)
		return NULL;
	cntr_of(fid)->refs++;
	return cntr_of(fid);
}

void mroce_cntr_drop(struct mroce_cntr *cntr)
{
	if (cntr)
		cntr->refs--;
}

static void signal_change(struct mroce_cntr *cntr)
{
	cntr->unwaited = true;
	mroce_wait_signal(&cntr->wait);
}

void mroce_cntr_count(struct mroce_cntr *cntr, bool success)
{
	if (!cntr)
		return;
	mroce_device_assert_locked(cntr->domain->device);
	if (success)
		cntr->successes++;
	else
		cntr->errors++;
	cntr->unpolled = true;
	signal_change(cntr);
}

static void prepare_sleep(struct mroce_cntr *cntr)
{
	mroce_wait_arm(&cntr->wait);
	mroce_device_yield(cntr->domain->device);
}

static uint64_t read_value(struct mroce_cntr *cntr, const uint64_t *field)
{
	uint64_t value;

	mroce_device_lock(cntr->domain->device);
	mroce_device_progress(cntr->domain->device);
	value = *field;
	mroce_device_unlock(cntr->domain->device);
	return value;
}

static int change(struct mroce_cntr *cntr, uint64_t *field, bool relative, uint64_t value)
{
	mroce_device_lock(cntr->domain->device);
	*field = relative ? *field + value : value;
	signal_change(cntr);
	mroce_device_unlock(cntr->domain->device);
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

	mroce_device_lock(cntr->domain->device);
	if (!wait->started)
		wait->errors = cntr->errors;
	wait->started = true;
	if (cntr->successes < wait->threshold)
		mroce_device_progress(cntr->domain->device);
	if (cntr->successes >= wait->threshold)
		ret = 0;
	else if (cntr->errors != wait->errors)
		ret = -FI_EAVAIL;
	else if (arm)
		prepare_sleep(cntr);
	mroce_device_unlock(cntr->domain->device);
	return ret;
}

static int cntr_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
	struct threshold_wait wait = {.cntr = cntr_of(&fid->fid), .threshold = threshold};

	return (int)mroce_wait_for(&wait.cntr->wait, timeout, attempt_threshold, &wait);
}

bool mroce_cntr_check(struct fid *fid, bool arm)
{
	struct mroce_cntr *cntr = cntr_of(fid);
	bool *news = arm ? &cntr->unwaited : &cntr->unpolled;
	bool ready;

	mroce_device_lock(cntr->domain->device);
	mroce_device_progress(cntr->domain->device);
	ready = *news;
	*news = false;
	if (!ready && arm)
		prepare_sleep(cntr);
	mroce_device_unlock(cntr->domain->device);
	return ready;
}

static int cntr_control(struct fid *fid, int command, void *arg)
{
	return mroce_wait_control(&cntr_of(fid)->wait, command, arg);
}

static int cntr_close(struct fid *fid)
{
	struct mroce_cntr *cntr = cntr_of(fid);
	int ret = mroce_domain_remove_child(cntr->domain, &cntr->refs);

	if (ret)
		return ret;
	mroce_wait_destroy(&cntr->wait);
	free(cntr);
	return 0;
}

static struct fi_ops fid_ops = {
	.size = sizeof(fid_ops),
	.close = cntr_close,
	.bind = mroce_no_bind,
	.control = cntr_control,
	.ops_open = mroce_no_ops_open,
};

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
	cntr->fid.fid = (struct fid){FI_CLASS_CNTR, context, &fid_ops};
	cntr->fid.ops = &cntr_ops;
	cntr->domain = mroce_domain_of(domain);
	ret = mroce_wait_init(&cntr->wait, attr->wait_obj, attr->wait_set, &cntr->fid.fid,
			      mroce_cntr_check);
	if (ret) {
		free(cntr);
		return ret;
	}
	mroce_domain_add_child(cntr->domain);
	*fid = &cntr->fid;
	return 0;
}
