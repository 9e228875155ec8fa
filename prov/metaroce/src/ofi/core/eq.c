/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/eq.h"

#include <stdlib.h>
#include <string.h>

#include "ofi/core/fid.h"
#include "ofi/core/limits.h"
#include "util/index.h"

struct mroce_event {
	struct mroce_list link;
	/* Its key is NULL in the application's own events. */
	struct mroce_index_node by_owner;
	/* Ours until the event is read. */
	struct fi_info *info;
	uint32_t type;
	/* It is an error entry if err is not 0; then bytes are its err_data. */
	struct fi_eq_err_entry error;
	/* A read may cut bytes down to this size. */
	size_t least_size;
	size_t size;
	uint8_t bytes[];
};

struct mroce_eq {
	struct mroce_object base;
	bool writable;
	pthread_mutex_t lock;
	struct mroce_list events;
	struct mroce_index owners;
	uint8_t err_data[MROCE_CM_DATA_SIZE];
};

static struct mroce_eq *eq_of(struct fid *fid)
{
	return MROCE_CONTAINER(fid, struct mroce_eq, base.fid);
}

static void discard(struct mroce_eq *eq, struct mroce_event *event)
{
	mroce_index_remove(&eq->owners, &event->by_owner);
	mroce_list_remove(&event->link);
	fi_freeinfo(event->info);
	free(event);
}

int mroce_eq_bind(struct mroce_eq **eq, struct fid *fid)
{
	if (*eq)
		return -FI_EINVAL;
	*eq = mroce_object_hold(fid, FI_CLASS_EQ, NULL);
	return *eq ? 0 : -FI_EINVAL;
}

void mroce_eq_drop(struct mroce_eq *eq, const struct fid *owner)
{
	struct mroce_index_node *node;

	if (!eq)
		return;
	pthread_mutex_lock(&eq->lock);
	while ((node = mroce_index_find(&eq->owners, owner)))
		discard(eq, MROCE_CONTAINER(node, struct mroce_event, by_owner));
	pthread_mutex_unlock(&eq->lock);
	mroce_object_drop(eq);
}

struct mroce_event *mroce_event_alloc(size_t data_size)
{
	size_t entry_size = MROCE_MAX(sizeof(struct fi_eq_entry), sizeof(struct fi_eq_cm_entry));

	return calloc(1, sizeof(struct mroce_event) + entry_size + data_size);
}

static void append(struct mroce_event *event, const void *bytes, size_t size)
{
	if (bytes && size) {
		memcpy(event->bytes + event->size, bytes, size);
		event->size += size;
	}
}

static void post(struct mroce_eq *eq, struct mroce_event *event, uint32_t type,
		 const struct fid *owner)
{
	event->type = type;
	pthread_mutex_lock(&eq->lock);
	mroce_index_add(&eq->owners, &event->by_owner, owner);
	mroce_list_append(&eq->events, &event->link);
	mroce_wait_signal(&eq->base.wait);
	pthread_mutex_unlock(&eq->lock);
}

void mroce_eq_post_cm(struct mroce_eq *eq, struct mroce_event *event, uint32_t type,
		      struct fid *owner, struct fi_info *info, const void *data, size_t size)
{
	struct fi_eq_cm_entry entry = {.fid = owner, .info = info};

	append(event, &entry, sizeof(entry));
	append(event, data, MROCE_MIN(size, MROCE_CM_DATA_SIZE));
	event->least_size = sizeof(entry);
	event->info = info;
	post(eq, event, type, owner);
}

void mroce_eq_post_error(struct mroce_eq *eq, struct mroce_event *event, struct fid *owner,
			 enum mroce_status status, const struct mroce_name *peer, const void *data,
			 size_t size)
{
	char text[MROCE_ADDR_TEXT_SIZE] = "";

	event->error = (struct fi_eq_err_entry){
		.fid = owner,
		.context = owner->context,
		.err = status == MROCE_OK ? FI_EOTHER : mroce_error_number(status),
		.prov_errno = (int)status};
	if (peer && peer->ip_count)
		mroce_name_text(peer, text);
	if (status == MROCE_REJECTED)
		append(event, data, MROCE_MIN(size, MROCE_CM_DATA_SIZE));
	else
		append(event, text, strlen(text) + 1);
	post(eq, event, 0, owner);
}

void mroce_eq_post_result(struct mroce_eq *eq, struct mroce_event *event, uint32_t type,
			  const struct fi_eq_entry *entry, int err)
{
	if (err)
		event->error = (struct fi_eq_err_entry){.fid = entry->fid,
							.context = entry->context,
							.data = entry->data,
							.err = err};
	else
		append(event, entry, sizeof(*entry));
	event->least_size = event->size;
	post(eq, event, type, entry->fid);
}

struct event_read {
	struct mroce_eq *eq;
	uint32_t type;
	void *buffer;
	size_t size;
	uint64_t flags;
};

static ssize_t take(struct event_read *read, struct mroce_event *event)
{
	size_t size = MROCE_MIN(read->size, event->size);

	if (event->error.err)
		return -FI_EAVAIL;
	if (size < event->least_size)
		return -FI_ETOOSMALL;
	read->type = event->type;
	memcpy(read->buffer, event->bytes, size);
	if (!(read->flags & FI_PEEK)) {
		event->info = NULL;
		discard(read->eq, event);
	}
	return (ssize_t)size;
}

/* Connections advance on their devices' threads, so there is nothing to drive here. */
static ssize_t attempt_read(void *context, bool arm)
{
	struct event_read *read = context;
	struct mroce_event *event;
	ssize_t ret = -FI_EAGAIN;

	pthread_mutex_lock(&read->eq->lock);
	event = mroce_list_first(&read->eq->events, struct mroce_event, link);
	if (event)
		ret = take(read, event);
	else if (arm)
		mroce_wait_arm(&read->eq->base.wait);
	pthread_mutex_unlock(&read->eq->lock);
	return ret;
}

static ssize_t eq_sread(struct fid_eq *fid, uint32_t *type, void *buffer, size_t size, int timeout,
			uint64_t flags)
{
	struct event_read read = {
		.eq = eq_of(&fid->fid), .buffer = buffer, .size = size, .flags = flags};
	ssize_t ret = mroce_wait_for(&read.eq->base.wait, timeout, attempt_read, &read);

	if (ret >= 0 && type)
		*type = read.type;
	return ret == -FI_ETIMEDOUT || ret == -FI_EINTR ? -FI_EAGAIN : ret;
}

static ssize_t eq_read(struct fid_eq *fid, uint32_t *type, void *buffer, size_t size,
		       uint64_t flags)
{
	return eq_sread(fid, type, buffer, size, 0, flags);
}

static ssize_t eq_readerr(struct fid_eq *fid, struct fi_eq_err_entry *error, uint64_t flags)
{
	struct mroce_eq *eq = eq_of(&fid->fid);
	struct mroce_event *event;
	ssize_t ret = -FI_EAGAIN;

	pthread_mutex_lock(&eq->lock);
	event = mroce_list_first(&eq->events, struct mroce_event, link);
	if (event && event->error.err) {
		memcpy(error, &event->error, offsetof(struct fi_eq_err_entry, err_data));
		memcpy(eq->err_data, event->bytes, event->size);
		mroce_error_data(eq->base.fabric->fid.api_version, eq->err_data, event->size,
				 error->prov_errno != MROCE_REJECTED, &error->err_data,
				 &error->err_data_size);
		if (!(flags & FI_PEEK))
			discard(eq, event);
		ret = sizeof(*error);
	}
	pthread_mutex_unlock(&eq->lock);
	return ret;
}

static ssize_t eq_write(struct fid_eq *fid, uint32_t type, const void *buffer, size_t size,
			uint64_t flags)
{
	struct mroce_eq *eq = eq_of(&fid->fid);
	struct mroce_event *event;

	if (flags)
		return -FI_EBADFLAGS;
	if (!eq->writable || !buffer || size > INT32_MAX)
		return -FI_EINVAL;
	event = calloc(1, sizeof(*event) + size);
	if (!event)
		return -FI_ENOMEM;
	append(event, buffer, size);
	event->least_size = size;
	post(eq, event, type, NULL);
	return (ssize_t)size;
}

static bool eq_check(struct mroce_object *object, bool arm)
{
	char nothing;
	struct event_read peek = {.eq = eq_of(&object->fid), .buffer = &nothing, .flags = FI_PEEK};

	return attempt_read(&peek, arm) != -FI_EAGAIN;
}

static const char *eq_strerror(struct fid_eq *fid, int prov_errno, const void *err_data,
			       char *buffer, size_t size)
{
	(void)fid;
	return mroce_error_text(prov_errno, err_data, buffer, size);
}

static void eq_destroy(struct mroce_object *object)
{
	struct mroce_eq *eq = eq_of(&object->fid);

	mroce_list_for_each (&eq->events, event, struct mroce_event, link)
		discard(eq, event);
	mroce_index_destroy(&eq->owners);
	pthread_mutex_destroy(&eq->lock);
}

static struct fi_ops_eq eq_ops = {
	.size = sizeof(eq_ops),
	.read = eq_read,
	.readerr = eq_readerr,
	.write = eq_write,
	.sread = eq_sread,
	.strerror = eq_strerror,
};

int mroce_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **fid,
		  void *context)
{
	struct mroce_eq *eq;
	int ret;

	if (!attr)
		return -FI_EINVAL;
	if (attr->flags & ~(FI_WRITE | FI_AFFINITY))
		return -FI_EBADFLAGS;
	eq = calloc(1, sizeof(*eq));
	if (!eq)
		return -FI_ENOMEM;
	eq->base.eq = (struct fid_eq){{FI_CLASS_EQ, context, &mroce_object_ops}, &eq_ops};
	eq->base.fabric = mroce_fabric_of(fabric);
	eq->base.check = eq_check;
	eq->base.destroy = eq_destroy;
	eq->writable = attr->flags & FI_WRITE;
	pthread_mutex_init(&eq->lock, NULL);
	mroce_list_init(&eq->events);
	mroce_index_init(&eq->owners);
	ret = mroce_object_open(&eq->base, attr->wait_obj, attr->wait_set);
	if (!ret)
		*fid = &eq->base.eq;
	return ret;
}
