/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "conn/name.h"

#include "wire/bytes.h"

_Static_assert(sizeof(struct mroce_name) == 56, "aws-ofi-nccl takes no longer name");

#define ID_OFFSET (sizeof(((struct mroce_name *)NULL)->ips) - sizeof(uint64_t))

struct metaroce_addr mroce_addr_of(const uint8_t ip[16], uint16_t udp_port)
{
	struct metaroce_addr addr = {.udp_port = udp_port};

	memcpy(addr.ip, ip, sizeof(addr.ip));
	return addr;
}

int mroce_plane_addrs_find(const struct mroce_plane_addrs *addrs, const uint8_t ip[16])
{
	for (int plane = 0; addrs->planes >> plane; plane++) {
		if ((addrs->planes >> plane & 1) && !memcmp(addrs->ips[plane], ip, 16))
			return plane;
	}
	return -1;
}

static uint16_t planes_of(const struct mroce_name *name)
{
	return (uint16_t)(name->planes[0] << 8 | name->planes[1]);
}

void mroce_name_init(struct mroce_name *name, const struct metaroce_addr *addr)
{
	*name = (struct mroce_name){
		.magic = MROCE_NAME_MAGIC,
		.version = MROCE_NAME_VERSION,
		.ip_version = mroce_ip_is_v4(addr->ip) ? 4 : 6,
		.udp_port = {(uint8_t)(addr->udp_port >> 8), (uint8_t)addr->udp_port}};
	mroce_name_add(name, addr->ip);
}

void mroce_name_add(struct mroce_name *name, const uint8_t ip[16])
{
	size_t size = mroce_name_ip_size(name);

	if ((name->ip_count + 1U) * size <= sizeof(name->ips))
		memcpy(name->ips + name->ip_count++ * size, ip + 16 - size, size);
}

void mroce_name_build(struct mroce_name *name, const struct mroce_plane_addrs *addrs,
		      uint16_t udp_port, uint64_t id)
{
	struct metaroce_addr first =
		mroce_addr_of(addrs->ips[__builtin_ctz(addrs->planes)], udp_port);
	unsigned int left = addrs->planes & (addrs->planes - 1U);

	mroce_name_init(name, &first);
	for (; left && (name->ip_count + 1U) * mroce_name_ip_size(name) <= ID_OFFSET;
	     left &= left - 1)
		mroce_name_add(name, addrs->ips[__builtin_ctz(left)]);
	mroce_put16(&(uint8_t *){name->planes}, (uint16_t)(addrs->planes & ~left));
	mroce_put64(&(uint8_t *){name->ips + ID_OFFSET}, id);
}

bool mroce_name_valid(const struct mroce_name *name)
{
	uint16_t planes = planes_of(name);

	return name->magic == MROCE_NAME_MAGIC && name->version == MROCE_NAME_VERSION &&
	       (name->ip_version == 4 || name->ip_version == 6) && name->ip_count &&
	       name->ip_count * mroce_name_ip_size(name) <=
		       (planes ? ID_OFFSET : sizeof(name->ips)) &&
	       (!planes || __builtin_popcount(planes) == name->ip_count);
}

uint16_t mroce_name_port(const struct mroce_name *name)
{
	return (uint16_t)(name->udp_port[0] << 8 | name->udp_port[1]);
}

void mroce_name_addr(const struct mroce_name *name, unsigned int index, struct metaroce_addr *addr)
{
	const uint8_t *ip = name->ips + index * mroce_name_ip_size(name);

	if (name->ip_version == 4)
		mroce_ip_from_v4(addr->ip, ip);
	else
		memcpy(addr->ip, ip, sizeof(addr->ip));
	addr->udp_port = mroce_name_port(name);
}

void mroce_name_addrs(const struct mroce_name *name, struct mroce_plane_addrs *addrs)
{
	unsigned int planes = planes_of(name) ? planes_of(name) : (1U << name->ip_count) - 1;

	addrs->planes = (uint16_t)planes;
	for (unsigned int index = 0; planes; index++, planes &= planes - 1) {
		struct metaroce_addr addr;

		mroce_name_addr(name, index, &addr);
		memcpy(addrs->ips[__builtin_ctz(planes)], addr.ip, sizeof(addr.ip));
	}
}

uint64_t mroce_name_id(const struct mroce_name *name)
{
	const uint8_t *at = name->ips + ID_OFFSET;

	return planes_of(name) ? mroce_get64(&at) : 0;
}

void mroce_name_set_id(struct mroce_name *name, uint64_t id)
{
	struct mroce_plane_addrs addrs;

	if (id == mroce_name_id(name))
		return;
	mroce_name_addrs(name, &addrs);
	mroce_name_build(name, &addrs, mroce_name_port(name), id);
}

bool mroce_name_same_location(const struct mroce_name *a, const struct mroce_name *b)
{
	return a->ip_version == b->ip_version && mroce_name_port(a) == mroce_name_port(b) &&
	       !memcmp(a->ips, b->ips, mroce_name_ip_size(a));
}

bool mroce_name_equal(const struct mroce_name *a, const struct mroce_name *b)
{
	return mroce_name_same_location(a, b) && mroce_name_id(a) == mroce_name_id(b);
}

bool mroce_name_covers(const struct mroce_name *wanted, const struct mroce_name *actual)
{
	return mroce_name_id(wanted) ? mroce_name_equal(wanted, actual)
				     : mroce_name_same_location(wanted, actual);
}

uint64_t mroce_name_hash(const struct mroce_name *name)
{
	uint64_t words[2] = {0};

	memcpy(words, name->ips, mroce_name_ip_size(name));
	return mroce_hash(mroce_hash(mroce_hash(words[0]) ^ words[1]) ^ mroce_name_port(name));
}

const char *mroce_name_text(const struct mroce_name *name, char text[MROCE_ADDR_TEXT_SIZE])
{
	struct metaroce_addr addr;

	mroce_name_addr(name, 0, &addr);
	return mroce_addr_text(&addr, text);
}
