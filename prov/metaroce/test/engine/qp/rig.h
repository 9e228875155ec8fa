/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One real engine with one QP, on virtual time; the case plays its peer packet by packet.
 * Unless a case says otherwise, the settings are the shipped defaults, the peer is a static one,
 * the MTU is 1024, and all sequence numbers start at 0. Every packet that the engine emits is
 * checked against the single-packet rules of §9.2.
 */
#ifndef MROCE_TEST_RIG_H
#define MROCE_TEST_RIG_H

#include <errno.h>
#include <string.h>

#include "engine/engine.h"
#include "test/util/expect.h"

#define RIG_SUITE(name) TestSuite(name, .init = rig_init, .fini = rig_fini)

/*
 * The baseline is the specification with none of our additions: §6.1's algorithm, no path health,
 * no tail-loss probe, and immediate SACK. Most cases are a TEST_BOTH, which runs once with the
 * defaults and once, as NAME_at_baseline, with the baseline. A case about one of the additions is
 * a plain Test, and a case about a rule that an addition replaces is a TEST_BASELINE.
 */
#define TEST_BOTH(suite, name)                                                                     \
	static void suite##_##name(void);                                                          \
	Test(suite, name)                                                                          \
	{                                                                                          \
		suite##_##name();                                                                  \
	}                                                                                          \
	Test(suite, name##_at_baseline, .init = use_baseline)                                      \
	{                                                                                          \
		suite##_##name();                                                                  \
	}                                                                                          \
	static void suite##_##name(void)
#define TEST_BASELINE(suite, name) Test(suite, name, .init = use_baseline)

#define MTU 1024
#define RTT (100 * MROCE_US)
#define OUR_QP 0x1234567
#define PEER_QP 0x89abcdef
/* The region that the peer may reach. */
#define KEY 0x4b4559
#define ADDRESS 0x7f0000001000
#define REGION_SIZE (64 * 1024)
#define PATTERN_SIZE (8 << 20)
#define RIG_FLOWS 64
#define RIG_OUTPUT 4096
#define RIG_WORK 1024

struct seen {
	struct mroce_packet packet;
	struct mroce_route route;
	uint64_t at;
	size_t length;
	uint8_t bytes[MROCE_HEADER_MAX + MROCE_PAYLOAD_MAX + 8];
};

struct work {
	struct mroce_wr wr;
	/* 1 for the first to complete; 0 until it does. */
	unsigned int order;
	uint8_t *buffer;
};

struct rig {
	/* A case may change these three before they are used. */
	struct mroce_engine_attr attr;
	struct mroce_qp_peer peer;
	struct mroce_tag_attr tags[2];
	/* The outer headers of what the peer sends. */
	struct metaroce_arrival arrival;

	struct mroce_engine *engine;
	struct mroce_qp *qp;
	struct mroce_srq *srq;
	struct mroce_counters *counters;
	struct mroce_region region;
	bool registered;
	_Alignas(8) uint8_t memory[REGION_SIZE];
	uint64_t now;

	/* What the latest collect, exchange or advance saw. */
	struct seen *out;
	size_t count;
	/* For each flow, the FSN after the highest seen, and the latest timestamp. */
	uint16_t next_fsn[RIG_FLOWS];
	uint32_t timestamp[RIG_FLOWS];

	struct work work[RIG_WORK];
	size_t work_count;
	unsigned int completions;
	/* The latest of each event, and how many there were. */
	struct {
		unsigned int count;
		unsigned int tag;
		enum mroce_status status;
	} events[2];
};

extern struct rig rig;

/* Message n of the peer, and every message of ours as message 0, holds these bytes. */
const uint8_t *pattern(uint16_t n);

void rig_init(void);
void rig_fini(void);
/* Changes to the baseline for the rest of the case, later calls of rig_init included. */
void use_baseline(void);
/* Opens the engine, the region and the QP with Tags 0 and 1, unless they are open. */
void open_qp(void);
/* Sets a setting on the QP alone. */
void set(const char *name, const char *value);
void set_number(const char *name, unsigned int value);
/* Gives both ends this many planes; call it first. */
void planes(unsigned int count);
void start(void);
/* Starts a QP that sends on flow 0 only. */
void start_one_flow(void);
/* Withdraws the rig's region. */
void deregister(void);
struct mroce_qp_info qp_info(void);
struct mroce_flow_info flow_info(uint32_t flow);

struct work_fields {
	uint8_t op;
	uint8_t tag;
	uint8_t flags;
	uint32_t length;
	uint64_t swap_add;
	uint64_t compare;
};

/* Requests name KEY and ADDRESS, and carry IMMEDIATE. */
#define IMMEDIATE 0x11223344
#define POST(operation, ...) post(&(struct work_fields){.op = (operation), __VA_ARGS__})
#define POST_RECV(...) post_recv(&(struct work_fields){__VA_ARGS__})
struct work *new_work(const struct work_fields *fields, bool with_buffer);
struct work *post(const struct work_fields *fields);
/* On the Tag's shared queue, if it has one. */
struct work *post_recv(const struct work_fields *fields);

#define EXPECT_DONE(work, expected) (EXPECT((work)->order), EXPECT_EQ((work)->wr.status, expected))
#define EXPECT_HOLDS(bytes, length, n) EXPECT(!memcmp(bytes, pattern(n), length))
#define EXPECT_COUNT(counter, expected) EXPECT_EQ(rig.counters->counter, expected)

/* Takes in packets, without letting the engine send. */
void inject(struct mroce_packet packet);
void inject_bytes(const uint8_t *bytes, size_t length);
/* Each of these fills rig.out and returns rig.count. */
size_t collect(void);
size_t exchange(struct mroce_packet packet);
size_t advance(uint64_t time);
/* Advances to the next output, which must come within a minute; returns how long it took. */
uint64_t await_output(void);
/* The same for an RTO, past a tail-loss probe; returns the time since the packet before it. */
uint64_t await_timeout(void);
/* Advances until work completes, which it must within a minute; returns how long it took. */
uint64_t await_done(const struct work *work);

/* The first packet in rig.out with this opcode, which must be there. */
const struct seen *find(uint8_t opcode);
size_t count_of(uint8_t opcode);
/* Packets in rig.out that have all these METH flags. */
size_t count_flagged(uint8_t flags);
#define OUT(index) (rig.out[index].packet)

#endif
