/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The doctor's checks, and how they report. */
#ifndef MROCE_DOCTOR_H
#define MROCE_DOCTOR_H

#include "device/nic_list.h"
#include "tool/json.h"
#include "tool/ping/roster.h"

#define MROCE_DOCTOR_COMPARE "compare FI_METAROCE_IFACE and FI_METAROCE_PLANES with ip address"

enum mroce_verdict {
	MROCE_VERDICT_OK,
	/* Jobs run, but slower than they could; or the check could not tell. */
	MROCE_VERDICT_WARN,
	MROCE_VERDICT_FAIL,
};

struct mroce_doctor {
	struct mroce_settings settings;
	/* Endpoints that a host will run, each in a process and on a UDP port of its own. */
	uint32_t ranks;
	/* For an answer to an echo. */
	uint64_t timeout;
	bool as_json;
	struct mroce_json json;
	unsigned int counts[MROCE_VERDICT_FAIL + 1];
};

/* Reports what a check found. remedy is NULL when all is well. */
void mroce_doctor_say(struct mroce_doctor *doctor, enum mroce_verdict verdict, const char *check,
		      const char *remedy, const char *format, ...)
	__attribute__((format(printf, 5, 6)));

/* Formats a remedy, which lasts until the next call. */
const char *mroce_doctor_remedy(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Fills in doctor->settings, which the other checks use. */
void mroce_doctor_check_settings(struct mroce_doctor *doctor);
void mroce_doctor_check_provider(struct mroce_doctor *doctor);
void mroce_doctor_check_host(struct mroce_doctor *doctor);
/* May add the peer's other planes to targets, and pair them anew. */
void mroce_doctor_check_peer(struct mroce_doctor *doctor, struct mroce_targets *targets);

/* The parts of those. A check of a setting says nothing unless it finds a fault. */

/* link.c. Returns whether the interface exists and has an address, as the others need. */
bool mroce_doctor_check_link(struct mroce_doctor *doctor, const struct mroce_netif *netif);
/* offloads.c */
void mroce_doctor_check_offloads(struct mroce_doctor *doctor, const struct mroce_netif *netif);
void mroce_doctor_check_rss(struct mroce_doctor *doctor, const char *name, bool v4);
/* stacking.c. Also checks the RSS of the links beneath. */
void mroce_doctor_check_stacking(struct mroce_doctor *doctor, const struct mroce_netif *netif);
/* routes.c */
void mroce_doctor_check_routes(struct mroce_doctor *doctor, const struct mroce_netif *netif,
			       bool multiplane);
/* Returns whether rp_filter drops what the target sends, and reports it. */
bool mroce_doctor_check_way_back(struct mroce_doctor *doctor, const struct mroce_target *target);
/* datapath.c. Returns the source ports of each plane; 0 if it did not open. */
uint32_t mroce_doctor_check_datapath(struct mroce_doctor *doctor, const struct mroce_nic *nic);
void mroce_doctor_check_source_ports(struct mroce_doctor *doctor, uint32_t sources);
/* conntrack.c. flows is the source ports of a device, over all its planes. */
void mroce_doctor_check_conntrack(struct mroce_doctor *doctor, const struct mroce_netif *netif,
				  uint32_t flows);
/* neighbours.c */
void mroce_doctor_check_neighbours(struct mroce_doctor *doctor, const struct mroce_nic *nics,
				   int count);
/* order.c. Pairs each target with the plane that reaches it, unless the user chose. */
void mroce_doctor_check_order(struct mroce_doctor *doctor, const struct mroce_roster *roster,
			      struct mroce_targets *targets);

#endif
