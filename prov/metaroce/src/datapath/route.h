/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Looks routes up in the kernel's tables. Nothing is sent. */
#ifndef MROCE_ROUTE_H
#define MROCE_ROUTE_H

#include "datapath/netif.h"

/* Whether a default route for packets from this address leaves by its own interface. */
bool mroce_route_is_default(const struct mroce_netif *netif);

#endif
