/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The doctor's check of RSS, on an imitated driver: no virtual link has one. */
#include <errno.h>
#include <linux/ethtool.h>
#include <string.h>

#include "test/util/expect.h"
#include "tool/doctor/doctor.h"

#define ADDRESSES (RXH_IP_SRC | RXH_IP_DST)
#define PORTS (RXH_L4_B_0_1 | RXH_L4_B_2_3)

static struct driver {
	uint64_t rings;
	/* 0 if it does not tell. */
	uint64_t udp4_hash;
	uint64_t udp6_hash;
} driver;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's name */
int __wrap_mroce_netif_ethtool(const char *name, void *command);

int __wrap_mroce_netif_ethtool(const char *name, void *command)
{
	struct ethtool_rxnfc *request = command;

	(void)name;
	if (request->cmd == ETHTOOL_GRXRINGS)
		request->data = driver.rings;
	else
		request->data =
			request->flow_type == UDP_V4_FLOW ? driver.udp4_hash : driver.udp6_hash;
	return request->data ? 0 : -EOPNOTSUPP;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const char *findings(struct driver imitated, bool v4)
{
	static char text[1024];
	struct mroce_doctor doctor = {.as_json = true,
				      .json.to = fmemopen(text, sizeof(text), "w")};

	text[0] = '\0';
	driver = imitated;
	mroce_doctor_check_rss(&doctor, "eth0", v4);
	fclose(doctor.json.to);
	return text;
}

Test(rss, a_hash_without_ports_is_reported_for_the_version_in_use)
{
	const struct driver mixed = {8, ADDRESSES | PORTS, ADDRESSES};

	EXPECT(strstr(findings(mixed, false), "ethtool -N eth0 rx-flow-hash udp6 sdfn"));
	EXPECT(!*findings(mixed, true));
}

Test(rss, one_queue_or_a_driver_that_does_not_tell_is_no_fault)
{
	EXPECT(!*findings((struct driver){1, ADDRESSES, ADDRESSES}, true));
	EXPECT(!*findings((struct driver){8, 0, 0}, true));
}
