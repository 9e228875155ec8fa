/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The hints and the calls of aws-ofi-nccl 1.21 (protocol SENDRECV, host buffers), made through
 * libfabric, so that they stay working where the plug-in is not installed.
 */
#include <criterion/criterion.h>
#include <pthread.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_ext_metaroce.h>
#include <rdma/fi_tagged.h>
#include <sched.h>
#include <stdatomic.h>

enum {
	NAME_SIZE = 56,
	RECEIVES = 128, /* outstanding on one connection */
	CONNECTIONS = 4,
	SLOT_SIZE = 160 * 1024,
	OPT_CUDA_API_PERMITTED = 10, /* these two are newer than libfabric 1.17 */
	OPT_SHARED_MEMORY_PERMITTED = 11,
};

#define OK(call) cr_assert_eq(call, 0)
#define POST(rank, call)                                                                           \
	for (ssize_t rc; (rc = (call)) != 0; progress(rank))                                       \
	cr_assert_eq(rc, -FI_EAGAIN)

struct rank {
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_cq *cq;
	struct fid_av *av;
	struct fid_ep *ep;
	char name[NAME_SIZE];
	uint64_t last_key;
};

struct request {
	struct fi_context2 context;
	size_t length;
	atomic_bool done;
};

/* One end of a connection. */
struct end {
	struct rank *rank;
	fi_addr_t peer;
	uint64_t tag;
	char *slots;
	struct fid_mr *mr;
	struct request requests[RECEIVES];
};

static struct rank ranks[2];
static struct fi_info *info;

static int query(bool gpu_direct, struct fi_info **result)
{
	struct fi_info *hints = fi_allocinfo();
	int rc;

	cr_assert(hints);
	hints->caps = FI_MSG | FI_TAGGED | FI_LOCAL_COMM | FI_REMOTE_COMM;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->threading = FI_THREAD_SAFE;
	hints->domain_attr->mr_key_size = 2;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
	if (gpu_direct) {
		hints->caps |= FI_HMEM | FI_RMA | FI_READ;
		hints->domain_attr->mr_mode |= FI_MR_HMEM;
	}
	rc = fi_getinfo(FI_VERSION(1, 6), NULL, NULL, 0, hints, result);
	fi_freeinfo(hints);
	return rc;
}

static void rank_open(struct rank *rank)
{
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_TAGGED, .size = 12288};
	struct fi_av_attr av_attr = {0};
	size_t size = NAME_SIZE;
	bool no = false;

	OK(fi_fabric(info->fabric_attr, &rank->fabric, NULL));
	OK(fi_domain(rank->fabric, info, &rank->domain, NULL));
	OK(fi_cq_open(rank->domain, &cq_attr, &rank->cq, NULL));
	OK(fi_av_open(rank->domain, &av_attr, &rank->av, NULL));
	OK(fi_endpoint(rank->domain, info, &rank->ep, NULL));
	OK(fi_ep_bind(rank->ep, &rank->cq->fid, FI_TRANSMIT | FI_RECV));
	OK(fi_ep_bind(rank->ep, &rank->av->fid, 0));
	for (int option = OPT_CUDA_API_PERMITTED; option <= OPT_SHARED_MEMORY_PERMITTED; option++) {
		int rc = fi_setopt(&rank->ep->fid, FI_OPT_ENDPOINT, option, &no, sizeof(no));

		cr_assert(rc == 0 || rc == -FI_ENOPROTOOPT);
	}
	OK(fi_enable(rank->ep));
	OK(fi_getname(&rank->ep->fid, rank->name, &size));
}

static void set_up(void)
{
	setenv("FI_PROVIDER", "metaroce", 1);
	setenv("FI_METAROCE_IFACE", "lo", 1);
	OK(query(false, &info));
	rank_open(&ranks[0]);
	rank_open(&ranks[1]);
}

/* Each case calls it, so that a failure here is that case's. */
static void tear_down(void)
{
	for (int i = 0; i < 2; i++) {
		if (ranks[i].ep)
			OK(fi_close(&ranks[i].ep->fid));
		OK(fi_close(&ranks[i].av->fid));
		OK(fi_close(&ranks[i].cq->fid));
		OK(fi_close(&ranks[i].domain->fid));
		OK(fi_close(&ranks[i].fabric->fid));
	}
	fi_freeinfo(info);
}

/* Any thread completes any request of its rank. */
static void progress(struct rank *rank)
{
	struct fi_cq_tagged_entry entries[4];
	ssize_t count = fi_cq_read(rank->cq, entries, 4);

	if (count == -FI_EAGAIN)
		sched_yield();
	else if (count < 0)
		cr_assert_fail("fi_cq_read: %s", fi_strerror((int)-count));
	for (ssize_t i = 0; i < count; i++) {
		struct request *request = entries[i].op_context;

		request->length = entries[i].len;
		request->done = true;
	}
}

static void await(struct rank *rank, struct request *request)
{
	while (!request->done)
		progress(rank);
	request->done = false;
}

static void end_open(struct end *end, struct rank *rank, uint64_t tag)
{
	struct iovec iov = {calloc(RECEIVES, SLOT_SIZE), (size_t)RECEIVES * SLOT_SIZE};
	struct fi_mr_attr attr = {.mr_iov = &iov,
				  .iov_count = 1,
				  .access = FI_SEND | FI_RECV,
				  .requested_key = ++rank->last_key};

	*end = (struct end){.rank = rank, .tag = tag, .slots = iov.iov_base};
	cr_assert(end->slots);
	OK(fi_mr_regattr(rank->domain, &attr, 0, &end->mr));
	if (info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
		OK(fi_mr_bind(end->mr, &rank->ep->fid, 0));
		OK(fi_mr_enable(end->mr));
	}
}

static void end_close(struct end *end)
{
	OK(fi_close(&end->mr->fid));
	free(end->slots);
}

/* Sends this rank's name, untagged. The receiver may not know the sender yet. */
static void introduce(struct end *from, struct end *to)
{
	POST(to->rank, fi_recv(to->rank->ep, to->slots, NAME_SIZE, fi_mr_desc(to->mr),
			       FI_ADDR_UNSPEC, to->requests));
	memcpy(from->slots, from->rank->name, NAME_SIZE);
	POST(from->rank, fi_send(from->rank->ep, from->slots, NAME_SIZE, fi_mr_desc(from->mr),
				 from->peer, from->requests));
	await(from->rank, from->requests);
	await(to->rank, to->requests);
	cr_assert_arr_eq(to->slots, from->rank->name, NAME_SIZE);
	cr_assert_eq(fi_av_insert(to->rank->av, to->slots, 1, &to->peer, 0, NULL), 1);
}

/* Each connection inserts the same addresses again, and has a tag of its own. */
static void connect_ends(struct end *sender, struct end *receiver, int from, int to, int number)
{
	end_open(sender, &ranks[from], (1ULL << 32) - 1 - number);
	end_open(receiver, &ranks[to], sender->tag);
	cr_assert_eq(fi_av_insert(ranks[from].av, ranks[to].name, 1, &sender->peer, 0, NULL), 1);
	introduce(sender, receiver);
	introduce(receiver, sender);
}

/* Small messages follow large ones, which they must not overtake. */
static size_t message_size(int i)
{
	static const size_t sizes[] = {SLOT_SIZE, 0, 512, 32768, 8, 4096, 16384};

	return sizes[i % 7];
}

static char *slot(const struct end *end, int i)
{
	return end->slots + (size_t)i * SLOT_SIZE;
}

static void post_sends(struct end *end)
{
	for (int i = 0; i < RECEIVES; i++) {
		memset(slot(end, i), (uint8_t)(i + end->tag), message_size(i));
		POST(end->rank,
		     fi_tsend(end->rank->ep, slot(end, i), message_size(i), fi_mr_desc(end->mr),
			      end->peer, end->tag, &end->requests[i]));
	}
}

/* From any source and on one tag, so that order alone pairs them with sends. */
static void post_receives(struct end *end)
{
	for (int i = 0; i < RECEIVES; i++)
		POST(end->rank,
		     fi_trecv(end->rank->ep, slot(end, i), SLOT_SIZE, fi_mr_desc(end->mr),
			      FI_ADDR_UNSPEC, end->tag, 0, &end->requests[i]));
}

static void *send_all(void *argument)
{
	struct end *end = argument;

	post_sends(end);
	for (int i = 0; i < RECEIVES; i++)
		await(end->rank, &end->requests[i]);
	return NULL;
}

static void *receive_all(void *argument)
{
	struct end *end = argument;

	post_receives(end);
	for (int i = 0; i < RECEIVES; i++)
		await(end->rank, &end->requests[i]);
	return NULL;
}

static void check_received(const struct end *sender, const struct end *receiver)
{
	for (int i = 0; i < RECEIVES; i++) {
		cr_assert_eq(receiver->requests[i].length, message_size(i), "message %d", i);
		cr_assert(memcmp(slot(receiver, i), slot(sender, i), message_size(i)) == 0);
	}
}

static uint64_t counter(struct rank *rank, const char *name)
{
	struct fi_metaroce_domain_ops *ops;
	uint64_t value;

	OK(fi_open_ops(&rank->domain->fid, FI_METAROCE_DOMAIN_OPS, 0, (void **)&ops, NULL));
	OK(ops->read_counter(rank->domain, name, &value));
	return value;
}

/* The plug-in forbids shared memory, although its ranks here are on one host. */
static void check_packets_carried(struct rank *receiver, int connections)
{
	uint64_t bytes = 0;

	for (int i = 0; i < RECEIVES; i++)
		bytes += message_size(i);
	cr_assert_geq(counter(receiver, "rx_bytes"), bytes * connections);
	cr_assert_eq(counter(receiver, "local_rx_bytes"), 0);
}

static void transfer(int from, int to, int connections)
{
	static struct end senders[CONNECTIONS], receivers[CONNECTIONS];
	pthread_t threads[CONNECTIONS][2];

	for (int i = 0; i < connections; i++)
		connect_ends(&senders[i], &receivers[i], from, to, i);
	for (int i = 0; i < connections; i++) {
		OK(pthread_create(&threads[i][0], NULL, send_all, &senders[i]));
		OK(pthread_create(&threads[i][1], NULL, receive_all, &receivers[i]));
	}
	for (int i = 0; i < connections; i++) {
		pthread_join(threads[i][0], NULL);
		pthread_join(threads[i][1], NULL);
		check_received(&senders[i], &receivers[i]);
		end_close(&senders[i]);
		end_close(&receivers[i]);
	}
	check_packets_carried(&ranks[to], connections);
}

TestSuite(nccl, .init = set_up, .timeout = 60);
TestSuite(nccl_threads, .init = set_up, .timeout = 60);

Test(nccl, one_entry_for_a_device_and_no_gpu_direct)
{
	struct fi_info *with_gpu;

	cr_assert_str_eq(info->fabric_attr->prov_name, "metaroce");
	cr_assert_null(info->next, "each entry counts as a NIC");
	cr_assert_geq(info->ep_attr->mem_tag_format, 1ULL << 32);
	cr_assert_eq(query(true, &with_gpu), -FI_ENODATA);
	tear_down();
}

Test(nccl, endpoints_close_with_requests_in_flight)
{
	static struct end sender, receiver;

	connect_ends(&sender, &receiver, 0, 1, 0);
	receiver.tag--; /* so that no request can finish */
	post_sends(&sender);
	post_receives(&receiver);
	for (int i = 0; i < 2; i++) {
		OK(fi_close(&ranks[i].ep->fid));
		ranks[i].ep = NULL;
	}
	end_close(&sender);
	end_close(&receiver);
	tear_down();
}

Test(nccl_threads, connections_share_an_endpoint)
{
	transfer(0, 1, CONNECTIONS);
	tear_down();
}

Test(nccl_threads, a_rank_connects_to_itself)
{
	transfer(0, 0, 1);
	tear_down();
}
