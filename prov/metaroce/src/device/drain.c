/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "device/drain.h"

#include <errno.h>

#include "device/state.h"
#include "util/log.h"

bool mroce_drain_would_strand(const struct mroce_qp *qp, unsigned int plane)
{
	struct mroce_qp_info info;

	mroce_qp_query(qp, &info);
	return info.started && info.status == MROCE_OK && info.ports_left == 1U << plane;
}

static bool another_is_ready(const struct mroce_device *device, unsigned int plane)
{
	for (unsigned int i = 0; i < device->planes.count; i++) {
		struct mroce_port_state state;

		mroce_engine_query_port(device->engine, i, &state);
		if (i != plane && state.ready)
			return true;
	}
	return false;
}

int mroce_drain_force(struct mroce_device *device, unsigned int plane, bool drained)
{
	mroce_device_assert_locked(device);
	if (plane >= device->planes.count)
		return -EINVAL;
	if (drained && !another_is_ready(device, plane))
		return -EBUSY;
	mroce_engine_set_drained(device->engine, plane, drained, device->now);
	mroce_info("device %s: plane %s %s", device->log.name, device->netifs[plane].port.name,
		   drained ? "drained" : "restored");
	return 0;
}

/* Returns whether any peer needs the plane, and tells the log which. */
static bool is_needed(struct mroce_device *device, unsigned int plane)
{
	const struct mroce_qp *first = NULL;
	char peer[MROCE_ADDR_TEXT_SIZE];
	unsigned int count = 0;

	for (struct mroce_qp *qp = NULL; (qp = mroce_engine_next_qp(device->engine, qp));) {
		if (!mroce_drain_would_strand(qp, plane))
			continue;
		first = count++ ? first : qp;
		/* An idle QP's view of the peer's links may be old, so an echo renews it. */
		mroce_qp_confirm(qp);
	}
	if (first && mroce_log_admit(&device->log, device->now))
		mroce_alert("device %s: %s is not drained: it is the last plane of %u "
			    "connection(s), the first to peer %s",
			    device->log.name, device->netifs[plane].port.name, count,
			    mroce_name_text(mroce_conn_peer(mroce_conn_of(first)), peer));
	return first;
}

int mroce_device_drain(struct mroce_device *device, unsigned int plane, bool drained)
{
	if (drained && plane < device->planes.count && another_is_ready(device, plane) &&
	    is_needed(device, plane))
		return -EBUSY;
	return mroce_drain_force(device, plane, drained);
}
