/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/av.h"

#include <ctype.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "framing/mesh.h"
#include "ofi/core/address.h"
#include "ofi/core/eq.h"
#include "ofi/core/fid.h"
#include "util/slots.h"

struct entry {
	struct mroce_map_node node;
	struct mroce_name name;
	uint32_t index;
	size_t insertions;
};

struct mroce_av {
	struct mroce_object base;
	/* By index; NULL where one was removed. */
	struct mroce_slots entries;
	/* No index below it is free. */
	uint32_t first_free;
	struct mroce_map by_name;
	/* The bound endpoints that have peers, whose addresses a change may affect. */
	struct mroce_list watchers;
	/* FI_EVENT: insertions report to eq. */
	bool asynchronous;
	struct mroce_eq *eq;
};

/* One call that inserts: an array of addresses, or else a range of nodes and services. */
struct insertion {
	size_t count;
	const char *addresses;
	const char *node;
	const char *service;
	size_t service_count;
};

static struct mroce_av *av_of(struct fid *fid)
{
	return MROCE_CONTAINER(fid, struct mroce_av, base.fid);
}

void mroce_av_watch(struct mroce_av *av, struct mroce_ep *ep)
{
	mroce_device_assert_locked(av->base.domain->device);
	mroce_list_append(&av->watchers, &ep->av_link);
}

static struct entry *entry_at(const struct mroce_av *av, fi_addr_t addr)
{
	return addr < av->entries.count ? av->entries.items[addr] : NULL;
}

const struct mroce_name *mroce_av_name(const struct mroce_av *av, fi_addr_t addr)
{
	return entry_at(av, addr) ? &entry_at(av, addr)->name : NULL;
}

fi_addr_t mroce_av_find(const struct mroce_av *av, const struct mroce_name *name)
{
	for (struct mroce_map_node *node = mroce_map_find(&av->by_name, mroce_name_hash(name));
	     node; node = mroce_map_find_next(node)) {
		const struct entry *entry = MROCE_CONTAINER(node, struct entry, node);

		if (mroce_name_equal(&entry->name, name))
			return entry->index;
	}
	return FI_ADDR_NOTAVAIL;
}

static int add(struct mroce_av *av, const struct mroce_name *name, fi_addr_t *addr)
{
	struct entry *entry;

	*addr = mroce_av_find(av, name);
	if (*addr != FI_ADDR_NOTAVAIL) {
		entry_at(av, *addr)->insertions++;
		return 0;
	}
	/* Without holes there is nothing to search. */
	if (av->by_name.count == av->entries.count)
		av->first_free = av->entries.count;
	while (entry_at(av, av->first_free))
		av->first_free++;
	entry = mroce_slots_add(&av->entries, av->first_free, sizeof(*entry));
	if (!entry)
		return -FI_ENOMEM;
	*entry = (struct entry){.name = *name, .index = av->first_free++, .insertions = 1};
	*addr = entry->index;
	mroce_map_insert(&av->by_name, &entry->node, mroce_name_hash(name));
	mroce_list_for_each (&av->watchers, ep, struct mroce_ep, av_link)
		mroce_mesh_readdress(ep, name, FI_ADDR_NOTAVAIL);
	return 0;
}

static size_t address_size(const struct mroce_av *av)
{
	struct mroce_name name = {.ip_version = (uint8_t)av->base.domain->ip_version};
	size_t size = 0;

	mroce_address_write(av->base.domain->addr_format, &name, NULL, &size);
	return size;
}

/* "node08" and 3 give "node11". */
static bool step_host(const char *node, size_t step, char host[NI_MAXHOST])
{
	size_t length = strlen(node);
	size_t stem = length;

	while (stem && isdigit((unsigned char)node[stem - 1]))
		stem--;
	return stem < length &&
	       snprintf(host, NI_MAXHOST, "%.*s%0*llu", (int)stem, node, (int)(length - stem),
			strtoull(node + stem, NULL, 10) + step) < NI_MAXHOST;
}

static void step_ip(uint8_t ip[16], size_t step)
{
	for (int i = 15; i >= 0 && step; i--) {
		step += ip[i];
		ip[i] = (uint8_t)step;
		step >>= 8;
	}
}

/* Every service of one node comes before the next node. */
static int name_in_range(const struct mroce_av *av, const struct insertion *insertion,
			 size_t position, struct mroce_name *name)
{
	size_t node_step = position / insertion->service_count;
	size_t service_step = position % insertion->service_count;
	unsigned int ip_version = av->base.domain->ip_version;
	struct metaroce_addr addr;
	char host[NI_MAXHOST];
	int ret = mroce_address_resolve(insertion->node, insertion->service, FI_NUMERICHOST,
					ip_version, name);

	if (ret) {
		if (node_step && !step_host(insertion->node, node_step, host))
			return -FI_EINVAL;
		ret = mroce_address_resolve(node_step ? host : insertion->node, insertion->service,
					    0, ip_version, name);
		node_step = 0;
	}
	if (ret)
		return ret;
	mroce_name_addr(name, 0, &addr);
	if (addr.udp_port + service_step > UINT16_MAX)
		return -FI_EINVAL;
	step_ip(addr.ip, node_step);
	addr.udp_port += service_step;
	mroce_name_init(name, &addr);
	return 0;
}

/* Resolving a name may block, so it runs without the lock. */
static int insert_one(struct mroce_av *av, const struct insertion *insertion, size_t position,
		      fi_addr_t *addr)
{
	struct mroce_name name;
	size_t size = address_size(av);
	int ret = insertion->node
			  ? name_in_range(av, insertion, position, &name)
			  : mroce_address_read(insertion->addresses + position * size, size, &name);

	*addr = FI_ADDR_NOTAVAIL;
	if (ret < 0)
		return ret;
	if (name.ip_version != av->base.domain->ip_version || mroce_address_wild(&name) ||
	    !mroce_name_port(&name))
		return -FI_EADDRNOTAVAIL;
	mroce_device_lock(av->base.domain->device);
	ret = add(av, &name, addr);
	mroce_device_unlock(av->base.domain->device);
	return ret;
}

/* Without memory for the event, the count in the last one still shows the failure. */
static void report_failure(struct mroce_av *av, void *context, size_t position, int err)
{
	struct fi_eq_entry entry = {&av->base.fid, context, position};
	struct mroce_event *event = mroce_event_alloc(0);

	if (event)
		mroce_eq_post_result(av->eq, event, FI_AV_COMPLETE, &entry, err);
}

static int insert_all(struct mroce_av *av, const struct insertion *insertion, fi_addr_t *addrs,
		      uint64_t flags, void *context)
{
	struct fi_eq_entry result = {&av->base.fid, context, 0};
	struct mroce_event *event = NULL;

	if (flags & ~(FI_MORE | (av->asynchronous ? 0 : FI_SYNC_ERR)))
		return -FI_EBADFLAGS;
	if (insertion->count > INT_MAX || ((flags & FI_SYNC_ERR) && !context))
		return -FI_EINVAL;
	if (av->asynchronous) {
		if (!av->eq)
			return -FI_ENOEQ;
		event = mroce_event_alloc(0);
		if (!event)
			return -FI_ENOMEM;
	}
	for (size_t i = 0; i < insertion->count; i++) {
		fi_addr_t addr;
		int ret = insert_one(av, insertion, i, &addr);

		if (addrs)
			addrs[i] = addr;
		if (flags & FI_SYNC_ERR)
			((int *)context)[i] = -ret;
		if (!ret)
			result.data++;
		else if (event)
			report_failure(av, context, i, -ret);
	}
	if (!event)
		return (int)result.data;
	mroce_eq_post_result(av->eq, event, FI_AV_COMPLETE, &result, 0);
	return 0;
}

static int av_insert(struct fid_av *fid, const void *addresses, size_t count, fi_addr_t *addrs,
		     uint64_t flags, void *context)
{
	struct insertion insertion = {.count = count, .addresses = addresses};

	if (count && !addresses)
		return -FI_EINVAL;
	return insert_all(av_of(&fid->fid), &insertion, addrs, flags, context);
}

static int av_insertsym(struct fid_av *fid, const char *node, size_t node_count,
			const char *service, size_t service_count, fi_addr_t *addrs, uint64_t flags,
			void *context)
{
	struct insertion insertion = {
		.node = node, .service = service, .service_count = service_count};

	if (!node || __builtin_mul_overflow(node_count, service_count, &insertion.count))
		return -FI_EINVAL;
	return insert_all(av_of(&fid->fid), &insertion, addrs, flags, context);
}

static int av_insertsvc(struct fid_av *fid, const char *node, const char *service, fi_addr_t *addr,
			uint64_t flags, void *context)
{
	return av_insertsym(fid, node, 1, service, 1, addr, flags, context);
}

static void remove_one(struct mroce_av *av, struct entry *entry)
{
	if (--entry->insertions)
		return;
	mroce_map_remove(&av->by_name, &entry->node);
	av->entries.items[entry->index] = NULL;
	av->first_free = MROCE_MIN(av->first_free, entry->index);
	mroce_list_for_each (&av->watchers, ep, struct mroce_ep, av_link)
		mroce_mesh_readdress(ep, &entry->name, entry->index);
	free(entry);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the table fixes the type. */
static int av_remove(struct fid_av *fid, fi_addr_t *addrs, size_t count, uint64_t flags)
{
	struct mroce_av *av = av_of(&fid->fid);
	int ret = 0;

	if (flags)
		return -FI_EBADFLAGS;
	mroce_device_lock(av->base.domain->device);
	for (size_t i = 0; i < count; i++) {
		if (entry_at(av, addrs[i]))
			remove_one(av, entry_at(av, addrs[i]));
		else
			ret = -FI_EINVAL;
	}
	mroce_device_unlock(av->base.domain->device);
	return ret;
}

static int av_lookup(struct fid_av *fid, fi_addr_t addr, void *address, size_t *size)
{
	struct mroce_av *av = av_of(&fid->fid);
	const struct mroce_name *name;

	mroce_device_lock(av->base.domain->device);
	name = mroce_av_name(av, addr);
	/* A short buffer is no error here: *size tells. */
	if (name)
		mroce_address_write(av->base.domain->addr_format, name, address, size);
	mroce_device_unlock(av->base.domain->device);
	return name ? 0 : -FI_EINVAL;
}

static const char *av_straddr(struct fid_av *fid, const void *address, char *buffer, size_t *size)
{
	char text[MROCE_ADDRESS_MAX] = "(not an address)";
	struct mroce_name name;

	if (mroce_address_read(address, address_size(av_of(&fid->fid)), &name) >= 0)
		mroce_address_text(&name, text);
	*size = (size_t)snprintf(buffer, buffer ? *size : 0, "%s", text) + 1;
	return buffer;
}

static int av_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	return flags ? -FI_EBADFLAGS : mroce_eq_bind(&av_of(fid)->eq, other);
}

static void av_destroy(struct mroce_object *object)
{
	struct mroce_av *av = av_of(&object->fid);

	mroce_eq_drop(av->eq, &object->fid);
	mroce_map_destroy(&av->by_name);
	mroce_slots_destroy(&av->entries);
}

static struct fi_ops fid_ops = {
	.size = sizeof(fid_ops),
	.close = mroce_object_close,
	.bind = av_bind,
	.control = mroce_no_control,
	.ops_open = mroce_no_ops_open,
};

static struct fi_ops_av av_ops = {
	.size = sizeof(av_ops),
	.insert = av_insert,
	.insertsvc = av_insertsvc,
	.insertsym = av_insertsym,
	.remove = av_remove,
	.lookup = av_lookup,
	.straddr = av_straddr,
};

int mroce_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **fid,
		  void *context)
{
	struct mroce_av *av;

	if (!attr || attr->type > FI_AV_TABLE)
		return -FI_EINVAL;
	/* A name would share it between processes. */
	if (attr->name)
		return -FI_ENOSYS;
	if (attr->flags & ~(FI_EVENT | FI_SYMMETRIC))
		return -FI_EBADFLAGS;
	av = calloc(1, sizeof(*av));
	if (!av)
		return -FI_ENOMEM;
	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_TABLE;
	av->base.av = (struct fid_av){{FI_CLASS_AV, context, &fid_ops}, &av_ops};
	av->base.domain = mroce_domain_of(domain);
	av->base.destroy = av_destroy;
	av->asynchronous = attr->flags & FI_EVENT;
	mroce_list_init(&av->watchers);
	*fid = &av->base.av;
	return mroce_object_open(&av->base, FI_WAIT_NONE, NULL);
}
