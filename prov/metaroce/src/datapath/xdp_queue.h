/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An AF_XDP socket on one queue of an interface, with its own frames. */
#ifndef MROCE_XDP_QUEUE_H
#define MROCE_XDP_QUEUE_H

#include <metaroce/datapath.h>
#include <xdp/xsk.h>

#include "util/base.h"

#define MROCE_XDP_FRAME_SIZE 4096
/* The most frames that the kernel chains into one packet. */
#define MROCE_XDP_CHAIN_MAX 18
#define MROCE_XDP_TX_FRAMES 1024

struct mroce_xdp_queue_attr {
	const char *interface;
	uint32_t index;
	/* A power of two. */
	uint32_t rx_frames;
	bool sends;
	bool multi_buffer;
};

struct mroce_xdp_queue {
	struct xsk_umem *umem;
	struct xsk_socket *socket;
	int fd;
	bool zero_copy;
	uint8_t *frames;
	size_t size;
	struct xsk_ring_prod fill;
	struct xsk_ring_cons rx;
	struct xsk_ring_prod tx;
	struct xsk_ring_cons completion;
	/* Received frames that the caller may still read. */
	uint32_t held;
	/* Frames to send that await the flush. */
	uint32_t staged;
	uint32_t spare_count;
	uint64_t spare[MROCE_XDP_TX_FRAMES];
};

/* queue is zeroed. Returns a negative errno; close it in either case. */
int mroce_xdp_queue_open(struct mroce_xdp_queue *queue, const struct mroce_xdp_queue_attr *attr);
void mroce_xdp_queue_close(struct mroce_xdp_queue *queue);
/* Packets that found the open queue full. */
uint64_t mroce_xdp_queue_drops(const struct mroce_xdp_queue *queue);

/* Takes the next packet, and returns how many pieces it has; 0 if none waits. */
size_t mroce_xdp_queue_take(struct mroce_xdp_queue *queue,
			    struct iovec pieces[MROCE_XDP_CHAIN_MAX]);
/* Hands the frames of all the packets taken back to the kernel. */
void mroce_xdp_queue_recycle(struct mroce_xdp_queue *queue);

/* Queues a packet of length bytes, to be written to pieces before the next call; 0 if full. */
size_t mroce_xdp_queue_stage(struct mroce_xdp_queue *queue, size_t length,
			     struct iovec pieces[MROCE_XDP_CHAIN_MAX]);
/* Sends what is staged, and what the kernel has not taken before. */
void mroce_xdp_queue_flush(struct mroce_xdp_queue *queue);

#endif
