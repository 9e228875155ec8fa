/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which ports are ready, here and at the peer (§7.5.5 to §7.5.7). */
#include "engine/qp/qp.h"

uint32_t mroce_ports_mbps(const struct mroce_engine *engine, uint16_t mask)
{
	uint32_t mbps = 0;

	for (unsigned int port = 0; port < engine->attr.port_count; port++)
		mbps += mask >> port & 1 ? engine->attr.port_mbps[port] : 0;
	return mbps;
}

void mroce_ports_init(struct mroce_engine *engine)
{
	struct mroce_ports *ports = &engine->ports;

	ports->link_up = (uint16_t)((1U << engine->attr.port_count) - 1);
	ports->ready = ports->link_up;
	ports->mbps = mroce_ports_mbps(engine, ports->ready);
	ports->timer_at = MROCE_NEVER;
}

void mroce_ports_expire(struct mroce_engine *engine, uint64_t now)
{
	struct mroce_ports *ports = &engine->ports;
	uint16_t ready = ports->link_up & ~ports->drained;

	ports->timer_at = MROCE_NEVER;
	for (unsigned int port = 0; port < engine->attr.port_count; port++) {
		uint64_t at = ports->up_at[port] + engine->attr.settings.port_debounce;

		if ((ready >> port & 1) && ports->up_at[port] && at > now) {
			ready &= ~(1U << port);
			ports->timer_at = MROCE_MIN(ports->timer_at, at);
		}
	}
	if (ready == ports->ready)
		return;
	ports->ready = ready;
	/* With none ready, sending goes on in vain, and windows should survive it. */
	if (ready)
		ports->mbps = mroce_ports_mbps(engine, ready);
	mroce_list_for_each (&engine->qps, qp, struct mroce_qp, link) {
		if (mroce_qp_running(qp))
			mroce_steering_update(qp);
	}
}

static void set_bit(uint16_t *mask, unsigned int port, bool value)
{
	*mask = (uint16_t)((*mask & ~(1U << port)) | (unsigned int)value << port);
}

void mroce_engine_set_link(struct mroce_engine *engine, unsigned int port, bool up, uint64_t now)
{
	/* A link that flaps stays unused until it has held for the debounce time. */
	if (up && !(engine->ports.link_up >> port & 1))
		engine->ports.up_at[port] = now;
	set_bit(&engine->ports.link_up, port, up);
	mroce_ports_expire(engine, now);
}

void mroce_engine_set_speed(struct mroce_engine *engine, unsigned int port, uint32_t mbps)
{
	engine->attr.port_mbps[port] = mbps;
	if (engine->ports.ready)
		engine->ports.mbps = mroce_ports_mbps(engine, engine->ports.ready);
}

void mroce_engine_set_drained(struct mroce_engine *engine, unsigned int port, bool drained,
			      uint64_t now)
{
	set_bit(&engine->ports.drained, port, drained);
	mroce_ports_expire(engine, now);
	mroce_drain_changed(engine, now);
}

void mroce_engine_query_port(const struct mroce_engine *engine, unsigned int port,
			     struct mroce_port_state *state)
{
	*state = (struct mroce_port_state){.link_up = engine->ports.link_up >> port & 1,
					   .drained = engine->ports.drained >> port & 1,
					   .ready = engine->ports.ready >> port & 1,
					   .mbps = engine->attr.port_mbps[port]};
}

uint16_t mroce_ports_active(const struct mroce_engine *engine)
{
	return engine->attr.port_count > 1 ? engine->ports.ready : 0;
}

void mroce_ports_remote(struct mroce_qp *qp, uint16_t active_ports, uint64_t now)
{
	struct mroce_paths *paths = &qp->paths;
	uint16_t down = 0;

	if (!active_ports)
		return;
	for (unsigned int port = 0; port < qp->engine->attr.port_count; port++)
		set_bit(&down, port, !(active_ports >> qp->peer.wiring[port].remote_port & 1));
	down &= qp->peer.ports;
	/* ACKs overtake each other, so bad news counts at once and good news only later. */
	if (down & ~paths->remote_down)
		paths->remote_down_at = now;
	if (now - paths->remote_down_at < qp->settings.port_debounce)
		down |= paths->remote_down;
	if (down == paths->remote_down)
		return;
	paths->remote_down = down;
	mroce_steering_update(qp);
}
