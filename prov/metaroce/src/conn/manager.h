/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The connection manager: an engine, with the services and connections that use its QPs. Like the
 * engine it is handed the time, and its owner serialises all calls, those of conn.h included.
 * The owner moves the engine's packets, and runs the timers of both.
 */
#ifndef MROCE_CONN_MANAGER_H
#define MROCE_CONN_MANAGER_H

#include "conn/announce.h"
#include "conn/host.h"
#include "conn/path_log.h"
#include "util/map.h"
#include "util/timers.h"

struct mroce_manager {
	struct mroce_host host;
	struct mroce_engine *engine;
	/* The owner sets it before any call that follows a pause, and it never goes back. */
	uint64_t now;

	/* The rest is private to conn/. */
	struct mroce_list services;
	struct mroce_map services_by_port;
	/* Every UDP port from 2766 up to this one was taken when it was last tried. */
	uint16_t next_udp_port;
	struct mroce_announcer announcer;
	struct mroce_path_log path_log;
	/* One for each connection. */
	struct mroce_timers timers;
	struct mroce_limiter alert_limiter;
	struct mroce_limiter answer_limiter;
	struct mroce_limiter open_limiter;
	struct mroce_limiter retry_limiter;
};

/* manager is zeroed but for now. Opens the engine, and supplies the callbacks of its attr. */
int mroce_manager_open(struct mroce_manager *manager, const struct mroce_host *host,
		       struct mroce_engine_attr attr);
/* Its services must be closed. Does nothing unless it is open. */
void mroce_manager_close(struct mroce_manager *manager);
/* Takes in an ICMP error, for the engine too. */
void mroce_manager_icmp_error(struct mroce_manager *manager, const struct metaroce_bounce *bounce);
/* Runs the timers that are due, the engine's included. */
void mroce_manager_expire(struct mroce_manager *manager);
/* When expire is next needed, or MROCE_NEVER. May be early. */
uint64_t mroce_manager_deadline(const struct mroce_manager *manager);
#ifndef NDEBUG
/* Asserts that the counts and lists agree with the connections. Not from a callback. */
void mroce_manager_check(const struct mroce_manager *manager);
#endif

static inline uint64_t mroce_manager_random(const struct mroce_manager *manager)
{
	return manager->host.random(manager->host.context);
}

#endif
