/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* metaroce ping --listen: answers echoes while no job runs. */
#ifndef MROCE_PING_LISTEN_H
#define MROCE_PING_LISTEN_H

#include "util/base.h"

struct mroce_listen_plan {
	/* 0 for FI_METAROCE_PORT, or else 2766. */
	uint32_t udp_port;
	/* 4 or 6; 0 for each that the settings allow. */
	unsigned int ip_version;
	/* 0 has no end but a signal. */
	uint64_t duration;
	bool json;
};

/* Returns the command's exit status. */
int mroce_listen(const struct mroce_listen_plan *plan);

#endif
