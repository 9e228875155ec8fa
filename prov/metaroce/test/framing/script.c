/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/framing/script.h"

#include <arpa/inet.h>

#include "ofi/ep/ep.h"

#define BUFFER_SIZE (MROCE_FRAME_MAX + MROCE_EAGER_MIN)
#define BUFFERS 64

struct buffer {
	struct mroce_wr wr;
	uint8_t bytes[];
};

static struct mroce_device *device;
static struct mroce_srq *srq;
static unsigned int scripts;

static struct script *script_of(const struct mroce_wr *wr)
{
	return mroce_conn_context(mroce_conn_of(wr->qp));
}

static struct mroce_wr *new_wr(void (*done)(struct mroce_wr *wr), size_t size)
{
	struct buffer *buffer = calloc(1, sizeof(*buffer) + size);

	EXPECT(buffer);
	buffer->wr =
		(struct mroce_wr){.done = done, .iov = {{buffer->bytes, size}}, .iov_count = 1};
	return &buffer->wr;
}

static void received(struct mroce_wr *wr)
{
	struct mroce_frame frame;

	if (!wr->status && mroce_frame_decode(wr->iov[0].iov_base, wr->length, &frame)) {
		struct script *script = script_of(wr);

		script->latest[frame.type] = frame;
		script->counts[frame.type]++;
		script->balance += (uint64_t)frame.credit * MROCE_CREDIT_UNIT;
		if (frame.type == MROCE_FRAME_CREDIT)
			script->throttled = frame.flags & MROCE_FRAME_THROTTLE;
	}
	if (scripts)
		mroce_srq_post(srq, new_wr(received, BUFFER_SIZE));
	free(wr);
}

static void open_device(void)
{
	struct mroce_settings settings;
	struct mroce_netif *netifs;
	int count = mroce_netif_list(&netifs);
	struct mroce_device_attr attr = {.settings = &settings, .name = "script", .port_count = 1};
	struct in_addr ip = {inet_addr(host_ip)};

	mroce_settings_init(&settings);
	for (int i = 0; i < count && !attr.ports; i++) {
		if (netifs[i].loopback) {
			mroce_ip_from_v4(netifs[i].port.ip, &ip);
			attr.ports = &netifs[i];
		}
	}
	EXPECT(attr.ports);
	OK(mroce_device_open(&attr, &device));
	free(netifs);
	mroce_device_lock(device);
	OK(mroce_srq_open(&srq));
	for (int i = 0; i < BUFFERS; i++)
		mroce_srq_post(srq, new_wr(received, BUFFER_SIZE));
	mroce_device_unlock(device);
}

static void established(struct mroce_conn *conn, const struct mroce_private *data)
{
	(void)conn, (void)data;
}

static void ended(struct mroce_conn *conn, enum mroce_status status,
		  const struct mroce_private *data)
{
	(void)status, (void)data;
	((struct script *)mroce_conn_context(conn))->ended = true;
}

static int refuse(void *context, struct mroce_conn *conn)
{
	(void)context, (void)conn;
	return -EBUSY;
}

static bool is_set(void *flag)
{
	return *(bool *)flag;
}

static void await(bool (*done)(void *context), void *context)
{
	mroce_device_lock(device);
	EXPECT(mroce_device_wait(device, done, context, PATIENCE * MROCE_MS));
	mroce_device_unlock(device);
	mroce_fi_ep_check(bob.ep);
}

void script_open(struct script *script, uint8_t version)
{
	static const struct mroce_conn_ops ops = {.established = established, .ended = ended};
	struct mroce_service_attr attr = {.kind = MROCE_SERVICE_MESH, .incoming = refuse};
	struct mroce_name name;

	*script = (struct script){.balance = MROCE_CREDIT_FLOOR};
	mroce_hello_encode(&(struct mroce_hello){true, MROCE_EAGER_MIN, 0}, NULL, 0,
			   &attr.private_data);
	attr.private_data.bytes[0] = version;
	memcpy(&name, bob.name, sizeof(name));
	if (!device)
		open_device();
	mroce_device_lock(device);
	scripts++;
	OK(mroce_service_open(device, &attr, &script->service));
	OK(mroce_conn_open(script->service, &name, 0, &script->conn));
	mroce_conn_bind(script->conn, &ops, script);
	for (unsigned int lane = 0; lane < MROCE_LANES; lane++)
		OK(mroce_qp_add_tag(mroce_conn_qp(script->conn), lane,
				    &(struct mroce_tag_attr){.srq = srq}));
	mroce_device_unlock(device);
}

void script_close(struct script *script)
{
	bool last;

	mroce_device_lock(device);
	mroce_conn_close(script->conn);
	mroce_device_yield(device);
	mroce_service_close(script->service);
	last = !--scripts;
	if (last)
		mroce_srq_close(srq);
	mroce_device_unlock(device);
	if (last) {
		mroce_device_close(device);
		device = NULL;
	}
}

static void sent(struct mroce_wr *wr)
{
	script_of(wr)->sending--;
	free(wr);
}

static void post(struct script *script, struct mroce_wr *wr, unsigned int lane, uint64_t cost)
{
	wr->tag = (uint8_t)lane;
	mroce_device_lock(device);
	script->balance -= cost;
	script->sending++;
	OK(mroce_qp_post_send(mroce_conn_qp(script->conn), wr));
	mroce_device_submit(device, false);
	mroce_device_unlock(device);
}

void script_send_bytes(struct script *script, unsigned int lane, const void *bytes, size_t size)
{
	struct mroce_wr *wr = new_wr(sent, size);

	memcpy(wr->iov[0].iov_base, bytes, size);
	post(script, wr, lane, 0);
}

void script_send(struct script *script, struct mroce_frame frame, size_t payload)
{
	struct mroce_wr *wr = new_wr(sent, MROCE_FRAME_MAX + payload);
	bool message = frame.type == MROCE_FRAME_EAGER || frame.type == MROCE_FRAME_OFFER;
	uint64_t returned = frame.type == MROCE_FRAME_RETURN ? frame.amount : 0;

	wr->iov[0].iov_len = mroce_frame_encode(&frame, wr->iov[0].iov_base) + payload;
	post(script, wr, mroce_frame_lane(frame.type),
	     message ? mroce_credit_cost(payload) : returned);
}

static bool all_sent(void *context)
{
	return !((struct script *)context)->sending;
}

struct quota {
	const unsigned int *count;
	unsigned int wanted;
};

static bool reached(void *context)
{
	const struct quota *quota = context;

	return *quota->count >= quota->wanted;
}

void script_await(struct script *script, enum mroce_frame_type type, unsigned int count)
{
	await(reached, &(struct quota){&script->counts[type], count});
}

void script_settle(struct script *script)
{
	unsigned int returns = script->counts[MROCE_FRAME_RETURN];

	await(all_sent, script);
	/* The answer to a RECALL follows all that bob has put on the control lane. */
	script_send(script, (struct mroce_frame){.type = MROCE_FRAME_RECALL}, 0);
	script_await(script, MROCE_FRAME_RETURN, returns + 1);
}

void script_await_end(struct script *script)
{
	await(is_set, &script->ended);
}
