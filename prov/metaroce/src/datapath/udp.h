/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The udp datapath: kernel sockets with GSO and GRO. A socket has one source port, so each port
 * sends from a pool of them, and receives on one more for each UDP port that it listens on and each
 * queue. Here is the state that its files share. In all of them, functions that can fail return a
 * negative errno.
 */
#ifndef MROCE_UDP_H
#define MROCE_UDP_H

#include <netinet/udp.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "datapath/builtin.h"
#include "util/list.h"
#include "util/map.h"

/* Older C libraries lack these, even where the kernel has them. */
#ifndef UDP_SEGMENT
#define UDP_SEGMENT 103
#endif
#ifndef UDP_GRO
#define UDP_GRO 104
#endif

/*
 * A GSO send may have 64 segments, but kernels before 5.16 count the IP and UDP headers among them:
 * up to 48 bytes, or four of the shortest packets. The length stays under 64 KiB with every header.
 */
#define MROCE_UDP_BURST_PACKETS 60
#define MROCE_UDP_BURST_BYTES 65400
#define MROCE_UDP_SLOTS 16
/*
 * Holds any GRO arrival. On AMD's Zen, a copy is 15 times slower if its target lies up to 31 bytes
 * further into a page than its source, and the kernel keeps a lone datagram near a page's start. So
 * the first slot starts a page, and the others ever earlier in one, each in cache sets of its own.
 */
#define MROCE_UDP_PAGE 4096
#define MROCE_UDP_SLOT_SIZE ((size_t)65536 + MROCE_UDP_PAGE - MROCE_CACHE_LINE)

#define MROCE_UDP_NO_TCLASS (-1)

/* A sending socket. Datapaths on other threads may be using it too. */
struct mroce_udp_sender {
	int fd;
	uint16_t udp_port;
	/* The traffic class that the socket is set to. */
	_Atomic int16_t tclass;
	/* Another class, and how many sends in a row have asked for it. */
	_Atomic uint8_t other_tclass;
	_Atomic uint8_t other_run;
};

struct mroce_udp_port {
	struct mroce_udp *udp;
	struct metaroce_port netif;
	bool v4;
	/* The ifindex of the interface's VRF, or 0. Only sockets bound to it hear the interface. */
	uint32_t vrf;
	/*
	 * Its senders are bound to the interface, whatever the routing table prefers. They cannot
	 * reach the host's other addresses then, so the pool ends with one more that is not bound.
	 */
	bool pinned;
	/* The pool and its sockets; NULL while the port has no address. */
	struct mroce_udp_pool *pool;
	struct mroce_udp_sender *senders;
	struct mroce_list pool_link;
};

struct mroce_udp_receiver {
	/* Negative while the port has no address, or the queue is not open. */
	int fd;
	/* The kernel's count of drops, when last read. */
	uint32_t drops;
	uint16_t udp_port;
	uint8_t port;
};

struct mroce_udp_listener {
	struct mroce_list link;
	/* Its key is the UDP port. */
	struct mroce_map_node node;
	/* By port and queue. */
	struct mroce_udp_receiver receivers[][METAROCE_MAX_QUEUES];
};

/* ICMP errors that this datapath has yet to read, under the pools' lock. fd polls readable then. */
struct mroce_udp_errors {
	int fd;
	uint32_t first;
	uint32_t count;
	struct metaroce_bounce *ring;
};

/* The destinations towards which a feature was lately refused. */
struct mroce_udp_refusals {
	struct mroce_map map;
	/* Oldest first. */
	struct mroce_list list;
	unsigned int reported;
};

/* The buffers for one arrival. */
struct mroce_udp_slot {
	struct iovec iov;
	struct sockaddr_storage source;
	_Alignas(struct cmsghdr) char control[2 * CMSG_SPACE(sizeof(int))];
};

/* All that a send or a receive changes. */
struct mroce_udp_queue {
	struct mroce_udp *udp;
	struct mroce_udp_refusals refusals;
	/* An epoll set of its receiving sockets. If it has just one, that is read without asking.
	 */
	int ready_fd;
	struct mroce_udp_receiver *sole;
	/* How many arrivals the next receive asks for. */
	unsigned int batch_size;
	/* 1 once a sandbox has refused recvmmsg. */
	unsigned int batch_max;
	uint8_t *buffer;
	struct mmsghdr messages[MROCE_UDP_SLOTS];
	struct mroce_udp_slot slots[MROCE_UDP_SLOTS];
};

struct mroce_udp {
	mroce_log_fn *log;
	pid_t owner;
	uint32_t port_count;
	uint32_t entropy_count;
	bool spread;
	bool gso;
	struct mroce_udp_port ports[METAROCE_MAX_PORTS];
	/* The host's addresses, sorted. */
	uint8_t (*local_ips)[16];
	size_t local_count;

	struct mroce_udp_errors errors;
	/* Those that are open, which they then stay; and the count that set_queues last gave. */
	struct mroce_udp_queue *queues[METAROCE_MAX_QUEUES];
	uint32_t queue_count;
	uint32_t queues_in_use;

	struct mroce_list listeners;
	struct mroce_map listeners_by_port;
	uint64_t drops;
	/* Queue 0's sole socket, while that is kept out of its set; or NULL. */
	struct mroce_udp_receiver *direct;
	/* An epoll set of queue 0's, errors.fd and the pools; while watched, also of direct. */
	int watch_fd;
	bool watched;
};

/*
 * As open. The datapath is size bytes: a struct mroce_udp, and then zeros for one that builds on
 * it. spread is for probes: the source ports span their range, never vary, and are not shared.
 */
int mroce_udp_create(const struct metaroce_datapath_attr *attr, size_t size, bool spread,
		     struct metaroce_datapath_caps *caps, void **datapath);
/* As in mroce_datapath_extras. */
uint16_t mroce_udp_source_port(const void *datapath, unsigned int index, uint16_t entropy);
/* Whether the host had this address when the datapath opened, or a port was last set. */
bool mroce_udp_is_local(const struct mroce_udp *udp, const uint8_t ip[16]);
/* Closes the port's sockets. */
void mroce_udp_close_port(struct mroce_udp_port *port);

#endif
