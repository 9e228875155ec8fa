/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/fuzz/sides.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>

#include "ofi/core/info.h"
#include "ofi/ep/ep.h"
#include "ofi/fabric_ops.h"
#include "test/conn/network.h"

#define MOVES 200
#define KEY 1

struct operation {
	struct fi_context2 context;
	uint8_t *buffer;
	bool repeats;
};

struct fuzz_input *script;
struct side sides[2];
static struct fid_fabric *fabric;
static struct operation operations[MOVES];
static size_t operation_count;

static struct fi_info *describe(void)
{
	static struct fi_info *info;
	struct fi_info *hints = info ? NULL : fi_allocinfo();

	if (!hints)
		return info;
	setenv("FI_METAROCE_IFACE", "lo", 1);
	unsetenv("FI_METAROCE_SHM");
	setenv("FI_METAROCE_LINGER", "0", 1);
	setenv("FI_METAROCE_TIMEOUT", "1", 1);
	setenv("FI_METAROCE_UNEXPECTED_LIMIT", "1m", 1);
	hints->ep_attr->type = FI_EP_RDM;
	hints->caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV | FI_MULTI_RECV |
		      FI_FENCE;
	FUZZ_CHECK(!mroce_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	fi_freeinfo(hints);
	return info;
}

static void open_side(struct side *side)
{
	struct fi_av_attr av = {.type = FI_AV_TABLE};
	struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_TAGGED, .size = 16};

	side->region = calloc(1, SIDE_REGION_SIZE);
	FUZZ_CHECK(side->region && !fi_domain(fabric, describe(), &side->domain, NULL));
	FUZZ_CHECK(!fi_av_open(side->domain, &av, &side->av, NULL));
	FUZZ_CHECK(!fi_cq_open(side->domain, &cq, &side->cq, NULL));
	FUZZ_CHECK(!fi_endpoint(side->domain, describe(), &side->ep, NULL));
	FUZZ_CHECK(!fi_ep_bind(side->ep, &side->av->fid, 0));
	FUZZ_CHECK(!fi_ep_bind(side->ep, &side->cq->fid, FI_TRANSMIT | FI_RECV));
	FUZZ_CHECK(!fi_enable(side->ep));
	FUZZ_CHECK(!fi_mr_reg(side->domain, side->region, SIDE_REGION_SIZE,
			      FI_REMOTE_READ | FI_REMOTE_WRITE, 0, KEY, 0, &side->mr, NULL));
}

static void introduce(struct side *side, struct side *to)
{
	uint8_t name[128];
	size_t size = sizeof(name);

	FUZZ_CHECK(!fi_getname(&side->ep->fid, name, &size));
	FUZZ_CHECK(fi_av_insert(to->av, name, 1, NULL, 0, NULL) == 1);
}

static void close_side(struct side *side)
{
	FUZZ_CHECK(!fi_close(&side->ep->fid) && !fi_close(&side->mr->fid));
	FUZZ_CHECK(!fi_close(&side->cq->fid) && !fi_close(&side->av->fid));
	FUZZ_CHECK(!fi_close(&side->domain->fid));
	free(side->region);
}

static void complete(struct operation *operation)
{
	if (!operation || operation->repeats)
		return;
	FUZZ_CHECK(operation->buffer);
	free(operation->buffer);
	operation->buffer = NULL;
}

void side_reap(struct side *side)
{
	for (;;) {
		struct fi_cq_err_entry entry = {0};
		ssize_t result = fi_cq_read(side->cq, &entry, 1);

		if (result == -FI_EAVAIL)
			result = fi_cq_readerr(side->cq, &entry, 0);
		if (result != 1)
			return;
		complete(entry.op_context);
	}
}

void side_run(struct side *side, unsigned int rounds)
{
	for (unsigned int i = 0; i <= rounds; i++) {
		while (network_peek(0))
			network_deliver(network_peek(0));
		network.now += 50 * MROCE_US;
		side_reap(side);
		side_reap(side == sides ? sides + 1 : sides);
	}
}

static struct operation *new_operation(struct iovec *iov)
{
	struct operation *operation = &operations[operation_count++];
	uint8_t byte = fuzz_byte(script);
	size_t length = byte < 192 ? byte : (byte - 191U) * 1025;

	*operation = (struct operation){.buffer = calloc(1, MROCE_MAX(length, 1))};
	FUZZ_CHECK(operation->buffer);
	*iov = (struct iovec){operation->buffer, length};
	return operation;
}

/* The flags that the bits of the next byte choose. */
static uint64_t some_of(const uint64_t flags[8])
{
	uint8_t byte = fuzz_byte(script);
	uint64_t chosen = 0;

	for (int bit = 0; bit < 8; bit++)
		chosen |= byte >> bit & 1 ? flags[bit] : 0;
	return chosen;
}

static uint64_t transmit_flags(void)
{
	return some_of((uint64_t[8]){FI_REMOTE_CQ_DATA, FI_INJECT, FI_FENCE, FI_TRANSMIT_COMPLETE,
				     FI_DELIVERY_COMPLETE, FI_MATCH_COMPLETE, FI_MORE});
}

void side_transmit(struct side *side, unsigned int tag)
{
	struct iovec iov;
	void *context = new_operation(&iov);

	if (tag)
		fi_tsendmsg(side->ep, &(struct fi_msg_tagged){&iov, NULL, 1, 0, tag, 0, context, 7},
			    transmit_flags());
	else
		fi_sendmsg(side->ep, &(struct fi_msg){&iov, NULL, 1, 0, context, 7},
			   transmit_flags());
}

void side_receive(struct side *side, unsigned int tag)
{
	struct iovec iov;
	struct operation *operation = new_operation(&iov);
	uint64_t flags = some_of((uint64_t[8]){FI_PEEK, FI_CLAIM, FI_DISCARD, FI_MULTI_RECV});
	struct fi_msg_tagged message = {&iov, NULL, 1,	       tag & 4 ? 0 : FI_ADDR_UNSPEC,
					tag,  4,    operation, 0};

	operation->repeats = flags & FI_MULTI_RECV;
	/* A claim needs the context of its peek. */
	flags &= flags & FI_PEEK ? UINT64_MAX : FI_MULTI_RECV;
	if (tag)
		fi_trecvmsg(side->ep, &message, flags);
	else
		fi_recvmsg(side->ep, &(struct fi_msg){&iov, NULL, 1, 0, operation, 0}, flags);
}

void side_cancel(struct side *side, unsigned int back)
{
	if (back < operation_count)
		fi_cancel(&side->ep->fid, &operations[operation_count - 1 - back]);
}

void side_access_memory(struct side *side, unsigned int how)
{
	struct iovec iov;
	void *context = new_operation(&iov);
	struct fi_rma_iov target = {0, iov.iov_len, how & 4 ? KEY + 1 : KEY};
	struct fi_msg_rma message = {&iov,    NULL, 1,	     0,
				     &target, 1,    context, how & 2 ? 1ULL << 40 : 7};

	if (how & 1)
		fi_readmsg(side->ep, &message, transmit_flags());
	else
		fi_writemsg(side->ep, &message, transmit_flags());
}

void side_atomic(struct side *side, unsigned int how)
{
	static const uint8_t operands[SIDE_REGION_SIZE] = {1, 2, 3};
	struct iovec iov;
	void *context = new_operation(&iov);
	enum fi_datatype datatype = fuzz_byte(script) % FI_DATATYPE_LAST;
	enum fi_op op = fuzz_byte(script) % FI_ATOMIC_OP_LAST;
	/* No datatype is longer than 32 bytes. */
	size_t count = MROCE_MIN(iov.iov_len, sizeof(operands)) / 32;
	uint64_t key = how & 4 ? KEY + 1 : KEY;

	if (op >= FI_CSWAP)
		fi_compare_atomic(side->ep, operands, count, NULL, operands, NULL, iov.iov_base,
				  NULL, 0, how & 2, key, datatype, op, context);
	else if (how & 1)
		fi_fetch_atomic(side->ep, operands, count, NULL, iov.iov_base, NULL, 0, how & 2,
				key, datatype, op, context);
	else
		fi_atomic(side->ep, operands, count, NULL, 0, how & 2, key, datatype, op, context);
}

void sides_open(struct fuzz_input *input)
{
	script = input;
	network_start();
	FUZZ_CHECK(!mroce_fabric_open(describe()->fabric_attr, &fabric, NULL));
	open_side(&sides[0]);
	open_side(&sides[1]);
	introduce(&sides[0], &sides[1]);
	introduce(&sides[1], &sides[0]);
}

static void close_both(void)
{
	side_run(sides, 7);
	close_side(&sides[0]);
	while (network_peek(0))
		network_deliver(network_peek(0));
	side_reap(&sides[1]);
	close_side(&sides[1]);
	FUZZ_CHECK(!fi_close(&fabric->fid));
	while (operation_count)
		free(operations[--operation_count].buffer);
	network_stop();
}

void sides_play(side_move *const moves[16])
{
	for (int moved = 0; script->left && moved < MOVES; moved++) {
		uint8_t byte = fuzz_byte(script);

		moves[byte >> 4](&sides[byte & 1], byte >> 1 & 7);
		mroce_fi_ep_check(sides[0].ep);
		mroce_fi_ep_check(sides[1].ep);
	}
	close_both();
}
