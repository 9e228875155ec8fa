/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "device/monitor.h"

void mroce_monitor_open(struct mroce_device *device)
{
	(void)device;
}

void mroce_monitor_close(struct mroce_device *device)
{
	(void)device;
}
