/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The kernel's tables of interfaces and addresses, as they stand. */
#ifndef MROCE_IFTABLE_H
#define MROCE_IFTABLE_H

#include "datapath/netif.h"

struct nlmsghdr;

struct mroce_iflink {
	uint32_t ifindex;
	char name[MROCE_NETIF_NAME_SIZE];
	/* As in "ip link add type"; empty for hardware. */
	char kind[16];
	/* ARPHRD_* and IFF_*. */
	uint16_t type;
	uint32_t flags;
	uint32_t mtu;
	/* The bridge or bond that it belongs to, and the link that it is stacked on; or 0. */
	uint32_t master;
	uint32_t lower;
};

struct mroce_ifaddr {
	uint32_t ifindex;
	uint8_t ip[16];
	/* Of the 16-byte form. */
	unsigned int prefix_bits;
	char label[MROCE_NETIF_NAME_SIZE];
	/* RT_SCOPE_* and IFA_F_*. */
	uint8_t scope;
	uint8_t flags;
	/* In the kernel's list. */
	unsigned int position;
};

struct mroce_iftable {
	/* By ifindex. */
	struct mroce_iflink *links;
	unsigned int link_count;
	/* By ifindex, IPv4 first, and then as the kernel prefers them. */
	struct mroce_ifaddr *addresses;
	unsigned int address_count;
};

/*
 * Reads the interface of this name, if there is one, or all if name is NULL. Returns 0 or a
 * negative errno. Where netlink is refused it knows only the interfaces with IPv4 addresses.
 */
int mroce_iftable_construct(struct mroce_iftable *table, const char *name);
void mroce_iftable_destruct(struct mroce_iftable *table);
/* NULL if there is none. */
const struct mroce_iflink *mroce_iftable_link(const struct mroce_iftable *table, uint32_t ifindex);
/* All but what takes further questions: speeds and reach. address may be NULL. */
void mroce_iftable_describe(const struct mroce_iflink *link, const struct mroce_ifaddr *address,
			    struct mroce_netif *netif);

/* Each reads a netlink message. False if it is of another kind, or an IPv6 link-local address. */
bool mroce_iflink_parse(const struct nlmsghdr *message, struct mroce_iflink *link);
bool mroce_ifaddr_parse(const struct nlmsghdr *message, struct mroce_ifaddr *address);

#endif
