/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Makes a forked child's devices consistent, and silent: their QPs are still the parent's. */
#ifndef MROCE_DEVICE_FORK_H
#define MROCE_DEVICE_FORK_H

#include "device/device.h"

/* Call both without the device's lock. Returns 0 or a negative errno. */
int mroce_fork_register(struct mroce_device *device);
/* Also if it was never registered. */
void mroce_fork_unregister(struct mroce_device *device);

#endif
