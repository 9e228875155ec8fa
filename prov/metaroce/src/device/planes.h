/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Follows the host's interfaces, so that a plane is used whenever it can be. */
#ifndef MROCE_DEVICE_PLANES_H
#define MROCE_DEVICE_PLANES_H

#include "device/device.h"

/* Describes device->netifs in device->planes. Returns whether any address is new. */
bool mroce_planes_describe(struct mroce_device *device);
/* Call once the thread watches the interfaces, so that no change falls between the two. */
void mroce_planes_start(struct mroce_device *device);
/* Takes in the changes that the kernel has reported. */
void mroce_planes_input(struct mroce_device *device);
/* The speed that the engine should assume for a plane. */
uint32_t mroce_planes_mbps(const struct mroce_device *device, unsigned int plane);

#endif
