/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What can be learnt of the interfaces in a sandbox that refuses netlink: their IPv4 side. */
#ifndef MROCE_IFTABLE_IOCTL_H
#define MROCE_IFTABLE_IOCTL_H

#include "datapath/iftable.h"

/* Adds the named interface, or all, to an empty table, unsorted. Returns a negative errno. */
int mroce_iftable_read_by_ioctl(struct mroce_iftable *table, const char *name);

#endif
