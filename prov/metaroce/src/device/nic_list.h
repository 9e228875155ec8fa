/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The devices that can be opened: the interfaces and addresses that the settings select. */
#ifndef MROCE_NIC_LIST_H
#define MROCE_NIC_LIST_H

#include "conn/name.h"
#include "datapath/netif.h"
#include "util/settings.h"

struct mroce_nic {
	/*
	 * The domain's name: a word for each plane, separated by commas. That is its interface, or
	 * else its label or its address if the interface alone would lead to another address.
	 */
	char name[METAROCE_MAX_PORTS * MROCE_NETIF_ITEM_SIZE];
	/* All of one IP version. At least one has an address. */
	struct mroce_netif ports[METAROCE_MAX_PORTS];
	unsigned int port_count;
	/* A setting asks for it, and does not merely leave it in. */
	bool chosen;
};

struct mroce_nic_filter {
	/* 4 or 6; 0 prefers 4. */
	unsigned int ip_version;
	/* If not NULL, the device must have this first address on one of its ports. */
	const struct mroce_name *source;
	/* If not NULL, it is told of each mistake in the settings, in one line. */
	void (*complain)(const char *format, ...) __attribute__((format(printf, 1, 2)));
};

/* 4 or 6 if FI_METAROCE_IP_VERSION says so, else 0. */
unsigned int mroce_nic_ip_version(const struct mroce_settings *settings);
/*
 * Returns how many devices the settings select that pass filter, best first, or a negative errno;
 * free *nics. Settings that cannot be met give a complaint and -EINVAL.
 */
int mroce_nic_list(const struct mroce_settings *settings, const struct mroce_nic_filter *filter,
		   struct mroce_nic **nics);
/* The device that a domain's name stands for, whether listed or not; or -ENODEV. */
int mroce_nic_find(const struct mroce_settings *settings, const char *name,
		   const struct mroce_nic_filter *filter, struct mroce_nic *nic);
/* The first plane that has an address. */
const struct mroce_netif *mroce_nic_first(const struct mroce_nic *nic);

#endif
