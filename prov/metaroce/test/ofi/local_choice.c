/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which peers share memory, and what the log says of those that do not. */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "test/ofi/actor.h"

#define NOBODY 65534
#define SHARED "is reached through shared memory"
#define BY_NETWORK "is reached by the network: "
#define FORBIDDEN BY_NETWORK "an endpoint has FI_OPT_SHARED_MEMORY_PERMITTED set to false"
#define ELSEWHERE BY_NETWORK "it is on another host, or in another network namespace"

static struct said said;

/* Before anything of libfabric. */
static void start_log(void)
{
	setenv("FI_LOG_LEVEL", "info", 1);
	setenv("FI_LOG_PROV", "metaroce", 1);
	said_begin(&said);
}

static size_t count_said(const char *text)
{
	size_t count = 0;

	for (const char *at = said.text; (at = strstr(at, text)); at++)
		count++;
	return count;
}

/* Closes the pair, ends the log, and proves the carrier. */
static void expect_carrier(enum carrier expected)
{
	pair_close();
	said_end(&said);
	carrier = expected;
	carrier_prove();
	EXPECT_EQ(count_said(expected == MEMORY ? BY_NETWORK : SHARED), 0);
}

static void pass_both_ways(void)
{
	node_pass(&alice, alice.peer, &bob, 8);
	node_pass(&bob, bob.peer, &alice, MIB);
}

/* The case finds out its carrier itself. */
#define KINDS_OF(name)                                                                             \
	WITH_BODY(name, CASE_OF(local_choice, name##_rdm, name, RDM)                               \
				CASE_OF(local_choice, name##_framed, name, FRAMED))

KINDS_OF(memory_is_the_default_and_the_closing_report_shows_it)
{
	start_log();
	pair_open((struct setup){.kind = kind});
	pass_both_ways();
	expect_carrier(MEMORY);
	EXPECT_EQ(count_said(SHARED), 2);
	EXPECT_EQ(count_said("closed: through shared memory, sent 1048576 bytes, received 8 bytes "
			     "(0 with one copy)"),
		  1);
}

static int get_option(bool *value, size_t size)
{
	return fi_getopt(&alice.ep->fid, FI_OPT_ENDPOINT, OPT_SHARED_MEMORY_PERMITTED, value,
			 &size);
}

static int set_option(const void *value, size_t size)
{
	return fi_setopt(&alice.ep->fid, FI_OPT_ENDPOINT, OPT_SHARED_MEMORY_PERMITTED, value, size);
}

KINDS_OF(the_option_is_a_bool_that_starts_true)
{
	bool value = false;

	OK(node_open_domain(&alice, (struct setup){.kind = kind}));
	OK(fi_endpoint(alice.domain, alice.info, &alice.ep, NULL));
	OK(get_option(&value, sizeof(value)));
	EXPECT(value);
	EXPECT_EQ(get_option(&value, 0), -FI_ETOOSMALL);
	EXPECT_EQ(set_option(&(int){0}, sizeof(int)), -FI_EINVAL);
	for (int wanted = 0; wanted < 2; wanted++) {
		OK(set_option(&(bool){wanted}, sizeof(bool)));
		OK(get_option(&value, sizeof(value)));
		EXPECT_EQ(value, wanted);
	}
}

KINDS_OF(the_option_on_either_side_keeps_the_network)
{
	start_log();
	for (int sides = 1; sides <= 3; sides++) {
		OK(node_open(&alice, (struct setup){.kind = kind, .remote = sides & 1}));
		OK(node_open_domain(&bob, (struct setup){.kind = kind, .remote = sides & 2}));
		pair_join();
		pass_both_ways();
		pair_close();
	}
	expect_carrier(NETWORK);
	EXPECT_EQ(count_said(FORBIDDEN), 6);
}

LOCAL_CASE(local_choice, the_option_holds_for_one_endpoint_of_a_domain)
{
	struct node sibling;

	pair_open((struct setup){0});
	sibling = alice;
	sibling.setup.remote = true;
	OK(node_open_endpoint(&sibling, alice.info));
	node_pass(&sibling, alice.peer, &bob, 100);
	EXPECT_EQ(node_counter(&bob, "local_rx_bytes"), 0);
	node_pass(&alice, alice.peer, &bob, 100);
	EXPECT_EQ(node_counter(&bob, "local_rx_bytes"), 100);
	CLOSE(sibling.ep);
}

KINDS_OF(the_setting_on_either_side_keeps_the_network)
{
	start_log();
	for (int side = 0; side < 2; side++) {
		setenv("FI_METAROCE_SHM", side ? "on" : "off", 1);
		OK(node_open(&alice, (struct setup){.kind = kind}));
		setenv("FI_METAROCE_SHM", side ? "off" : "on", 1);
		OK(node_open_domain(&bob, (struct setup){.kind = kind}));
		pair_join();
		pass_both_ways();
		pair_close();
	}
	expect_carrier(NETWORK);
	EXPECT_EQ(count_said(BY_NETWORK "FI_METAROCE_SHM is off"), 2);
	EXPECT_EQ(count_said(BY_NETWORK "it has FI_METAROCE_SHM off"), 2);
}

/* Alice is open, and the log has begun. */
static void expect_echo_by_network(const struct actor *actor, const char *reason)
{
	start_echo(actor);
	OK(fi_inject(alice.ep, "x", 1, alice.peer));
	EXPECT_EQ(receive_byte(), 'x');
	EXPECT_EQ(shared_mappings().count, 0);
	child_kill(actor->pid);
	expect_carrier(NETWORK);
	EXPECT_EQ(count_said(reason), 1);
}

static void become_nobody(void *unused)
{
	(void)unused;
	if (setresuid(NOBODY, NOBODY, NOBODY))
		_exit(1);
}

/* The provider is loaded first, since the other user may not be able to read it. */
static void echo_as_nobody(void)
{
	become_nobody(NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	echo();
}

CASE(local_choice, a_peer_of_another_user_keeps_the_network)
{
	struct actor actor;

	if (geteuid() || !child_succeeds(become_nobody, NULL))
		cr_skip_test("needs the right to change user");
	actor = hire(echo_as_nobody);
	start_log();
	open_parent();
	expect_echo_by_network(&actor, BY_NETWORK "it belongs to another user");
}

static bool disguised;

/*
 * Opens a node on this side's end of a cable. In disguise, the far address is this side's own too,
 * as behind a NAT: only what comes from the near address is routed to the cable.
 */
static void open_on_cable(struct node *node, int near, int far)
{
	char ip[16];

	host_run("ip address add 10.9.0.%d/24 dev cable; ip link set dev cable up", near);
	if (disguised)
		host_run("echo 1 >/proc/sys/net/ipv4/conf/cable/accept_local;"
			 "ip link set dev lo up; ip address add 10.9.0.%d/32 dev lo;"
			 "ip route add 10.9.0.%d dev cable table 9;"
			 "ip rule add pref 2 lookup local; ip rule del pref 0;"
			 "ip rule add pref 1 iif lo from 10.9.0.%d lookup 9",
			 far, far, near);
	host_run("until ip link show dev cable | grep -q 'state UP'; do sleep 0.02; done");
	setenv("FI_METAROCE_IFACE", "cable", 1);
	snprintf(ip, sizeof(ip), "10.9.0.%d", near);
	OK(node_open(node, (struct setup){.ip = ip, .port = CHILD_PORT}));
	snprintf(ip, sizeof(ip), "10.9.0.%d", far);
	EXPECT_EQ(fi_av_insertsvc(node->av, ip, CHILD_PORT, &node->peer, 0, NULL), 1);
}

static void echo_from_elsewhere(void)
{
	OK(unshare(CLONE_NEWNET));
	answer();
	await_cue();
	open_on_cable(&bob, 2, 1);
	await_cue();
	echo();
}

static void meet_across_namespaces(void)
{
	struct actor actor;

	/* Skips the case unless it has a network to itself. */
	host_lose(0);
	actor = hire_bare(echo_from_elsewhere);
	cue(&actor);
	await_answer(&actor);
	host_run("ip link add name cable type veth peer name cable netns %d", actor.pid);
	cue(&actor);
	start_log();
	open_on_cable(&alice, 1, 2);
	expect_echo_by_network(&actor, ELSEWHERE);
}

/* It takes no SHARE frame to find that out: the hello and the echo are all that alice receives. */
CASE(local_choice, a_peer_in_another_namespace_keeps_the_network)
{
	meet_across_namespaces();
	EXPECT_EQ(carried.rx_packets, 2);
}

CASE(local_choice, so_does_one_whose_address_is_local_here_too)
{
	disguised = true;
	meet_across_namespaces();
	EXPECT_WITHIN(carried.rx_packets, 3, 4);
}

/* The devices' threads block signals, so this one polls both ends, and does their work itself. */
static void meet_in_this_thread(void)
{
	struct op received = {0};

	OK(fi_recv(bob.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &received));
	for (uint64_t polls = 0, end = now_ms() + PATIENCE; !received.done; polls++) {
		EXPECT(now_ms() < end);
		if (polls == 1000)
			OK(fi_inject(alice.ep, NULL, 0, alice.peer));
		fi_cq_read(alice.cq, NULL, 0);
		node_poll(&bob, 0);
	}
}

/* The pair meets under this limit. */
static void expect_network_under(int resource, rlim_t value, const char *reason)
{
	struct rlimit usual;

	OK(getrlimit(resource, &usual));
	OK(setrlimit(resource, &(struct rlimit){value, usual.rlim_max}));
	meet_in_this_thread();
	pass_both_ways();
	OK(setrlimit(resource, &usual));
	expect_carrier(NETWORK);
	EXPECT(count_said(reason));
}

/* The log is a file too, and fits. */
CASE(local_choice, a_small_limit_on_file_size_keeps_the_network)
{
	/* Whoever started the tests may have had it ignored. */
	signal(SIGXFSZ, SIG_DFL);
	start_log();
	pair_open((struct setup){0});
	expect_network_under(RLIMIT_FSIZE, 32 * KIB,
			     BY_NETWORK "the memory could not be shared: File too large");
}

CASE(local_choice, the_last_descriptors_are_left_to_the_application)
{
	start_log();
	pair_open((struct setup){0});
	expect_network_under(RLIMIT_NOFILE, (rlim_t)open_descriptors(), "descriptors (ulimit -n)");
}
