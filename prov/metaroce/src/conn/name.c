/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "conn/name.h"

#include "wire/bytes.h"

_Static_assert(sizeof(struct mroce_name) == 56, "aws-ofi-nccl takes no longer name");

#define ID_OFFSET (sizeof(((struct mroce_name *)NULL)->ips) - sizeof(uint64_t))

int mroce_plane_addrs_find(const struct mroce_plane_addrs *addrs, const uint8_t ip[16])
{
	for (int plane = 0; addrs->planes >> plane; plane++) {
		if ((addrs->planes >> plane & 1) && !memcmp(addrs->ips[plane], ip, 16))
			return plane;
	}
	return -1;
}

static size_t ip_size(const struct mroce_name *name)
{
	return name->ip_version == 4 ? 4 : 16;
}

static uint16_t planes_of(const struct mroce_name *name)
{
	const uint8_t *at = name->planes;

	return mroce_get16(&at);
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
	size_t size = ip_size(name);

	if ((name->ip_count + 1U) * size <= sizeof(name->ips))
		memcpy(name->ips + name->ip_count++ * size, ip + 16 - size, size);
}

void mroce_name_build(struct mroce_name *name, const struct mroce_plane_addrs *addrs,
		      uint16_t udp_port, uint64_t id)
{
	unsigned int first = (unsigned int)__builtin_ctz(addrs->planes);
	struct metaroce_addr addr = {.udp_port = udp_port};
	uint16_t planes = (uint16_t)(1U << first);
	uint8_t *at;

	memcpy(addr.ip, addrs->ips[first], sizeof(addr.ip));
	mroce_name_init(name, &addr);
	for (unsigned int plane = first + 1; plane < METAROCE_MAX_PORTS; plane++) {
		if (!(addrs->planes >> plane & 1) ||
		    (name->ip_count + 1U) * ip_size(name) > ID_OFFSET)
			continue;
		mroce_name_add(name, addrs->ips[plane]);
		planes |= 1U << plane;
	}
	at = name->planes;
	mroce_put16(&at, planes);
	at = name->ips + ID_OFFSET;
	mroce_put64(&at, id);
}

bool mroce_name_valid(const struct mroce_name *name)
{
	uint16_t planes = planes_of(name);

	return name->magic == MROCE_NAME_MAGIC && name->version == MROCE_NAME_VERSION &&
	       (name->ip_version == 4 || name->ip_version == 6) && name->ip_count &&
	       name->ip_count * ip_size(name) <= (planes ? ID_OFFSET : sizeof(name->ips)) &&
	       (!planes || __builtin_popcount(planes) == name->ip_count);
}

uint16_t mroce_name_port(const struct mroce_name *name)
{
	const uint8_t *at = name->udp_port;

	return mroce_get16(&at);
}

void mroce_name_addr(const struct mroce_name *name, unsigned int index, struct metaroce_addr *addr)
{
	const uint8_t *ip = name->ips + index * ip_size(name);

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
	return a->ip_version == b->ip_version &&
	       !memcmp(a->udp_port, b->udp_port, sizeof(a->udp_port)) &&
	       !memcmp(a->ips, b->ips, ip_size(a));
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

	memcpy(words, name->ips, ip_size(name));
	return mroce_hash(mroce_hash(mroce_hash(words[0]) ^ words[1]) ^ mroce_name_port(name));
}

const char *mroce_name_text(const struct mroce_name *name, char text[MROCE_ADDR_TEXT_SIZE])
{
	struct metaroce_addr addr;

	mroce_name_addr(name, 0, &addr);
	return mroce_addr_text(&addr, text);
}
