/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/multipath/ports.h"

uint32_t mroce_ports_mbps(const struct mroce_ports *ports, uint16_t mask)
{
	uint32_t mbps = 0;

	for (unsigned int port = 0; port < ports->count; port++)
		mbps += mask >> port & 1 ? ports->speeds[port] : 0;
	return mbps;
}

/* With none ready, sending goes on in vain, and windows should survive it. */
static void sum_speeds(struct mroce_ports *ports)
{
	if (ports->ready)
		ports->mbps = mroce_ports_mbps(ports, ports->ready);
}

void mroce_ports_start(struct mroce_ports *ports)
{
	ports->link_up = (uint16_t)((1U << ports->count) - 1);
	mroce_ports_update(ports, 0);
}

bool mroce_ports_update(struct mroce_ports *ports, uint64_t now)
{
	uint16_t before = ports->ready;

	ports->ready = ports->link_up & ~ports->drained;
	ports->timer_at = MROCE_NEVER;
	for (unsigned int port = 0; port < ports->count; port++) {
		uint64_t at = ports->up_at[port] + ports->debounce;

		if ((ports->ready >> port & 1) && ports->up_at[port] && at > now) {
			ports->ready &= ~(1U << port);
			ports->timer_at = MROCE_MIN(ports->timer_at, at);
		}
	}
	sum_speeds(ports);
	return ports->ready != before;
}

static void set_bit(uint16_t *mask, unsigned int port, bool value)
{
	*mask = (uint16_t)((*mask & ~(1U << port)) | (unsigned int)value << port);
}

void mroce_ports_set_link(struct mroce_ports *ports, unsigned int port, bool up, uint64_t now)
{
	if (up && !(ports->link_up >> port & 1))
		ports->up_at[port] = now;
	set_bit(&ports->link_up, port, up);
}

void mroce_ports_set_drained(struct mroce_ports *ports, unsigned int port, bool drained)
{
	set_bit(&ports->drained, port, drained);
	ports->drain_serial = ports->drain_serial % UINT16_MAX + 1;
}

void mroce_ports_set_speed(struct mroce_ports *ports, unsigned int port, uint32_t mbps)
{
	ports->speeds[port] = mbps;
	sum_speeds(ports);
}
