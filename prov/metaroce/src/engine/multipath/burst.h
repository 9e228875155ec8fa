/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How much a flow sends at a time: what its QP delivers in one quantum, but no more than a quarter
 * of the window, or a 32nd if it is paced. That is one packet on a slow path, and one or more
 * GSO sends on a fast one. Short packets, and those to a shared receiver, go a few at a time
 * whatever the rate.
 */
#ifndef MROCE_BURST_H
#define MROCE_BURST_H

#include "engine/feedback.h"

struct mroce_burst {
	/* The unit in which the scheduler hands out window. */
	uint32_t packets;
	/* A turn ends here, as far as the flow's window lets it go: whole sends of the datapath. */
	uint32_t most_packets;
	uint32_t most_bytes;
};

/* What the datapath takes in one send, and how many sends one turn may make. */
struct mroce_send_limits {
	uint32_t packets;
	uint32_t bytes;
	uint32_t sends;
};

/* What a round trip has shown. The windows are in packets. */
struct mroce_burst_signals {
	const struct mroce_round *round;
	double qwnd;
	uint32_t granted;
	uint32_t fwnd_max;
	uint32_t mtu;
	/* The most short packets that may share a burst whatever the rate. */
	uint32_t short_packets;
	/* The receiver is a host with other senders, and ACKs cost it as much as data does. */
	bool shared_receiver;
	/* The path is not known to hold much of a window that comes at once. */
	bool paced;
};

/* Before any rate is known: a turn is one send, and window is handed out in so many packets. */
void mroce_burst_init(struct mroce_burst *burst, const struct mroce_send_limits *limits,
		      uint32_t packets);
/* Makes every turn so many packets, until the next update. */
static inline void mroce_burst_fix(struct mroce_burst *burst, uint32_t packets)
{
	*burst = (struct mroce_burst){packets, packets, UINT32_MAX};
}

/*
 * The most packets that go as one burst if they are all that waits. It is 0 unless sends are
 * costly, which limits says by allowing several. port_mbps is the speed of the link that they would
 * take.
 */
uint32_t mroce_burst_whole(const struct mroce_send_limits *limits, uint32_t mtu,
			   uint32_t port_mbps);
void mroce_burst_update(struct mroce_burst *burst, const struct mroce_send_limits *limits,
			const struct mroce_burst_signals *signals);

#endif
