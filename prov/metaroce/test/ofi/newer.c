/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What libfabric 2.x has added. newer.sh runs these cases on such a library. */
#include <dlfcn.h>

#include "test/ofi/node.h"

/* As the headers of 2.x have them. */
#define API_2 FI_VERSION(2, 0)
#define TAGGED_DIRECTED_RECV (1ULL << 45)
#define TAGGED_MULTI_RECV (1ULL << 46)
#define EXACT_DIRECTED_RECV (1ULL << 48)
#define MAX_EP_AUTH_KEY_OFFSET 192
#define MAX_GROUP_ID_OFFSET 200
#define MAX_CNTR_VALUE_OFFSET 208

static struct node carol;

/* Asks with one byte of domain_attr set, and gives the answer's 8 bytes at that offset. */
static int ask_domain(size_t offset, uint64_t *answer)
{
	/* The version of the symbol that we link to would drop the newer fields. */
	__typeof__(fi_getinfo) *getinfo;
	struct fi_info *hints = fi_allocinfo();
	struct fi_info *info = NULL;
	int ret;

	*(void **)&getinfo = dlsym(RTLD_DEFAULT, "fi_getinfo");
	((uint8_t *)hints->domain_attr)[offset] = 7;
	ret = getinfo(fi_version(), NULL, NULL, 0, hints, &info);
	if (!ret)
		memcpy(answer, (uint8_t *)info->domain_attr + offset, sizeof(*answer));
	fi_freeinfo(info);
	fi_freeinfo(hints);
	return ret;
}

CASE(newer, domain_attributes_are_met_or_refused)
{
	uint64_t answer = 0;

	EXPECT(fi_version() >= API_2);
	EXPECT_EQ(ask_domain(MAX_EP_AUTH_KEY_OFFSET, &answer), -FI_ENODATA);
	EXPECT_EQ(ask_domain(MAX_GROUP_ID_OFFSET, &answer), -FI_ENODATA);
	if (fi_version() < FI_VERSION(2, 5))
		return;
	OK(ask_domain(MAX_CNTR_VALUE_OFFSET, &answer));
	EXPECT_EQ(answer, UINT64_MAX);
}

CASE(newer, a_restriction_is_given_only_to_those_who_ask_for_it)
{
	struct fi_info *info;

	OK(fi_getinfo(fi_version(), NULL, NULL, 0, NULL, &info));
	EXPECT(!(info->caps & EXACT_DIRECTED_RECV));
	fi_freeinfo(info);
	/* In 1.x the bit is FI_VARIABLE_MSG. */
	EXPECT_EQ(node_open(&alice, (struct setup){.caps = EXACT_DIRECTED_RECV}), -FI_ENODATA);
}

static ssize_t receive(bool tagged, fi_addr_t source, char *letter, struct op *op)
{
	return tagged ? fi_trecv(bob.ep, letter, 1, NULL, source, 0, 0, op)
		      : fi_recv(bob.ep, letter, 1, NULL, source, op);
}

static void deliver(struct node *node, bool tagged, const char *letter)
{
	struct op op = {0};

	OK(tagged ? fi_tsend(node->ep, letter, 1, NULL, node->peer, 0, &op)
		  : fi_send(node->ep, letter, 1, NULL, node->peer, &op));
	AWAIT(node, &op);
}

/* Whether a receive that names alice passes over an older message from carol. */
static bool is_directed(bool tagged)
{
	struct op op = {0};
	char letter;

	deliver(&carol, tagged, "c");
	deliver(&alice, tagged, "a");
	OK(receive(tagged, bob.peer, &letter, &op));
	AWAIT(&bob, &op);
	return letter == 'a';
}

CASE(newer, each_capability_directs_its_kind_of_receive)
{
	static const struct {
		uint64_t caps;
		bool untagged_too;
	} ways[] = {
		{TAGGED_DIRECTED_RECV, false},
		{TAGGED_DIRECTED_RECV | EXACT_DIRECTED_RECV, false},
		{TAGGED_DIRECTED_RECV | FI_DIRECTED_RECV, true},
		{EXACT_DIRECTED_RECV, true},
		{EXACT_DIRECTED_RECV | FI_DIRECTED_RECV, true},
	};
	static char letter;

	for (size_t i = 0; i < MROCE_COUNT(ways); i++) {
		struct setup setup = {
			.version = API_2, .caps = ways[i].caps, .tx_flags = FI_DELIVERY_COMPLETE};
		int wildcard = ways[i].caps & EXACT_DIRECTED_RECV ? -FI_EINVAL : 0;

		pair_open(setup);
		OK(node_open(&carol, setup));
		carol.peer = node_insert(&carol, &bob);
		EXPECT_EQ(bob.info->rx_attr->caps & setup.caps, setup.caps);
		EXPECT(is_directed(true));
		EXPECT_EQ(is_directed(false), ways[i].untagged_too);
		EXPECT_EQ(receive(true, FI_ADDR_UNSPEC, &letter, NULL), wildcard);
		EXPECT_EQ(receive(false, FI_ADDR_UNSPEC, &letter, NULL),
			  ways[i].untagged_too ? wildcard : 0);
		node_close(&carol);
		pair_close();
	}
}

FRAMED_CASES(newer, a_tagged_buffer_takes_the_messages_that_match_until_it_is_full)
{
	/* One is stored before the buffer is posted, and one is offered. */
	static const size_t lengths[] = {100, 0, MIB, 200};
	uint8_t *source = pattern_new(MIB, 1);
	uint8_t *sink = blank_new(MIB + 310);
	uint64_t flags = FI_RECV | FI_MULTI_RECV;
	struct op sent = {0}, received = {0};
	size_t offset = 0;

	pair_open((struct setup){.kind = kind,
				 .version = API_2,
				 .caps = TAGGED_MULTI_RECV,
				 .tx_flags = FI_DELIVERY_COMPLETE});
	OK(fi_control(&bob.ep->fid, FI_SETOPSFLAG, &flags));
	for (size_t i = 0; i < MROCE_COUNT(lengths); i++) {
		POST(&alice, fi_tinject(alice.ep, "other", 5, alice.peer, 0x20));
		OK(fi_tsend(alice.ep, source, lengths[i], NULL, alice.peer, 0x10 + i, &sent));
		AWAIT(&alice, &sent);
		if (!i)
			OK(fi_trecv(bob.ep, sink, MIB + 310, NULL, 0, 0x10, 0xf, &received));
		AWAIT(&bob, &received);
		EXPECT_EQ(received.entry.flags, FI_TAGGED | FI_RECV | (i == 3 ? FI_MULTI_RECV : 0));
		EXPECT(received.entry.tag == 0x10 + i && received.entry.len == lengths[i]);
		EXPECT(received.entry.buf == sink + offset);
		EXPECT(!memcmp(sink + offset, source, lengths[i]));
		offset += lengths[i];
	}
	free(source);
	free(sink);
}
