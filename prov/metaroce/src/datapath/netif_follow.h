/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps a device's planes up to date with the interfaces that they stand for. */
#ifndef MROCE_NETIF_FOLLOW_H
#define MROCE_NETIF_FOLLOW_H

#include "datapath/netif.h"

enum {
	/* Something may have changed about the planes: call mroce_netif_follow. */
	MROCE_NETIF_PLANES = 1,
	/* A route or a link's MTU has changed. */
	MROCE_NETIF_ROUTES = 2,
};

/*
 * Returns a non-blocking descriptor that polls readable when a link, an address or a route changes,
 * or a negative errno. A sandbox may refuse it.
 */
int mroce_netif_watch_open(void);
/* Drains the descriptor, and returns the MROCE_NETIF_* events that concern these planes. */
unsigned int mroce_netif_watch_read(int fd, const struct mroce_netif *planes, unsigned int count);
/*
 * Brings planes up to date with the calling thread's network namespace. A plane keeps its address
 * while it can. One that has lost it keeps the old value, and is not running until it has one
 * again. Returns 0 or a negative errno, and then some may be as they were.
 */
int mroce_netif_follow(struct mroce_netif *planes, unsigned int count);

#endif
