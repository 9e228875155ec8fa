/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Connections of FI_EP_MSG endpoints, as fi_cm(3) defines them. */
#include <arpa/inet.h>
#include <sys/mman.h>

#include "test/ofi/node.h"

/* Bob listens, and has alice's request, which carried size bytes. */
static struct cm_event request_with(enum kind kind, size_t size)
{
	struct cm_event request = {0};
	uint8_t data[2 * sizeof(request.data)];

	OK(node_open_domain(&bob, (struct setup){.kind = kind}));
	OK(node_listen(&bob));
	OK(node_open(&alice, (struct setup){.kind = kind}));
	pattern_fill(data, size, 1);
	OK(fi_connect(alice.ep, bob.name, data, size));
	OK(node_event(&bob, &request));
	EXPECT(request.type == FI_CONNREQ && request.fid == &bob.pep->fid);
	size = MROCE_MIN(size, sizeof(request.data));
	EXPECT(request.size == size && pattern_intact(request.data, size, 1));
	return request;
}

static struct fi_eq_err_entry await_refusal(void)
{
	struct fi_eq_err_entry error = {0};
	struct cm_event event;

	EXPECT_EQ(node_event(&alice, &event), -FI_EAVAIL);
	EXPECT_EQ(fi_eq_readerr(alice.eq, &error, 0), sizeof(error));
	EXPECT(error.fid == &alice.ep->fid);
	EXPECT_EQ(error.err, FI_ECONNREFUSED);
	return error;
}

CONNECTED_CASES(cm, data_goes_both_ways_under_loss)
{
	struct cm_event event;
	uint8_t name[64];
	size_t size = sizeof(name);

	host_lose(30);
	event = request_with(kind, 300);
	OK(node_open_endpoint(&bob, event.info));
	fi_freeinfo(event.info);
	OK(fi_accept(bob.ep, "welcome", 8));
	OK(node_event(&alice, &event));
	EXPECT(event.type == FI_CONNECTED && event.size == 8);
	EXPECT_TEXT((char *)event.data, "welcome");
	node_expect_event(&bob, FI_CONNECTED);
	OK(fi_getpeer(bob.ep, name, &size));
	OK(fi_getname(&alice.ep->fid, alice.name, &size));
	EXPECT(!memcmp(name, alice.name, size));
	node_pass(&bob, 0, &alice, 8);
	/* Repeated requests were not reported. */
	EXPECT_EQ(fi_eq_read(bob.eq, &event.type, name, sizeof(name), 0), -FI_EAGAIN);
}

HANDSHAKE_CASES(cm, a_rejection_carries_data)
{
	struct cm_event request = request_with(kind, 0);
	struct fi_eq_err_entry error;

	OK(fi_reject(bob.pep, request.info->handle, "full", 5));
	fi_freeinfo(request.info);
	error = await_refusal();
	EXPECT_EQ(error.err_data_size, 5);
	EXPECT_TEXT(error.err_data, "full");
	EXPECT(strstr(fi_eq_strerror(alice.eq, error.prov_errno, error.err_data, NULL, 0),
		      "rejected"));
}

CASE(cm, a_close_before_the_accept_rejects)
{
	struct cm_event request = request_with(PLAIN, 0);

	OK(node_open_endpoint(&bob, request.info));
	CLOSE(bob.ep);
	await_refusal();
	EXPECT_EQ(fi_reject(bob.pep, request.info->handle, NULL, 0), -FI_EINVAL);
	fi_freeinfo(request.info);
}

CASE(cm, a_closed_port_refuses)
{
	struct fi_eq_err_entry error;

	OK(node_open(&alice, (struct setup){.kind = PLAIN}));
	OK(node_open_domain(&bob, (struct setup){.kind = PLAIN, .port = "9999"}));
	OK(fi_connect(alice.ep, bob.info->src_addr, NULL, 0));
	error = await_refusal();
	EXPECT(strstr(fi_eq_strerror(alice.eq, error.prov_errno, error.err_data, NULL, 0),
		      ":9999"));
}

CASE(cm, an_endpoint_of_another_type_refuses)
{
	OK(node_open(&bob, (struct setup){.kind = RDM}));
	OK(node_open(&alice, (struct setup){.kind = FRAMED}));
	OK(fi_connect(alice.ep, bob.name, NULL, 0));
	await_refusal();
}

CASE(cm, a_listener_may_close_with_a_request_unread)
{
	struct fi_eq_cm_entry entry;
	uint32_t type;

	OK(node_open_domain(&bob, (struct setup){.kind = PLAIN}));
	OK(node_listen(&bob));
	OK(node_open(&alice, (struct setup){.kind = PLAIN}));
	OK(fi_connect(alice.ep, bob.name, NULL, 0));
	EXPECT_EQ(fi_eq_sread(bob.eq, &type, &entry, sizeof(entry), PATIENCE, FI_PEEK),
		  sizeof(entry));
	CLOSE(bob.pep);
	EXPECT_EQ(fi_eq_read(bob.eq, &type, &entry, sizeof(entry), 0), -FI_EAGAIN);
	await_refusal();
}

CONNECTED_CASES(cm, a_receive_may_be_posted_before_the_connection)
{
	struct cm_event request = request_with(kind, 0);
	struct op received = {0};
	char sink = 0;

	OK(node_open_endpoint(&bob, request.info));
	fi_freeinfo(request.info);
	OK(fi_recv(bob.ep, &sink, 1, NULL, 0, &received));
	CLOSE(bob.pep);
	OK(fi_accept(bob.ep, NULL, 0));
	node_expect_event(&alice, FI_CONNECTED);
	OK(fi_inject(alice.ep, "x", 1, 0));
	AWAIT(&bob, &received);
	EXPECT_EQ(sink, 'x');
}

CONNECTED_CASES(cm, a_shutdown_reaches_the_peer_after_the_data)
{
	struct op received = {0}, sent = {0};
	char sink = 0;

	pair_open((struct setup){.kind = kind});
	OK(fi_recv(bob.ep, &sink, 1, NULL, 0, &received));
	OK(fi_send(alice.ep, "x", 1, NULL, 0, &sent));
	AWAIT(&alice, &sent);
	OK(fi_shutdown(alice.ep, 0));
	node_expect_event(&bob, FI_SHUTDOWN);
	AWAIT(&bob, &received);
	EXPECT_EQ(sink, 'x');
	if (!fi_send(bob.ep, "x", 1, NULL, 0, &sent))
		AWAIT_ERROR(&bob, &sent, ANY_ERROR);
}

HANDSHAKE_CASES(cm, a_close_is_a_shutdown)
{
	pair_open((struct setup){.kind = kind});
	CLOSE(bob.ep);
	node_expect_event(&alice, FI_SHUTDOWN);
}

CASE(cm, a_short_receive_ends_a_plain_connection)
{
	struct op received = {0}, sent = {0}, spare = {0};
	char sink;

	pair_open((struct setup){.kind = PLAIN});
	OK(fi_recv(alice.ep, NULL, 0, NULL, 0, &spare));
	OK(fi_recv(bob.ep, &sink, 1, NULL, 0, &received));
	OK(fi_send(alice.ep, "xy", 2, NULL, 0, &sent));
	node_expect_event(&alice, FI_SHUTDOWN);
	node_expect_event(&bob, FI_SHUTDOWN);
	AWAIT_ERROR(&bob, &received, FI_ETRUNC);
	AWAIT_ERROR(&alice, &sent, FI_EREMOTEIO);
	AWAIT_ERROR(&alice, &spare, FI_ECANCELED);
}

CASE(cm, a_bad_key_ends_a_plain_connection_under_loss)
{
	struct op written = {0};

	host_lose(20);
	pair_open((struct setup){.kind = PLAIN});
	OK(fi_write(bob.ep, "x", 1, NULL, 0, 0, 99, &written));
	node_expect_event(&alice, FI_SHUTDOWN);
	node_expect_event(&bob, FI_SHUTDOWN);
	AWAIT_ERROR(&bob, &written, FI_EACCES);
}

CASE(cm, a_stale_handle_is_refused_unread)
{
	struct fi_info *info = request_with(PLAIN, 0).info;
	struct fid *listener = &bob.pep->fid;
	void *unreadable = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	OK(fi_reject(bob.pep, info->handle, NULL, 0));
	EXPECT_EQ(node_open_endpoint(&bob, info), -FI_EINVAL);
	CLOSE(bob.pep);
	info->handle = listener;
	EXPECT_EQ(node_open_endpoint(&bob, info), -FI_EINVAL);
	info->handle = unreadable;
	EXPECT_EQ(node_open_endpoint(&bob, info), -FI_EINVAL);
	fi_freeinfo(info);
	OK(munmap(unreadable, 1));
}

CASE(cm, an_endpoint_takes_over_the_name_of_a_passive_one)
{
	size_t size = sizeof(alice.name);
	uint8_t name[sizeof(alice.name)];

	OK(node_open_domain(&alice, (struct setup){.kind = PLAIN}));
	OK(fi_passive_ep(alice.fabric, alice.info, &alice.pep, NULL));
	OK(fi_getname(&alice.pep->fid, alice.name, &size));
	alice.info->handle = &alice.pep->fid;
	OK(node_open_endpoint(&alice, alice.info));
	OK(fi_getname(&alice.ep->fid, name, &size));
	EXPECT(!memcmp(name, alice.name, size));
}

CASE(cm, a_request_past_the_backlog_waits_its_turn)
{
	struct cm_event request = request_with(PLAIN, 0);
	struct fi_eq_cm_entry entry;
	struct node carol;
	uint32_t type;

	EXPECT_EQ(fi_control(&bob.pep->fid, FI_BACKLOG, &(int){0}), -FI_EINVAL);
	OK(fi_control(&bob.pep->fid, FI_BACKLOG, &(int){1}));
	OK(node_open(&carol, (struct setup){.kind = PLAIN}));
	OK(fi_connect(carol.ep, bob.name, NULL, 0));
	EXPECT_EQ(fi_eq_sread(bob.eq, &type, &entry, sizeof(entry), 30, 0), -FI_EAGAIN);
	OK(fi_reject(bob.pep, request.info->handle, NULL, 0));
	fi_freeinfo(request.info);
	OK(node_event(&bob, &request));
	EXPECT_EQ(request.type, FI_CONNREQ);
	fi_freeinfo(request.info);
	node_close(&carol);
}

static void rename_to(struct fid *fid, struct sockaddr_in *name)
{
	struct sockaddr_in given;

	OK(fi_setname(fid, name, sizeof(*name)));
	OK(fi_getname(fid, &given, &(size_t){sizeof(given)}));
	EXPECT(given.sin_port == name->sin_port && given.sin_addr.s_addr == name->sin_addr.s_addr);
}

CASE(cm, a_name_may_be_set_until_it_is_in_use)
{
	struct sockaddr_in name = {AF_INET, htons(7001), {inet_addr(host_ip)}, {0}};
	struct setup setup = {.kind = PLAIN, .addr_format = FI_SOCKADDR_IN};
	struct cm_event request = {0};

	OK(node_open_domain(&bob, setup));
	OK(fi_passive_ep(bob.fabric, bob.info, &bob.pep, NULL));
	rename_to(&bob.pep->fid, &name);
	OK(fi_pep_bind(bob.pep, &bob.eq->fid, 0));
	OK(fi_listen(bob.pep));
	EXPECT_EQ(fi_setname(&bob.pep->fid, &name, sizeof(name)), -FI_EOPBADSTATE);
	OK(node_open_domain(&alice, setup));
	OK(fi_endpoint(alice.domain, alice.info, &alice.ep, NULL));
	EXPECT_EQ(fi_setname(&alice.ep->fid, &name, sizeof(name)), -FI_EADDRINUSE);
	rename_to(&alice.ep->fid, &(struct sockaddr_in){AF_INET, htons(7002), name.sin_addr, {0}});
	OK(fi_ep_bind(alice.ep, &alice.eq->fid, 0));
	OK(fi_ep_bind(alice.ep, &alice.cq->fid, FI_TRANSMIT | FI_RECV));
	OK(fi_connect(alice.ep, &name, NULL, 0));
	EXPECT_EQ(fi_setname(&alice.ep->fid, &name, sizeof(name)), -FI_EOPBADSTATE);
	OK(node_event(&bob, &request));
	EXPECT_EQ(((struct sockaddr_in *)request.info->dest_addr)->sin_port, htons(7002));
	fi_freeinfo(request.info);
}

/* Leaves the two ends to the caller, so that the nodes can make another pair. */
static void connect_another(struct fid_ep *ends[2])
{
	OK(node_open_endpoint(&alice, alice.info));
	pair_connect();
	ends[0] = alice.ep;
	ends[1] = bob.ep;
	alice.ep = bob.ep = NULL;
}

HANDSHAKE_CASES(cm, an_idle_connection_is_small)
{
	enum {
		COUNT = 200
	};
	struct fid_ep *ends[COUNT + 1][2];
	size_t heap;

	/* local_limits.c bounds what a local peer costs. */
	setenv("FI_METAROCE_SHM", "off", 1);
	OK(node_open_domain(&alice, (struct setup){.kind = kind}));
	OK(node_open_domain(&bob, (struct setup){.kind = kind}));
	OK(node_listen(&bob));
	/* The first one brings what all of them share. */
	connect_another(ends[COUNT]);
	heap = heap_in_use();
	for (size_t i = 0; i < COUNT; i++)
		connect_another(ends[i]);
	EXPECT_WITHIN((heap_in_use() - heap) / COUNT / 2, KIB, kind == PLAIN ? 6144 : 7680);
	for (size_t i = 0; i <= COUNT; i++) {
		CLOSE(ends[i][0]);
		CLOSE(ends[i][1]);
	}
}
