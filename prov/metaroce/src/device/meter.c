/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "device/meter.h"

#include "device/state.h"

/* Workers gain nothing on a batch of fewer bytes. */
#define BULK 4096

static uint64_t bytes_moved(struct mroce_device *device)
{
	const struct mroce_counters *counters = mroce_engine_counters(device->engine);

	return counters->tx_bytes + counters->rx_bytes;
}

void mroce_meter_restart(struct mroce_device *device)
{
	device->duty.since = device->now;
	device->duty.bytes_before = bytes_moved(device);
	device->duty.busy = 0;
}

struct mroce_effort mroce_meter_read(struct mroce_device *device)
{
	const struct mroce_duty *duty = &device->duty;

	return (struct mroce_effort){MROCE_MAX(device->now - duty->since, 1), duty->busy,
				     bytes_moved(device) - duty->bytes_before};
}

void mroce_meter_note(struct mroce_device *device, size_t bytes, uint64_t since)
{
	struct mroce_duty *duty = &device->duty;
	struct mroce_effort effort;

	if (bytes < BULK)
		return;
	mroce_device_tick(device);
	if (!duty->most)
		return;
	duty->bulk_at = device->now;
	duty->busy += device->now - since;
	if (duty->review_at != MROCE_NEVER ||
	    (duty->automatic && device->now - duty->since < MROCE_STAFFING_SLICE))
		return;
	effort = mroce_meter_read(device);
	if (device->now >= duty->quiet_until &&
	    (!duty->automatic || mroce_effort_saturates(&effort, 0)))
		duty->review_at = device->now;
	else
		mroce_meter_restart(device);
}
