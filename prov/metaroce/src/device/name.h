/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An endpoint's name: where to send the first packet. The handshake tells the rest. */
#ifndef MROCE_NAME_H
#define MROCE_NAME_H

#include "util/addr.h"

#define MROCE_NAME_MAGIC 0x6d
#define MROCE_NAME_VERSION 1

/* Applications store and exchange these 56 bytes as they are. Unused bytes are zero. */
struct mroce_name {
	/* No socket address begins with this byte. */
	uint8_t magic;
	uint8_t version;
	/* 4 or 6. */
	uint8_t ip_version;
	uint8_t ip_count;
	/* Big-endian. */
	uint8_t udp_port[2];
	uint8_t reserved[2];
	/* The first planes' addresses: up to twelve of IPv4 or three of IPv6. */
	uint8_t ips[48];
};

/* A name with one address. */
void mroce_name_init(struct mroce_name *name, const struct metaroce_addr *addr);
/* Adds the next plane's address, if there is room. */
void mroce_name_add(struct mroce_name *name, const uint8_t ip[16]);
/* Whether bytes from outside are a name that this version can use. */
bool mroce_name_valid(const struct mroce_name *name);
void mroce_name_addr(const struct mroce_name *name, unsigned int index, struct metaroce_addr *addr);
/* The first address and the port identify an endpoint; these three look at nothing else. */
bool mroce_name_equal(const struct mroce_name *a, const struct mroce_name *b);
uint64_t mroce_name_hash(const struct mroce_name *name);
const char *mroce_name_text(const struct mroce_name *name, char text[MROCE_ADDR_TEXT_SIZE]);

#endif
