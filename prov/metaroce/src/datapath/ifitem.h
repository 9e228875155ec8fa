/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The items of FI_METAROCE_IFACE and FI_METAROCE_PLANES, and the interfaces that they match. */
#ifndef MROCE_IFITEM_H
#define MROCE_IFITEM_H

#include "datapath/netif.h"

enum mroce_ifitem_type {
	/* Of an interface, or an address's label. */
	MROCE_IFITEM_NAME,
	/* The same, with the shell's wildcards. */
	MROCE_IFITEM_PATTERN,
	MROCE_IFITEM_ADDRESS,
	MROCE_IFITEM_SUBNET,
	MROCE_IFITEM_INVALID,
};

struct mroce_ifitem {
	enum mroce_ifitem_type type;
	/* Without the ^ of an exclusion. */
	char text[MROCE_NETIF_ITEM_SIZE];
	bool excludes;
	/* It has no ^ of its own, and excludes by that at the head of the list. */
	bool inherits;
	uint8_t ip[16];
	unsigned int prefix_bits;
};

void mroce_ifitem_parse(const char *text, struct mroce_ifitem *item);
/*
 * Takes the item of list at *rest, which starts as list; false at the end. ^ makes an item an
 * exclusion. At the head of the list it does so to all, as in FI_PROVIDER, but for a pattern that
 * matches the first.
 */
bool mroce_ifitem_next(const char *list, const char **rest, struct mroce_ifitem *item);
/* Whether list has exclusions, and nothing else. */
bool mroce_ifitem_only_excludes(const char *list);
bool mroce_ifitem_matches(const struct mroce_ifitem *item, const struct mroce_netif *netif);
/* Whether an exclusion in list matches. */
bool mroce_ifitem_excluded(const char *list, const struct mroce_netif *netif);
/* Makes a plane of netif, which item matches, and which mroce_netif_follow can find again. */
void mroce_ifitem_choose(const struct mroce_ifitem *item, const char *list,
			 const struct mroce_netif *netif, struct mroce_netif *plane);

#endif
