/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which flows a QP uses, and which way each goes (chapter 7). */
#ifndef MROCE_MULTIPATH_H
#define MROCE_MULTIPATH_H

#include "engine/reliability/tx_flow.h"

/* A device's ports (§7.5.2), as masks. */
struct mroce_ports {
	uint16_t link_up;
	uint16_t drained;
	uint16_t ready;
	/* Numbers the changes to drained, from 1. */
	uint16_t drain_serial;
	/* The summed speed of those that are ready. */
	uint32_t mbps;
	uint64_t up_at[METAROCE_MAX_PORTS];
	uint64_t timer_at;
};

struct mroce_suspects;

#define MROCE_DRAIN_NOTICE_SIZE 4

/* A QP's exchange of drain notices. */
struct mroce_drain {
	uint64_t tell_at;
	/* The peer's latest notice; the mask is of its own ports. */
	uint16_t remote_serial;
	uint16_t remote;
	/* Of our own notice; 0 once the peer has it. */
	uint8_t tries_left;
	/* A port is drained at either end, and no other works. */
	bool stranded;
};

/* A QP's view of the network. The masks are of local ports. */
struct mroce_paths {
	/* Flows with room, most recently acknowledged first. */
	struct mroce_list ready;
	/* Paths and planes that are avoided until an echo crosses them; NULL if none. */
	struct mroce_suspects *suspects;
	struct mroce_drain drain;
	uint64_t probe_at;
	uint64_t remote_down_at;
	/* When the proven way was last answered; 0 if never. */
	uint64_t proven_at;
	uint32_t flow_limit;
	/* No flow below this one is idle. */
	uint32_t lowest_idle;
	uint32_t entropy_steps;
	/* Wired, and ready at both ends; and those of them that are not suspect. */
	uint16_t available;
	uint16_t usable;
	uint16_t remote_down;
	uint16_t suspect_ports;
	uint8_t next_port;
	uint8_t failover_port;
	bool peer_echoes;
	/* The way by which the latest ACK or echo was drawn. */
	uint8_t proven_port;
	uint16_t proven_entropy;
	/* Timers that fired on each port since its last ACK, while other ports worked. */
	uint8_t strikes[METAROCE_MAX_PORTS];
};

/* ports.c */
void mroce_ports_init(struct mroce_engine *engine);
void mroce_ports_expire(struct mroce_engine *engine, uint64_t now);
/* The Active Port Set (§8.5.7). */
uint16_t mroce_ports_active(const struct mroce_engine *engine);
uint32_t mroce_ports_mbps(const struct mroce_engine *engine, uint16_t mask);
void mroce_ports_remote(struct mroce_qp *qp, uint16_t active_ports, uint64_t now);

/* drain_notice.c */
/* The QP's ports that either end has drained; and those that are in service at both, and work. */
uint16_t mroce_drain_ports(const struct mroce_qp *qp);
uint16_t mroce_drain_ports_left(const struct mroce_qp *qp);
/* Either mask may have changed: tells the engine's owner if the QP has become stranded. */
void mroce_drain_review(struct mroce_qp *qp);
/* Send our notice until its receipt comes: to a new peer, or to all after a change. */
void mroce_drain_tell(struct mroce_qp *qp, uint64_t now);
void mroce_drain_changed(struct mroce_engine *engine, uint64_t now);
uint64_t mroce_drain_expire(struct mroce_qp *qp, uint64_t now);
/* Each notice has MROCE_DRAIN_NOTICE_SIZE bytes. One may come before the QP has started. */
void mroce_drain_write_notice(const struct mroce_engine *engine, uint8_t *notice);
void mroce_drain_take_notice(struct mroce_qp *qp, const uint8_t *notice, uint16_t active_ports);
void mroce_drain_take_receipt(struct mroce_qp *qp, const uint8_t *notice);

/* steering.c */
void mroce_steering_start(struct mroce_qp *qp);
/* Recomputes the usable ports, and moves flows off the others (§7.5.4). */
void mroce_steering_update(struct mroce_qp *qp);
/* Gives the flow the next port and a new entropy value. */
void mroce_steering_assign(struct mroce_qp *qp, struct mroce_tx_flow *flow);
/* A packet sent this way has been answered. */
void mroce_steering_prove(struct mroce_qp *qp, unsigned int port, uint16_t entropy);
/* Moves the flow to the way last proven; false if there is none. */
bool mroce_steering_follow(struct mroce_qp *qp, struct mroce_tx_flow *flow);
/* After an RTO (§4.8). */
void mroce_steering_retry(struct mroce_qp *qp, struct mroce_tx_flow *flow);
/* The way to the peer by one port, with ECT(0) if data. */
void mroce_steering_route(const struct mroce_qp *qp, unsigned int port, uint16_t entropy, bool data,
			  struct mroce_route *route);
/* Some working way to the peer, a different one each time. */
void mroce_steering_any_route(struct mroce_qp *qp, struct mroce_route *route);

/* flows.c */
/* Keeps the flow in the ready list exactly while it has room. */
void mroce_flows_refresh(struct mroce_qp *qp, struct mroce_tx_flow *flow);
/* The lowest idle flow, steered anew (§7.4.2); NULL at the limit or without memory. */
struct mroce_tx_flow *mroce_flows_activate(struct mroce_qp *qp);
/* Brings the flow windows towards QWND after feedback on one flow. */
void mroce_flows_balance(struct mroce_qp *qp, struct mroce_tx_flow *flow,
			 const struct mroce_feedback *feedback);
/* After a Flow ID NAK (§8.5.6). */
void mroce_flows_limit(struct mroce_qp *qp, uint32_t count);

/* health.c */
/* A timer fired on the flow although later packets have arrived by other ways. */
void mroce_health_strike(struct mroce_qp *qp, const struct mroce_tx_flow *flow, bool rto,
			 uint64_t now);
/* Nothing gets through: looks for any way that does. */
void mroce_health_scout(struct mroce_qp *qp);
bool mroce_health_avoids(const struct mroce_qp *qp, unsigned int port, uint16_t entropy);
void mroce_health_answered(struct mroce_qp *qp, unsigned int port, uint16_t entropy);
/* Trusts every plane again. */
void mroce_health_forget_planes(struct mroce_qp *qp);
/* Data is flowing again, so suspects are worth probing. */
void mroce_health_resume(struct mroce_qp *qp, uint64_t now);
uint64_t mroce_health_expire(struct mroce_qp *qp, uint64_t now);
void mroce_health_query(const struct mroce_qp *qp, struct mroce_qp_info *info);

#endif
