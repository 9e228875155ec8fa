/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An endpoint, without its libfabric object. FI_EP_RDM has a peer for each address that it deals
 * with, and FI_EP_MSG one at most. The device's lock guards all of it: the functions in this
 * directory expect it held, unless they say otherwise.
 */
#ifndef MROCE_FRAMING_EP_H
#define MROCE_FRAMING_EP_H

#include <assert.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext_metaroce.h>

#include "device/device.h"
#include "framing/channel.h"
#include "framing/credit.h"
#include "framing/hello.h"
#include "framing/inbox.h"
#include "framing/limits.h"
#include "framing/match.h"
#include "framing/owner.h"
#include "util/index.h"
#include "util/pool.h"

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

enum mroce_ep_state {
	/* FI_EP_RDM, always. The other states are those of FI_EP_MSG's connection. */
	MROCE_EP_CONNECTIONLESS,
	MROCE_EP_IDLE,
	/* Until the peer answers, the kind of channel is unknown. */
	MROCE_EP_CONNECTING,
	/* Connected for the application, but the peer has yet to confirm. */
	MROCE_EP_ACCEPTING,
	MROCE_EP_CONNECTED,
	MROCE_EP_ENDED,
};

#define MROCE_STORE_CLASSES 4

struct mroce_ep {
	/* The owner fills this group, and the first four fields of each side. */
	const struct mroce_owner *owner;
	struct mroce_device *device;
	struct mroce_service *service;
	/* The kind that it asks for. On FI_EP_MSG, a peer that asks for framing overrules it. */
	const struct mroce_channel *channel;
	enum mroce_ep_state state;
	uint64_t caps;
	/* The kinds of receive that take only the source which they name: FI_MSG, FI_TAGGED. */
	uint64_t directed;
	/* They may not pass FI_ADDR_UNSPEC. */
	bool source_required;
	/* FI_RX_CQ_DATA, on any channel: a write with data uses up a receive. */
	bool rx_cq_data;
	/* FI_OPT_SHARED_MEMORY_PERMITTED, for connections that are yet to be made. */
	bool shm_permitted;
	bool enabled;
	/* From now on nothing is reported. */
	bool closing;
	/* Of data packets, from its traffic class. */
	uint8_t dscp;
	size_t min_multi_recv;
	struct mroce_cntr *counters[MROCE_COUNTS];
	struct mroce_av *av;
	/* The Tags of a plain QP, from the extensions; mroce_ep_destroy frees them. */
	struct fi_metaroce_tag_attr *tags;
	size_t tag_count;

	struct mroce_side tx;
	struct mroce_side rx;
	/* The log has said that the receive queue is full. */
	bool told_full;
	/* The longest eager message that may be copied, and the longest of all. */
	uint32_t copy_limit;
	uint32_t eager_limit;

	struct mroce_list peers;
	size_t connections;
	/* FI_EP_RDM finds its peers by name, and caches them by fi_addr_t. */
	struct mroce_map by_name;
	struct mroce_peer **by_addr;
	size_t by_addr_size;
	/* Among its address vector's watchers, while it has peers. */
	struct mroce_list av_link;
	/* FI_EP_MSG's, from the time that it starts to connect. */
	struct mroce_peer *peer;

	/* Operations that wait for a frame, by the id that it will carry. */
	struct mroce_map awaiting;
	uint32_t next_id;
	uint32_t next_key;
	/* Transmit operations and rendezvous receives in progress. */
	size_t busy;
	/* Sends that the application regards as done, and answers that peers wait for. */
	size_t committed;
	struct mroce_pool small_copies;
	struct mroce_pool large_copies;
	struct mroce_pool late_copies;
	/* Within an application's call: its send, to be copied once it has been handed on. */
	struct mroce_tx *copy_due;
	struct mroce_pool outbox_frames;
	/* Grows whenever framing gives the engine something new to send. */
	size_t posts;
	/* Bytes that we keep of offered messages whose sends were canceled. */
	size_t released_bytes;

	/* The message lane of every peer of version 2, and the memory of its two sides. */
	struct mroce_stream stream;
	struct mroce_pool packs;
	struct mroce_pool pack_copies;
	struct mroce_pool gathers;
	struct mroce_pool partials;

	struct mroce_inbox inboxes[MROCE_INBOXES];
	struct mroce_credit_pool credit;
	/* For untagged and for tagged messages. */
	struct mroce_matcher matchers[2];
	struct mroce_list claimed;
	struct mroce_pool stores[MROCE_STORE_CLASSES];
};

/* The memory is zero but for the owner's fields. */
void mroce_ep_init(struct mroce_ep *ep);
/* Every connection must be closed. */
void mroce_ep_destroy(struct mroce_ep *ep);
/* FI_EP_MSG: opens the channel that the two hellos agree on. */
enum mroce_status mroce_ep_negotiate(struct mroce_ep *ep, const struct mroce_private *peer_data);
/* Waits for all that is committed, up to timeout nanoseconds; returns how long that took. */
uint64_t mroce_ep_flush(struct mroce_ep *ep, uint64_t timeout);
/* Delivers what it can of the accepted operations, then disconnects, within FI_METAROCE_LINGER. */
void mroce_ep_linger(struct mroce_ep *ep);
/* Closes every connection at once. */
void mroce_ep_abort(struct mroce_ep *ep);

/* Our hello, followed by size bytes of connection data. */
static inline void mroce_ep_hello(const struct mroce_ep *ep, const void *data, size_t size,
				  struct mroce_private *out)
{
	struct mroce_hello hello = {ep->channel->extras & FI_TAGGED, ep->copy_limit,
				    ep->eager_limit, mroce_device_settings(ep->device)->shm};

	mroce_hello_encode(&hello, data, size, out);
}

/* FI_EP_MSG: whether work may be posted to its QP. */
static inline bool mroce_ep_connected(const struct mroce_ep *ep)
{
	return ep->state == MROCE_EP_CONNECTED || ep->state == MROCE_EP_ACCEPTING;
}

static inline void mroce_ep_count(const struct mroce_ep *ep, enum mroce_count event, bool success)
{
	if (ep->counters[event] && !ep->closing)
		ep->owner->count(ep->counters[event], success);
}

/* Makes sure that one more completion can be reported; false if memory has run out. */
static inline bool mroce_ep_reserve(const struct mroce_ep *ep, const struct mroce_side *side)
{
	return !side->cq || ep->owner->reserve(side->cq);
}

/* Uses up that reservation. entry is NULL if there is nothing to report, error on success. */
static inline void mroce_ep_report(const struct mroce_ep *ep, const struct mroce_side *side,
				   const struct fi_cq_tagged_entry *entry, fi_addr_t source,
				   const struct mroce_cq_error *error)
{
	if (!side->cq)
		return;
	if (!entry || ep->closing)
		ep->owner->unreserve(side->cq);
	else if (error)
		ep->owner->write_error(side->cq, entry, error);
	else
		ep->owner->write(side->cq, entry, source);
}

/* Whether the application is far behind in reading its receive CQ. */
static inline bool mroce_ep_backlogged(const struct mroce_ep *ep)
{
	return ep->rx.cq && ep->owner->backlogged(ep->rx.cq);
}

/* Adds FI_COMPLETION unless the side's CQ was bound for selective completion. */
static inline uint64_t mroce_side_flags(const struct mroce_side *side, uint64_t flags)
{
	return side->selective ? flags : flags | FI_COMPLETION;
}

#endif
