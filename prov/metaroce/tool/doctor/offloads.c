/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks the work that an interface takes off the processor, and how it spreads the rest. */
#include <linux/ethtool.h>
#include <stdlib.h>
#include <string.h>

#include "datapath/udp_socket.h"
#include "tool/doctor/doctor.h"

#define UDP_SEGMENTATION "tx-udp-segmentation"
#define FLAGS_SIZE 64
/* Far more than any kernel has, since it writes all the names whatever the room. */
#define FEATURES_MAX 1024

/* Whether the driver offers the feature, and it is off. */
static bool is_switched_off(const char *name, const char *feature)
{
	struct ethtool_gstrings *names =
		calloc(1, sizeof(*names) + (size_t)FEATURES_MAX * ETH_GSTRING_LEN);
	struct ethtool_gfeatures *states =
		calloc(1, sizeof(*states) + FEATURES_MAX / 32 * sizeof(*states->features));
	bool known = names && states;
	bool off = false;

	if (known) {
		*names = (struct ethtool_gstrings){.cmd = ETHTOOL_GSTRINGS,
						   .string_set = ETH_SS_FEATURES};
		*states = (struct ethtool_gfeatures){.cmd = ETHTOOL_GFEATURES,
						     .size = FEATURES_MAX / 32};
		known = !mroce_netif_ethtool(name, names) && !mroce_netif_ethtool(name, states);
	}
	for (size_t i = 0; known && i < names->len; i++) {
		const struct ethtool_get_features_block *block = &states->features[i / 32];

		if (!strncmp((char *)names->data + i * ETH_GSTRING_LEN, feature, ETH_GSTRING_LEN))
			off = (block->available & ~block->active) >> i % 32 & 1;
	}
	free(names);
	free(states);
	return off;
}

/* Fills in the flags that are off, and the arguments by which ethtool -K sets them. */
static void note_off(const char *flag, char missing[FLAGS_SIZE], char arguments[FLAGS_SIZE])
{
	snprintf(missing + strlen(missing), FLAGS_SIZE - strlen(missing), " %s", flag);
	snprintf(arguments + strlen(arguments), FLAGS_SIZE - strlen(arguments), " %s on", flag);
}

void mroce_doctor_check_offloads(struct mroce_doctor *doctor, const struct mroce_netif *netif)
{
	static const struct {
		uint32_t command;
		const char *flag;
	} features[] = {{ETHTOOL_GTXCSUM, "tx"}, {ETHTOOL_GSG, "sg"}, {ETHTOOL_GGRO, "gro"}};
	struct mroce_udp_support support = {0};
	const char *name = netif->port.name;
	char arguments[FLAGS_SIZE] = "";
	char missing[FLAGS_SIZE] = "";

	if (mroce_udp_probe(mroce_ip_is_v4(netif->port.ip), NULL, &support) || !support.gso ||
	    !support.gro) {
		mroce_doctor_say(
			doctor, MROCE_VERDICT_WARN, "offloads", "run Linux 5.0 or later",
			"the kernel lacks UDP GSO or GRO, so each packet costs a system call");
		return;
	}
	for (size_t i = 0; i < MROCE_COUNT(features); i++) {
		struct ethtool_value value = {.cmd = features[i].command};

		if (mroce_netif_ethtool(name, &value) || !value.data)
			note_off(features[i].flag, missing, arguments);
	}
	if (is_switched_off(name, UDP_SEGMENTATION))
		note_off(UDP_SEGMENTATION, missing, arguments);
	if (missing[0])
		mroce_doctor_say(
			doctor, MROCE_VERDICT_WARN, "offloads",
			mroce_doctor_remedy("ethtool -K %s%s", name, arguments),
			"%s has these switched off:%s; each packet costs more processor time", name,
			missing);
	else
		mroce_doctor_say(doctor, MROCE_VERDICT_OK, "offloads", NULL,
				 "%s has checksums, scatter-gather, GSO and GRO", name);
}

void mroce_doctor_check_rss(struct mroce_doctor *doctor, const char *name, bool v4)
{
	struct ethtool_rxnfc rings = {.cmd = ETHTOOL_GRXRINGS};
	struct ethtool_rxnfc hash = {.cmd = ETHTOOL_GRXFH,
				     .flow_type = v4 ? UDP_V4_FLOW : UDP_V6_FLOW};
	const char *flow = v4 ? "udp4" : "udp6";

	if (mroce_netif_ethtool(name, &rings) || rings.data < 2 ||
	    mroce_netif_ethtool(name, &hash) || (hash.data & RXH_L4_B_0_1))
		return;
	mroce_doctor_say(doctor, MROCE_VERDICT_WARN, "rss",
			 mroce_doctor_remedy("ethtool -N %s rx-flow-hash %s sdfn", name, flow),
			 "the RSS hash of %s leaves out the source port for %s, so all that a peer "
			 "sends lands on one of its %llu receive queues",
			 name, flow, (unsigned long long)rings.data);
}
