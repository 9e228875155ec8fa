/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which planes are in use: those whose interfaces work, unless they are drained (§7.5.1). */
#ifndef MROCE_DEVICE_PLANES_H
#define MROCE_DEVICE_PLANES_H

#include "device/device.h"

/* Describes device->netifs in device->planes. Returns whether any address is new. */
bool mroce_planes_describe(struct mroce_device *device);
/* Call once the thread watches the interfaces, so that no change falls between the two. */
void mroce_planes_start(struct mroce_device *device);
/* Takes in the changes that the kernel has reported. */
void mroce_planes_input(struct mroce_device *device);
/* Whether this is the last plane that works between the device and the QP's peer. */
bool mroce_planes_is_last(const struct mroce_qp *qp, unsigned int plane);
/* As mroce_device_drain; with force, whatever becomes of the peers. */
int mroce_planes_drain(struct mroce_device *device, unsigned int plane, bool drained, bool force);

#endif
