/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Rate hints (§6.3.1, §8.2.1): what a sender asks for, and how a receiver shares its links out. */
#ifndef MROCE_TARGET_RATE_H
#define MROCE_TARGET_RATE_H

#include "engine/cc/window.h"
#include "util/list.h"

/* The QPs whose peers have more to send, least recently heard first. Initialise the list. */
struct mroce_senders {
	struct mroce_list list;
	uint32_t count;
};

/* One QP's place among them. Initialise the link, and point window at the QP's. */
struct mroce_sender {
	struct mroce_list link;
	const struct mroce_window *window;
	uint64_t heard_at;
};

/* A data packet has asked for this rate; 0 says that its sender is done. */
void mroce_senders_note(struct mroce_senders *senders, struct mroce_sender *sender,
			uint32_t desired_gbps, uint64_t now);
/* The TargetRate that each of them gets. */
uint16_t mroce_senders_target(struct mroce_senders *senders, uint32_t link_mbps, uint64_t now);
/* The rate to ask for, when the window allows gbps and the links link_mbps. */
uint32_t mroce_desired_gbps(uint64_t gbps, uint32_t link_mbps);

#endif
