/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Two FI_EP_RDM endpoints on the virtual network. The input makes libfabric calls on both, has
 * either send any bytes on any lane, and edits frames in flight. Its first byte chooses the version
 * of the framing and the copy limit. No operation may complete twice, nor its buffer be touched
 * afterwards.
 */
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>
#include <string.h>

#include "framing/mesh.h"
#include "ofi/core/info.h"
#include "ofi/ep/ep.h"
#include "ofi/fabric_ops.h"
#include "test/conn/network.h"
#include "test/fuzz/fuzz.h"

#define MOVES 200
#define REGION_SIZE 4096
#define KEY 1
/* The base header and the METH. */
#define FRAME_AT 32

/* Bits of the first byte. */
enum {
	VERSION_1 = 1 << 0,
	/* So little room makes both limits 16 KiB, and no payload would be deferred. */
	LOW_COPY_LIMIT = 1 << 1,
};

struct operation {
	struct fi_context2 context;
	uint8_t *buffer;
	bool repeats;
};

struct side {
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	struct fid_mr *mr;
	uint8_t *region;
};

static struct fuzz_input *script;
static uint8_t mode;
static struct side sides[2];
static struct operation operations[MOVES];
static size_t operation_count;

static struct fi_info *describe(void)
{
	static struct fi_info *info;
	struct fi_info *hints = info ? NULL : fi_allocinfo();

	if (!hints)
		return info;
	setenv("FI_METAROCE_IFACE", "lo", 1);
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

/* Each side takes the smaller of its own limit and its peer's, so the hellos may say more. */
static void lower_limits(struct mroce_ep *ep)
{
	if (mode & VERSION_1)
		ep->eager_limit = 0;
	if (mode & LOW_COPY_LIMIT)
		ep->copy_limit = MROCE_EAGER_MIN;
}

static void open_side(struct fid_fabric *fabric, struct side *side)
{
	struct fi_av_attr av = {.type = FI_AV_TABLE};
	struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_TAGGED, .size = 16};

	side->region = calloc(1, REGION_SIZE);
	FUZZ_CHECK(side->region && !fi_domain(fabric, describe(), &side->domain, NULL));
	FUZZ_CHECK(!fi_av_open(side->domain, &av, &side->av, NULL));
	FUZZ_CHECK(!fi_cq_open(side->domain, &cq, &side->cq, NULL));
	FUZZ_CHECK(!fi_endpoint(side->domain, describe(), &side->ep, NULL));
	FUZZ_CHECK(!fi_ep_bind(side->ep, &side->av->fid, 0));
	FUZZ_CHECK(!fi_ep_bind(side->ep, &side->cq->fid, FI_TRANSMIT | FI_RECV));
	FUZZ_CHECK(!fi_enable(side->ep));
	lower_limits(mroce_fi_ep_base(side->ep));
	FUZZ_CHECK(!fi_mr_reg(side->domain, side->region, REGION_SIZE,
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

static void reap(struct side *side)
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

static void run(struct side *side, unsigned int rounds)
{
	for (unsigned int i = 0; i <= rounds; i++) {
		while (network_peek(0))
			network_deliver(network_peek(0));
		network.now += 50 * MROCE_US;
		reap(side);
		reap(side == sides ? sides + 1 : sides);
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

static void transmit(struct side *side, unsigned int tag)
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

static void receive(struct side *side, unsigned int tag)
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

static void cancel(struct side *side, unsigned int back)
{
	if (back < operation_count)
		fi_cancel(&side->ep->fid, &operations[operation_count - 1 - back]);
}

static void access_memory(struct side *side, unsigned int how)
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

static void atomic(struct side *side, unsigned int how)
{
	static const uint8_t operands[REGION_SIZE] = {1, 2, 3};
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

static void free_request(struct mroce_wr *wr)
{
	free(wr);
}

/*
 * Only the packer can send on a stream, so the bytes go straight to the side's unpacker, as one
 * packet. A long packet has zeros for its payload, which keeps the input short.
 */
static void feed_stream(struct side *side)
{
	struct mroce_ep *ep = mroce_fi_ep_base(side->ep);
	uint8_t byte = fuzz_byte(script);
	size_t size = byte < 192 ? byte : (byte - 191U) * 128;
	uint8_t *bytes = calloc(1, MROCE_MAX(size, 1));
	struct mroce_peer *peer;

	FUZZ_CHECK(bytes);
	if (byte < 192)
		fuzz_bytes(script, bytes, size);
	mroce_device_lock(ep->device);
	if (!mroce_mesh_connect(ep, 0, &peer) && peer->packer.version) {
		FUZZ_CHECK(peer->packer.version == 2);
		ep->stream.receive(peer->qp, bytes, size);
	}
	mroce_device_unlock(ep->device);
	free(bytes);
}

/* Goes under the side's own framing, as a peer that keeps no rule would. */
static void post_raw(struct side *side, unsigned int lane)
{
	struct mroce_ep *ep = mroce_fi_ep_base(side->ep);
	uint8_t length = fuzz_byte(script);
	struct mroce_wr *wr = calloc(1, sizeof(*wr) + length);
	struct mroce_peer *peer;

	FUZZ_CHECK(wr);
	*wr = (struct mroce_wr){.done = free_request,
				.iov = {{wr + 1, fuzz_bytes(script, wr + 1, length)}},
				.iov_count = 1,
				.tag = (uint8_t)(lane < MROCE_LANES ? lane : lane - 4)};
	if (lane >= MROCE_LANES) {
		wr->op = MROCE_OP_WRITE;
		wr->flags = MROCE_WR_IMMEDIATE;
		wr->rkey = fuzz_byte(script);
		wr->immediate = (uint32_t)fuzz_byte(script) << 24;
	}
	mroce_device_lock(ep->device);
	if (mroce_mesh_connect(ep, 0, &peer) || mroce_qp_post_send(peer->qp, wr))
		free(wr);
	mroce_device_unlock(ep->device);
}

static void send_raw(struct side *side, unsigned int lane)
{
	if (lane == MROCE_LANE_MESSAGE && !(mode & VERSION_1))
		feed_stream(side);
	else
		post_raw(side, lane);
}

static void edit_frame(struct side *side, unsigned int index)
{
	struct network_packet *packet = network_peek(index);
	size_t at = FRAME_AT + fuzz_byte(script) % (2 * MROCE_FRAME_MAX);
	uint8_t bits = fuzz_byte(script);

	(void)side;
	if (!packet || at >= packet->arrival.length)
		return;
	packet->bytes[at] ^= bits;
	fuzz_seal(packet->bytes, packet->arrival.length);
}

static void lose(struct side *side, unsigned int shift)
{
	if (network_peek(0))
		network_drop(network_peek(0));
	network.now += MROCE_US << 3 * shift;
	reap(side);
}

static void check_codec(const struct fuzz_input *input)
{
	uint8_t again[MROCE_FRAME_MAX];
	struct mroce_frame frame;
	struct mroce_hello hello;
	struct mroce_private data = {.length = (uint16_t)MROCE_MIN(input->left, MROCE_PRIVATE_MAX)};
	size_t header = mroce_frame_decode(input->at, input->left, &frame);

	if (data.length)
		memcpy(data.bytes, input->at, data.length);
	mroce_hello_decode(&data, &hello);
	FUZZ_CHECK(!header || (mroce_frame_encode(&frame, again) == header &&
			       !memcmp(again, input->at, header)));
}

void fuzz_framing(struct fuzz_input *input)
{
	static void (*const moves[16])(struct side *, unsigned int) = {
		transmit, transmit, transmit, receive,	  receive, receive, cancel, access_memory,
		atomic,	  send_raw, send_raw, edit_frame, lose,	   run,	    run,    run};
	struct fid_fabric *fabric;

	check_codec(input);
	script = input;
	mode = fuzz_byte(input);
	network_start();
	FUZZ_CHECK(!mroce_fabric_open(describe()->fabric_attr, &fabric, NULL));
	open_side(fabric, &sides[0]);
	open_side(fabric, &sides[1]);
	introduce(&sides[0], &sides[1]);
	introduce(&sides[1], &sides[0]);
	for (int moved = 0; input->left && moved < MOVES; moved++) {
		uint8_t byte = fuzz_byte(input);

		moves[byte >> 4](&sides[byte & 1], byte >> 1 & 7);
		mroce_fi_ep_check(sides[0].ep);
		mroce_fi_ep_check(sides[1].ep);
	}
	run(sides, 7);
	close_side(&sides[0]);
	while (network_peek(0))
		network_deliver(network_peek(0));
	reap(&sides[1]);
	close_side(&sides[1]);
	FUZZ_CHECK(!fi_close(&fabric->fid));
	while (operation_count)
		free(operations[--operation_count].buffer);
	network_stop();
}
