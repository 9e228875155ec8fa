/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The devices on offer: which interfaces, and which of their addresses, the settings select. */
#ifndef MROCE_OFI_NIC_H
#define MROCE_OFI_NIC_H

#include "datapath/netif.h"
#include "device/name.h"
#include "util/settings.h"

struct mroce_nic {
	/* The domain's name: those of its interfaces, separated by commas. */
	char name[METAROCE_MAX_PORTS * sizeof(((struct metaroce_port *)NULL)->name)];
	struct mroce_netif ports[METAROCE_MAX_PORTS];
	unsigned int port_count;
};

struct mroce_nic_filter {
	/* 4 or 6; 0 prefers 4. */
	unsigned int ip_version;
	/* If not NULL, the device must have this first address on one of its ports. */
	const struct mroce_name *source;
};

/* 4 or 6 if FI_METAROCE_IP_VERSION says so, else 0. */
unsigned int mroce_nic_ip_version(const struct mroce_settings *settings);
/*
 * Returns how many devices the settings offer that pass filter, best first; free *nics. Settings
 * that cannot be met give a complaint and -FI_EINVAL.
 */
int mroce_nic_list(const struct mroce_settings *settings, const struct mroce_nic_filter *filter,
		   struct mroce_nic **nics);
/* The device that a domain's name stands for, or -FI_ENODEV. */
int mroce_nic_find(const char *name, const struct mroce_nic_filter *filter, struct mroce_nic *nic);
void mroce_nic_name(const struct mroce_nic *nic, uint16_t udp_port, struct mroce_name *name);
/* The local address from which the kernel would reach destination; false if it has no route. */
bool mroce_nic_route(const struct mroce_name *destination, struct mroce_name *source);

#endif
