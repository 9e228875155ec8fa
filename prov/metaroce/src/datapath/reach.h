/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Judges, from what the host knows, how far an interface reaches and how fast it is. */
#ifndef MROCE_REACH_H
#define MROCE_REACH_H

#include "datapath/iftable.h"

/* Sets mbps, nominal_mbps, default_route and reach of a netif that describes this link. */
void mroce_reach_judge(const struct mroce_iftable *table, const struct mroce_iflink *link,
		       struct mroce_netif *netif);
/* The reach of an address, on an interface whose own is given. */
enum mroce_reach mroce_reach_of_address(const struct mroce_ifaddr *address, enum mroce_reach link);
/* What mroce_netif.mbps holds. */
uint32_t mroce_link_mbps(const struct mroce_iflink *link);

#endif
