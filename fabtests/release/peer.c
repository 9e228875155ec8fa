/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * peer rdm|framed|plain ADDRESSING calls|answers OWN-HOST OTHER-HOST
 *
 * Two peers swap names through standard input and output, and then exchange data. ADDRESSING is
 * how each finds the other:
 *
 *   name      by what fi_getname() gave
 *   sockaddr  the same, in the format FI_SOCKADDR
 *   greeting  by name, but the side that answers learns it from the first message
 *   port      by host and port, which is the default one
 *   bound     by host and port, which each has chosen
 */
#include "peer.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define API FI_VERSION(1, 17)
#define PROTOCOL_PLAIN (FI_PROV_SPECIFIC | 0x4d52)
#define PROTOCOL_FRAMED (FI_PROV_SPECIFIC | 0x4d53)

static const char *type, *addressing, *own_host, *other_host;

void die(const char *file, int line, const char *what, const char *why)
{
	fprintf(stderr, "%s:%d: %s: %s\n", file, line, what, why);
	_exit(1);
}

void must(const char *file, int line, const char *call, ssize_t result)
{
	if (result < 0)
		die(file, line, call, fi_strerror((int)-result));
}

static bool is(const char *argument, const char *word)
{
	return strcmp(argument, word) == 0;
}

/* The port of both sides, or NULL if they go by names. */
static const char *port(void)
{
	if (is(addressing, "bound"))
		return "4000";
	return is(addressing, "port") ? "2766" : NULL;
}

static struct fi_info *get_info(const char *node, const char *service, uint64_t flags)
{
	struct fi_info *hints = fi_allocinfo(), *info;

	CHECK(hints);
	hints->fabric_attr->prov_name = strdup("metaroce");
	hints->addr_format = is(addressing, "sockaddr") ? FI_SOCKADDR : FI_FORMAT_UNSPEC;
	hints->ep_attr->type = is(type, "rdm") ? FI_EP_RDM : FI_EP_MSG;
	hints->ep_attr->protocol = is(type, "plain") ? PROTOCOL_PLAIN : PROTOCOL_FRAMED;
	hints->caps = FI_MSG | FI_RMA | FI_ATOMIC;
	if (!is(type, "plain"))
		hints->caps |= FI_TAGGED;
	if (is(type, "rdm"))
		hints->caps |= FI_SOURCE | FI_DIRECTED_RECV;
	MUST(fi_getinfo(API, node, service, flags, hints, &info));
	fi_freeinfo(hints);
	return info;
}

static void open_domain(struct peer *peer)
{
	struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_UNSPEC};

	peer->info = is(addressing, "bound") ? get_info(own_host, port(), FI_SOURCE)
					     : get_info(NULL, NULL, 0);
	MUST(fi_fabric(peer->info->fabric_attr, &peer->fabric, NULL));
	MUST(fi_eq_open(peer->fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_UNSPEC}, &peer->eq,
			NULL));
	MUST(fi_domain(peer->fabric, peer->info, &peer->domain, NULL));
	MUST(fi_cq_open(peer->domain, &cq, &peer->tx_cq, NULL));
	MUST(fi_cq_open(peer->domain, &cq, &peer->rx_cq, NULL));
}

static void open_endpoint(struct peer *peer, struct fi_info *info)
{
	MUST(fi_endpoint(peer->domain, info, &peer->ep, NULL));
	MUST(fi_ep_bind(peer->ep, peer->av ? &peer->av->fid : &peer->eq->fid, 0));
	MUST(fi_ep_bind(peer->ep, &peer->tx_cq->fid, FI_TRANSMIT));
	MUST(fi_ep_bind(peer->ep, &peer->rx_cq->fid, FI_RECV));
	MUST(fi_enable(peer->ep));
}

/* Returns the other's name, which also says that it is ready. With no fid, ours is empty. */
static struct name swap_names(struct peer *peer, struct fid *fid)
{
	struct name theirs;

	if (fid)
		MUST(fi_getname(fid, &peer->name, &(size_t){sizeof(peer->name)}));
	CHECK(write(STDOUT_FILENO, &peer->name, sizeof(theirs)) == sizeof(theirs));
	CHECK(read(STDIN_FILENO, &theirs, sizeof(theirs)) == sizeof(theirs));
	return theirs;
}

static void open_rdm(struct peer *peer)
{
	struct name theirs;

	MUST(fi_av_open(peer->domain, &(struct fi_av_attr){0}, &peer->av, NULL));
	CHECK(fi_av_insertsvc(peer->av, other_host, "9", &peer->absent, 0, NULL) == 1);
	open_endpoint(peer, peer->info);
	theirs = swap_names(peer, &peer->ep->fid);
	if (port())
		CHECK(fi_av_insertsvc(peer->av, other_host, port(), &peer->other, 0, NULL) == 1);
	else if (peer->calls || !is(addressing, "greeting"))
		CHECK(fi_av_insert(peer->av, &theirs, 1, &peer->other, 0, NULL) == 1);
	swap_names(peer, NULL); /* no message comes before both have inserted */
}

/* Returns the event's info, which only a connection request has. */
static struct fi_info *await_event(struct peer *peer, uint32_t expected)
{
	struct fi_eq_cm_entry entry;
	struct fi_eq_err_entry error = {0};
	uint32_t event;
	ssize_t size = fi_eq_sread(peer->eq, &event, &entry, sizeof(entry), PATIENCE_MS, 0);

	if (size == -FI_EAVAIL && fi_eq_readerr(peer->eq, &error, 0) > 0)
		die(__FILE__, __LINE__, fi_strerror(error.err),
		    fi_eq_strerror(peer->eq, error.prov_errno, error.err_data, NULL, 0));
	CHECK(size == sizeof(entry) && event == expected);
	return entry.info;
}

static void open_client(struct peer *peer)
{
	struct name theirs = swap_names(peer, NULL);
	struct fi_info *route = port() ? get_info(other_host, port(), 0) : NULL;

	open_endpoint(peer, peer->info);
	MUST(fi_connect(peer->ep, route ? route->dest_addr : &theirs, NULL, 0));
	fi_freeinfo(route);
	await_event(peer, FI_CONNECTED);
}

static void open_server(struct peer *peer)
{
	struct fi_info *request;

	MUST(fi_passive_ep(peer->fabric, peer->info, &peer->pep, NULL));
	MUST(fi_pep_bind(peer->pep, &peer->eq->fid, 0));
	MUST(fi_listen(peer->pep));
	swap_names(peer, &peer->pep->fid);
	request = await_event(peer, FI_CONNREQ);
	open_endpoint(peer, request);
	fi_freeinfo(request);
	MUST(fi_accept(peer->ep, NULL, 0));
	await_event(peer, FI_CONNECTED);
}

static void disconnect(struct peer *peer)
{
	swap_names(peer, NULL); /* fi_shutdown() would cancel what the other still waits for */
	if (peer->calls)
		MUST(fi_shutdown(peer->ep, 0));
	else
		await_event(peer, FI_SHUTDOWN);
}

static void close_all(struct peer *peer)
{
	MUST(fi_close(&peer->ep->fid));
	if (peer->pep)
		MUST(fi_close(&peer->pep->fid));
	if (peer->av)
		MUST(fi_close(&peer->av->fid));
	MUST(fi_close(&peer->tx_cq->fid));
	MUST(fi_close(&peer->rx_cq->fid));
	MUST(fi_close(&peer->domain->fid));
	MUST(fi_close(&peer->eq->fid));
	MUST(fi_close(&peer->fabric->fid));
	fi_freeinfo(peer->info);
}

/* Shows which build of the provider this process has loaded. */
static void print_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[4096];

	CHECK(maps);
	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "libmetaroce-fi"))
			fputs(line, stderr);
	fclose(maps);
}

int main(int argc, char **argv)
{
	struct peer peer = {.other = FI_ADDR_UNSPEC};

	CHECK(argc == 6);
	type = argv[1];
	addressing = argv[2];
	peer.calls = is(argv[3], "calls");
	own_host = argv[4];
	other_host = argv[5];

	open_domain(&peer);
	print_mappings();
	if (is(type, "rdm"))
		open_rdm(&peer);
	else if (peer.calls)
		open_client(&peer);
	else
		open_server(&peer);
	greet(&peer);
	exchange(&peer);
	if (!peer.av)
		disconnect(&peer);
	close_all(&peer);
	return 0;
}
