/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/instance.h"

#include <pthread.h>
#include <rdma/fi_errno.h>
#include <string.h>

/* No other lock is taken inside it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mroce_list instances = {&instances, &instances};
static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool handlers_set;

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
	pthread_mutex_unlock(&lock);
}

/* The domains that a child inherits send nothing, so it must open its own. */
static void in_child(void)
{
	mroce_list_for_each (&instances, instance, struct mroce_instance, link) {
		if (instance->domain)
			mroce_list_remove(&instance->link);
	}
	drop_lock();
}

static void set_handlers(void)
{
	handlers_set = !pthread_atfork(take_lock, drop_lock, in_child);
}

static bool is_ready(void)
{
	pthread_once(&once, set_handlers);
	return handlers_set;
}

int mroce_instance_register(struct mroce_instance *instance)
{
	if (!is_ready())
		return -FI_ENOMEM;
	take_lock();
	mroce_list_append(&instances, &instance->link);
	drop_lock();
	return 0;
}

void mroce_instance_unregister(struct mroce_instance *instance)
{
	take_lock();
	mroce_list_remove(&instance->link);
	drop_lock();
}

static bool agrees(const struct mroce_instance *wanted, const struct mroce_instance *instance)
{
	if ((wanted->fabric && wanted->fabric != instance->fabric) ||
	    (wanted->fabric_name[0] && strcmp(wanted->fabric_name, instance->fabric_name) != 0))
		return false;
	if (wanted->domain)
		return wanted->domain == instance->domain;
	return !strcmp(wanted->name, instance->name) && wanted->mr_mode == instance->mr_mode &&
	       (!wanted->address.ip_version ||
		mroce_name_same_location(&wanted->address, &instance->address));
}

bool mroce_instance_find(const struct mroce_instance *wanted, struct mroce_instance *found)
{
	bool exists = false;

	if (!is_ready())
		return false;
	take_lock();
	mroce_list_for_each (&instances, instance, struct mroce_instance, link) {
		exists = agrees(wanted, instance);
		if (exists) {
			*found = *instance;
			break;
		}
	}
	drop_lock();
	return exists;
}
