/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/ping/echo.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "datapath/udp.h"
#include "tool/cli.h"
#include "util/clock.h"
#include "wire/bytes.h"
#include "wire/packet.h"

/* Probes this far apart neither queue behind each other nor meet a responder's rate limit. */
#define GAP_MIN (100 * MROCE_US)
#define LISTEN_ATTEMPTS 4096
#define NO_PORT UINT8_MAX

struct run {
	const struct mroce_targets *targets;
	const struct mroce_echo_plan *plan;
	struct mroce_echo_plane *planes;
	struct mroce_udp *udp;
	/* The datapath's port for each target. */
	uint8_t ports[METAROCE_MAX_PORTS];
	uint16_t udp_port;
	/* Our QP number, which tells this run's answers from others. */
	uint32_t qp;
	/* Probes go round the planes, and then the paths. For each: when it left, 0 once answered.
	 */
	uint64_t *sent_at;
	uint32_t total;
	uint32_t next;
	uint32_t waiting;
};

static const struct metaroce_datapath_ops *const ops = &mroce_udp_datapath;

const char *mroce_echo_error_text(const struct mroce_echo_plane *plane)
{
	switch (plane->error) {
	case ECONNREFUSED:
		return "nothing listens on that port, or a firewall rejects it";
	case EMSGSIZE:
		return "the packets exceed the path's MTU";
	case ENETUNREACH:
		return "there is no route";
	case EHOSTUNREACH:
		return "the host is unreachable, or a firewall rejects the packets";
	case ECOMM:
		return "this host cannot send them: see its link, routes and firewall";
	default:
		return strerror(plane->error);
	}
}

static void write_payload(const struct run *run, uint32_t index, uint8_t *payload)
{
	uint8_t *at = payload + MROCE_ECHO_RETURN_SIZE;

	mroce_echo_write_return(payload, run->udp_port);
	mroce_put32(&at, index);
	for (uint32_t i = (uint32_t)(at - payload); i < run->plan->size; i++)
		payload[i] = (uint8_t)(index + i);
}

static void send_probe(struct run *run)
{
	uint32_t index = run->next++;
	uint32_t target = index % run->targets->count;
	uint32_t path = index / run->targets->count % run->plan->paths;
	struct mroce_echo_plane *plane = &run->planes[target];
	uint8_t datagram[MROCE_HEADER_MAX + MROCE_PAYLOAD_MAX + 8];
	uint8_t payload[MROCE_PAYLOAD_MAX];
	struct iovec iov = {datagram, 0};
	struct mroce_packet packet = {
		.opcode = MROCE_CONTROL,
		.dst_qp = run->qp,
		.src_qp = run->qp,
		.control = {.type = MROCE_ECHO_REQUEST,
			    .id = (uint16_t)index,
			    .timestamp = (uint32_t)mroce_monotonic(),
			    .flow_count = (uint16_t)run->plan->paths,
			    .active_ports = (uint16_t)((1U << run->targets->count) - 1)},
		.payload = payload,
		.payload_length = run->plan->size};
	struct metaroce_burst burst = {.dst = run->targets->planes[target].peer,
				       .port = run->ports[target],
				       .tclass = (uint8_t)(run->plan->dscp << 2),
				       .entropy = (uint16_t)path,
				       .packet_count = 1,
				       .iov_count = 1,
				       .iov = &iov};
	uint64_t now;

	plane->paths[path].sent++;
	plane->total.sent++;
	if (burst.port == NO_PORT)
		return;
	write_payload(run, index, payload);
	iov.iov_len = mroce_packet_encode(&packet, datagram);
	burst.length = burst.segment_size = (uint32_t)iov.iov_len;
	now = mroce_monotonic();
	if (ops->send(run->udp, &burst, 1)) {
		plane->error = plane->error ? plane->error : ECOMM;
		return;
	}
	run->sent_at[index] = now;
	run->waiting++;
}

static void tally_answer(struct mroce_echo_tally *tally, uint64_t rtt)
{
	tally->rtt_min = tally->received ? MROCE_MIN(tally->rtt_min, rtt) : rtt;
	tally->rtt_max = MROCE_MAX(tally->rtt_max, rtt);
	tally->rtt_sum += rtt;
	tally->received++;
}

static void take_answer(struct run *run, const uint8_t *datagram, size_t length, uint64_t now)
{
	uint8_t expected[MROCE_PAYLOAD_MAX];
	struct mroce_echo_plane *plane;
	struct mroce_packet packet;
	const uint8_t *at;
	uint32_t index;
	uint64_t rtt;

	if (mroce_packet_decode(&packet, datagram, length) != MROCE_DECODED ||
	    packet.opcode != MROCE_CONTROL || packet.control.type != MROCE_ECHO_RESPONSE ||
	    packet.dst_qp != run->qp || packet.payload_length < run->plan->size)
		return;
	at = packet.payload + MROCE_ECHO_RETURN_SIZE;
	index = mroce_get32(&at);
	write_payload(run, index, expected);
	if (index >= run->next || !run->sent_at[index] ||
	    memcmp(packet.payload, expected, run->plan->size) != 0)
		return;
	rtt = now - run->sent_at[index];
	run->sent_at[index] = 0;
	run->waiting--;
	if (rtt > run->plan->timeout)
		return;
	plane = &run->planes[index % run->targets->count];
	plane->active_ports = packet.control.active_ports;
	tally_answer(&plane->total, rtt);
	tally_answer(&plane->paths[index / run->targets->count % run->plan->paths], rtt);
}

static void take_bounce(struct run *run, const struct metaroce_bounce *bounce)
{
	for (unsigned int i = 0; i < run->targets->count; i++) {
		const struct metaroce_addr *peer = &run->targets->planes[i].peer;

		if (run->ports[i] == bounce->port && !memcmp(peer->ip, bounce->dst.ip, 16) &&
		    (!bounce->dst.udp_port || bounce->dst.udp_port == peer->udp_port)) {
			run->planes[i].error = bounce->error;
			run->planes[i].path_mtu = bounce->path_mtu;
		}
	}
}

/* Returns false if nothing came before the deadline. */
static bool wait_until(struct run *run, uint64_t deadline)
{
	struct pollfd watched = {.fd = ops->watch(run->udp), .events = POLLIN};
	uint64_t now = mroce_monotonic();
	uint64_t left = deadline > now ? deadline - now : 0;
	struct timespec timeout = {(time_t)(left / MROCE_S), (long)(left % MROCE_S)};
	struct metaroce_arrival arrival;
	struct metaroce_bounce bounce;

	if (ppoll(&watched, 1, &timeout, NULL) <= 0)
		return false;
	for (int i = 0; i < MROCE_ECHO_PATHS_MAX && ops->receive(run->udp, &arrival, 1); i++) {
		now = mroce_monotonic();
		for (uint32_t at = 0; at < arrival.length; at += arrival.segment_size)
			take_answer(run, arrival.data + at,
				    MROCE_MIN(arrival.segment_size, arrival.length - at), now);
	}
	if (ops->bounces(run->udp, &bounce, 1))
		take_bounce(run, &bounce);
	return true;
}

/* Then no answer is worth waiting for. */
static bool all_refused(const struct run *run)
{
	for (unsigned int i = 0; i < run->targets->count; i++) {
		if (run->planes[i].error != ECONNREFUSED || run->planes[i].total.received)
			return false;
	}
	return true;
}

static void probe(struct run *run)
{
	const struct mroce_echo_plan *plan = run->plan;
	uint64_t gap = MROCE_MAX(plan->interval / plan->paths / run->targets->count, GAP_MIN);
	uint64_t deadline;

	while (run->next < run->total && !(plan->stop && *plan->stop)) {
		deadline = mroce_monotonic() + gap;
		send_probe(run);
		while (run->next < run->total && wait_until(run, deadline) &&
		       mroce_monotonic() < deadline)
			continue;
	}
	deadline = mroce_monotonic() + plan->timeout;
	do
		wait_until(run, run->waiting ? deadline : 0);
	while (run->waiting && !all_refused(run) && mroce_monotonic() < deadline);
}

/* Targets that share a local address share its port. Returns how many there are. */
static uint32_t gather_ports(struct run *run, struct metaroce_port *ports)
{
	uint32_t count = 0;

	for (unsigned int i = 0; i < run->targets->count; i++) {
		const struct metaroce_port *local = &run->targets->planes[i].local;
		uint32_t port = 0;

		while (port < count && memcmp(ports[port].ip, local->ip, sizeof(local->ip)) != 0)
			port++;
		run->ports[i] = local->ifindex ? (uint8_t)port : NO_PORT;
		if (!local->ifindex)
			run->planes[i].error = ENETUNREACH;
		else if (port == count)
			ports[count++] = *local;
	}
	return count;
}

static bool is_target(const struct run *run, uint16_t udp_port)
{
	for (unsigned int i = 0; i < run->targets->count; i++) {
		const struct mroce_target *target = &run->targets->planes[i];

		if (target->peer.udp_port == udp_port &&
		    mroce_udp_is_local(run->udp, target->peer.ip))
			return true;
	}
	return false;
}

/* Other implementations answer to 2766 whatever the payload says, so that comes first. */
static int start_listening(struct run *run)
{
	int error = -EADDRINUSE;

	for (uint16_t i = 0; i < LISTEN_ATTEMPTS && error == -EADDRINUSE; i++) {
		run->udp_port = MROCE_UDP_PORT + i;
		if (!is_target(run, run->udp_port))
			error = ops->listen(run->udp, run->udp_port);
	}
	return error;
}

static int open_and_probe(struct run *run)
{
	struct metaroce_port ports[METAROCE_MAX_PORTS];
	struct metaroce_datapath_attr attr = {ports, gather_ports(run, ports), run->plan->paths,
					      NULL};
	struct metaroce_datapath_caps caps = {0};
	void *udp;
	int error;

	if (!attr.port_count)
		return 0;
	error = mroce_udp_open_spread(&attr, &caps, &udp);
	if (error)
		return error;
	run->udp = udp;
	for (unsigned int i = 0; i < run->targets->count; i++) {
		for (uint32_t path = 0; run->ports[i] != NO_PORT && path < run->plan->paths; path++)
			run->planes[i].source_ports[path] =
				run->udp->ports[run->ports[i]].senders[path].udp_port;
	}
	error = start_listening(run);
	if (!error)
		probe(run);
	ops->close(udp);
	return error;
}

struct mroce_echo_plane *mroce_echo_run(const struct mroce_targets *targets,
					const struct mroce_echo_plan *plan,
					char reason[MROCE_REASON_SIZE])
{
	uint64_t total = (uint64_t)targets->count * plan->paths * plan->count;
	struct run run = {.targets = targets, .plan = plan, .total = (uint32_t)total};
	struct rlimit limit;
	int error;

	if (total > MROCE_ECHO_PROBES_MAX) {
		snprintf(reason, MROCE_REASON_SIZE, "one run sends %u probes at most",
			 MROCE_ECHO_PROBES_MAX);
		return NULL;
	}
	/* Each path is a socket. */
	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
	run.qp = (uint32_t)(mroce_hash(mroce_monotonic() + (uint64_t)getpid()) & 0xffffff) | 2;
	run.planes = calloc(targets->count, sizeof(*run.planes));
	run.sent_at = calloc(total, sizeof(*run.sent_at));
	error = run.planes && run.sent_at ? open_and_probe(&run) : -ENOMEM;
	free(run.sent_at);
	if (!error)
		return run.planes;
	snprintf(reason, MROCE_REASON_SIZE, "cannot set the probes up: %s", strerror(-error));
	free(run.planes);
	return NULL;
}
