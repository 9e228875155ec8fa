/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An endpoint's name: where to send the first packet. The handshake tells the rest. */
#ifndef MROCE_NAME_H
#define MROCE_NAME_H

#include "util/addr.h"

#define MROCE_NAME_MAGIC 0x6d
#define MROCE_NAME_VERSION 1

/*
 * Applications store and exchange these 56 bytes as they are. Unused bytes are zero.
 *
 * The first address and the port are the endpoint's location. Another process can come to have the
 * same one, later or on another host, so an ID tells which endpoint is meant. A name without one
 * means whichever endpoint is there.
 */
struct mroce_name {
	/* No socket address begins with this byte. */
	uint8_t magic;
	uint8_t version;
	/* 4 or 6. */
	uint8_t ip_version;
	uint8_t ip_count;
	/* Both are big-endian. */
	uint8_t udp_port[2];
	/*
	 * A mask of the planes whose addresses follow; the last eight bytes of ips are then the ID.
	 * Release 0.1.0 ignores it and writes 0, which stands for the first planes and no ID.
	 */
	uint8_t planes[2];
	uint8_t ips[48];
};

/* A device's addresses. They are all of one IP version. */
struct mroce_plane_addrs {
	/* The planes that have one. */
	uint16_t planes;
	uint8_t ips[METAROCE_MAX_PORTS][16];
};

struct metaroce_addr mroce_addr_of(const uint8_t ip[16], uint16_t udp_port);
/* The first plane that has this address, or -1. */
int mroce_plane_addrs_find(const struct mroce_plane_addrs *addrs, const uint8_t ip[16]);

static inline size_t mroce_name_ip_size(const struct mroce_name *name)
{
	return name->ip_version == 6 ? 16 : 4;
}

/* A name with one address and no ID. */
void mroce_name_init(struct mroce_name *name, const struct metaroce_addr *addr);
/* Adds the next plane's address to such a name, if there is room. */
void mroce_name_add(struct mroce_name *name, const uint8_t ip[16]);
/* A name with the first ten IPv4 or two IPv6 addresses, of at least one. id may be 0. */
void mroce_name_build(struct mroce_name *name, const struct mroce_plane_addrs *addrs,
		      uint16_t udp_port, uint64_t id);
/* Whether bytes from outside are a name that this version can use. */
bool mroce_name_valid(const struct mroce_name *name);
void mroce_name_addr(const struct mroce_name *name, unsigned int index, struct metaroce_addr *addr);
void mroce_name_addrs(const struct mroce_name *name, struct mroce_plane_addrs *addrs);
uint16_t mroce_name_port(const struct mroce_name *name);
/* 0 if it has none. */
uint64_t mroce_name_id(const struct mroce_name *name);
/* May drop the last addresses to make room. */
void mroce_name_set_id(struct mroce_name *name, uint64_t id);

bool mroce_name_same_location(const struct mroce_name *a, const struct mroce_name *b);
/* The same location and the same ID, or none. */
bool mroce_name_equal(const struct mroce_name *a, const struct mroce_name *b);
/* Whether the endpoint called actual may get what is sent to wanted. */
bool mroce_name_covers(const struct mroce_name *wanted, const struct mroce_name *actual);
/* These two are of the location. */
uint64_t mroce_name_hash(const struct mroce_name *name);
const char *mroce_name_text(const struct mroce_name *name, char text[MROCE_ADDR_TEXT_SIZE]);

#endif
