/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * All of a device's connections through shared memory. Those that have been in use lately are
 * polled. The others are asleep, and cost nothing until their peer rings the bell, which is a byte
 * on the socket that joins the two. That socket also closes when the peer dies.
 */
#ifndef MROCE_SHM_HUB_H
#define MROCE_SHM_HUB_H

#include "engine/counters.h"
#include "util/list.h"

struct mroce_shm_hub {
	struct mroce_counters *counters;
	/* The device's, for the log. */
	const char *name;
	/* An epoll set of the sockets, readable when a bell has rung; or -1. */
	int fd;
	/* Counts the records that were written or read, and the answers that were taken. */
	uint64_t activity;
	/* Any news will make fd readable. */
	bool armed;
	/* How many connections make their peer wait: see mroce_shm_ops.ready. */
	size_t not_ready;
	size_t count;

	/* The rest is private to shm/. */
	struct mroce_list all;
	struct mroce_list polled;
};

struct mroce_shm_info {
	uint32_t qp_number;
	uint32_t ring_size;
	/* Of payload. The last counts the part of rx_bytes that took one copy. */
	uint64_t tx_bytes;
	uint64_t rx_bytes;
	uint64_t pulled_bytes;
	/* The peer could not read our memory, so all that we send goes through the ring. */
	bool copies;
};

void mroce_shm_hub_init(struct mroce_shm_hub *hub);
/* Returns 0 or a negative errno. */
int mroce_shm_hub_open(struct mroce_shm_hub *hub, struct mroce_counters *counters,
		       const char *name);
/* Its connections must be closed. */
void mroce_shm_hub_close(struct mroce_shm_hub *hub);
/* In a forked child, which has none of the memory and must not keep the sockets open. */
void mroce_shm_hub_disown(struct mroce_shm_hub *hub);

/* Takes a few records from each polled connection, and writes what waits. True if it did any. */
bool mroce_shm_hub_poll(struct mroce_shm_hub *hub);
/* Costs a system call: finds the bells that have rung, and the peers that have gone. True if any.
 */
bool mroce_shm_hub_listen(struct mroce_shm_hub *hub);
/*
 * Before polling stops. Returns false if there is news already, for which no bell will ring. With
 * urgent_only, none rings either for frames that a polled peer puts, so arm it again before long.
 */
bool mroce_shm_hub_arm(struct mroce_shm_hub *hub, bool urgent_only);
/* Polling has resumed, so the peers may save their system calls. */
void mroce_shm_hub_disarm(struct mroce_shm_hub *hub);

/* Describes up to count of the connections that have started, from the one at index first. */
size_t mroce_shm_hub_list(const struct mroce_shm_hub *hub, size_t first,
			  struct mroce_shm_info *infos, size_t count);

#endif
