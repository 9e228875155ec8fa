/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Address vectors, and how endpoints follow them. */
#include <arpa/inet.h>
#include <unistd.h>

#include "test/ofi/node.h"

static void open_av(void)
{
	OK(node_open_domain(&alice, (struct setup){.addr_format = FI_SOCKADDR_IN}));
}

static struct sockaddr_in address_of(uint32_t number)
{
	return (struct sockaddr_in){.sin_family = AF_INET,
				    .sin_port = htons(1000 + number % 8),
				    .sin_addr.s_addr = htonl(0x7f000001 + number / 8)};
}

static fi_addr_t insert(uint32_t number)
{
	struct sockaddr_in address = address_of(number);
	fi_addr_t index;

	EXPECT_EQ(fi_av_insert(alice.av, &address, 1, &index, 0, NULL), 1);
	return index;
}

static int remove_index(fi_addr_t index)
{
	return fi_av_remove(alice.av, &index, 1, 0);
}

static const char *text_of(fi_addr_t index)
{
	static char text[80];
	struct sockaddr_in address;
	size_t size = sizeof(address);

	if (fi_av_lookup(alice.av, index, &address, &size))
		return "unused";
	size = sizeof(text);
	return fi_av_straddr(alice.av, &address, text, &size);
}

CASE(av, the_lowest_free_index_is_taken)
{
	open_av();
	for (uint32_t i = 0; i < 5; i++)
		EXPECT_EQ(insert(i), i);
	OK(remove_index(3));
	OK(remove_index(1));
	EXPECT_TEXT(text_of(1), "unused");
	EXPECT_EQ(remove_index(1), -FI_EINVAL);
	EXPECT_EQ(insert(10), 1);
	EXPECT_EQ(insert(11), 3);
	EXPECT_EQ(insert(12), 5);
	EXPECT_TEXT(text_of(3), "fi_sockaddr_in://127.0.0.2:1003");
}

CASE(av, a_repeated_address_stays_until_its_last_removal)
{
	open_av();
	EXPECT_EQ(insert(7), insert(7));
	OK(remove_index(0));
	EXPECT_TEXT(text_of(0), "fi_sockaddr_in://127.0.0.1:1007");
	OK(remove_index(0));
	EXPECT_TEXT(text_of(0), "unused");
}

CASE(av, a_hundred_thousand_addresses_are_told_apart)
{
	open_av();
	for (uint32_t i = 0; i < 200000; i++)
		EXPECT_EQ(insert(i % 100000), i % 100000);
}

CASE(av, a_bad_address_fails_alone)
{
	struct sockaddr_in addresses[] = {
		address_of(0), {0}, {.sin_family = AF_INET}, address_of(1)};
	fi_addr_t indices[4];
	int errors[4];

	open_av();
	EXPECT_EQ(fi_av_insert(alice.av, addresses, 4, indices, FI_SYNC_ERR, errors), 2);
	EXPECT(!errors[0] && errors[1] && errors[2] && !errors[3]);
	EXPECT(indices[1] == FI_ADDR_NOTAVAIL && indices[2] == FI_ADDR_NOTAVAIL);
	EXPECT_EQ(indices[3], 1);
	addresses[0].sin_port = 0;
	EXPECT_EQ(fi_av_insert(alice.av, addresses, 1, indices, 0, NULL), 0);
}

CASE(av, names_and_ranges_resolve)
{
	fi_addr_t indices[4];

	open_av();
	EXPECT_EQ(fi_av_insertsym(alice.av, "127.0.0.255", 2, "9", 2, indices, 0, NULL), 4);
	EXPECT_TEXT(text_of(indices[1]), "fi_sockaddr_in://127.0.0.255:10");
	EXPECT_TEXT(text_of(indices[2]), "fi_sockaddr_in://127.0.1.0:9");
	EXPECT_EQ(fi_av_insertsvc(alice.av, text_of(2), NULL, indices, 0, NULL), 1);
	EXPECT_EQ(indices[0], 2);
	EXPECT_EQ(fi_av_insertsym(alice.av, "127.0.0.1", 1, "65535", 2, indices, 0, NULL), 1);
}

CASE(av, short_buffers_get_what_fits_and_the_full_size)
{
	struct sockaddr_in address = address_of(0);
	char bytes[8] = "-------";
	size_t size = 4;

	open_av();
	OK(fi_av_lookup(alice.av, insert(0), bytes, &size));
	EXPECT_EQ(size, sizeof(address));
	EXPECT(!memcmp(bytes, &address, 4) && bytes[4] == '-');
	size = 4;
	EXPECT_TEXT(fi_av_straddr(alice.av, &address, bytes, &size), "fi_");
	EXPECT_EQ(size, sizeof("fi_sockaddr_in://127.0.0.1:1000"));
}

CASE(av, asynchronous_insertion_reports_to_the_eq)
{
	struct sockaddr_in addresses[] = {address_of(0), {0}};
	struct fi_av_attr attr = {.type = FI_AV_MAP, .flags = FI_EVENT};
	struct fi_eq_err_entry error = {0};
	struct fi_eq_entry entry;
	fi_addr_t indices[2];
	uint32_t type;

	open_av();
	CLOSE(alice.av);
	OK(fi_av_open(alice.domain, &attr, &alice.av, NULL));
	EXPECT_EQ(fi_av_insert(alice.av, addresses, 2, indices, 0, &attr), -FI_ENOEQ);
	OK(fi_av_bind(alice.av, &alice.eq->fid, 0));
	OK(fi_av_insert(alice.av, addresses, 2, indices, 0, &attr));
	EXPECT_EQ(fi_eq_read(alice.eq, &type, &entry, sizeof(entry), 0), -FI_EAVAIL);
	EXPECT_EQ(fi_eq_readerr(alice.eq, &error, 0), sizeof(error));
	EXPECT(error.err && error.data == 1 && error.context == &attr);
	EXPECT_EQ(fi_eq_read(alice.eq, &type, &entry, sizeof(entry), 0), sizeof(entry));
	EXPECT(type == FI_AV_COMPLETE && entry.data == 1 && entry.context == &attr);
}

RDM_CASES(av, a_removed_peer_is_unknown_and_can_return)
{
	pair_open((struct setup){0});
	for (int round = 0; round < 3; round++) {
		node_pass(&alice, alice.peer, &bob, 100);
		node_pass(&bob, bob.peer, &alice, 100 * KIB);
		OK(remove_index(alice.peer));
		EXPECT_EQ(fi_inject(alice.ep, "x", 1, alice.peer), -FI_EINVAL);
		alice.peer = node_insert(&alice, &bob);
	}
}

RDM_CASES(av, a_reused_index_reaches_its_new_owner)
{
	struct node carol;

	pair_open((struct setup){0});
	OK(node_open(&carol, (struct setup){0}));
	node_pass(&alice, alice.peer, &bob, 8);
	OK(remove_index(alice.peer));
	EXPECT_EQ(node_insert(&alice, &carol), alice.peer);
	node_pass(&alice, alice.peer, &carol, 8);
	node_close(&carol);
}

static void send_as_stranger(uint64_t caps, struct op *received)
{
	static char sink[4];

	OK(node_open(&alice, (struct setup){0}));
	OK(node_open(&bob, (struct setup){.caps = caps}));
	alice.peer = node_insert(&alice, &bob);
	OK(fi_recv(bob.ep, sink, sizeof(sink), NULL, FI_ADDR_UNSPEC, received));
	POST(&alice, fi_inject(alice.ep, "hi", 3, alice.peer));
}

RDM_CASES(av, a_stranger_is_heard_and_then_known)
{
	struct op received = {0};
	char sink[4];

	send_as_stranger(FI_SOURCE, &received);
	AWAIT(&bob, &received);
	EXPECT_EQ(received.source, FI_ADDR_NOTAVAIL);
	node_insert(&bob, &bob);
	bob.peer = node_insert(&bob, &alice);
	OK(fi_recv(bob.ep, sink, sizeof(sink), NULL, FI_ADDR_UNSPEC, &received));
	POST(&alice, fi_inject(alice.ep, "hi", 3, alice.peer));
	AWAIT(&bob, &received);
	EXPECT_EQ(received.source, bob.peer);
}

RDM_CASES(av, a_source_error_carries_the_address)
{
	struct fi_cq_err_entry error = {0};
	struct fi_cq_tagged_entry entry;
	struct op received = {0};

	send_as_stranger(FI_SOURCE | FI_SOURCE_ERR, &received);
	EXPECT_EQ(fi_cq_sread(bob.cq, &entry, 1, NULL, PATIENCE), -FI_EAVAIL);
	EXPECT_EQ(fi_cq_readerr(bob.cq, &error, 0), 1);
	EXPECT(error.err == FI_EADDRNOTAVAIL && error.len == 3 && error.op_context == &received);
	EXPECT_EQ(fi_av_insert(bob.av, error.err_data, 1, &bob.peer, 0, NULL), 1);
	node_pass(&bob, bob.peer, &alice, 8);
}

RDM_CASES(av, write_data_from_a_stranger_is_a_source_error)
{
	struct target target;

	OK(node_open(&alice, (struct setup){0}));
	OK(node_open(&bob, (struct setup){.caps = FI_SOURCE | FI_SOURCE_ERR}));
	target = target_open(&bob, 1, 0);
	OK(fi_inject_writedata(alice.ep, "x", 1, 7, node_insert(&alice, &bob), 0, target.key));
	AWAIT_ERROR(&bob, &bob.unasked, FI_EADDRNOTAVAIL);
	EXPECT(bob.unasked.entry.data == 7 && target.bytes[0] == 'x');
	target_close(&target);
}

ALL_CASES(av, socket_addresses_carry_traffic)
{
	pair_open((struct setup){.kind = kind, .addr_format = FI_SOCKADDR_IN});
	EXPECT_EQ(bob.name_size, sizeof(struct sockaddr_in));
	node_pass(&alice, alice.peer, &bob, 100 * KIB);
}

ALL_CASES(av, ipv6_carries_traffic)
{
	if (!host_has_faults() || access("/proc/net/if_inet6", F_OK))
		cr_skip_test("needs a network namespace with IPv6");
	pair_open((struct setup){.kind = kind, .ip = "::1"});
	node_pass(&alice, alice.peer, &bob, 100 * KIB);
}
