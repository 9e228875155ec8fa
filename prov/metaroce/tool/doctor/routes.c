/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks what the kernel's routing does to sprayed traffic: the reverse-path filter, and ECMP. */
#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include "datapath/rtnl.h"
#include "tool/doctor/doctor.h"
#include "tool/doctor/kernel.h"

#define RP_FILTER_STRICT 1
/* Values of fib_multipath_hash_policy, and the source port's bit in fib_multipath_hash_fields. */
#define HASH_LAYER_4 1
#define HASH_CUSTOM 3
#define HASH_FIELD_SOURCE_PORT 0x10
/* Stands for the hosts behind a default route. It is only looked up (RFC 5737). */
#define DISTANT_HOST 0xc6336401U

/* What the routes by one interface show. */
struct survey {
	const struct mroce_netif *netif;
	bool multiplane;
	bool strict;
	bool multipath;
	bool has_default;
	/* Routes by a gateway, the default one apart; and a host behind one that is filtered. */
	bool has_specific;
	bool filtered;
	struct metaroce_addr source;
};

static int ignore(const struct nlmsghdr *message, void *context)
{
	(void)message;
	(void)context;
	return MNL_CB_OK;
}

static bool is_strict(const struct metaroce_port *port)
{
	return mroce_ip_is_v4(port->ip) &&
	       mroce_kernel_ipv4_conf(port->name, "rp_filter") == RP_FILTER_STRICT;
}

/* Has the kernel route a packet as if it had come in from source. */
static bool is_filtered(const struct metaroce_port *port, const uint8_t source[16])
{
	struct mroce_rtnl_request request;
	int error;

	mroce_rtnl_begin(&request, RTM_GETROUTE, sizeof(request.route), false);
	request.route = (struct rtmsg){.rtm_family = AF_INET, .rtm_dst_len = 32, .rtm_src_len = 32};
	mroce_rtnl_put_ip(&request, RTA_DST, port->ip);
	mroce_rtnl_put_ip(&request, RTA_SRC, source);
	mnl_attr_put_u32(&request.header, RTA_IIF, port->ifindex);
	error = mroce_rtnl_ask(&request, ignore, NULL);
	return error == -EXDEV || error == -EINVAL;
}

static void report_filter(struct mroce_doctor *doctor, enum mroce_verdict verdict, const char *name,
			  const char *sources)
{
	/* With slashes, as the name of a VLAN has a dot. */
	mroce_doctor_say(doctor, verdict, "rp_filter",
			 mroce_doctor_remedy("sysctl -w net/ipv4/conf/%s/rp_filter=2", name),
			 "rp_filter is 1 (strict) for %s, and the route back to %s is not by %s, "
			 "so the kernel drops what arrives there",
			 name, sources, name);
}

bool mroce_doctor_check_way_back(struct mroce_doctor *doctor, const struct mroce_target *target)
{
	struct metaroce_addr peer = target->peer;
	char text[MROCE_ADDR_TEXT_SIZE];

	/* The kernel also refuses a packet from one of its own addresses, for another reason. */
	if (!target->local.ifindex || !memcmp(peer.ip, target->local.ip, sizeof(peer.ip)) ||
	    !is_strict(&target->local) || !is_filtered(&target->local, peer.ip))
		return false;
	peer.udp_port = 0;
	report_filter(doctor, MROCE_VERDICT_FAIL, target->local.name, mroce_addr_text(&peer, text));
	return true;
}

static void count_hops(const struct nlattr *multipath, uint32_t ifindex, unsigned int *ours,
		       unsigned int *all)
{
	const struct rtnexthop *hop = mnl_attr_get_payload(multipath);

	for (int left = mnl_attr_get_payload_len(multipath);
	     left >= (int)sizeof(*hop) && RTNH_OK(hop, left);
	     left -= (int)RTNH_ALIGN(hop->rtnh_len), hop = RTNH_NEXT(hop)) {
		*ours += (uint32_t)hop->rtnh_ifindex == ifindex;
		++*all;
	}
}

/* A prefix's last host is the least likely to have a route of its own, or to be this one. */
static void try_prefix(struct survey *survey, const uint8_t prefix[16], unsigned int length)
{
	uint32_t host;

	memcpy(&host, prefix + 12, sizeof(host));
	if (length < 31)
		host |= htonl((UINT32_MAX >> length) - 1);
	mroce_ip_from_v4(survey->source.ip, &host);
	survey->filtered = is_filtered(&survey->netif->port, survey->source.ip);
}

static int take_route(const struct nlmsghdr *message, void *context)
{
	const struct rtmsg *route = mnl_nlmsg_get_payload(message);
	const struct nlattr *multipath = mroce_rtnl_find(message, sizeof(*route), RTA_MULTIPATH);
	struct survey *survey = context;
	uint32_t ifindex = survey->netif->port.ifindex;
	unsigned int ours =
		mroce_rtnl_u32(mroce_rtnl_find(message, sizeof(*route), RTA_OIF)) == ifindex;
	unsigned int all = 0;
	uint8_t prefix[16];

	if (multipath)
		count_hops(multipath, ifindex, &ours, &all);
	if (!ours || route->rtm_type != RTN_UNICAST || route->rtm_protocol == RTPROT_KERNEL)
		return MNL_CB_OK;
	/* One plane of several keeps to its own interface, whatever the other next hops. */
	survey->multipath |= (survey->multiplane ? ours : all) > 1;
	survey->has_default |= !route->rtm_dst_len;
	survey->has_specific |= route->rtm_dst_len != 0;
	if (survey->strict && !survey->filtered && route->rtm_dst_len &&
	    mroce_rtnl_ip(mroce_rtnl_find(message, sizeof(*route), RTA_DST), prefix))
		try_prefix(survey, prefix, route->rtm_dst_len);
	return MNL_CB_OK;
}

static void check_filter(struct mroce_doctor *doctor, struct survey *survey)
{
	const struct metaroce_port *port = &survey->netif->port;
	uint32_t distant = htonl(DISTANT_HOST);
	char text[MROCE_ADDR_TEXT_SIZE];

	if (survey->filtered) {
		report_filter(doctor, MROCE_VERDICT_WARN, port->name,
			      mroce_addr_text(&survey->source, text));
		return;
	}
	/* Beside routes to the cluster, a default route is only a spare. */
	mroce_ip_from_v4(survey->source.ip, &distant);
	if (survey->has_default && !survey->has_specific && is_filtered(port, survey->source.ip))
		report_filter(doctor, MROCE_VERDICT_WARN, port->name, "hosts behind its gateway");
}

static void check_ecmp(struct mroce_doctor *doctor, const struct metaroce_port *port)
{
	const char *family = mroce_ip_is_v4(port->ip) ? "ipv4" : "ipv6";
	long policy = mroce_kernel_number("/proc/sys/net/%s/fib_multipath_hash_policy", family);
	long fields = mroce_kernel_number("/proc/sys/net/%s/fib_multipath_hash_fields", family);

	if (policy < 0 || policy == HASH_LAYER_4 ||
	    (policy == HASH_CUSTOM && (fields & HASH_FIELD_SOURCE_PORT)))
		return;
	mroce_doctor_say(
		doctor, MROCE_VERDICT_WARN, "ecmp",
		mroce_doctor_remedy("sysctl -w net.%s.fib_multipath_hash_policy=1", family),
		"%s has a multipath route, and net.%s.fib_multipath_hash_policy is %ld, which "
		"ignores the source port here, so all traffic to a peer takes one next hop",
		port->name, family, policy);
}

void mroce_doctor_check_routes(struct mroce_doctor *doctor, const struct mroce_netif *netif,
			       bool multiplane)
{
	struct survey survey = {
		.netif = netif, .multiplane = multiplane, .strict = is_strict(&netif->port)};
	struct mroce_rtnl_request request;

	mroce_rtnl_begin(&request, RTM_GETROUTE, sizeof(request.route), true);
	request.route.rtm_family = mroce_ip_is_v4(netif->port.ip) ? AF_INET : AF_INET6;
	/* A dump that fails shows fewer routes, and so no fault that is not there. */
	mroce_rtnl_ask(&request, take_route, &survey);
	if (survey.strict && netif->running)
		check_filter(doctor, &survey);
	if (survey.multipath)
		check_ecmp(doctor, &netif->port);
}
