/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Another endpoint. It lives while it has a connection or anything names it, so messages outlast
 * their sender, and a later send gives it a new connection.
 */
#ifndef MROCE_FRAMING_PEER_H
#define MROCE_FRAMING_PEER_H

#include "framing/carrier.h"
#include "framing/ep.h"
#include "framing/packer.h"
#include "framing/unpacker.h"
#include "shm/shm.h"

/* The send side of a lane that the application can make fail. */
struct mroce_lane_recovery {
	enum {
		MROCE_LANE_OPEN,
		/* A NAK has come, and the requests behind it are completing as flushed. */
		MROCE_LANE_FLUSHING,
		/* A RESET has left, and awaits its RESUME. */
		MROCE_LANE_RESETTING,
	} state;
	uint32_t posted;
};

struct mroce_peer {
	struct mroce_ep *ep;
	/* conn and qp are NULL between connections; status then tells why the last one ended. */
	struct mroce_conn *conn;
	struct mroce_qp *qp;
	const struct mroce_channel *channel;
	/* From our invitation on, unless the network was chosen after all. */
	struct mroce_shm *shm;
	enum mroce_carrier carrier;
	enum mroce_status status;
	/* The smaller of the two endpoints'. */
	uint32_t copy_limit;
	uint32_t eager_limit;
	fi_addr_t addr;
	size_t refs;
	struct mroce_credit credit;
	struct mroce_packer packer;
	struct mroce_unpacker unpacker;

	/* Work requests that wait for the choice of a carrier, and our token in that. */
	struct mroce_list held;
	uint64_t token;
	/* Operations that have started, oldest first, and those that a fence holds back. */
	struct mroce_list started;
	struct mroce_list fenced;
	bool unfencing;
	/* Started sends that wait for credit. */
	struct mroce_list backlog;
	/* Receives into which its QP may place data. */
	struct mroce_list placing;
	/* Its eager messages that have not wholly arrived. */
	struct mroce_list partials;
	/* Our own frames to it that are not acknowledged yet. */
	struct mroce_list outbox;
	size_t outbox_bytes;
	/* Places that it takes in the transmit queue. */
	size_t slots;
	/* Things that would wait for ever if it fell silent. */
	size_t waiters;
	/* Its stored messages that lack their bytes, or of whose match it waits to hear. */
	size_t stored_offers;
	size_t framed_atomics;
	/* When it last showed life, and the copied sends that complete when it next does. */
	uint64_t alive_at;
	size_t unreported;
	/* The application knows that this connection lost a completed send. */
	bool loss_reported;
	/* Its frames are taken in, and a slot of the receive CQ is kept to report losing one. */
	bool receiving;
	/* For MROCE_LANE_RMA and MROCE_LANE_ATOMIC. */
	struct mroce_lane_recovery recovery[2];

	struct mroce_list link;
	struct mroce_map_node node;
	struct mroce_name name;
};

/* Fills what every work request needs, and no buffer. */
static inline void mroce_prepare_wr(struct mroce_wr *wr, void (*done)(struct mroce_wr *wr),
				    enum mroce_op op, unsigned int lane)
{
	wr->done = done;
	wr->iov_count = 0;
	wr->op = (uint8_t)op;
	wr->flags = 0;
	wr->tag = (uint8_t)lane;
	wr->immediate = 0;
	wr->rkey = 0;
	wr->address = 0;
}

static inline bool mroce_is_nak(enum mroce_status status)
{
	return status == MROCE_REMOTE_INVALID || status == MROCE_REMOTE_ACCESS ||
	       status == MROCE_REMOTE_OPERATION;
}

static inline struct mroce_peer *mroce_peer_of(const struct mroce_qp *qp)
{
	return mroce_conn_context(mroce_conn_of(qp));
}

/*
 * The key space of the single-use keys that we give it. No other QP of the device has this number,
 * and none has 0, which is MROCE_USER_KEY_SPACE.
 */
static inline uint32_t mroce_peer_key_space(const struct mroce_peer *peer)
{
	return mroce_qp_number(peer->qp);
}

/* The keys that its requests on this lane reach. */
static inline uint32_t mroce_peer_lane_key_space(const struct mroce_peer *peer, unsigned int lane)
{
	if (lane == MROCE_LANE_RMA || lane == MROCE_LANE_ATOMIC)
		return MROCE_USER_KEY_SPACE;
	return mroce_peer_key_space(peer);
}

/* Returns it with one reference, or NULL. */
struct mroce_peer *mroce_peer_alloc(struct mroce_ep *ep, const struct mroce_name *name);
void mroce_peer_put(struct mroce_peer *peer);

static inline struct mroce_peer *mroce_peer_get(struct mroce_peer *peer)
{
	peer->refs++;
	return peer;
}

/* Gives it a connection, which holds a reference. */
void mroce_peer_attach(struct mroce_peer *peer, struct mroce_conn *conn,
		       const struct mroce_conn_ops *ops);
/* Makes that connection a channel of this kind. Returns 0 or a negative errno. */
int mroce_peer_open(struct mroce_peer *peer, const struct mroce_channel *channel);
/* Takes in the hello of the peer, which is thereby known to be alive. */
void mroce_peer_greet(struct mroce_peer *peer, const struct mroce_hello *hello);
/* Closes its connection, if any, and fails all that depended on it. May free the peer. */
void mroce_peer_detach(struct mroce_peer *peer, enum mroce_status status);
/* Has the connection end with this status, once the running callback has returned. */
void mroce_peer_fail(struct mroce_peer *peer, enum mroce_status status);
/* The same for a frame that was acknowledged but not taken. No later one may hide that gap. */
void mroce_peer_fail_input(struct mroce_peer *peer, enum mroce_status status);
/* Takes the status of a work request on a lane that cannot recover. */
void mroce_peer_lane_failed(struct mroce_peer *peer, enum mroce_status status);
/* Counts one waiter more, or less. While there are any, a silent peer is probed. */
void mroce_peer_watch(struct mroce_peer *peer, bool on);
/* Counts a remote access through qp on the counters of its endpoint. */
void mroce_peer_accessed(const struct mroce_qp *qp, enum mroce_op op);

#endif
