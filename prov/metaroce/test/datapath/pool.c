/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How the udp datapaths of a process share their senders, and the processes of a host its ports. */
#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "datapath/udp.h"
#include "test/datapath/rig.h"

#define RANKS 512
#define SOURCE_PORTS 64
#define RIVAL_SENDS 100

TestSuite(pool, .fini = rig_close, .timeout = 120);

static struct host *const near = &rig.near;
static struct host *const far = &rig.far;

static struct host second_domain(void)
{
	struct host second = *near;

	EXPECT_EQ(host_open(&second), 0);
	return second;
}

static void expect_clean_exit(pid_t child)
{
	int status;

	EXPECT(waitpid(child, &status, 0) > 0);
	EXPECT_EQ(status, 0);
}

Test(pool, domains_share_senders_until_the_last_closes)
{
	struct host second;

	rig_start("udp", 4, 2);
	second = second_domain();
	EXPECT_EQ(host_pass(&second, far, 1, 10).src.udp_port, host_source_port(near, 1, 0));
	host_close(near);
	host_pass(&second, far, 1, 10);
	host_close(&second);
}

Test(pool, an_icmp_error_reaches_its_sender_when_another_domain_reads_it_first)
{
	struct metaroce_bounce bounce;
	struct metaroce_burst lost;
	struct host second;

	rig_start("udp", 4, 2);
	second = second_domain();
	lost = burst_to(far, 1, 100);
	lost.dst.udp_port++;
	EXPECT_EQ(host_send(near, lost, 0), 0);
	host_icmp_error(&second);
	host_close(&second);
	EXPECT(host_readable(near, 0));
	bounce = host_icmp_error(near);
	EXPECT_EQ(bounce.error, ECONNREFUSED);
	EXPECT_EQ(bounce.port, 1);
	EXPECT_EQ(bounce.dst.udp_port, lost.dst.udp_port);
	EXPECT(!host_readable(near, 0));
}

Test(pool, namespaces_with_the_same_address_and_interface_share_nothing)
{
	rig_cable("udp", 4, 1, RIG_MTU);
	near->ports[0] = (struct metaroce_port){"lo", 1, 65536, {0}};
	rig_parse_ip(near->ports[0].ip, "127.0.0.1");
	far->ports[0] = near->ports[0];
	rig_open();
	host_pass(near, near, 0, 10);
	host_pass(far, far, 0, 20);
}

static bool opens_other_source_ports(void)
{
	struct host own = *near;
	bool other =
		!host_open(&own) && host_source_port(&own, 0, 0) != host_source_port(near, 0, 0);

	host_close(near);
	other = other && !host_send(&own, burst_to(far, 0, 10), 0);
	host_close(&own);
	return other;
}

Test(pool, a_forked_child_opens_senders_of_its_own)
{
	pid_t child;

	rig_start("udp", 4, 1);
	child = fork();
	if (!child)
		_exit(!opens_other_source_ports());
	expect_clean_exit(child);
	host_expect(far, burst_to(far, 0, 10), 0);
	host_pass(near, far, 0, 10);
}

struct rival {
	struct host host;
	uint8_t tclass;
	pthread_t thread;
};

/* Each datagram's one byte is the class that it should have. */
static void *send_one_class(void *context)
{
	struct rival *rival = context;
	struct metaroce_burst burst = burst_to(far, 0, 1);

	burst.tclass = rival->tclass;
	burst.iov = &(struct iovec){&rival->tclass, 1};
	burst.iov_count = 1;
	for (int i = 0; i < RIVAL_SENDS; i++)
		rival->host.ops->send(rival->host.datapath, &burst, 1);
	return NULL;
}

Test(pool, threads_that_share_a_sender_keep_their_own_classes)
{
	struct rival rivals[2] = {{.tclass = 0x62}, {.tclass = 0}};
	const struct mroce_udp_sender *sender;
	int settled;

	rig_start("udp", 4, 1);
	sender = ((struct mroce_udp *)near->datapath)->ports->senders;
	for (size_t i = 0; i < 2; i++)
		rivals[i].host = second_domain();
	for (size_t i = 0; i < 2; i++)
		pthread_create(&rivals[i].thread, NULL, send_one_class, &rivals[i]);
	for (int i = 0; i < 2 * RIVAL_SENDS; i++) {
		struct metaroce_arrival arrival = host_next(far);

		EXPECT_EQ(arrival.tclass, arrival.data[0]);
	}
	for (size_t i = 0; i < 2; i++)
		pthread_join(rivals[i].thread, NULL);
	/* The socket takes one class, and keeps it while another may be about to rely on it. */
	send_one_class(&rivals[0]);
	settled = sender->tclass;
	EXPECT(settled != MROCE_UDP_NO_TCLASS);
	for (size_t i = 0; i < 2; i++) {
		send_one_class(&rivals[i]);
		EXPECT_EQ(sender->tclass, settled);
		host_close(&rivals[i].host);
	}
}

static void take_port(uint16_t udp_port)
{
	struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(udp_port)};

	EXPECT_EQ(bind(socket(AF_INET, SOCK_DGRAM, 0), (void *)&any, sizeof(any)), 0);
}

Test(pool, ports_that_others_hold_or_reserve_are_passed_over)
{
	rig_cable("udp", 4, 1, RIG_MTU);
	host_run(near, "cd /proc/sys/net/ipv4; echo 49152 65535 >ip_local_port_range;"
		       "echo 80,51200-65511,65514 >ip_local_reserved_ports");
	/* That leaves three blocks, and of the sixth port of each only 65517. */
	take_port(65525);
	take_port(65533);
	rig_open();
	for (uint16_t i = 0; i < RIG_ENTROPY; i++) {
		EXPECT(host_source_port(near, 0, i) >= 65512);
		EXPECT(host_source_port(near, 0, i) != 65514);
		EXPECT_EQ(host_source_port(near, 0, i) % RIG_ENTROPY, i);
	}
	EXPECT_EQ(host_source_port(near, 0, 5), 65517);
}

/* Opens two domains, notes the second one's source ports, and stays until hold is closed. */
static _Noreturn void be_rank(uint16_t ports[SOURCE_PORTS], int ready, int hold)
{
	struct host second = *near;
	bool opened = !host_open(near) && !host_open(&second);

	for (uint16_t i = 0; i < SOURCE_PORTS && opened; i++)
		ports[i] = host_source_port(&second, 0, i);
	close(ready);
	_exit(read(hold, &opened, 1) || !opened);
}

Test(pool, each_of_512_ranks_has_64_source_ports_of_its_own)
{
	uint16_t(*ports)[SOURCE_PORTS] = mmap(NULL, RANKS * sizeof(*ports), PROT_READ | PROT_WRITE,
					      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	static bool taken[65536];
	int dynamic = 0;
	int ready[2];
	int hold[2];

	rig_cable("udp", 4, 1, RIG_MTU);
	rig.entropy_count = SOURCE_PORTS;
	/* A second interface in the subnet pins the port. */
	host_run(near, "ip link add twin type veth; ip address add 10.0.0.3/24 dev twin");
	for (uint32_t foreign = 8200; foreign < 65536; foreign += 191)
		take_port((uint16_t)foreign);
	EXPECT(!pipe(ready) && !pipe(hold));
	for (int rank = 0; rank < RANKS; rank++) {
		if (!fork()) {
			close(hold[1]);
			be_rank(ports[rank], ready[1], hold[0]);
		}
	}
	close(ready[1]);
	EXPECT_EQ(read(ready[0], taken, 1), 0);
	close(hold[1]);
	for (int rank = 0; rank < RANKS; rank++)
		expect_clean_exit(-1);
	for (int i = 0; i < RANKS * SOURCE_PORTS; i++) {
		uint16_t port = ports[i / SOURCE_PORTS][i % SOURCE_PORTS];

		/* So that the peer's ACKs take all of its source ports. */
		EXPECT_EQ(port % SOURCE_PORTS, i % SOURCE_PORTS);
		EXPECT(port >= 8192 && (port < 32768 || port >= 49152) && !taken[port]);
		taken[port] = true;
		dynamic += port >= 49152;
	}
	EXPECT(dynamic >= 240 * SOURCE_PORTS);
}
