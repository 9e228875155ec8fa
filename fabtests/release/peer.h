/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One side of a checked exchange. It uses libfabric's public API alone, and any error ends it. */
#ifndef MROCE_RELEASE_PEER_H
#define MROCE_RELEASE_PEER_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <stdbool.h>

#define PATIENCE_MS 30000
#define CHECK(condition) ((condition) ? (void)0 : die(__FILE__, __LINE__, #condition, "false"))
#define MUST(call) must(__FILE__, __LINE__, #call, (call))

struct name {
	char bytes[64];
};

struct peer {
	bool calls; /* makes the first contact */
	struct name name;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_eq *eq;
	struct fid_pep *pep;
	struct fid_domain *domain;
	struct fid_cq *tx_cq, *rx_cq;
	struct fid_av *av; /* NULL on FI_EP_MSG */
	struct fid_ep *ep;
	fi_addr_t other;  /* FI_ADDR_UNSPEC until it is in the address vector */
	fi_addr_t absent; /* an address that never sends */
};

_Noreturn void die(const char *file, int line, const char *what, const char *why);
void must(const char *file, int line, const char *call, ssize_t result);

/*
 * Each side sends its name, the caller first. A side that does not have the other in its address
 * vector yet inserts the name that it gets.
 */
void greet(struct peer *peer);

/* Messages, RMA and atomics, in both directions. The other side must do the same. */
void exchange(struct peer *peer);

#endif
