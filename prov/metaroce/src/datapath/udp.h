/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The udp datapath: kernel sockets with GSO and GRO. A socket has one source port, so each port
 * sends from a pool of them, and receives on one more for each UDP port that it listens on.
 */
#ifndef MROCE_UDP_H
#define MROCE_UDP_H

#include <sys/socket.h>
#include <sys/types.h>

#include "datapath/builtin.h"
#include "util/base.h"

/* The kernel's limit on a GSO send, and a length that stays under 64 KiB with every header. */
#define MROCE_UDP_BURST_PACKETS 64
#define MROCE_UDP_BURST_BYTES 65400
#define MROCE_UDP_SLOTS 16
/* Holds any GRO arrival. The odd cache line keeps the slots' starts in different cache sets. */
#define MROCE_UDP_SLOT_SIZE ((size_t)65536 + 64)

struct mroce_udp_socket {
	int fd;
	uint16_t udp_port;
	uint8_t port;
	/* Senders: the class that the socket is set to, and how long another has been asked for. */
	uint8_t tclass;
	uint8_t other_tclass;
	uint8_t other_run;
};

struct mroce_udp_port {
	struct metaroce_port netif;
	bool v4;
	bool gso;
	/*
	 * Its senders are bound to the interface, whatever the routing table prefers. They cannot
	 * reach the host's other addresses then, so the pool ends with one more that is not bound.
	 */
	bool pinned;
	uint32_t sender_count;
	struct mroce_udp_socket *senders;
};

struct mroce_udp_listener {
	struct mroce_udp_listener *next;
	struct mroce_udp_socket sockets[METAROCE_MAX_PORTS];
};

/* Where one arrival lands. */
struct mroce_udp_slot {
	struct iovec iov;
	struct sockaddr_storage source;
	_Alignas(struct cmsghdr) char control[2 * CMSG_SPACE(sizeof(int))];
};

struct mroce_udp {
	mroce_log_fn *log;
	pid_t owner;
	uint32_t port_count;
	uint32_t entropy_count;
	bool spread;
	struct mroce_udp_port ports[METAROCE_MAX_PORTS];
	/* The host's addresses, sorted. */
	uint8_t (*local_ips)[16];
	size_t local_count;

	struct mroce_udp_listener *listeners;
	/* The only receiving socket, which is read directly; or NULL, and ready_fd has them all. */
	struct mroce_udp_socket *lone;
	int ready_fd;
	/* An epoll set of the senders, for their errors; while watched, also of the receivers. */
	int watch_fd;
	bool watched;

	/* How many arrivals the next receive asks for. */
	unsigned int appetite;
	uint8_t *buffer;
	struct mmsghdr messages[MROCE_UDP_SLOTS];
	struct mroce_udp_slot slots[MROCE_UDP_SLOTS];
};

/* What this kernel offers to a receiving socket. */
struct mroce_udp_support {
	bool gso;
	bool gro;
	uint64_t rx_buffer_bytes;
};

/* udp.c */
/* As open, but for probes: the source ports span their whole range, and are the same each time. */
int mroce_udp_open_spread(const struct metaroce_datapath_attr *attr,
			  struct metaroce_datapath_caps *caps, void **datapath);
/* Adds fd to an epoll set, for input. Returns a negative errno. */
int mroce_udp_poll_on(int set, int fd, void *data);
/* Whether the host had this address when the datapath opened. */
bool mroce_udp_is_local(const struct mroce_udp *udp, const uint8_t ip[16]);

/* udp_socket.c. These return a negative errno. */
int mroce_udp_probe(bool v4, struct mroce_udp_support *support);
int mroce_udp_open_receiver(const struct mroce_udp_port *port, struct mroce_udp_socket *receiver);
/* Fills the port's pool; on failure it leaves it empty. */
int mroce_udp_open_senders(struct mroce_udp *udp, struct mroce_udp_port *port);
void mroce_udp_close_senders(struct mroce_udp_port *port);
int mroce_udp_set_tclass(const struct mroce_udp_port *port, int fd, uint8_t tclass);

/* udp_send.c */
size_t mroce_udp_send(void *datapath, const struct metaroce_burst *bursts, size_t count);

/* udp_receive.c */
int mroce_udp_open_slots(struct mroce_udp *udp);
size_t mroce_udp_receive(void *datapath, struct metaroce_arrival *arrivals, size_t count);
size_t mroce_udp_bounces(void *datapath, struct metaroce_bounce *bounces, size_t count);

#endif
