/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A device as libfabric presents it: its fabric, its address, and the route that selects it. */
#ifndef MROCE_OFI_NIC_H
#define MROCE_OFI_NIC_H

#include "device/nic_list.h"

const char *mroce_netdev_fabric(const struct mroce_nic *nic);
void mroce_netdev_name(const struct mroce_nic *nic, uint16_t udp_port, struct mroce_name *name);
/* The local address from which the kernel would reach destination; false if it has no route. */
bool mroce_netdev_route(const struct mroce_name *destination, struct mroce_name *source);

#endif
