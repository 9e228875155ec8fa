/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the two ends of a QP know of each other's drained ports.
 *
 * The Active Port Set does not tell a drained port from a broken one, and reaches no idle peer.
 * So our echo requests carry a notice: a serial number, 0 if nothing was ever drained, and the mask
 * of drained ports. The response returns it, as it does any payload, and that is the receipt.
 */
#ifndef MROCE_DRAIN_NOTICE_H
#define MROCE_DRAIN_NOTICE_H

#include "util/base.h"

#define MROCE_DRAIN_NOTICE_SIZE 4

struct mroce_paths;

struct mroce_drain {
	uint64_t tell_at;
	/* The peer's latest notice; the mask is of its own ports. */
	uint16_t remote_serial;
	uint16_t remote;
	/* Of our own notice; 0 once the peer has it. */
	uint8_t tries_left;
	/* A port is drained at either end, and no other works. */
	bool stranded;
};

/* The ports that either end has drained; and those that are in service at both, and work. */
uint16_t mroce_drain_ports(const struct mroce_paths *paths);
uint16_t mroce_drain_ports_left(const struct mroce_paths *paths);
/* Either mask may have changed: reports it if the QP has become stranded. */
void mroce_drain_review(struct mroce_paths *paths);
/* Sends our notice until its receipt comes. Both return when to call mroce_drain_expire. */
uint64_t mroce_drain_tell(struct mroce_paths *paths, uint64_t now);
uint64_t mroce_drain_expire(struct mroce_paths *paths, uint64_t now);
/* Each notice has MROCE_DRAIN_NOTICE_SIZE bytes. One may come before the paths have started. */
void mroce_drain_write_notice(const struct mroce_paths *paths, uint8_t *notice);
void mroce_drain_take_notice(struct mroce_paths *paths, const uint8_t *notice,
			     uint16_t active_ports, uint64_t now);
void mroce_drain_take_receipt(struct mroce_paths *paths, const uint8_t *notice);

#endif
