/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An endpoint of either type. FI_EP_RDM has a peer for each address that it deals with, and
 * FI_EP_MSG one at most. The device's lock guards all of it: functions in this directory expect
 * it held, but for those that libfabric calls.
 */
#ifndef MROCE_OFI_EP_H
#define MROCE_OFI_EP_H

#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "conn/conn.h"
#include "device/device.h"
#include "ofi/core/av.h"
#include "ofi/core/cntr.h"
#include "ofi/core/cq.h"
#include "ofi/core/limits.h"
#include "ofi/ep/credit.h"
#include "ofi/ep/inbox.h"
#include "ofi/ep/match.h"
#include "util/index.h"
#include "util/pool.h"

struct mroce_cm;

/* The events that a counter can be bound to. */
enum mroce_count {
	MROCE_COUNT_SEND,
	MROCE_COUNT_RECV,
	MROCE_COUNT_READ,
	MROCE_COUNT_WRITE,
	MROCE_COUNT_REMOTE_READ,
	MROCE_COUNT_REMOTE_WRITE,
	MROCE_COUNTS,
};

/* The transmit or the receive side. */
struct mroce_side {
	struct mroce_cq *cq;
	bool selective;
	uint64_t op_flags;
	size_t depth;
	size_t used;
	struct mroce_pool pool;
	/* By context: operations that are not reported, and that no fi_cancel has named yet. */
	struct mroce_index cancelable;
};

#define MROCE_STORE_CLASSES 3

struct mroce_ep {
	struct fid_ep fid;
	struct mroce_domain *domain;
	struct mroce_device *device;
	struct mroce_service *service;
	/* The application named the service's UDP port. */
	bool port_chosen;
	/* In the list of open endpoints, if this process is of the generation that opened it. */
	struct mroce_list link;
	unsigned int generation;
	/* NULL on FI_EP_RDM. */
	struct mroce_cm *cm;
	uint64_t caps;
	uint32_t addr_format;
	/* On FI_EP_MSG, the peer may turn it on as they connect. */
	bool framed;
	/* FI_RX_CQ_DATA, which holds even then: a write with data uses up a receive. */
	bool rx_cq_data;
	bool enabled;
	/* From now on nothing is reported. */
	bool closing;
	/* The log has said that the receive queue is full. */
	bool told_full;
	/* Of data packets, from its traffic class. */
	uint8_t dscp;
	uint32_t eager_limit;
	size_t min_multi_recv;

	struct mroce_side tx;
	struct mroce_side rx;
	struct mroce_cntr *counters[MROCE_COUNTS];
	struct mroce_eq *eq;
	struct mroce_av *av;
	struct mroce_av_watcher watcher;

	struct mroce_list peers;
	size_t connections;
	/* FI_EP_RDM finds its peers by name, and caches them by fi_addr_t. */
	struct mroce_map by_name;
	struct mroce_peer **by_addr;
	size_t by_addr_size;
	/* FI_EP_MSG's, from the time that it starts to connect. */
	struct mroce_peer *peer;

	/* Operations that wait for a frame, by the id that it will carry. */
	struct mroce_map awaiting;
	uint32_t next_id;
	uint32_t next_key;
	/* Transfers in progress, and those among them that the application regards as done. */
	size_t busy;
	size_t owed;
	struct mroce_pool small_copies;
	struct mroce_pool large_copies;
	struct mroce_pool control_frames;
	size_t frames_queued;
	/* Bytes that we keep of offered messages whose sends were canceled. */
	size_t released_bytes;

	struct mroce_inbox inboxes[MROCE_INBOXES];
	struct mroce_budget budget;
	/* For untagged and for tagged messages. */
	struct mroce_matcher matchers[2];
	struct mroce_list claimed;
	struct mroce_pool stores[MROCE_STORE_CLASSES];
};

static inline struct mroce_ep *mroce_ep_of(struct fid_ep *fid)
{
	return MROCE_CONTAINER(fid, struct mroce_ep, fid);
}

static inline struct mroce_ep *mroce_ep_of_fid(struct fid *fid)
{
	return MROCE_CONTAINER(fid, struct mroce_ep, fid.fid);
}

/* Adds FI_COMPLETION unless the side's CQ was bound for selective completion. */
static inline uint64_t mroce_side_flags(const struct mroce_side *side, uint64_t flags)
{
	return side->selective ? flags : flags | FI_COMPLETION;
}

int mroce_ep_enable(struct mroce_ep *ep);
/* Moves an endpoint that has no connection yet to this UDP port; 0 takes any. */
int mroce_ep_bind_port(struct mroce_ep *ep, uint16_t udp_port);
/* The same for a name's port. With that it takes over the name's ID, or its lack of one. */
int mroce_ep_take_name(struct mroce_ep *ep, const struct mroce_name *name);
/* Our hello, followed by size bytes of connection data. */
void mroce_ep_hello(const struct mroce_ep *ep, const void *data, size_t size,
		    struct mroce_private *hello);
/* Delivers what it can of the accepted operations, and ends every connection. */
void mroce_ep_drain(struct mroce_ep *ep);
/* Without the lock: whether the process's exit waits for it. */
void mroce_ep_set_open(struct mroce_ep *ep, bool open);
int mroce_ep_control(struct fid *fid, int command, void *arg);
int mroce_ep_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops, void *context);

extern struct fi_ops_ep mroce_ep_ops;
extern struct fi_ops_ep mroce_pep_ops;
extern struct fi_ops_cm mroce_cm_ops;
extern struct fi_ops_msg mroce_msg_ops;
extern struct fi_ops_tagged mroce_tagged_ops;
extern struct fi_ops_rma mroce_rma_ops;
extern struct fi_ops_atomic mroce_atomic_ops;
extern struct fi_ops_collective mroce_collective_ops;

#endif
