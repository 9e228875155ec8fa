/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The paths to an IPv4 peer of ours on two planes, and a record of what they ask for. */
#ifndef MROCE_TEST_PLANES_H
#define MROCE_TEST_PLANES_H

#include "engine/multipath/paths.h"
#include "test/engine/fixture.h"

extern struct mroce_ports ports;
extern struct mroce_qp_peer peer;
extern struct mroce_paths paths;

extern struct asked {
	unsigned int echoes;
	uint32_t echo_lengths[64];
	unsigned int reports;
	struct mroce_path_report report;
} asked;

void planes_init(void);
void planes_fini(void);

#endif
