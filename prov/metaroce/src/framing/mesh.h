/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The peers of an FI_EP_RDM endpoint: found by address or by name, and connected on first use.
 *
 * An address without an ID, such as a host and port, stands for whichever endpoint is there. Its
 * peer takes on that endpoint's ID for as long as they are connected, so that the endpoint's own
 * name leads to the same peer. Receives that are directed at the address thus outlast a restart.
 */
#ifndef MROCE_FRAMING_MESH_H
#define MROCE_FRAMING_MESH_H

#include "framing/peer.h"

/* Sets the fields that make a service the endpoint's mesh. */
void mroce_mesh_init(struct mroce_ep *ep, struct mroce_service_attr *attr);
/* Gives the peer at addr with a new reference. */
int mroce_mesh_find(struct mroce_ep *ep, fi_addr_t addr, struct mroce_peer **peer);
/* Gives the peer at addr with a connection, which keeps it while the lock is held. */
int mroce_mesh_connect(struct mroce_ep *ep, fi_addr_t addr, struct mroce_peer **peer);
/* The peer is being freed. */
void mroce_mesh_forget(struct mroce_peer *peer);
/* The address vector has lost name from the index removed; or gained it, with FI_ADDR_NOTAVAIL. */
void mroce_mesh_readdress(struct mroce_ep *ep, const struct mroce_name *name, fi_addr_t removed);

#endif
