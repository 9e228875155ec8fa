/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Measures how hard a device works on large batches, and asks the thread for workers. */
#ifndef MROCE_METER_H
#define MROCE_METER_H

#include "device/device.h"
#include "device/staffing.h"

/* A thread has moved a batch of so many bytes since that time. After a large one it reads the
 * clock. */
void mroce_meter_note(struct mroce_device *device, size_t bytes, uint64_t since);
/* What was done since the last restart. */
struct mroce_effort mroce_meter_read(struct mroce_device *device);
void mroce_meter_restart(struct mroce_device *device);

#endif
