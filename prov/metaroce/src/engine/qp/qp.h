/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The engine's state, shared by its modules and by nothing above them. */
#ifndef MROCE_QP_H
#define MROCE_QP_H

#include "engine/cc/window.h"
#include "engine/multipath/multipath.h"
#include "engine/multipath/path_mtu.h"
#include "engine/qp/reassembly.h"
#include "engine/qp/tag.h"
#include "engine/reliability/rx_flow.h"
#include "util/limiter.h"
#include "util/pool.h"
#include "util/slots.h"
#include "util/timers.h"

#define MROCE_VERBS_TIMEOUT_UNIT 4096ULL

/* Whether the peer still exists (§5.3.1). */
struct mroce_liveness {
	uint64_t heard_at;
	uint64_t waiting_since;
	uint64_t check_at;
	uint64_t bounced_at;
	uint64_t confirmed_at;
	uint16_t echo_id;
	bool watched;
};

/* An HRNR's hold on every Tag (§8.5.6). */
struct mroce_hrnr {
	/* 0 while nothing is held. */
	uint64_t until;
	uint64_t since;
	/* We sent one, so an RNR-Cancel is owed. */
	bool sent;
};

struct mroce_qp {
	struct mroce_engine *engine;
	struct mroce_map_node node;
	/* In the engine's lists. */
	struct mroce_list link;
	struct mroce_list ready_link;
	struct mroce_list resend_link;
	struct mroce_list event_link;
	struct mroce_list sender_link;
	struct mroce_timer timer;

	struct mroce_qp_attr attr;
	enum mroce_status status;
	bool started;
	bool quiesced;
	bool report_failure;
	bool excused;
	/* The peer marks the end of its sends, so a full buffer does not end one (§8.8.3). */
	bool peer_sends_last;

	struct mroce_slots tags;
	struct mroce_slots tx_flows;
	struct mroce_slots rx_flows;
	struct mroce_list ready_tags;
	/* Packets that lost their FSN and wait for another, held by no RNR. */
	struct mroce_list unbound;
	/* The flow whose ACK may ride on our next data. */
	struct mroce_rx_flow *lazy_ack;
	/* Tags that drew a BRNR before they existed. */
	uint64_t refused_tags[4];
	uint64_t backlog;
	uint32_t in_flight;
	uint32_t reads;
	uint32_t responses;
	uint32_t messages;
	uint64_t rnr_at;
	uint64_t sender_at;

	uint64_t tx_bytes;
	uint64_t rx_bytes;
	uint64_t tx_packets;
	uint64_t retransmits;
	uint64_t marks;

	struct mroce_recovery recovery;
	struct mroce_window window;
	struct mroce_paths paths;
	struct mroce_path_mtu path_mtu;
	struct mroce_hrnr hrnr;
	struct mroce_liveness liveness;
	struct mroce_qp_settings settings;
	struct mroce_qp_peer peer;
};

struct mroce_engine {
	struct mroce_engine_attr attr;
	/* The latest time handed in, for calls that bring none. */
	uint64_t now;
	uint64_t random;

	struct mroce_map qp_map;
	struct mroce_map regions;
	struct mroce_list qps;
	struct mroce_list reply_ports;
	struct mroce_timers timers;

	/* Waiting for output. */
	struct mroce_list control;
	size_t control_bytes;
	struct mroce_list acks;
	struct mroce_list lazy_acks;
	struct mroce_list patient_acks;
	struct mroce_list resend;
	struct mroce_list ready;

	/* Waiting for dispatch. */
	struct mroce_list completed;
	struct mroce_list events;

	struct mroce_pool sent_pool;
	struct mroce_pool message_pool;
	struct mroce_pool response_pool;
	struct mroce_limiter nak_limiter;
	struct mroce_limiter stray_limiter;
	struct mroce_limiter echo_limiter;
	struct mroce_ports ports;
	struct mroce_reassembly reassembly;
	/* Counts the changes in the host's routes. */
	uint32_t route_changes;
	struct mroce_senders senders;
	struct mroce_budget budget;
	struct mroce_counters counters;
};

static inline struct mroce_tag *mroce_qp_tag(const struct mroce_qp *qp, unsigned int id)
{
	return mroce_slots_get(&qp->tags, id);
}

static inline struct mroce_tx_flow *mroce_qp_flow(const struct mroce_qp *qp, unsigned int id)
{
	return mroce_slots_get(&qp->tx_flows, id);
}

static inline bool mroce_qp_running(const struct mroce_qp *qp)
{
	return qp->started && qp->status == MROCE_OK;
}

/* Makes sure that the QP's timers run by then. */
static inline void mroce_qp_wake_at(struct mroce_qp *qp, uint64_t at)
{
	if (at < qp->timer.at)
		mroce_timers_set(&qp->engine->timers, &qp->timer, at);
}

/* Has output look at the QP. It leaves the lists when it proves to have nothing that may go. */
static inline void mroce_qp_schedule(struct mroce_qp *qp)
{
	if (!mroce_list_linked(&qp->ready_link) &&
	    !(mroce_list_empty(&qp->ready_tags) && mroce_list_empty(&qp->unbound)))
		mroce_list_append(&qp->engine->ready, &qp->ready_link);
	if (qp->recovery.lost && !mroce_list_linked(&qp->resend_link))
		mroce_list_append(&qp->engine->resend, &qp->resend_link);
}

/* wr must be in no list. */
static inline void mroce_wr_complete(struct mroce_engine *engine, struct mroce_wr *wr,
				     enum mroce_status status)
{
	wr->status = status;
	mroce_list_append(&engine->completed, &wr->link);
}

/* engine.c */
/* Has dispatch look for the QP's report flags. */
void mroce_engine_report(struct mroce_qp *qp);

/* control.c */
/* The way back to the sender of a packet, by a function of its source port (§7.1.1). */
void mroce_control_reply_route(const struct mroce_engine *engine, const struct mroce_qp *qp,
			       const struct metaroce_arrival *arrival, struct mroce_route *route);
void mroce_control_output(struct mroce_engine *engine, struct mroce_batch *batch);
void mroce_control_destroy(struct mroce_engine *engine);

/* output.c */
/* Adds a packet to the batch and counts it. */
size_t mroce_output_packet(struct mroce_engine *engine, struct mroce_batch *batch,
			   const struct mroce_route *route, const struct mroce_packet *packet,
			   const struct iovec *payload, size_t count);
/* The same for a data packet of the QP, in fragments if its path is too narrow. */
size_t mroce_output_data(struct mroce_qp *qp, struct mroce_batch *batch,
			 const struct mroce_route *route, const struct mroce_packet *packet,
			 const struct iovec *payload, size_t count);

/* transmit.c: each returns the packets sent, and takes the QP off its list if none may go */
uint32_t mroce_transmit_new(struct mroce_qp *qp, struct mroce_batch *batch, uint16_t open_ports,
			    uint64_t now);
uint32_t mroce_transmit_lost(struct mroce_qp *qp, struct mroce_batch *batch, uint16_t open_ports,
			     uint64_t now);

/* echo.c */
void mroce_echo_send(struct mroce_qp *qp, const struct mroce_route *route);
/* An echo whose datagram has this length, a multiple of four. */
void mroce_echo_send_padded(struct mroce_qp *qp, const struct mroce_route *route, uint32_t length);
void mroce_echo_input(struct mroce_engine *engine, const struct mroce_packet *packet,
		      const struct metaroce_arrival *arrival, uint64_t now);

/* liveness.c */
/* The QP may have begun to wait on its peer. */
void mroce_liveness_arm(struct mroce_qp *qp);
uint64_t mroce_liveness_expire(struct mroce_qp *qp, uint64_t now);

#endif
