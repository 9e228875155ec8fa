/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What connection set-up needs of the machine that it runs on: a device, or a test. */
#ifndef MROCE_CONN_HOST_H
#define MROCE_CONN_HOST_H

#include "conn/name.h"
#include "util/log.h"
#include "util/settings.h"

/* The engine calls a plane a port, as the specification does. Here a port is a UDP port. */
struct mroce_planes {
	unsigned int count;
	/* At least one plane always has an address: one that loses it keeps the old value. */
	struct mroce_plane_addrs addrs;
	/* What addrs held before its latest change. */
	struct mroce_plane_addrs former;
	/* A mask of those that can send. */
	uint16_t running;
	/* The largest QP MTU that all their links carry. */
	uint32_t mtu;
	/* Of each address's subnet, in the 16-byte form. */
	unsigned int prefix_bits[METAROCE_MAX_PORTS];
	const char *names[METAROCE_MAX_PORTS];
};

struct mroce_host {
	/* These three stay the host's, and it keeps planes up to date. */
	const struct mroce_settings *settings;
	const struct mroce_planes *planes;
	struct mroce_log_source *log;
	/* What it can buffer of incoming packets, or 0. */
	uint64_t rx_buffer_bytes;
	void *context;
	/* On every plane. Returns 0 or a negative errno, which is -EADDRINUSE for a taken port. */
	int (*listen)(void *context, uint16_t udp_port);
	/* First sends the engine's control packets, which may be the port's last words. */
	void (*unlisten)(void *context, uint16_t udp_port);
	/* Unpredictable bits. */
	uint64_t (*random)(void *context);
	/* The longest IP packet that it would send from a plane to ip, or 0 if unknown. */
	uint32_t (*route_mtu)(void *context, unsigned int plane, const uint8_t ip[16]);
	/* Whether the machine has this address, on any of its interfaces. */
	bool (*is_local)(void *context, const uint8_t ip[16]);
	/* Optional, for the log: the UDP source port that an entropy value selects. */
	uint16_t (*source_port)(void *context, unsigned int plane, uint16_t entropy);
};

#endif
