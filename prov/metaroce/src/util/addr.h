/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* IP addresses as the datapath holds them: 16 bytes, IPv4 mapped into IPv6. */
#ifndef MROCE_ADDR_H
#define MROCE_ADDR_H

#include <metaroce/datapath.h>

#include "util/base.h"

#define MROCE_ADDR_TEXT_SIZE 56

struct sockaddr;
struct sockaddr_storage;

bool mroce_ip_is_v4(const uint8_t ip[16]);
/* In 169.254.0.0/16 or fe80::/10. */
bool mroce_ip_is_link_local(const uint8_t ip[16]);
/* The bytes of IP and UDP header before a datagram to this address. */
uint32_t mroce_ip_overhead(const uint8_t ip[16]);
void mroce_ip_from_v4(uint8_t ip[16], const void *v4);
bool mroce_ip_same_subnet(const uint8_t a[16], const uint8_t b[16], unsigned int prefix_bits);
/* Returns -EAFNOSUPPORT unless from is AF_INET or AF_INET6. */
int mroce_addr_from_sockaddr(struct metaroce_addr *addr, const struct sockaddr *from);
/* Returns the length of the socket address. */
size_t mroce_addr_to_sockaddr(const struct metaroce_addr *addr, struct sockaddr_storage *to);
/* "10.0.0.1:2766" or "[fd00::1]:2766"; the bare IP address if the port is 0. Returns text. */
const char *mroce_addr_text(const struct metaroce_addr *addr, char text[MROCE_ADDR_TEXT_SIZE]);

#endif
