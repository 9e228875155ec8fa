/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Taking a plane out of use, and back into it (§7.5.1). */
#include <errno.h>

#include "device/internal.h"
#include "util/log.h"

#define ALERT_INTERVAL MROCE_S
#define ALERT_BURST 10

static const char *peer_text(const struct mroce_qp *qp, char text[MROCE_ADDR_TEXT_SIZE])
{
	const struct mroce_name *name = mroce_conn_peer(mroce_conn_of(qp));

	return mroce_name_valid(name) ? mroce_name_text(name, text) : "of a static QP";
}

static bool may_alert(struct mroce_device *device)
{
	return mroce_limiter_take(&device->warn_limiter, ALERT_INTERVAL, ALERT_BURST,
				  mroce_clock());
}

void mroce_drain_log_stranded(void *context, struct mroce_qp *qp)
{
	struct mroce_device *device = context;
	char peer[MROCE_ADDR_TEXT_SIZE];

	if (may_alert(device))
		mroce_alert("device %s: no plane is left to peer %s: each is drained, down or "
			    "dead at one end; restore one with metaroce stat --restore",
			    device->name, peer_text(qp, peer));
}

bool mroce_drain_would_strand(const struct mroce_qp *qp, unsigned int port)
{
	struct mroce_qp_info info;

	mroce_qp_query(qp, &info);
	return info.started && info.status == MROCE_OK && info.ports_left == 1U << port;
}

static bool another_is_ready(const struct mroce_device *device, unsigned int port)
{
	for (unsigned int i = 0; i < device->port_count; i++) {
		struct mroce_port_state state;

		mroce_engine_query_port(device->engine, i, &state);
		if (i != port && state.ready)
			return true;
	}
	return false;
}

int mroce_drain_force(struct mroce_device *device, unsigned int port, bool drained)
{
	if (port >= device->port_count)
		return -EINVAL;
	if (drained && !another_is_ready(device, port))
		return -EBUSY;
	mroce_engine_set_drained(device->engine, port, drained, mroce_clock());
	mroce_info("device %s: plane %s %s", device->name, device->ports[port].port.name,
		   drained ? "drained" : "restored");
	return 0;
}

/* Returns whether any peer needs the plane, and tells the log which. */
static bool is_needed(struct mroce_device *device, unsigned int port)
{
	const struct mroce_qp *first = NULL;
	char peer[MROCE_ADDR_TEXT_SIZE];
	unsigned int count = 0;

	for (struct mroce_qp *qp = NULL; (qp = mroce_engine_next_qp(device->engine, qp));) {
		if (!mroce_drain_would_strand(qp, port))
			continue;
		first = count++ ? first : qp;
		/* What an idle QP knows of the peer's links may be old; the next request sees. */
		mroce_qp_confirm(qp);
	}
	if (first && may_alert(device))
		mroce_alert("device %s: %s is not drained: it is the last plane of %u "
			    "connection(s), the first to peer %s",
			    device->name, device->ports[port].port.name, count,
			    peer_text(first, peer));
	return first;
}

int mroce_device_drain(struct mroce_device *device, unsigned int port, bool drained)
{
	if (drained && port < device->port_count && another_is_ready(device, port) &&
	    is_needed(device, port))
		return -EBUSY;
	return mroce_drain_force(device, port, drained);
}
