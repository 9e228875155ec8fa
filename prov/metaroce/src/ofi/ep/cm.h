/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Connection management of FI_EP_MSG. */
#ifndef MROCE_OFI_CM_H
#define MROCE_OFI_CM_H

#include <rdma/fi_cm.h>

#include "framing/peer.h"
#include "ofi/core/eq.h"
#include "ofi/ep/ep.h"

struct mroce_cm {
	/* For the outcome of the handshake, and for the end. */
	struct mroce_event *events[2];

	/* The request that it was opened for, if serial is not 0. */
	uint64_t serial;
	struct mroce_offer offer;
	struct mroce_name listener;
	/* From fi_info's dest_addr, or invalid. */
	struct mroce_name destination;

	/* From the extensions. */
	struct mroce_qp_settings settings;
};

/* Without the lock. Sets ep->cm, and gives the UDP port that the endpoint must have, or 0. */
int mroce_cm_open(struct mroce_fi_ep *ep, const struct fi_info *info, struct mroce_name *source);
/* cm may be NULL. */
void mroce_cm_close(struct mroce_cm *cm);
/* Closes the connection now, cancels the receives and tells the EQ. peer_data may be NULL. */
void mroce_cm_end(struct mroce_fi_ep *ep, enum mroce_status status,
		  const struct mroce_private *peer_data);
/* Connects it to a QP of which remote says all, with no handshake. */
int mroce_cm_start_static(struct mroce_fi_ep *ep, const struct mroce_name *name, uint32_t qp_number,
			  const struct mroce_qp_peer *remote);

/* Refusals, for the tables of both kinds of endpoint. */
int mroce_no_join(struct fid_ep *fid, const void *addr, uint64_t flags, struct fid_mc **mc,
		  void *context);

#endif
