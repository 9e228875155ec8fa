/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The device's state, shared by its modules and by nothing above them. */
#ifndef MROCE_DEVICE_INTERNAL_H
#define MROCE_DEVICE_INTERNAL_H

#include <ev.h>
#include <pthread.h>

#include "conn/conn.h"
#include "conn/handshake_codec.h"
#include "datapath/builtin.h"
#include "device/device.h"
#include "device/path_log.h"
#include "util/limiter.h"
#include "util/timers.h"

/*
 * Only the thread touches the loop once it runs. Other threads reach it through timer_fd, which
 * they keep pushing into the future for as long as they drive the device themselves.
 */
struct mroce_thread {
	pthread_t id;
	struct ev_loop *loop;
	struct ev_io timer_watcher;
	struct ev_io datapath_watcher;
	struct ev_io netif_watcher;
	int timer_fd;
	/* -1 where a sandbox refuses netlink. */
	int netif_fd;
	/* When timer_fd fires. */
	uint64_t armed_at;
	/* When the application last returned with output that cannot wait long. */
	uint64_t left_output_at;
	bool running;
	bool stop;
	/* It is in charge, and wakes for every packet. */
	bool watching;
};

/* The planes' addresses, and the peers that have yet to hear of a change in them. */
struct mroce_planes {
	/* At least one plane always has an address: one that loses it keeps the old value. */
	struct mroce_plane_addrs addrs;
	uint16_t revision;
	struct mroce_list unannounced;
	uint64_t announce_at;
	uint64_t announce_wait;
};

struct mroce_device {
	pthread_mutex_t lock;
	/* Signalled after progress, while anyone is in mroce_device_wait. */
	pthread_cond_t progressed;
	unsigned int waiters;
	/* This is a forked child's copy, which must send nothing. */
	bool forked;
	/* Output was left for later on purpose. */
	bool holding;
	unsigned int held_submits;

	uint64_t now;
	/* The application's last progress and submit; the last packet either way. */
	uint64_t progress_at;
	uint64_t submit_at;
	uint64_t traffic_at;
	uint64_t bounces_at;
	/* When no patient ACK was last seen to wait. */
	uint64_t acked_at;

	struct mroce_engine *engine;
	const struct metaroce_datapath_ops *ops;
	/* NULL for a plug-in. */
	const struct mroce_datapath_extras *extras;
	void *datapath;
	struct metaroce_datapath_caps caps;
	void *datapath_library;
	void *cc_library;
	struct mroce_thread thread;
	struct mroce_monitor *monitor;

	struct mroce_list services;
	struct mroce_map services_by_port;
	/* Every UDP port from 2766 up to this one was taken when it was last tried. */
	uint16_t next_udp_port;
	struct mroce_planes planes;
	struct mroce_path_log path_log;
	struct mroce_timers conn_timers;
	struct mroce_limiter warn_limiter;
	struct mroce_limiter alert_limiter;
	struct mroce_limiter handshake_limiter;
	struct mroce_limiter open_limiter;
	struct mroce_limiter ask_back_limiter;
	/* In the process's list of devices. */
	struct mroce_list link;
	uint64_t random[32];
	unsigned int random_left;

	char name[64];
	uint32_t mtu;
	unsigned int port_count;
	struct mroce_netif ports[METAROCE_MAX_PORTS];
	struct mroce_settings settings;
	struct mroce_batch batch;
};

struct mroce_service {
	struct mroce_device *device;
	struct mroce_list link;
	struct mroce_map_node node;
	struct mroce_service_attr attr;
	struct mroce_name name;
	/* A mesh's connections by their peer's location; a passive service's requests. */
	struct mroce_map map;
	/* What peers have made us hold, oldest first: half-open connections, or requests. */
	struct mroce_list pending;
	size_t pending_count;
};

enum mroce_conn_state {
	MROCE_CONN_IDLE,
	MROCE_CONN_CONNECTING,
	MROCE_CONN_ESTABLISHED,
	/* One side is leaving; this one finishes what it has begun. */
	MROCE_CONN_SETTLING,
	MROCE_CONN_BYE_SENT,
	MROCE_CONN_ENDED,
};

struct mroce_conn {
	struct mroce_service *service;
	struct mroce_qp *qp;
	const struct mroce_conn_ops *ops;
	void *context;
	struct mroce_map_node node;
	/* In service->pending while nobody above knows of it. */
	struct mroce_list pending_link;
	struct mroce_list unannounced_link;
	struct mroce_timer timer;
	/* Whom it must reach. Once it is established, this has the peer's own ID. */
	struct mroce_name peer;
	/* Ours for a connect or an accept; after a rejection, the peer's. */
	struct mroce_private *data;
	enum mroce_conn_state state;
	uint32_t psn;
	/* What we offer, which must not change once the peer may have heard it; 0 until then. */
	uint32_t mtu;
	uint32_t peer_features;
	/* Of the planes' addresses: the oldest of ours that the peer may hold, and its own latest.
	 */
	uint16_t revision;
	uint16_t peer_revision;
	/* 0 until the peer has said. */
	uint32_t peer_qp;
	uint32_t tries;
	/* Messages that it has sent unasked. */
	uint32_t sends;
	uint64_t heard_at;
	uint64_t sent_at;
	uint64_t refused_at;
	uint64_t leave_by;
	bool mapped;
	bool disconnecting;
	bool peer_left;
};

/* device.c */
uint64_t mroce_clock(void);
/* A warning that a peer or the network can cause, and so is rate-limited. */
void mroce_device_warn(struct mroce_device *device, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* The largest QP MTU, up to mtu, whose packets to ip fit in ip_mtu bytes; or 0. */
uint32_t mroce_mtu_within(uint32_t mtu, uint32_t ip_mtu, const uint8_t ip[16]);

/* planes.c */
/* Notes the addresses; -EADDRNOTAVAIL if no plane has one. */
int mroce_planes_open(struct mroce_device *device);
/* Call once the thread watches the interfaces, so that no change falls between the two. */
void mroce_planes_start(struct mroce_device *device);
/* Takes in the changes that the kernel has reported. */
void mroce_planes_input(struct mroce_device *device);
/* The speed that the engine should assume for a plane. */
uint32_t mroce_planes_mbps(const struct mroce_device *device, unsigned int port);

/* announce.c */
/* Our addresses have changed: tells every peer that can take the news. */
void mroce_announce_all(struct mroce_device *device);
/* The same for one peer, if it may hold old addresses. */
void mroce_announce(struct mroce_conn *conn);
void mroce_announce_input(struct mroce_conn *conn, const struct mroce_handshake *message,
			  const struct metaroce_arrival *arrival);
/* Repeats the news that has not been acknowledged, if that is due. */
void mroce_announce_expire(struct mroce_device *device);

/* drain.c */
/* Whether port is the last plane that works between this device and the QP's peer. */
bool mroce_drain_would_strand(const struct mroce_qp *qp, unsigned int port);
/* As mroce_device_drain, but whatever becomes of the peers. */
int mroce_drain_force(struct mroce_device *device, unsigned int port, bool drained);
void mroce_drain_log_stranded(void *context, struct mroce_qp *qp);

/* fork.c */
int mroce_fork_register(struct mroce_device *device);
void mroce_fork_unregister(struct mroce_device *device);

/* progress.c */
#define MROCE_PROMPT (MROCE_OUTPUT_CONTROL | MROCE_OUTPUT_DATA)
/* Receives, runs timers and sends, for the thread. Returns whether more is waiting. */
bool mroce_progress_all(struct mroce_device *device);
void mroce_progress_flush(struct mroce_device *device, unsigned int kinds);
uint64_t mroce_progress_deadline(const struct mroce_device *device);

/* thread.c */
int mroce_thread_open(struct mroce_device *device);
int mroce_thread_start(struct mroce_device *device);
void mroce_thread_stop(struct mroce_device *device);
void mroce_thread_close(struct mroce_device *device);
/* Sets the time at which the thread next looks, as the application leaves the device. */
void mroce_thread_schedule(struct mroce_device *device);
void mroce_thread_take_over(struct mroce_device *device);

/* service.c */
struct mroce_service *mroce_service_find(const struct mroce_device *device, uint16_t udp_port);
/* The next of a mesh's connections to that name's location: pass NULL for the first. */
struct mroce_conn *mroce_service_next_conn(const struct mroce_service *service,
					   const struct mroce_name *peer, struct mroce_conn *conn);

/* requests.c: a passive service's */
void mroce_requests_input(struct mroce_service *service, const struct mroce_handshake *hello,
			  const struct metaroce_arrival *arrival);
void mroce_requests_destroy(struct mroce_service *service);

/* conn.c */
int mroce_conn_create(struct mroce_service *service, const struct mroce_name *peer,
		      uint32_t qp_number, struct mroce_conn **created);
/* It no longer counts as half-open. */
void mroce_conn_adopt(struct mroce_conn *conn);
void mroce_conn_end(struct mroce_conn *conn, enum mroce_status status);
void mroce_conn_wake_at(struct mroce_conn *conn, uint64_t at);
void mroce_conns_expire(struct mroce_device *device);

/* handshake.c */
void mroce_handshake_input(void *context, const struct mroce_packet *packet,
			   const struct metaroce_arrival *arrival);
void mroce_handshake_bounce(struct mroce_device *device, const struct metaroce_bounce *bounce);
void mroce_handshake_begin(struct mroce_conn *conn);
void mroce_handshake_retry(struct mroce_conn *conn);

/* handshake_send.c */
/* The MTU that we offer: what the links and the routes to the peer carry when it is first asked. */
uint32_t mroce_handshake_mtu(struct mroce_conn *conn);
/* The wait before the next of conn->tries, which this counts. */
uint64_t mroce_handshake_backoff(struct mroce_conn *conn);
/* Whether our side asked for it, or data for its QP shows that the peer's address is not forged. */
bool mroce_handshake_genuine(const struct mroce_conn *conn);
/* Answers request by the way that it came or, with none, tries the next way to the peer. */
void mroce_handshake_send(struct mroce_conn *conn, enum mroce_handshake_kind kind, uint8_t flags,
			  const struct mroce_handshake *request,
			  const struct metaroce_arrival *arrival);
/* Answers for no connection, within a rate limit. data may be NULL. */
void mroce_handshake_answer(struct mroce_device *device, const struct mroce_handshake *request,
			    const struct metaroce_arrival *arrival, enum mroce_handshake_kind kind,
			    uint8_t flags, const struct mroce_private *data);

/* goodbye.c */
void mroce_goodbye_input(struct mroce_conn *conn, const struct mroce_handshake *message,
			 const struct metaroce_arrival *arrival);
void mroce_goodbye_step(struct mroce_conn *conn);

/* wiring.c */
/* Pairs our ports with the peer's addresses. arrival, if any, shows one pair that works. */
void mroce_wiring_build(const struct mroce_device *device, const struct mroce_plane_addrs *remote,
			const struct metaroce_arrival *arrival, struct mroce_qp_peer *peer);

#endif
