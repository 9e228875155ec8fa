/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/udp_receive.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>

/* Needs struct timespec. */
#include <linux/errqueue.h>

#include "util/addr.h"

/* What one receive should copy, so that the caller still finds all of it in the cache. */
#define CACHE_BUDGET (192 * 1024)

static void rearm(struct mroce_udp_queue *queue, size_t index)
{
	struct mroce_udp_slot *slot = &queue->slots[index];

	queue->messages[index].msg_hdr = (struct msghdr){.msg_name = &slot->source,
							 .msg_namelen = sizeof(slot->source),
							 .msg_iov = &slot->iov,
							 .msg_iovlen = 1,
							 .msg_control = slot->control,
							 .msg_controllen = sizeof(slot->control)};
}

int mroce_udp_open_slots(struct mroce_udp_queue *queue)
{
	size_t pages = MROCE_UDP_SLOTS * MROCE_UDP_SLOT_SIZE / MROCE_UDP_PAGE + 1;

	/* Only the pages that arrivals reach become resident. */
	queue->buffer = aligned_alloc(MROCE_UDP_PAGE, pages * MROCE_UDP_PAGE);
	if (!queue->buffer)
		return -ENOMEM;
	for (size_t i = 0; i < MROCE_UDP_SLOTS; i++) {
		queue->slots[i].iov = (struct iovec){queue->buffer + i * MROCE_UDP_SLOT_SIZE,
						     MROCE_UDP_SLOT_SIZE};
		rearm(queue, i);
	}
	queue->batch_size = 1;
	queue->batch_max = MROCE_UDP_SLOTS;
	return 0;
}

static void describe(struct mmsghdr *message, const struct mroce_udp_receiver *receiver,
		     struct metaroce_arrival *arrival)
{
	struct msghdr *header = &message->msg_hdr;
	int value;

	*arrival = (struct metaroce_arrival){.port = receiver->port,
					     .udp_port = receiver->udp_port,
					     .segment_size = MROCE_MAX(message->msg_len, 1),
					     .length = message->msg_len,
					     .data = header->msg_iov->iov_base};
	mroce_addr_from_sockaddr(&arrival->src, header->msg_name);
	for (struct cmsghdr *c = CMSG_FIRSTHDR(header); c; c = CMSG_NXTHDR(header, c)) {
		if (c->cmsg_level == SOL_IP) {
			arrival->tclass = *CMSG_DATA(c);
			continue;
		}
		memcpy(&value, CMSG_DATA(c), sizeof(value));
		if (c->cmsg_level == SOL_UDP)
			arrival->segment_size = (uint32_t)value;
		else
			arrival->tclass = (uint8_t)value;
	}
}

/* Returns how many messages it filled, or -1. */
static ssize_t read_messages(struct mroce_udp_queue *queue, int fd, struct mmsghdr *messages,
			     size_t count)
{
	ssize_t got;

	if (count > 1 && queue->batch_max > 1) {
		got = recvmmsg(fd, messages, (unsigned int)count, 0, NULL);
		if (got >= 0 || (errno != ENOSYS && errno != EPERM && errno != EOPNOTSUPP))
			return got;
		queue->batch_max = 1;
		mroce_datapath_info(
			queue->udp->log,
			"udp: recvmmsg is refused, so each arrival costs a system call");
	}
	got = recvmsg(fd, &messages->msg_hdr, 0);
	messages->msg_len = (unsigned int)got;
	return got < 0 ? -1 : 1;
}

/* Fills up to count slots and arrivals, from index first on. */
static size_t read_socket(struct mroce_udp_queue *queue, const struct mroce_udp_receiver *receiver,
			  struct metaroce_arrival *arrivals, size_t first, size_t count)
{
	ssize_t got = read_messages(queue, receiver->fd, &queue->messages[first], count);

	if (got <= 0)
		return 0;
	for (size_t i = first; i < first + (size_t)got; i++) {
		describe(&queue->messages[i], receiver, &arrivals[i]);
		rearm(queue, i);
	}
	return (size_t)got;
}

/* epoll hands out its ready sockets in turn, so that none starves. */
static size_t read_ready(struct mroce_udp_queue *queue, struct metaroce_arrival *arrivals,
			 size_t count)
{
	struct epoll_event events[MROCE_UDP_SLOTS];
	int ready = epoll_wait(queue->ready_fd, events, (int)count, 0);
	size_t got = 0;

	for (int i = 0; i < ready; i++)
		got += read_socket(queue, events[i].data.ptr, arrivals, got,
				   (count - got) / (size_t)(ready - i));
	return got;
}

size_t mroce_udp_queue_receive(void *datapath, uint32_t index, struct metaroce_arrival *arrivals,
			       size_t count)
{
	struct mroce_udp_queue *queue = ((struct mroce_udp *)datapath)->queues[index];
	size_t largest = 1;
	size_t got;

	count = MROCE_MIN(count, queue->batch_size);
	if (!count)
		return 0;
	got = queue->sole ? read_socket(queue, queue->sole, arrivals, 0, count)
			  : read_ready(queue, arrivals, count);
	/*
	 * What follows an empty poll is most often a single message that someone waits for: do not
	 * delay it by looking for a second one.
	 */
	for (size_t i = 0; i < got; i++)
		largest = MROCE_MAX(largest, arrivals[i].length);
	/* It grows by steps, as large datagrams may follow small ones. */
	count = MROCE_MIN(2 * got, CACHE_BUDGET / largest);
	queue->batch_size = (unsigned int)MROCE_CLAMP(count, 1, queue->batch_max);
	return got;
}

size_t mroce_udp_receive(void *datapath, struct metaroce_arrival *arrivals, size_t count)
{
	return mroce_udp_queue_receive(datapath, 0, arrivals, count);
}

bool mroce_udp_read_error(int fd, struct metaroce_bounce *bounce)
{
	struct sock_extended_err error = {0};
	_Alignas(struct cmsghdr) char
		control[CMSG_SPACE(sizeof(error) + sizeof(struct sockaddr_in6))];
	struct sockaddr_storage destination = {0};
	struct iovec quoted = {bounce->quoted, sizeof(bounce->quoted)};
	struct msghdr header = {.msg_name = &destination,
				.msg_namelen = sizeof(destination),
				.msg_iov = &quoted,
				.msg_iovlen = 1,
				.msg_control = control,
				.msg_controllen = sizeof(control)};
	ssize_t length;

	*bounce = (struct metaroce_bounce){0};
	length = recvmsg(fd, &header, MSG_ERRQUEUE);
	if (length < 0)
		return false;
	if (CMSG_FIRSTHDR(&header))
		memcpy(&error, CMSG_DATA(CMSG_FIRSTHDR(&header)), sizeof(error));
	mroce_addr_from_sockaddr(&bounce->dst, (struct sockaddr *)&destination);
	bounce->error = (int)error.ee_errno;
	bounce->path_mtu = error.ee_errno == EMSGSIZE ? error.ee_info : 0;
	bounce->quoted_length = (uint32_t)length;
	return true;
}
