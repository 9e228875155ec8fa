/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens the udp datapath's sockets. It can do without any of their options. */
#ifndef MROCE_UDP_SOCKET_H
#define MROCE_UDP_SOCKET_H

#include "datapath/udp.h"

/* What this kernel offers to a receiving socket. */
struct mroce_udp_support {
	bool gso;
	bool gro;
	uint64_t rx_buffer_bytes;
};

/* Finds that out on a socket of its own. */
int mroce_udp_probe(bool v4, struct mroce_udp_support *support);
/* Tells the log which socket options this kernel refuses, and what is lost with each. */
void mroce_udp_report_refused_options(bool v4, mroce_log_fn *log);
/* These two return a descriptor. A sender has no UDP port yet. */
int mroce_udp_open_receiver(const struct mroce_udp_port *port, uint16_t udp_port);
int mroce_udp_open_sender(const struct mroce_udp_port *port);
int mroce_udp_bind(const struct mroce_udp_port *port, int fd, uint16_t udp_port);
/* Has fd send only through the port's interface. */
int mroce_udp_pin(const struct mroce_udp_port *port, int fd);
/* Has fd send and receive in the port's VRF, if it has one. Warns if that is refused. */
void mroce_udp_enter_vrf(const struct mroce_udp_port *port, int fd);
int mroce_udp_set_tclass(const struct mroce_udp_port *port, int fd, uint8_t tclass);
/* The kernel's count of the socket's drops, which wraps. False if it will not tell. */
bool mroce_udp_read_drops(int fd, uint32_t *drops);

/* Adds fd to an epoll set, for input. */
int mroce_udp_poll_on(int set, int fd, void *data);
/* Removes it, unless this is a forked child, which shares its parent's sets. */
void mroce_udp_poll_off(const struct mroce_udp *udp, int set, int fd);

#endif
