/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/fabric_ops.h"

#include <stdio.h>
#include <stdlib.h>

#include "ofi/core/fid.h"
#include "ofi/core/info.h"
#include "ofi/core/provider.h"
#include "ofi/domain_ops.h"
#include "ofi/ep/exit.h"
#include "ofi/ep/pep.h"

static int fabric_close(struct fid *fid)
{
	struct mroce_fabric *fabric = MROCE_CONTAINER(fid, struct mroce_fabric, fid.fid);

	if (fabric->refs)
		return -FI_EBUSY;
	mroce_instance_unregister(&fabric->instance);
	free(fabric);
	return 0;
}

static int fabric_domain2(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **domain,
			  uint64_t flags, void *context)
{
	return flags ? -FI_EBADFLAGS : mroce_domain_open(fid, info, domain, context);
}

static int fabric_trywait(struct fid_fabric *fid, struct fid **fids, int count)
{
	(void)fid;
	for (int i = 0; i < count; i++) {
		struct mroce_object *object = mroce_object_of(fids[i]);

		if (!object || !object->check)
			return -FI_EINVAL;
		if (object->check(object, true))
			return -FI_EAGAIN;
	}
	return 0;
}

static struct fi_ops fid_ops = {
	.size = sizeof(fid_ops),
	.close = fabric_close,
	.bind = mroce_no_bind,
	.control = mroce_no_control,
	.ops_open = mroce_no_ops_open,
};

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(fabric_ops),
	.domain = mroce_domain_open,
	.passive_ep = mroce_pep_open,
	.eq_open = mroce_eq_open,
	.wait_open = mroce_waitset_open,
	.trywait = fabric_trywait,
	.domain2 = fabric_domain2,
};

int mroce_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid, void *context)
{
	struct mroce_fabric *fabric = calloc(1, sizeof(*fabric));

	if (!fabric)
		return -FI_ENOMEM;
	fabric->fid.fid = (struct fid){FI_CLASS_FABRIC, context, &fid_ops};
	fabric->fid.ops = &fabric_ops;
	fabric->fid.api_version = attr->api_version;
	fabric->instance.fabric = &fabric->fid;
	snprintf(fabric->instance.fabric_name, sizeof(fabric->instance.fabric_name), "%s",
		 attr->name);
	if (mroce_instance_register(&fabric->instance)) {
		free(fabric);
		return -FI_ENOMEM;
	}
	*fid = &fabric->fid;
	return 0;
}

FI_EXT_INI;

FI_EXT_INI
{
	struct fi_provider *provider = mroce_provider_init();

	provider->getinfo = mroce_getinfo;
	provider->fabric = mroce_fabric_open;
	provider->cleanup = mroce_exit_flush;
	return provider;
}
