/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Taking a plane out of use, and back into it (§7.5.1). */
#ifndef MROCE_DEVICE_DRAIN_H
#define MROCE_DEVICE_DRAIN_H

#include "device/device.h"

/* Whether this is the last plane that works between the device and the QP's peer. */
bool mroce_drain_would_strand(const struct mroce_qp *qp, unsigned int plane);
/* As mroce_device_drain, but whatever becomes of the peers. */
int mroce_drain_force(struct mroce_device *device, unsigned int plane, bool drained);

#endif
