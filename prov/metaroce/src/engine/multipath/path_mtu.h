/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How long a datagram each port of a QP can get through to the peer. Longer packets go in
 * fragments.
 *
 * Three things lower the limit: the host's route, an ICMP error, and a search with echoes of
 * several lengths, as in RFC 8899, for paths that drop in silence. Only an echo that returns raises
 * it.
 */
#ifndef MROCE_PATH_MTU_H
#define MROCE_PATH_MTU_H

#include <metaroce/datapath.h>

#include "util/base.h"

struct mroce_paths;

/* Lengths are of UDP payload. */
struct mroce_port_mtu {
	/* 0 while every packet goes whole. */
	uint16_t limit;
	/* The payload of the packet whose timeout began the search; 0 while there is none. */
	uint16_t doubted;
	/* The longest echo that has returned in this search. */
	uint16_t answered;
	uint8_t rounds;
	/* Some echo of the latest round has returned. */
	bool heard;
};

struct mroce_path_mtu {
	struct mroce_port_mtu ports[METAROCE_MAX_PORTS];
	/* When the searches take their next step; 0 while there is none. */
	uint64_t round_at;
	/* When longer packets are next tried, and the wait that led up to it. */
	uint64_t raise_at;
	uint64_t raise_wait;
	/* The ports' count when the routes were last asked. */
	uint32_t route_changes;
};

/* A packet with this much payload has been acknowledged, so its length is not what is wrong. */
static inline void mroce_path_mtu_acked(struct mroce_path_mtu *path_mtu, unsigned int port,
					uint32_t payload_length)
{
	if (payload_length >= path_mtu->ports[port].doubted)
		path_mtu->ports[port].doubted = 0;
}

/* A packet with this much payload has timed out. */
void mroce_path_mtu_suspect(struct mroce_paths *paths, unsigned int port, uint32_t payload_length,
			    uint64_t srtt, uint64_t now);
/* A padded echo has returned. */
void mroce_path_mtu_answered(struct mroce_paths *paths, unsigned int port, uint32_t length,
			     uint64_t now);
/* A route or a router says that IP packets of at most mtu bytes get through; 0 says nothing. */
void mroce_path_mtu_reported(struct mroce_paths *paths, unsigned int port, uint32_t mtu,
			     uint64_t now);
/* The wiring is new, so its routes must be asked. */
void mroce_path_mtu_reroute(struct mroce_paths *paths);
/*
 * Run it with each of the QP's timers. It returns the deadline of a search only: longer packets
 * are tried when some other timer runs, so that an idle QP costs nothing.
 */
uint64_t mroce_path_mtu_expire(struct mroce_paths *paths, uint64_t srtt, uint64_t now);

#endif
