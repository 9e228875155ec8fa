/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The program is assembled here, with the port's address in it, so no BPF compiler is needed. */
#include "datapath/xdp_program.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/if_link.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <string.h>
#include <unistd.h>

#include "datapath/xdp_frame.h"
#include "util/addr.h"

/* Since Linux 5.18. */
#ifndef BPF_F_XDP_HAS_FRAGS
#define BPF_F_XDP_HAS_FRAGS (1U << 5)
#endif

#define UDP_PORTS_MAX 4096
#define INSTRUCTIONS_MAX 64

enum {
	RESULT = BPF_REG_0,
	CONTEXT = BPF_REG_6,
	FRAME = BPF_REG_7,
	VALUE = BPF_REG_8,
};

struct assembly {
	struct bpf_insn code[INSTRUCTIONS_MAX];
	size_t count;
};

static void emit(struct assembly *to, uint8_t code, uint8_t dst, uint8_t src, size_t offset,
		 uint32_t immediate)
{
	to->code[to->count++] =
		(struct bpf_insn){code, dst, src, (int16_t)offset, (int32_t)immediate};
}

static void emit_load(struct assembly *to, uint8_t size, uint8_t dst, uint8_t base, size_t offset)
{
	emit(to, BPF_LDX | BPF_MEM | size, dst, base, offset, 0);
}

static void emit_alu(struct assembly *to, uint8_t operation, uint8_t dst, uint32_t immediate)
{
	emit(to, BPF_ALU64 | operation, dst, 0, 0, immediate);
}

static void emit_copy(struct assembly *to, uint8_t dst, uint8_t src)
{
	emit(to, BPF_ALU64 | BPF_MOV | BPF_X, dst, src, 0, 0);
}

static void emit_map(struct assembly *to, int map)
{
	emit(to, BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, (uint32_t)map);
	emit(to, 0, 0, 0, 0, 0);
}

/* Every conditional jump leaves for the kernel; finish gives them their target. */
static void require(struct assembly *to, uint8_t size, size_t offset, uint32_t value)
{
	emit_load(to, size, VALUE, FRAME, offset);
	emit(to, BPF_JMP32 | BPF_JNE, VALUE, 0, 0, value);
}

static void require_bytes(struct assembly *to, size_t offset, const uint8_t *bytes, size_t size)
{
	uint16_t half;

	/* In halves, as an IP header behind an Ethernet header is aligned to no more. */
	for (size_t i = 0; i < size; i += sizeof(half)) {
		memcpy(&half, bytes + i, sizeof(half));
		require(to, BPF_H, offset + i, half);
	}
}

static void require_ipv4(struct assembly *to, const uint8_t ip[16])
{
	require(to, BPF_H, offsetof(struct ether_header, ether_type), htons(ETHERTYPE_IP));
	require(to, BPF_B, ETH_HLEN, 0x45);
	require(to, BPF_B, ETH_HLEN + offsetof(struct iphdr, protocol), IPPROTO_UDP);
	require_bytes(to, ETH_HLEN + offsetof(struct iphdr, daddr), ip + 12, 4);
	emit_load(to, BPF_H, VALUE, FRAME, ETH_HLEN + offsetof(struct iphdr, frag_off));
	emit(to, BPF_JMP32 | BPF_JSET, VALUE, 0, 0, htons(IP_MF | IP_OFFMASK));
}

static void require_ipv6(struct assembly *to, const uint8_t ip[16])
{
	require(to, BPF_H, offsetof(struct ether_header, ether_type), htons(ETHERTYPE_IPV6));
	require(to, BPF_B, ETH_HLEN + offsetof(struct ip6_hdr, ip6_nxt), IPPROTO_UDP);
	require_bytes(to, ETH_HLEN + offsetof(struct ip6_hdr, ip6_dst), ip, 16);
}

static void require_listener(struct assembly *to, int udp_ports, size_t offset)
{
	emit_load(to, BPF_H, VALUE, FRAME, offset);
	emit_copy(to, BPF_REG_2, BPF_REG_10);
	emit_alu(to, BPF_ADD, BPF_REG_2, (uint32_t)-8);
	emit(to, BPF_STX | BPF_MEM | BPF_H, BPF_REG_2, VALUE, 0, 0);
	emit_map(to, udp_ports);
	emit(to, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_map_lookup_elem);
	emit(to, BPF_JMP | BPF_JEQ, RESULT, 0, 0, 0);
}

static void finish(struct assembly *to)
{
	for (size_t i = 0; i < to->count; i++) {
		uint8_t code = to->code[i].code;

		if ((BPF_CLASS(code) == BPF_JMP || BPF_CLASS(code) == BPF_JMP32) &&
		    BPF_OP(code) != BPF_CALL && BPF_OP(code) != BPF_EXIT)
			to->code[i].off = (int16_t)(to->count - i - 1);
	}
	emit_alu(to, BPF_MOV, RESULT, XDP_PASS);
	emit(to, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void assemble(struct assembly *to, const struct mroce_xdp_program *program,
		     const uint8_t ip[16])
{
	bool v4 = mroce_ip_is_v4(ip);
	uint32_t headers = v4 ? MROCE_XDP_HEADER_V4 : MROCE_XDP_HEADER_V6;

	emit_copy(to, CONTEXT, BPF_REG_1);
	emit_load(to, BPF_W, FRAME, CONTEXT, offsetof(struct xdp_md, data));
	emit_load(to, BPF_W, BPF_REG_2, CONTEXT, offsetof(struct xdp_md, data_end));
	emit_copy(to, VALUE, FRAME);
	emit_alu(to, BPF_ADD, VALUE, headers);
	emit(to, BPF_JMP | BPF_JGT | BPF_X, VALUE, BPF_REG_2, 0, 0);
	(v4 ? require_ipv4 : require_ipv6)(to, ip);
	/* The destination port is the second of the UDP header's four fields. */
	require_listener(to, program->udp_ports, headers - 6);

	emit_map(to, program->sockets);
	emit_load(to, BPF_W, BPF_REG_2, CONTEXT, offsetof(struct xdp_md, rx_queue_index));
	/* What happens on a queue that has no socket. */
	emit_alu(to, BPF_MOV, BPF_REG_3, XDP_PASS);
	emit(to, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_redirect_map);
	emit(to, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
	finish(to);
}

/* Returns the program's descriptor. */
static int load(struct mroce_xdp_program *program, const uint8_t ip[16], uint32_t queue_count,
		bool multi_buffer)
{
	struct bpf_prog_load_opts options = {.sz = sizeof(options),
					     .expected_attach_type = BPF_XDP,
					     .prog_flags = multi_buffer ? BPF_F_XDP_HAS_FRAGS : 0};
	struct assembly assembly = {0};

	program->udp_ports = bpf_map_create(BPF_MAP_TYPE_HASH, "metaroce_ports", sizeof(uint16_t),
					    sizeof(uint8_t), UDP_PORTS_MAX, NULL);
	if (program->udp_ports < 0)
		return program->udp_ports;
	program->sockets = bpf_map_create(BPF_MAP_TYPE_XSKMAP, "metaroce_xsks", sizeof(uint32_t),
					  sizeof(int), queue_count, NULL);
	if (program->sockets < 0)
		return program->sockets;
	assemble(&assembly, program, ip);
	return bpf_prog_load(BPF_PROG_TYPE_XDP, "metaroce", "Dual BSD/GPL", assembly.code,
			     assembly.count, &options);
}

/* Not generic XDP: behind GRO or a virtual link it sees merged datagrams, and no boundaries. */
static int attach(int fd, const struct metaroce_port *port, mroce_log_fn *log)
{
	struct bpf_link_create_opts options = {.sz = sizeof(options), .flags = XDP_FLAGS_DRV_MODE};
	int link = bpf_link_create(fd, (int)port->ifindex, BPF_XDP, &options);

	if (link == -EBUSY || link == -EEXIST)
		return mroce_datapath_fail(log, -EBUSY,
					   "xdp: another domain, process or XDP program holds %s; "
					   "only one can, and the others may use the udp datapath",
					   port->name);
	if (link < 0)
		return mroce_datapath_fail(log, link,
					   "xdp: the driver of %s does not run XDP at MTU %u",
					   port->name, port->link_mtu);
	return link;
}

int mroce_xdp_program_open(struct mroce_xdp_program *program, const struct metaroce_port *port,
			   uint32_t queue_count, bool multi_buffer, mroce_log_fn *log)
{
	int fd;

	*program = (struct mroce_xdp_program){-1, -1, -1};
	fd = load(program, port->ip, queue_count, multi_buffer);
	if (fd < 0)
		return mroce_datapath_fail(log, fd,
					   "xdp: cannot load a BPF program; that needs CAP_BPF, "
					   "CAP_NET_ADMIN and Linux 5.9, or 6.6 for jumbo frames");
	program->link = attach(fd, port, log);
	close(fd);
	return MROCE_MIN(program->link, 0);
}

void mroce_xdp_program_close(struct mroce_xdp_program *program, bool detach)
{
	const int fds[] = {program->link, program->sockets, program->udp_ports};

	if (detach && program->link >= 0)
		bpf_link_detach(program->link);
	for (size_t i = 0; i < MROCE_COUNT(fds); i++) {
		if (fds[i] >= 0)
			close(fds[i]);
	}
}

int mroce_xdp_program_add_socket(struct mroce_xdp_program *program, uint32_t queue, int fd)
{
	return bpf_map_update_elem(program->sockets, &queue, &fd, BPF_ANY);
}

int mroce_xdp_program_listen(struct mroce_xdp_program *program, uint16_t udp_port)
{
	uint16_t key = htons(udp_port);
	uint8_t present = 1;

	return bpf_map_update_elem(program->udp_ports, &key, &present, BPF_ANY);
}

void mroce_xdp_program_unlisten(struct mroce_xdp_program *program, uint16_t udp_port)
{
	uint16_t key = htons(udp_port);

	bpf_map_delete_elem(program->udp_ports, &key);
}
