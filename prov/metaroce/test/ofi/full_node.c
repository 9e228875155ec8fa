/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Many planes and domains in one process, under the usual limit on descriptors. */
#include <stdio.h>
#include <sys/resource.h>

#include "test/ofi/node.h"

#define DOMAINS_MAX 16

static void expect_to_fit(unsigned int planes, unsigned int domains)
{
	static struct node nodes[DOMAINS_MAX];
	char names[128] = "";
	struct rlimit limit;

	host_run("for i in $(seq %u); do echo link add p$i up type veth;"
		 "echo link set veth$((i - 1)) up; echo address add 10.$i.0.1/24 dev p$i; done |"
		 "ip -batch -",
		 planes);
	for (unsigned int i = 1; i <= planes; i++)
		snprintf(names + strlen(names), sizeof(names) - strlen(names), ",p%u", i);
	setenv("FI_METAROCE_PLANES", names + 1, 1);
	OK(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = 1024;
	OK(setrlimit(RLIMIT_NOFILE, &limit));
	for (unsigned int i = 0; i < domains; i++) {
		OK(node_open(&nodes[i], (struct setup){.ip = "10.1.0.1"}));
		EXPECT_TEXT(nodes[i].info->domain_attr->name, names + 1);
	}
	for (unsigned int i = 1; i < domains; i++)
		node_pass(&nodes[i], node_insert(&nodes[i], nodes), nodes, 64 * KIB);
	for (unsigned int i = 0; i < domains; i++)
		node_close(&nodes[i]);
}

/* These local peers may find too few descriptors left for sharing memory, and must still fit. */
CASE(full_node, eight_planes_and_sixteen_domains_fit_in_1024_descriptors)
{
	expect_to_fit(8, DOMAINS_MAX);
}

NETWORK_CASE(full_node, eight_planes_and_sixteen_domains_fit_in_1024_descriptors_network)
{
	expect_to_fit(8, DOMAINS_MAX);
}

RDM_CASES(full_node, sixteen_planes_and_two_domains_fit_in_1024_descriptors)
{
	expect_to_fit(16, 2);
}
