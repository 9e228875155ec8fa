/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Answers one request of `metaroce stat`. */
#ifndef MROCE_MONITOR_REPLY_H
#define MROCE_MONITOR_REPLY_H

#include "device/device.h"
#include "device/monitor_protocol.h"

/* Takes the device's lock for one page at most. reply is zeroed; returns the bytes of it in use. */
size_t mroce_monitor_answer(struct mroce_device *device, uint32_t serial,
			    const struct mroce_monitor_request *request,
			    struct mroce_monitor_reply *reply);

#endif
