/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Whom an address reaches, when another endpoint has taken the place of the one that it named. */
#include <string.h>

#include "test/ofi/node.h"

#define SOURCES (FI_SOURCE | FI_DIRECTED_RECV)

/* Opens bob again on the port that he had, without choosing it, and with no address of alice's. */
static void restart_bob(void)
{
	struct setup setup = bob.setup;
	uint8_t old[sizeof(bob.name)];

	memcpy(old, bob.name, sizeof(old));
	node_close(&bob);
	OK(node_open(&bob, setup));
	/* The port and the first address. */
	EXPECT(!memcmp(old + 4, bob.name + 4, 8));
}

static fi_addr_t insert_host_and_port(struct node *node, const struct node *other)
{
	char text[80];
	size_t size = sizeof(text);
	fi_addr_t address;

	fi_av_straddr(node->av, other->name, text, &size);
	EXPECT_EQ(fi_av_insertsvc(node->av, text, NULL, &address, 0, NULL), 1);
	return address;
}

/* An earlier connection may first have to learn that it has ended. */
static void expect_refused(fi_addr_t address)
{
	struct fi_msg message = {.addr = address};
	struct op sent = {0};

	for (int tries = 0; tries < 2 && !strstr(sent.text, "another endpoint answers"); tries++) {
		message.context = &sent;
		POST(&alice, fi_sendmsg(alice.ep, &message, FI_COMPLETION | FI_TRANSMIT_COMPLETE));
		AWAIT_ERROR(&alice, &sent, ANY_ERROR);
	}
	EXPECT(sent.err == FI_ECONNREFUSED && strstr(sent.text, "another endpoint answers"));
}

/* Bob sends to alice, whose receive must already be posted. Returns the source that she sees. */
static fi_addr_t hear_bob(struct op *received)
{
	POST(&bob, fi_inject(bob.ep, NULL, 0, node_insert(&bob, &alice)));
	AWAIT(&alice, received);
	return received->source;
}

RDM_CASES(names, an_old_name_fails_and_the_successors_works)
{
	struct op for_old = {0};
	struct op received = {0};
	fi_addr_t successor;

	pair_open((struct setup){.caps = SOURCES});
	node_pass(&alice, alice.peer, &bob, 8);
	OK(fi_recv(alice.ep, NULL, 0, NULL, alice.peer, &for_old));
	restart_bob();
	successor = node_insert(&alice, &bob);
	EXPECT(successor != alice.peer);
	node_pass(&alice, successor, &bob, 8);
	expect_refused(alice.peer);
	node_pass(&alice, successor, &bob, 8);
	OK(fi_recv(alice.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &received));
	EXPECT_EQ(hear_bob(&received), successor);
	EXPECT(!for_old.done);
	OK(fi_cancel(&alice.ep->fid, &for_old));
	AWAIT_ERROR(&alice, &for_old, FI_ECANCELED);
}

RDM_CASES(names, a_receive_directed_at_a_host_and_port_outlasts_a_restart)
{
	struct op received = {0};
	fi_addr_t server;

	OK(node_open(&alice, (struct setup){.caps = SOURCES}));
	OK(node_open(&bob, (struct setup){0}));
	server = insert_host_and_port(&alice, &bob);
	for (int life = 0; life < 3; life++) {
		OK(fi_recv(alice.ep, NULL, 0, NULL, server, &received));
		restart_bob();
		EXPECT_EQ(hear_bob(&received), server);
		node_pass(&alice, server, &bob, 8);
	}
}

RDM_CASES(names, a_name_and_its_host_and_port_share_a_connection_and_part_at_a_restart)
{
	struct op sent[2] = {0};
	struct op received = {0};
	fi_addr_t both[2];

	pair_open((struct setup){.caps = SOURCES});
	both[0] = insert_host_and_port(&alice, &bob);
	both[1] = alice.peer;
	for (int i = 0; i < 2; i++)
		POST(&alice, fi_send(alice.ep, NULL, 0, NULL, both[i], &sent[i]));
	for (int i = 0; i < 2; i++) {
		AWAIT(&alice, &sent[i]);
		OK(fi_recv(bob.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &received));
		AWAIT(&bob, &received);
		OK(fi_recv(alice.ep, NULL, 0, NULL, both[i], &received));
		EXPECT_EQ(hear_bob(&received), alice.peer);
	}
	restart_bob();
	expect_refused(alice.peer);
	node_pass(&alice, both[0], &bob, 8);
	expect_refused(alice.peer);
	node_pass(&alice, both[0], &bob, 8);
}

RDM_CASES(names, receives_posted_before_the_connection_take_it_whichever_address_it_is_made_by)
{
	for (int dialer = 0; dialer < 3; dialer++) {
		struct op received[2] = {0};
		fi_addr_t both[2];

		pair_open((struct setup){.caps = SOURCES});
		both[0] = alice.peer;
		both[1] = insert_host_and_port(&alice, &bob);
		for (int i = 0; i < 2; i++)
			OK(fi_recv(alice.ep, NULL, 0, NULL, both[i], &received[i]));
		/* The third time, bob connects. */
		if (dialer < 2)
			node_pass(&alice, both[dialer], &bob, 8);
		for (int i = 0; i < 2; i++)
			EXPECT_EQ(hear_bob(&received[i]), alice.peer);
		node_close(&alice);
		node_close(&bob);
	}
}

RDM_CASES(names, a_successor_is_heard_by_host_and_port_but_not_by_the_old_name)
{
	struct op for_old = {0};
	struct op received = {0};
	fi_addr_t server;

	pair_open((struct setup){.caps = SOURCES});
	server = insert_host_and_port(&alice, &bob);
	node_pass(&alice, alice.peer, &bob, 8);
	OK(fi_recv(alice.ep, NULL, 0, NULL, alice.peer, &for_old));
	OK(fi_recv(alice.ep, NULL, 0, NULL, server, &received));
	restart_bob();
	EXPECT_EQ(hear_bob(&received), server);
	EXPECT(!for_old.done);
	OK(fi_cancel(&alice.ep->fid, &for_old));
	AWAIT_ERROR(&alice, &for_old, FI_ECANCELED);
}

CASE(names, an_unknown_source_is_reported_by_a_name_that_means_it_alone)
{
	struct fi_cq_err_entry error = {0};
	struct fi_cq_tagged_entry entry;
	fi_addr_t sender;

	OK(node_open(&alice, (struct setup){.caps = FI_SOURCE | FI_SOURCE_ERR}));
	OK(node_open(&bob, (struct setup){0}));
	OK(fi_recv(alice.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL));
	POST(&bob, fi_inject(bob.ep, NULL, 0, node_insert(&bob, &alice)));
	EXPECT_EQ(fi_cq_sread(alice.cq, &entry, 1, NULL, PATIENCE), -FI_EAVAIL);
	EXPECT_EQ(fi_cq_readerr(alice.cq, &error, 0), 1);
	EXPECT_EQ(fi_av_insert(alice.av, error.err_data, 1, &sender, 0, NULL), 1);
	EXPECT_EQ(node_insert(&alice, &bob), sender);
	restart_bob();
	expect_refused(sender);
}

RDM_CASES(names, an_endpoint_that_is_given_an_old_name_takes_its_place)
{
	struct node old;

	pair_open((struct setup){0});
	old = bob;
	for (int by_hints = 0; by_hints < 2; by_hints++) {
		struct fi_info *info;

		node_close(&bob);
		OK(node_open_domain(&bob, (struct setup){0}));
		if (by_hints)
			memcpy(bob.info->src_addr, old.name, old.name_size);
		OK(fi_getinfo(API, NULL, NULL, 0, bob.info, &info));
		OK(fi_endpoint(bob.domain, info, &bob.ep, NULL));
		fi_freeinfo(info);
		if (!by_hints)
			OK(fi_setname(&bob.ep->fid, old.name, old.name_size));
		OK(fi_ep_bind(bob.ep, &bob.av->fid, 0));
		OK(fi_ep_bind(bob.ep, &bob.cq->fid, FI_TRANSMIT | FI_RECV));
		OK(fi_enable(bob.ep));
		node_pass(&alice, alice.peer, &bob, 8);
	}
}
