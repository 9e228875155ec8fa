/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The options that describe a static QP, which serve and conform share. */
#ifndef MROCE_TOOL_LINK_H
#define MROCE_TOOL_LINK_H

#include "tool/common/cli.h"
#include "util/addr.h"

/* As one end sees it: psn is what it sends with, peer_psn what it expects (§10.3). */
struct mroce_static_link {
	struct metaroce_addr bind;
	struct metaroce_addr peer;
	uint32_t qp;
	uint32_t peer_qp;
	uint32_t psn;
	uint32_t peer_psn;
	uint32_t mtu;
	/* The MROCE_OPTION_* that were given. */
	unsigned int given;
};

/* Values for getopt_long, and bits of given. */
enum {
	MROCE_OPTION_BIND = 1 << 8,
	MROCE_OPTION_PEER = 1 << 9,
	MROCE_OPTION_QP = 1 << 10,
	MROCE_OPTION_PEER_QP = 1 << 11,
	MROCE_OPTION_PSN = 1 << 12,
	MROCE_OPTION_PEER_PSN = 1 << 13,
	MROCE_OPTION_MTU = 1 << 14,
};

/* clang-format off */
#define MROCE_LINK_OPTIONS                                                                         \
	{"bind", required_argument, NULL, MROCE_OPTION_BIND},                                      \
	{"peer", required_argument, NULL, MROCE_OPTION_PEER},                                      \
	{"qp", required_argument, NULL, MROCE_OPTION_QP},                                          \
	{"peer-qp", required_argument, NULL, MROCE_OPTION_PEER_QP},                                \
	{"psn", required_argument, NULL, MROCE_OPTION_PSN},                                        \
	{"peer-psn", required_argument, NULL, MROCE_OPTION_PEER_PSN},                              \
	{"mtu", required_argument, NULL, MROCE_OPTION_MTU}
/* clang-format on */

#define MROCE_LINK_DEFAULT_MTU 4096
/* What the service offers. */
#define MROCE_SERVE_REGION_SIZE 0x100000U
#define MROCE_SERVE_RECEIVE_SIZE 0x10000U

/* Gives false, for its caller to pass on. */
#define mroce_complain(command, ...) mroce_cli_error(command, false, __VA_ARGS__)

/* Takes one of MROCE_LINK_OPTIONS; returns NULL, or what the option accepts. */
const char *mroce_static_link_take(struct mroce_static_link *link, int option, const char *value);
/* Complains unless the addresses, ports and QP numbers are all there, and fit together. */
bool mroce_static_link_complete(const struct mroce_static_link *link, const char *command);

#endif
