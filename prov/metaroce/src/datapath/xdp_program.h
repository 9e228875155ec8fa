/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The XDP program that hands a port's datagrams to our sockets, and all else to the kernel. */
#ifndef MROCE_XDP_PROGRAM_H
#define MROCE_XDP_PROGRAM_H

#include "datapath/builtin.h"
#include "util/base.h"

/* Descriptors, or -1. The program stays attached only while link is open, so a crash removes it. */
struct mroce_xdp_program {
	int udp_ports;
	int sockets;
	int link;
};

/* Logs why it failed; close it in either case. Functions return a negative errno. */
int mroce_xdp_program_open(struct mroce_xdp_program *program, const struct metaroce_port *port,
			   uint32_t queue_count, bool multi_buffer, mroce_log_fn *log);
/* detach takes it off the interface even if a forked child still holds the link. */
void mroce_xdp_program_close(struct mroce_xdp_program *program, bool detach);
int mroce_xdp_program_add_socket(struct mroce_xdp_program *program, uint32_t queue, int fd);
int mroce_xdp_program_listen(struct mroce_xdp_program *program, uint16_t udp_port);
void mroce_xdp_program_unlisten(struct mroce_xdp_program *program, uint16_t udp_port);

#endif
