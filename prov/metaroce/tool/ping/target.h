/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The peer's addresses as the user gave them, each with the local port that reaches it. */
#ifndef MROCE_PING_TARGET_H
#define MROCE_PING_TARGET_H

#include "datapath/netif.h"

#define MROCE_LIST_SEPARATORS ", \t\r\n"
#define MROCE_REASON_SIZE 512

struct mroce_target {
	struct metaroce_addr peer;
	/* All zero if this host has no route to the peer. */
	struct metaroce_port local;
};

struct mroce_targets {
	unsigned int count;
	struct mroce_target planes[METAROCE_MAX_PORTS];
};

/*
 * Each word holds HOST[:PORT] or several with commas, and a name stands for all its addresses.
 * interfaces pairs local ones with them in order. If it is NULL, FI_METAROCE_PLANES does, given
 * that it names as many, and else the routing table. ip_version is 4, 6, or 0 to prefer 4.
 */
bool mroce_targets_find(struct mroce_targets *targets, char *const *words, int word_count,
			const char *interfaces, unsigned int ip_version,
			char reason[MROCE_REASON_SIZE]);

/* Takes the next item from a list of interfaces or hosts; false at its end. */
bool mroce_next_item(const char **list, char *item, size_t size);

#endif
