/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The monitor's socket, as clients that are slow, wrong or foreign see it. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "conn/conn.h"
#include "device/device.h"
#include "test/datapath/rig.h"
#include "tool/stat/snapshot.h"

#define PEERS (2 * MROCE_MONITOR_PAGE + 5)

static struct mroce_device *device;
static struct mroce_service *service;
static struct mroce_conn *conns[PEERS];
static struct sockaddr_un name;
static socklen_t name_size = sizeof(name);

static int note_name(void *context, struct mroce_stat_client *client)
{
	(void)context;
	return getpeername(client->fd, (struct sockaddr *)&name, &name_size);
}

static void start(void)
{
	struct mroce_service_attr connected = {.kind = MROCE_SERVICE_CONNECTED};
	struct mroce_netif netif = {.up = true, .running = true};
	struct mroce_settings settings;

	rig_cable("udp", 4, 1, RIG_MTU);
	netif.port = rig.near.ports[0];
	mroce_settings_init(&settings);
	EXPECT_EQ(
		mroce_device_open(&(struct mroce_device_attr){&settings, "eth0", &netif, 1, false},
				  &device),
		0);
	mroce_device_lock(device);
	EXPECT_EQ(mroce_service_open(device, &connected, &service), 0);
	for (uint32_t i = 0; i < PEERS; i++)
		EXPECT_EQ(mroce_conn_open(service, NULL, 100 + i, &conns[i]), 0);
	mroce_device_unlock(device);
	EXPECT_EQ(mroce_stat_visit(getpid(), note_name, NULL), 0);
}

static void close_conn(size_t index)
{
	mroce_device_lock(device);
	if (conns[index])
		mroce_conn_close(conns[index]);
	conns[index] = NULL;
	mroce_device_unlock(device);
}

static void stop(void)
{
	if (!device)
		return;
	for (size_t i = 0; i < PEERS; i++)
		close_conn(i);
	mroce_device_lock(device);
	mroce_service_close(service);
	mroce_device_unlock(device);
	mroce_device_close(device);
}

TestSuite(monitor, .init = start, .fini = stop, .timeout = 60);

static int dial(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	EXPECT_EQ(connect(fd, (struct sockaddr *)&name, name_size), 0);
	return fd;
}

static void expect_all_peers(void)
{
	struct mroce_stat_snapshot snapshot = {0};

	EXPECT_EQ(mroce_stat_take(&snapshot, getpid(), &(struct mroce_stat_snapshot){0}), 0);
	EXPECT_EQ(snapshot.count, 1);
	EXPECT_EQ(snapshot.devices->row_count, 1 + PEERS);
	for (uint32_t i = 0; i < PEERS; i++)
		EXPECT_EQ(snapshot.devices->rows[1 + i].qp, 100 + i);
	mroce_stat_clear(&snapshot);
}

Test(monitor, a_list_goes_on_after_the_peer_that_ended_its_page_has_closed)
{
	struct mroce_stat_client client = {.fd = dial()};

	EXPECT_EQ(mroce_stat_ask(&client, MROCE_MONITOR_PEERS, 0, 0), 0);
	EXPECT_EQ(client.reply.row_count, MROCE_MONITOR_PAGE);
	close_conn(MROCE_MONITOR_PAGE - 1);
	EXPECT_EQ(mroce_stat_ask(&client, MROCE_MONITOR_PEERS,
				 client.reply.rows[MROCE_MONITOR_PAGE - 1].qp, MROCE_MONITOR_PAGE),
		  0);
	EXPECT_EQ(client.reply.rows[0].qp, 100 + MROCE_MONITOR_PAGE);
}

Test(monitor, wrong_requests_get_errors)
{
	uint32_t words[5] = {MROCE_MONITOR_VERSION, MROCE_MONITOR_DEVICE};
	struct mroce_stat_client client = {.fd = dial()};

	for (size_t size = 1; size <= sizeof(words); size++) {
		words[0] = MROCE_MONITOR_VERSION + (size == sizeof(struct mroce_monitor_request));
		EXPECT_EQ(send(client.fd, words, size, 0), size);
		EXPECT_EQ(recv(client.fd, &client.reply, sizeof(client.reply), 0),
			  offsetof(struct mroce_monitor_reply, rows));
		EXPECT_EQ(client.reply.error, EPROTO);
	}
	EXPECT_EQ(mroce_stat_ask(&client, MROCE_MONITOR_RESTORE + 1, 0, 0), -EINVAL);
	EXPECT_EQ(mroce_stat_ask(&client, MROCE_MONITOR_DRAIN, 0, UINT32_MAX), -EINVAL);
	EXPECT_EQ(mroce_stat_ask(&client, MROCE_MONITOR_FLOWS, 100, UINT32_MAX), 0);
	EXPECT_EQ(client.reply.row_count, 0);
}

/* The numbers are those of release 0.1.0, whose command refuses a reply of any other size. */
Test(monitor, a_released_command_gets_the_replies_that_it_knows)
{
	static const struct {
		uint32_t words[4];
		size_t reply_size;
	} requests[] = {{{0x10768, 0}, 16 + 224}, {{0x10768, 3}, 16 + 2048}};
	struct mroce_monitor_reply reply;
	int fd = dial();

	for (size_t i = 0; i < MROCE_COUNT(requests); i++) {
		EXPECT_EQ(send(fd, requests[i].words, sizeof(requests[i].words), 0), 16);
		EXPECT_EQ(recv(fd, &reply, sizeof(reply), 0), requests[i].reply_size);
		EXPECT(reply.version == 0x10768 && !reply.error);
	}
}

Test(monitor, the_newest_counter_reaches_the_command)
{
	struct mroce_counters *counters = mroce_engine_counters(mroce_device_engine(device));
	struct mroce_stat_snapshot snapshot = {0};
	const uint64_t mark = 77;

	mroce_device_lock(device);
	memcpy((char *)counters + (MROCE_MONITOR_COUNTERS - 1) * sizeof(mark), &mark, sizeof(mark));
	mroce_device_unlock(device);
	EXPECT_EQ(mroce_stat_take(&snapshot, getpid(), &(struct mroce_stat_snapshot){0}), 0);
	EXPECT_EQ(snapshot.devices->counter_count, mroce_stat_tables[MROCE_MONITOR_DEVICE].count);
	EXPECT_EQ(mroce_stat_value(snapshot.devices, NULL, MROCE_MONITOR_COUNTERS - 1), mark);
	mroce_stat_clear(&snapshot);
}

Test(monitor, silent_clients_are_displaced)
{
	int first = dial();
	char byte;

	for (int i = 0; i < 40; i++)
		dial();
	expect_all_peers();
	EXPECT_EQ(recv(first, &byte, 1, 0), 0);
}

Test(monitor, a_client_that_never_reads_is_dropped)
{
	const struct mroce_monitor_request request = {MROCE_MONITOR_VERSION, MROCE_MONITOR_PEERS, 0,
						      0};
	int fd = dial();

	while (send(fd, &request, sizeof(request), MSG_NOSIGNAL) > 0)
		continue;
	expect_all_peers();
}

Test(monitor, another_user_gets_no_answer)
{
	struct mroce_stat_client client;

	/* The bare system call changes this thread alone. */
	if (syscall(SYS_setresuid, -1, 65534, -1))
		cr_skip_test("needs root");
	client.fd = dial();
	EXPECT_EQ(syscall(SYS_setresuid, -1, 0, -1), 0);
	EXPECT_EQ(mroce_stat_ask(&client, MROCE_MONITOR_DEVICE, 0, 0), -ECONNRESET);
}
