/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What an endpoint needs of the layer above: its completion queues, counters and address vector. */
#ifndef MROCE_FRAMING_OWNER_H
#define MROCE_FRAMING_OWNER_H

#include <rdma/fi_eq.h>

#include "conn/name.h"
#include "util/status.h"

struct mroce_av;
struct mroce_cntr;
struct mroce_cq;
struct mroce_ep;

struct mroce_cq_error {
	/* A positive FI_E* number; 0 takes the one that belongs to status. */
	int err;
	enum mroce_status status;
	size_t olen;
	/* Optional, for fi_cq_strerror. With FI_EADDRNOTAVAIL it is err_data (FI_SOURCE_ERR). */
	const struct mroce_name *peer;
};

/* All run with the device's lock held, and none calls back. */
struct mroce_owner {
	/* Reserves one slot; false if memory has run out. */
	bool (*reserve)(struct mroce_cq *cq);
	/* Each of these three uses up one reservation, and cannot fail. */
	void (*unreserve)(struct mroce_cq *cq);
	void (*write)(struct mroce_cq *cq, const struct fi_cq_tagged_entry *entry,
		      fi_addr_t source);
	void (*write_error)(struct mroce_cq *cq, const struct fi_cq_tagged_entry *entry,
			    const struct mroce_cq_error *error);
	/* So many entries are unread that those which need no posted receive should wait. */
	bool (*backlogged)(const struct mroce_cq *cq);
	void (*count)(struct mroce_cntr *cntr, bool success);
	/* NULL if addr is not in use. */
	const struct mroce_name *(*name)(const struct mroce_av *av, fi_addr_t addr);
	/* FI_ADDR_NOTAVAIL if no name with this location and ID has been inserted. */
	fi_addr_t (*address)(const struct mroce_av *av, const struct mroce_name *name);
	/* Links ep->av_link. Until it is unlinked, mroce_mesh_readdress hears of every change. */
	void (*watch)(struct mroce_av *av, struct mroce_ep *ep);
};

#endif
