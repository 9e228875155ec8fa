/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The host's network interfaces, and changes in their link state. */
#ifndef MROCE_NETIF_H
#define MROCE_NETIF_H

#include <metaroce/datapath.h>

#include "util/base.h"

/* One address of one interface. */
struct mroce_netif {
	struct metaroce_port port;
	/* Of the 16-byte form: 120 for an IPv4 /24. */
	unsigned int prefix_bits;
	/* 0 for a virtual link, whose driver's figure means nothing. */
	uint32_t mbps;
	bool loopback;
	/* Administratively up, and with carrier. */
	bool up;
	bool running;
};

/*
 * Lists every address but IPv6 link-local ones, of interfaces up or down: by interface with
 * loopback last, and IPv4 first within each. Returns the count or a negative errno; free *list.
 */
int mroce_netif_list(struct mroce_netif **list);

/* Runs one ETHTOOL_* command on an interface; returns 0 or a negative errno. */
int mroce_netif_ethtool(const char *name, void *command);
/* Returns a non-blocking routing socket that has joined the RTMGRP_* groups, or -errno. */
int mroce_netlink_open(uint32_t groups);

/* Returns a non-blocking netlink descriptor that polls readable on a link change, or -errno. */
int mroce_link_monitor_open(void);
/* Reports the changes that wait; every interface's state, if the kernel dropped some. */
void mroce_link_monitor_read(int fd, void (*changed)(void *context, uint32_t ifindex, bool running),
			     void *context);

#endif
