/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The domain's part of fi_ext_metaroce(3). */
#include <rdma/fi_errno.h>
#include <rdma/fi_ext_metaroce.h>
#include <string.h>

#include "ofi/core/domain.h"
#include "ofi/core/endpoints.h"

static const struct {
	const char *name;
	const char *help;
	size_t offset;
} counters[] = {
#define X(name, text) {#name, text, offsetof(struct mroce_counters, name)},
	MROCE_COUNTERS(X)
#undef X
};

static const char *counter_name(size_t index, const char **help)
{
	if (index >= MROCE_COUNT(counters))
		return NULL;
	if (help)
		*help = counters[index].help;
	return counters[index].name;
}

static int read_counter(struct fid_domain *fid, const char *name, uint64_t *value)
{
	struct mroce_device *device = mroce_domain_of(fid)->device;

	if (!name || !value)
		return -FI_EINVAL;
	for (size_t i = 0; i < MROCE_COUNT(counters); i++) {
		const char *table;

		if (strcmp(name, counters[i].name) != 0)
			continue;
		mroce_device_lock(device);
		table = (const char *)mroce_device_counters(device);
		memcpy(value, table + counters[i].offset, sizeof(*value));
		mroce_device_unlock(device);
		return 0;
	}
	return -FI_ENOENT;
}

static int drain(struct fid_domain *fid, unsigned int plane, int drained)
{
	struct mroce_device *device = mroce_domain_of(fid)->device;
	int error;

	mroce_device_lock(device);
	error = mroce_device_drain(device, plane, drained);
	mroce_device_unlock(device);
	return error;
}

int mroce_domain_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops,
			  void *context)
{
	static struct fi_metaroce_domain_ops table = {
		.size = sizeof(table),
		.counter_name = counter_name,
		.read_counter = read_counter,
		.drain = drain,
	};

	(void)fid, (void)context;
	if (!name || strcmp(name, FI_METAROCE_DOMAIN_OPS) != 0)
		return -FI_ENOSYS;
	if (flags)
		return -FI_EBADFLAGS;
	*ops = &table;
	return 0;
}
