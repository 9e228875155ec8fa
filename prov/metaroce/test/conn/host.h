/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An engine and its connection manager on the virtual network: no socket, lock, clock or thread. */
#ifndef MROCE_TEST_CONN_HOST_H
#define MROCE_TEST_CONN_HOST_H

#include "conn/manager.h"

struct host {
	struct mroce_manager manager;
	struct mroce_settings settings;
	struct mroce_planes planes;
	struct mroce_log_source log;
	struct mroce_batch batch;
	void *datapath;
	unsigned int steps;
};

/* A plane whose address is missing from addrs is down. Aborts on failure. */
struct host *host_open(const struct mroce_settings *settings, const struct mroce_plane_addrs *addrs,
		       unsigned int planes);
void host_close(struct host *host);
/* Receives, runs timers and sends at network.now, and checks the invariants after any work. */
void host_step(struct host *host);
/* Gives a plane a link and an address. */
void host_set_plane(struct host *host, unsigned int plane, const uint8_t ip[16]);

#endif
