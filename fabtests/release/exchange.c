/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The traffic between two peers, with every byte and every source address checked. */
#include <rdma/fi_atomic.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stddef.h>
#include <string.h>

#include "peer.h"

#define LARGEST ((1 << 20) + 1)
#define KEY 7
#define TAG 0x8000000000000001
#define ADDITIONS 5

/* Injected, eager in one packet and in several, and by rendezvous. */
static const size_t sizes[] = {1, 256, 1001, 12345, 300000, LARGEST};

static uint8_t out[LARGEST], in[LARGEST];
static struct region {
	uint64_t counter;
	uint8_t bytes[LARGEST];
} region;

static uint8_t pattern(size_t position, size_t size)
{
	return (uint8_t)((uint32_t)(position + size) * 0x9e3779b1U >> 24);
}

static void prepare(size_t size)
{
	for (size_t i = 0; i < size; i++)
		out[i] = pattern(i, size);
	memset(in, 0, size);
}

/* Waits for the next completion. The source may be NULL. */
static struct fi_cq_tagged_entry completion(struct fid_cq *cq, fi_addr_t *source)
{
	struct fi_cq_tagged_entry entry;
	struct fi_cq_err_entry error = {0};
	ssize_t count = source ? fi_cq_sreadfrom(cq, &entry, 1, source, NULL, PATIENCE_MS)
			       : fi_cq_sread(cq, &entry, 1, NULL, PATIENCE_MS);

	if (count == -FI_EAVAIL && fi_cq_readerr(cq, &error, 0) == 1)
		die(__FILE__, __LINE__, fi_strerror(error.err),
		    fi_cq_strerror(cq, error.prov_errno, error.err_data, NULL, 0));
	CHECK(count == 1);
	return entry;
}

/* Posts an operation, however long it has to wait for room, and waits for its completion. */
#define PERFORM(peer, call)                                                                        \
	do {                                                                                       \
		ssize_t posted;                                                                    \
                                                                                                   \
		while ((posted = (call)) == -FI_EAGAIN)                                            \
			fi_cq_read((peer)->tx_cq, NULL, 0);                                        \
		must(__FILE__, __LINE__, #call, posted);                                           \
		completion((peer)->tx_cq, NULL);                                                   \
	} while (0)

static void received(struct peer *peer, const void *buffer, size_t size)
{
	fi_addr_t source;
	struct fi_cq_tagged_entry entry = completion(peer->rx_cq, &source);

	CHECK(entry.op_context == buffer && entry.len == size);
	if (peer->av)
		CHECK(source == (peer->other == FI_ADDR_UNSPEC ? FI_ADDR_NOTAVAIL : peer->other));
}

void greet(struct peer *peer)
{
	struct name theirs;

	MUST(fi_recv(peer->ep, &theirs, sizeof(theirs), NULL, peer->other, &theirs));
	if (peer->calls)
		PERFORM(peer,
			fi_send(peer->ep, &peer->name, sizeof(theirs), NULL, peer->other, NULL));
	received(peer, &theirs, sizeof(theirs));
	if (peer->av && peer->other == FI_ADDR_UNSPEC)
		CHECK(fi_av_insert(peer->av, &theirs, 1, &peer->other, 0, NULL) == 1);
	if (!peer->calls)
		PERFORM(peer,
			fi_send(peer->ep, &peer->name, sizeof(theirs), NULL, peer->other, NULL));
}

static void swap_messages(struct peer *peer, size_t size)
{
	prepare(size);
	MUST(fi_recv(peer->ep, in, size, NULL, peer->other, in));
	PERFORM(peer, fi_send(peer->ep, out, size, NULL, peer->other, NULL));
	received(peer, in, size);
	CHECK(memcmp(in, out, size) == 0);
}

static void swap_tagged_messages(struct peer *peer, size_t size)
{
	prepare(size);
	MUST(fi_trecv(peer->ep, in, size, NULL, peer->other, TAG, 0, in));
	PERFORM(peer, fi_tsend(peer->ep, out, size, NULL, peer->other, TAG, NULL));
	received(peer, in, size);
	CHECK(memcmp(in, out, size) == 0);
}

static void write_and_read_back(struct peer *peer, size_t size)
{
	uint64_t offset = offsetof(struct region, bytes);

	prepare(size);
	PERFORM(peer, fi_write(peer->ep, out, size, NULL, peer->other, offset, KEY, NULL));
	PERFORM(peer, fi_read(peer->ep, in, size, NULL, peer->other, offset, KEY, NULL));
	CHECK(memcmp(in, out, size) == 0);
}

static void add_then_swap(struct peer *peer)
{
	uint64_t one = 1, sum = ADDITIONS, last = UINT64_MAX, before;

	for (uint64_t i = 0; i < ADDITIONS; i++) {
		PERFORM(peer, fi_fetch_atomic(peer->ep, &one, 1, NULL, &before, NULL, peer->other,
					      0, KEY, FI_UINT64, FI_SUM, NULL));
		CHECK(before == i);
	}
	PERFORM(peer, fi_compare_atomic(peer->ep, &last, 1, NULL, &sum, NULL, &before, NULL,
					peer->other, 0, KEY, FI_UINT64, FI_CSWAP, NULL));
	CHECK(before == sum);
}

void exchange(struct peer *peer)
{
	static char never;
	struct fid_mr *mr;

	MUST(fi_mr_reg(peer->domain, &region, sizeof(region), FI_REMOTE_READ | FI_REMOTE_WRITE, 0,
		       KEY, 0, &mr, NULL));
	/* These come first, and would take the other's messages if sources were mistaken. */
	if (peer->av) {
		MUST(fi_recv(peer->ep, &never, 1, NULL, peer->absent, &never));
		MUST(fi_trecv(peer->ep, &never, 1, NULL, peer->absent, TAG, 0, &never));
	}
	swap_messages(peer, 0); /* both regions exist */
	for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
		swap_messages(peer, sizes[i]);
		if (peer->info->caps & FI_TAGGED)
			swap_tagged_messages(peer, sizes[i]);
		write_and_read_back(peer, sizes[i]);
	}
	add_then_swap(peer);
	swap_messages(peer, 0); /* both have finished */
	CHECK(memcmp(region.bytes, out, LARGEST) == 0 && region.counter == UINT64_MAX);
	MUST(fi_close(&mr->fid));
}
