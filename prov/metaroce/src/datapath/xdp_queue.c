/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/xdp_queue.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>

/* Since Linux 6.6. */
#ifndef XDP_USE_SG
#define XDP_USE_SG (1 << 4)
#define XDP_PKT_CONTD (1 << 0)
#endif

#define BIND_ATTEMPTS 400
#define BIND_PAUSE (5 * MROCE_MS)
#define SEND_BUFFER (MROCE_XDP_TX_FRAMES * MROCE_XDP_FRAME_SIZE)

static void unbind(struct mroce_xdp_queue *queue)
{
	if (queue->socket)
		xsk_socket__delete(queue->socket);
	if (queue->umem)
		xsk_umem__delete(queue->umem);
	queue->socket = NULL;
	queue->umem = NULL;
}

/* With neither XDP_COPY nor XDP_ZEROCOPY, the kernel copies only if the driver needs it to. */
static int bind_queue(struct mroce_xdp_queue *queue, const struct mroce_xdp_queue_attr *attr)
{
	/* The fill ring always has room, however late the kernel says what it has consumed. */
	const struct xsk_umem_config memory = {.fill_size = 2 * attr->rx_frames,
					       .comp_size = MROCE_XDP_TX_FRAMES,
					       .frame_size = MROCE_XDP_FRAME_SIZE};
	const struct xsk_socket_config rings = {
		.rx_size = attr->rx_frames,
		.tx_size = MROCE_XDP_TX_FRAMES,
		.libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD,
		.bind_flags = XDP_USE_NEED_WAKEUP | (attr->multi_buffer ? XDP_USE_SG : 0)};
	int error = xsk_umem__create(&queue->umem, queue->frames, queue->size, &queue->fill,
				     &queue->completion, &memory);

	if (error)
		return error;
	queue->fd = xsk_umem__fd(queue->umem);
	fcntl(queue->fd, F_SETFD, FD_CLOEXEC);
	return xsk_socket__create(&queue->socket, attr->interface, attr->index, queue->umem,
				  &queue->rx, attr->sends ? &queue->tx : NULL, &rings);
}

/* The kernel frees a queue some time after its last socket has closed. */
static int bind_when_free(struct mroce_xdp_queue *queue, const struct mroce_xdp_queue_attr *attr)
{
	const struct timespec pause = {.tv_nsec = BIND_PAUSE};
	int error = bind_queue(queue, attr);

	for (int i = 1; error == -EBUSY && i < BIND_ATTEMPTS; i++) {
		unbind(queue);
		nanosleep(&pause, NULL);
		error = bind_queue(queue, attr);
	}
	return error;
}

int mroce_xdp_queue_open(struct mroce_xdp_queue *queue, const struct mroce_xdp_queue_attr *attr)
{
	uint32_t tx_frames = attr->sends ? MROCE_XDP_TX_FRAMES : 0;
	struct xdp_options options = {0};
	socklen_t length = sizeof(options);
	int buffer = SEND_BUFFER;
	uint32_t index = 0;
	void *frames;
	int error;

	queue->size = (size_t)(attr->rx_frames + tx_frames) * MROCE_XDP_FRAME_SIZE;
	frames = mmap(NULL, queue->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	queue->frames = frames == MAP_FAILED ? NULL : frames;
	error = queue->frames ? bind_when_free(queue, attr) : -ENOMEM;
	if (error)
		return error;
	setsockopt(queue->fd, SOL_SOCKET, SO_SNDBUF, &buffer, sizeof(buffer));
	getsockopt(queue->fd, SOL_XDP, XDP_OPTIONS, &options, &length);
	queue->zero_copy = options.flags & XDP_OPTIONS_ZEROCOPY;

	xsk_ring_prod__reserve(&queue->fill, attr->rx_frames, &index);
	for (uint64_t i = 0; i < attr->rx_frames; i++)
		*xsk_ring_prod__fill_addr(&queue->fill, index++) = i * MROCE_XDP_FRAME_SIZE;
	xsk_ring_prod__submit(&queue->fill, attr->rx_frames);
	for (uint64_t i = 0; i < tx_frames; i++)
		queue->spare[queue->spare_count++] = (attr->rx_frames + i) * MROCE_XDP_FRAME_SIZE;
	return 0;
}

void mroce_xdp_queue_close(struct mroce_xdp_queue *queue)
{
	unbind(queue);
	if (queue->frames)
		munmap(queue->frames, queue->size);
}

uint64_t mroce_xdp_queue_drops(const struct mroce_xdp_queue *queue)
{
	struct xdp_statistics statistics = {0};
	socklen_t length = sizeof(statistics);

	getsockopt(queue->fd, SOL_XDP, XDP_STATISTICS, &statistics, &length);
	return statistics.rx_dropped + statistics.rx_ring_full;
}

size_t mroce_xdp_queue_take(struct mroce_xdp_queue *queue, struct iovec pieces[MROCE_XDP_CHAIN_MAX])
{
	size_t count = 0;
	uint32_t index;

	/* The kernel publishes a packet's frames together. */
	while (xsk_ring_cons__peek(&queue->rx, 1, &index)) {
		struct xdp_desc frame = *xsk_ring_cons__rx_desc(&queue->rx, index);

		xsk_ring_cons__release(&queue->rx, 1);
		/* The kernel does not see it there until it is recycled. */
		xsk_ring_prod__reserve(&queue->fill, 1, &index);
		*xsk_ring_prod__fill_addr(&queue->fill, index) =
			frame.addr & ~(uint64_t)(MROCE_XDP_FRAME_SIZE - 1);
		queue->held++;
		if (count < MROCE_XDP_CHAIN_MAX)
			pieces[count++] = (struct iovec){queue->frames + frame.addr, frame.len};
		if (!(frame.options & XDP_PKT_CONTD))
			break;
	}
	return count;
}

void mroce_xdp_queue_recycle(struct mroce_xdp_queue *queue)
{
	if (queue->held)
		xsk_ring_prod__submit(&queue->fill, queue->held);
	queue->held = 0;
	if (xsk_ring_prod__needs_wakeup(&queue->fill))
		recv(queue->fd, NULL, 0, MSG_DONTWAIT);
}

static void reap(struct mroce_xdp_queue *queue)
{
	uint32_t index = 0;
	uint32_t count = xsk_ring_cons__peek(&queue->completion, MROCE_XDP_TX_FRAMES, &index);

	for (uint32_t i = 0; i < count; i++)
		queue->spare[queue->spare_count++] =
			*xsk_ring_cons__comp_addr(&queue->completion, index + i);
	if (count)
		xsk_ring_cons__release(&queue->completion, count);
}

static uint32_t unsent(struct mroce_xdp_queue *queue)
{
	return MROCE_XDP_TX_FRAMES - xsk_prod_nb_free(&queue->tx, MROCE_XDP_TX_FRAMES);
}

void mroce_xdp_queue_flush(struct mroce_xdp_queue *queue)
{
	uint32_t before = UINT32_MAX;

	if (queue->spare_count == MROCE_XDP_TX_FRAMES)
		return;
	xsk_ring_prod__submit(&queue->tx, queue->staged);
	queue->staged = 0;
	/* In copy mode each call sends a few dozen packets at most. */
	for (uint32_t left = unsent(queue); left && left < before; left = unsent(queue)) {
		before = left;
		if (xsk_ring_prod__needs_wakeup(&queue->tx))
			send(queue->fd, NULL, 0, MSG_DONTWAIT);
	}
	reap(queue);
}

size_t mroce_xdp_queue_stage(struct mroce_xdp_queue *queue, size_t length,
			     struct iovec pieces[MROCE_XDP_CHAIN_MAX])
{
	uint32_t count = (uint32_t)((length + MROCE_XDP_FRAME_SIZE - 1) / MROCE_XDP_FRAME_SIZE);
	uint32_t index;

	if (queue->spare_count < count)
		mroce_xdp_queue_flush(queue);
	if (count > MROCE_MIN(queue->spare_count, MROCE_XDP_CHAIN_MAX) ||
	    !xsk_ring_prod__reserve(&queue->tx, count, &index))
		return 0;
	for (uint32_t i = 0; i < count; i++) {
		struct xdp_desc *frame = xsk_ring_prod__tx_desc(&queue->tx, index + i);

		*frame = (struct xdp_desc){.addr = queue->spare[--queue->spare_count],
					   .len = (uint32_t)MROCE_MIN(length, MROCE_XDP_FRAME_SIZE),
					   .options = i + 1 < count ? XDP_PKT_CONTD : 0};
		pieces[i] = (struct iovec){queue->frames + frame->addr, frame->len};
		length -= frame->len;
	}
	queue->staged += count;
	return count;
}
