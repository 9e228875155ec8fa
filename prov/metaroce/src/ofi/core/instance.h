/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The fabrics and domains that are open, for fi_getinfo to name (fi_fabric(3), fi_domain(3)). */
#ifndef MROCE_OFI_INSTANCE_H
#define MROCE_OFI_INSTANCE_H

#include <rdma/fabric.h>
#include <stdatomic.h>

#include "device/nic_list.h"
#include "util/list.h"

#define MROCE_FABRIC_NAME_SIZE 32

/* All but link stays as it is while the instance is registered. */
struct mroce_instance {
	struct mroce_list link;
	struct fid_fabric *fabric;
	char fabric_name[MROCE_FABRIC_NAME_SIZE];
	/* The rest is for a domain, and zero in a fabric's. */
	struct fid_domain *domain;
	char name[sizeof(((struct mroce_nic *)NULL)->name)];
	struct mroce_name address;
	uint32_t addr_format;
	/* A search by name must match it: it decides what keys and remote addresses mean. */
	int mr_mode;
};

/* Little more than a parent for domains, event queues, wait sets and passive endpoints. */
struct mroce_fabric {
	/* Its api_version is the one that the application asked for. */
	struct fid_fabric fid;
	/* Open children. Each adds one, and fi_close is refused until they have gone. */
	atomic_uint refs;
	struct mroce_instance instance;
};

static inline struct mroce_fabric *mroce_fabric_of(struct fid_fabric *fid)
{
	return MROCE_CONTAINER(fid, struct mroce_fabric, fid);
}

/* May give -FI_ENOMEM. */
int mroce_instance_register(struct mroce_instance *instance);
void mroce_instance_unregister(struct mroce_instance *instance);
/*
 * Copies the first instance that was opened of those that agree with wanted, or returns false. A
 * member of wanted that is zero agrees with any, but that a domain is found only by its pointer or
 * its name. Pointers are compared and never followed, so they may be stale or another provider's.
 */
bool mroce_instance_find(const struct mroce_instance *wanted, struct mroce_instance *found);

#endif
