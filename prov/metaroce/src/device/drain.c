/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Taking a plane out of use, and back into it (§7.5.1). */
#include <errno.h>

#include "device/internal.h"
#include "util/log.h"

int mroce_device_drain(struct mroce_device *device, unsigned int port, bool drained)
{
	bool other_ready = false;

	if (port >= device->port_count)
		return -EINVAL;
	for (unsigned int i = 0; i < device->port_count; i++) {
		struct mroce_port_state state;

		mroce_engine_query_port(device->engine, i, &state);
		other_ready |= i != port && state.ready;
	}
	if (drained && !other_ready)
		return -EBUSY;
	mroce_engine_set_drained(device->engine, port, drained, mroce_clock());
	mroce_info("device %s: plane %s %s", device->name, device->ports[port].port.name,
		   drained ? "drained" : "restored");
	return 0;
}
