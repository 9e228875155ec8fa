/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The udp datapath: kernel sockets with GSO and GRO. A socket has one source port, so each port
 * sends from a pool of them, and receives on one more for each UDP port that it listens on.
 */
#ifndef MROCE_UDP_H
#define MROCE_UDP_H

#include <netinet/udp.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/types.h>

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
/* Holds any GRO arrival. The odd cache line keeps the slots' starts in different cache sets. */
#define MROCE_UDP_SLOT_SIZE ((size_t)65536 + 64)

#define MROCE_UDP_NO_TCLASS (-1)

/* A sending socket. Datapaths on other threads may be using it too. */
struct mroce_udp_sender {
	int fd;
	uint16_t udp_port;
	/* The class that the socket is set to, and how long another has been asked for. */
	_Atomic int16_t tclass;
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
	/* -1 while the port has no address. */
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
	/* One for each port. */
	struct mroce_udp_receiver receivers[];
};

/* Errors that wait for this datapath, under the pools' lock. fd polls readable while any do. */
struct mroce_udp_inbox {
	int fd;
	uint32_t first;
	uint32_t count;
	struct metaroce_bounce *ring;
};

/* What the kernel may refuse in a send, and the datapath can do without. */
enum mroce_udp_feature {
	MROCE_UDP_GSO = 1 << 0,
	MROCE_UDP_TCLASS = 1 << 1,
};

/* The destinations towards which a feature was lately refused. */
struct mroce_udp_refusals {
	struct mroce_map map;
	/* Oldest first. */
	struct mroce_list list;
	unsigned int reported;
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
	bool gso;
	struct mroce_udp_port ports[METAROCE_MAX_PORTS];
	/* The host's addresses, sorted. */
	uint8_t (*local_ips)[16];
	size_t local_count;

	struct mroce_udp_inbox inbox;
	struct mroce_udp_refusals refusals;

	struct mroce_list listeners;
	struct mroce_map listeners_by_port;
	uint64_t drops;
	/* The only receiving socket, which is read directly; or NULL, and ready_fd has them all. */
	struct mroce_udp_receiver *lone;
	int ready_fd;
	/* An epoll set of ready_fd, the inbox and the pools; while watched, also of lone. */
	int watch_fd;
	bool watched;

	/* How many arrivals the next receive asks for. */
	unsigned int appetite;
	/* 1 once a sandbox has refused recvmmsg. */
	unsigned int appetite_max;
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

/* The state of a search for a pool's source ports. */
struct mroce_udp_search {
	uint32_t count;
	uint32_t range;
	uint32_t block;
	/* For probes: where the next port is looked for. 0 otherwise. */
	uint32_t spread_at;
	/* One bit for each port that is left to other programs. */
	uint8_t spared[65536 / 8];
};

/* Functions that can fail return a negative errno. */

/* udp.c */
/*
 * As open, but for probes: the source ports span their whole range, are the same each time, and are
 * not shared.
 */
int mroce_udp_open_spread(const struct metaroce_datapath_attr *attr,
			  struct metaroce_datapath_caps *caps, void **datapath);
/* Adds fd to an epoll set, for input. */
int mroce_udp_poll_on(int set, int fd, void *data);
/* Removes it, unless this is a forked child, which shares its parent's sets. */
void mroce_udp_poll_off(const struct mroce_udp *udp, int set, int fd);
/* Whether the host had this address when the datapath opened, or a port was last set. */
bool mroce_udp_is_local(const struct mroce_udp *udp, const uint8_t ip[16]);
/* Closes the port's sockets. */
void mroce_udp_close_port(struct mroce_udp_port *port);

/* udp_socket.c */
int mroce_udp_probe(bool v4, struct mroce_udp_support *support);
/* Tells the log which socket options this kernel refuses, and what is lost with each. */
void mroce_udp_report_refused_options(bool v4, mroce_log_fn *log);
/* These two return a descriptor. A sender has no UDP port yet. */
int mroce_udp_open_receiver(const struct mroce_udp_port *port, uint16_t udp_port);
int mroce_udp_open_sender(const struct mroce_udp_port *port);
int mroce_udp_bind(const struct mroce_udp_port *port, int fd, uint16_t udp_port);
/* Has fd send only through the port's interface. */
int mroce_udp_pin(const struct mroce_udp_port *port, int fd);
/* Has fd send and receive in the port's VRF, if it has one. Warns if that is refused. */
void mroce_udp_enter_vrf(const struct mroce_udp_port *port, int fd);
int mroce_udp_set_tclass(const struct mroce_udp_port *port, int fd, uint8_t tclass);
/* The kernel's count of the socket's drops, which wraps. False if it will not tell. */
bool mroce_udp_read_drops(int fd, uint32_t *drops);

/* udp_source.c */
void mroce_udp_search_init(struct mroce_udp_search *search, uint32_t count, bool spread);
/* Binds fd to a source port for the pool's index-th sender, and returns that port. */
int mroce_udp_bind_source(struct mroce_udp_search *search, const struct mroce_udp_port *port,
			  int fd, uint32_t index);

/* udp_pool.c */
/* Close it even if this fails. */
int mroce_udp_open_inbox(struct mroce_udp *udp);
void mroce_udp_close_inbox(struct mroce_udp *udp);
/* Gives the port senders: those that this process has for the same purpose, or else new ones. */
int mroce_udp_join_pool(struct mroce_udp_port *port);
/* Harmless on a port that has none. */
void mroce_udp_leave_pool(struct mroce_udp_port *port);
/* Sets the sender's socket to tclass, unless another datapath may rely on the one that it has. */
bool mroce_udp_adopt_tclass(const struct mroce_udp_port *port, struct mroce_udp_sender *sender,
			    uint8_t tclass);
/* Also reports the errors of the other datapaths that share a pool with this one. */
size_t mroce_udp_bounces(void *datapath, struct metaroce_bounce *bounces, size_t count);

/* udp_listen.c */
int mroce_udp_listen(void *datapath, uint16_t udp_port);
void mroce_udp_unlisten(void *datapath, uint16_t udp_port);
void mroce_udp_close_listeners(struct mroce_udp *udp);
/* Gives each listener that has none a socket on the port; on failure some may have one. */
int mroce_udp_open_receivers(struct mroce_udp_port *port);
void mroce_udp_close_receivers(struct mroce_udp_port *port);
uint64_t mroce_udp_socket_drops(void *datapath);
int mroce_udp_watch(void *datapath);
void mroce_udp_unwatch(void *datapath);

/* udp_refusal.c */
/* The features that sends to ip should do without for now. */
unsigned int mroce_udp_refused(struct mroce_udp *udp, const uint8_t ip[16]);
/* Notes that a send to ip failed with this errno, and passed without the feature. */
void mroce_udp_refuse(struct mroce_udp *udp, const uint8_t ip[16], enum mroce_udp_feature feature,
		      int error);
void mroce_udp_forget_refusals(struct mroce_udp *udp);

/* udp_send.c */
size_t mroce_udp_send(void *datapath, const struct metaroce_burst *bursts, size_t count);

/* udp_receive.c */
int mroce_udp_open_slots(struct mroce_udp *udp);
size_t mroce_udp_receive(void *datapath, struct metaroce_arrival *arrivals, size_t count);
/* Takes the oldest error from a sender's queue, and fills in all of bounce but its port. */
bool mroce_udp_read_error(int fd, struct metaroce_bounce *bounce);

#endif
