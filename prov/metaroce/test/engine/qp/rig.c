/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/engine/qp/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "engine/cc/algorithms.h"
#include "util/iov.h"

#define PATIENCE (60 * MROCE_S)

struct rig rig;
/* Each case has a process of its own. */
static bool at_baseline;

/* Not static arrays, which LeakSanitizer would read through after every case. */
static void *map_zeroes(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	EXPECT(memory != MAP_FAILED);
	return memory;
}

const uint8_t *pattern(uint16_t n)
{
	static uint8_t *bytes;

	if (!bytes) {
		bytes = map_zeroes(PATTERN_SIZE + 256);
		/* No case looks further. */
		for (size_t i = 0; i < REGION_SIZE; i++)
			bytes[i] = (uint8_t)(mroce_hash(i) | 1);
	}
	return bytes + n % 256;
}

void planes(unsigned int count)
{
	rig.attr.port_count = count;
	rig.peer.ports = (uint16_t)((1U << count) - 1);
	for (unsigned int i = 0; i < count; i++) {
		rig.attr.port_mbps[i] = 100000;
		memcpy(rig.peer.wiring[i].ip, (uint8_t[16]){0xfd, (uint8_t)i, [15] = 2}, 16);
		rig.peer.wiring[i].remote_port = (uint8_t)i;
	}
}

void use_baseline(void)
{
	at_baseline = true;
	/* A suite may bring its own algorithm. */
	if (!rig.attr.cc)
		rig.attr.cc = &mroce_cc_baseline;
	rig.attr.settings.path_health = false;
	rig.attr.settings.tail_probe = 0;
	rig.attr.settings.sack = MROCE_SACK_IMMEDIATE;
}

void rig_init(void)
{
	static struct mroce_settings settings;

	if (!rig.out)
		rig.out = map_zeroes(RIG_OUTPUT * sizeof(*rig.out));
	mroce_settings_init(&settings);
	rig.attr = (struct mroce_engine_attr){.settings = settings.qp,
					      .seed = 1,
					      .entropy_count = 64,
					      .burst_packets = 1,
					      .burst_bytes = 9000};
	if (at_baseline)
		use_baseline();
	rig.peer =
		(struct mroce_qp_peer){.number = PEER_QP, .mtu = MTU, .udp_port = MROCE_UDP_PORT};
	planes(1);
	rig.arrival = (struct metaroce_arrival){.src = {{0xfd, [15] = 2}, 50000},
						.tclass = MROCE_ECN_ECT0,
						.udp_port = MROCE_UDP_PORT};
	/* The wire's 32-bit time wraps within the first round trip. */
	rig.now = (8ULL << 32) - RTT / 2;
}

void rig_fini(void)
{
	if (rig.engine) {
		for (struct mroce_qp *qp; (qp = mroce_engine_next_qp(rig.engine, NULL));)
			mroce_qp_close(qp);
		if (rig.srq)
			mroce_srq_close(rig.srq);
		if (rig.registered)
			mroce_region_deregister(rig.engine, &rig.region);
		mroce_engine_close(rig.engine);
	}
	for (size_t i = 0; i < rig.work_count; i++)
		free(rig.work[i].buffer);
	/* A case may run the rig several times. */
	rig = (struct rig){.out = rig.out};
}

static void on_event(struct mroce_qp *qp, enum mroce_qp_event event, unsigned int tag,
		     enum mroce_status status)
{
	(void)qp;
	rig.events[event].count++;
	rig.events[event].tag = tag;
	rig.events[event].status = status;
}

void open_qp(void)
{
	static const struct iovec iov = {rig.memory, sizeof(rig.memory)};
	struct mroce_qp_attr attr = {
		.number = OUR_QP, .udp_port = MROCE_UDP_PORT, .event = on_event};

	if (rig.engine)
		return;
	EXPECT_EQ(mroce_engine_open(&rig.attr, &rig.engine), 0);
	rig.counters = mroce_engine_counters(rig.engine);
	rig.region = (struct mroce_region){.iov = &iov,
					   .iov_count = 1,
					   .base = ADDRESS,
					   .access = MROCE_ACCESS_READ | MROCE_ACCESS_WRITE |
						     MROCE_ACCESS_ATOMIC};
	EXPECT_EQ(mroce_region_register(rig.engine, &rig.region, 0, KEY), 0);
	rig.registered = true;
	EXPECT_EQ(mroce_qp_open(rig.engine, &attr, &rig.qp), 0);
	for (unsigned int tag = 0; tag < MROCE_COUNT(rig.tags); tag++)
		EXPECT_EQ(mroce_qp_add_tag(rig.qp, tag, &rig.tags[tag]), 0);
}

void set(const char *name, const char *value)
{
	char error[MROCE_SETTINGS_ERROR_SIZE];
	struct mroce_qp_settings settings;

	open_qp();
	settings = *mroce_qp_settings(rig.qp);
	if (mroce_qp_settings_set(&settings, name, value, error))
		expect_failed(__FILE__, __LINE__, error);
	EXPECT_EQ(mroce_qp_configure(rig.qp, &settings), 0);
}

void set_number(const char *name, unsigned int value)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", value);
	set(name, text);
}

void deregister(void)
{
	mroce_region_deregister(rig.engine, &rig.region);
	rig.registered = false;
}

void start(void)
{
	open_qp();
	EXPECT_EQ(mroce_qp_start(rig.qp, &rig.peer, rig.now), 0);
}

void start_one_flow(void)
{
	set("tx_flows", "1");
	start();
}

struct mroce_qp_info qp_info(void)
{
	struct mroce_qp_info info;

	mroce_qp_query(rig.qp, &info);
	return info;
}

struct mroce_flow_info flow_info(uint32_t flow)
{
	struct mroce_flow_info info = {0};

	if (flow < qp_info().flow_count)
		mroce_qp_query_flow(rig.qp, flow, &info);
	return info;
}

static void on_done(struct mroce_wr *wr)
{
	struct work *work = MROCE_CONTAINER(wr, struct work, wr);

	EXPECT(!work->order);
	work->order = ++rig.completions;
}

struct work *new_work(const struct work_fields *fields, bool with_buffer)
{
	struct work *work = &rig.work[rig.work_count++];

	EXPECT(rig.work_count < RIG_WORK);
	/* Of the exact size, so that AddressSanitizer sees an overrun. */
	work->buffer = with_buffer && fields->length ? calloc(1, fields->length) : NULL;
	work->wr = (struct mroce_wr){
		.done = on_done,
		.iov = {{with_buffer ? work->buffer : (void *)pattern(0), fields->length}},
		.iov_count = fields->length > 0,
		.op = fields->op,
		.flags = fields->flags,
		.tag = fields->tag,
		.immediate = IMMEDIATE,
		.rkey = KEY,
		.address = ADDRESS,
		.swap_add = fields->swap_add,
		.compare = fields->compare};
	return work;
}

struct work *post(const struct work_fields *fields)
{
	struct work *work = new_work(fields, fields->op == MROCE_OP_READ);

	EXPECT_EQ(mroce_qp_post_send(rig.qp, &work->wr), 0);
	return work;
}

struct work *post_recv(const struct work_fields *fields)
{
	struct work *work = new_work(fields, true);

	work->wr.immediate = 0;
	work->wr.rkey = 0;
	if (fields->tag < MROCE_COUNT(rig.tags) && rig.tags[fields->tag].srq)
		mroce_srq_post(rig.tags[fields->tag].srq, &work->wr);
	else
		EXPECT_EQ(mroce_qp_post_recv(rig.qp, &work->wr), 0);
	return work;
}

static void check_engine(void)
{
#ifndef NDEBUG
	mroce_engine_check(rig.engine);
#endif
}

void inject_bytes(const uint8_t *bytes, size_t length)
{
	struct metaroce_arrival arrival = rig.arrival;

	arrival.data = bytes;
	arrival.length = arrival.segment_size = (uint32_t)length;
	mroce_engine_input(rig.engine, &arrival, rig.now);
	mroce_engine_dispatch(rig.engine);
	check_engine();
}

void inject(struct mroce_packet packet)
{
	static uint8_t bytes[sizeof(rig.out[0].bytes)];

	inject_bytes(bytes, mroce_packet_encode(&packet, bytes));
}

static void check_data(const struct seen *seen)
{
	const struct mroce_data *data = &seen->packet.data;
	uint16_t flow = seen->packet.flow_id;

	EXPECT_EQ(seen->route.tclass & MROCE_ECN_MASK, MROCE_ECN_ECT0);
	EXPECT(!mroce_seq_before(data->fsn, data->una));
	EXPECT(!(data->flags & MROCE_TIMEOUT) || (data->flags & MROCE_RETRANSMIT));
	EXPECT(!(data->flags & MROCE_RETRANSMIT) || (data->flags & MROCE_ACK_REQUEST));
	EXPECT(seen->packet.payload_length <= rig.peer.mtu);
	EXPECT(data->rate_hint <= 100 * rig.attr.port_count);
	EXPECT_EQ(data->timestamp, (uint32_t)rig.now);
	if (flow >= RIG_FLOWS || seen->packet.src_qp != OUR_QP)
		return;
	if (!mroce_seq_before(data->fsn, rig.next_fsn[flow]))
		rig.next_fsn[flow] = data->fsn + 1;
	rig.timestamp[flow] = data->timestamp;
}

static void check(const struct seen *seen)
{
	static uint8_t again[sizeof(seen->bytes)];
	const struct mroce_ack *ack = &seen->packet.ack;

	/* The encoder is pinned elsewhere, so this checks padding and reserved fields. */
	EXPECT_EQ(mroce_packet_encode(&seen->packet, again), seen->length);
	EXPECT(!memcmp(again, seen->bytes, seen->length));
	if (mroce_opcode_headers(seen->packet.opcode) & MROCE_HAS_METH)
		check_data(seen);
	if (seen->packet.opcode != MROCE_ACK)
		return;
	EXPECT(!mroce_seq_before(ack->max_fsn, ack->cumulative_fsn));
	for (size_t i = 0; i < MROCE_VECTOR_WORDS; i++)
		EXPECT_EQ(ack->sacked[i] & ack->refused[i], 0);
}

static void record(const struct metaroce_burst *burst)
{
	for (size_t i = 0; i < burst->packet_count; i++) {
		struct seen *seen = &rig.out[rig.count++];

		EXPECT(rig.count < RIG_OUTPUT);
		seen->route = (struct mroce_route){burst->dst, burst->port, burst->tclass,
						   burst->entropy % rig.attr.entropy_count};
		seen->at = rig.now;
		seen->length = mroce_iov_read(burst->iov, burst->iov_count, i * burst->segment_size,
					      seen->bytes, burst->segment_size);
		EXPECT_EQ(mroce_packet_decode(&seen->packet, seen->bytes, seen->length),
			  MROCE_DECODED);
		check(seen);
	}
}

/* §6.1.1: QWND is the sum of the flow windows at all times. */
static void check_windows(void)
{
	uint32_t sum = 0;

	for (uint32_t flow = 0; flow < qp_info().flow_count; flow++)
		sum += flow_info(flow).fwnd;
	EXPECT_EQ(qp_info().qwnd, sum);
}

static void drain(void)
{
	static struct mroce_batch batch;

	do {
		mroce_engine_dispatch(rig.engine);
		mroce_batch_init(&batch, &(struct mroce_batch_limits){64, 65000, 1024, UINT32_MAX});
		/* As the device does, so that a missed wake-up fails the case. */
		if (mroce_engine_pending(rig.engine))
			mroce_engine_output(rig.engine, &batch, MROCE_OUTPUT_ALL, UINT16_MAX,
					    rig.now);
		for (size_t i = 0; i < batch.burst_count; i++)
			record(&batch.bursts[i]);
	} while (batch.burst_count);
	mroce_engine_dispatch(rig.engine);
	check_engine();
	if (rig.qp)
		check_windows();
}

size_t collect(void)
{
	rig.count = 0;
	drain();
	return rig.count;
}

size_t exchange(struct mroce_packet packet)
{
	inject(packet);
	return collect();
}

/* Moves to the next deadline, unless that is past limit. */
static bool step(uint64_t limit)
{
	uint64_t deadline = mroce_engine_deadline(rig.engine);

	if (deadline > limit)
		return false;
	rig.now = MROCE_MAX(rig.now, deadline);
	mroce_engine_expire(rig.engine, rig.now);
	drain();
	return true;
}

size_t advance(uint64_t time)
{
	uint64_t end = rig.now + time;

	collect();
	while (step(end))
		continue;
	rig.now = end;
	return rig.count;
}

uint64_t await_output(void)
{
	uint64_t began = rig.now;

	for (collect(); !rig.count;)
		EXPECT(step(began + PATIENCE));
	return rig.now - began;
}

uint64_t await_timeout(void)
{
	uint64_t probes = rig.counters->tail_probes;
	uint64_t gap = await_output();

	return rig.counters->tail_probes == probes ? gap : await_output();
}

uint64_t await_done(const struct work *work)
{
	uint64_t began = rig.now;

	for (collect(); !work->order; rig.count = 0)
		EXPECT(step(began + PATIENCE));
	return rig.now - began;
}

size_t count_of(uint8_t opcode)
{
	size_t count = 0;

	for (size_t i = 0; i < rig.count; i++)
		count += OUT(i).opcode == opcode;
	return count;
}

size_t count_flagged(uint8_t flags)
{
	size_t count = 0;

	for (size_t i = 0; i < rig.count; i++)
		count += (mroce_opcode_headers(OUT(i).opcode) & MROCE_HAS_METH) &&
			 (OUT(i).data.flags & flags) == flags;
	return count;
}

const struct seen *find(uint8_t opcode)
{
	size_t i = 0;

	EXPECT_EQ(count_of(opcode) ? opcode : 0, opcode);
	while (OUT(i).opcode != opcode)
		i++;
	return &rig.out[i];
}
