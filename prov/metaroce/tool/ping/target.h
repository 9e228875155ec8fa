/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The peer's addresses as the user gave them, each with the local port that reaches it. */
#ifndef MROCE_PING_TARGET_H
#define MROCE_PING_TARGET_H

#include "datapath/netif.h"

#define MROCE_REASON_SIZE 512

struct mroce_target {
	struct metaroce_addr peer;
	/* All zero if this host has no route to the peer. */
	struct metaroce_port local;
};

struct mroce_targets {
	unsigned int count;
	/* The user named the local interfaces. */
	bool chosen;
	struct mroce_target planes[METAROCE_MAX_PORTS];
};

/*
 * Each word holds HOST[:PORT] or several with commas, and a name stands for all its addresses.
 * interfaces pairs local ones with them in order. If it is NULL, this host's planes are paired with
 * them, given as many, and else the routing table. ip_version is 4, 6, or 0 to prefer 4.
 */
bool mroce_targets_find(struct mroce_targets *targets, char *const *words, int word_count,
			const char *interfaces, unsigned int ip_version,
			char reason[MROCE_REASON_SIZE]);

/*
 * Makes targets of a peer's planes, paired with this host's as a job's would be, or else by the
 * routing table. Those with UDP port 0 are left out.
 */
bool mroce_targets_pair(struct mroce_targets *targets, const struct metaroce_addr *planes,
			unsigned int count, char reason[MROCE_REASON_SIZE]);
/* Has the routing table choose each target's local port; returns whether any has changed. */
bool mroce_targets_follow_routes(struct mroce_targets *targets);
/* Sets the target's local port to one of this host's planes; to none if that has no address. */
void mroce_target_use_plane(struct mroce_target *target, const struct mroce_netif *plane);

#endif
