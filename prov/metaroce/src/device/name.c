/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "device/name.h"

#include <string.h>

_Static_assert(sizeof(struct mroce_name) == 56, "aws-ofi-nccl takes no longer name");

static size_t ip_size(const struct mroce_name *name)
{
	return name->ip_version == 4 ? 4 : 16;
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

bool mroce_name_valid(const struct mroce_name *name)
{
	return name->magic == MROCE_NAME_MAGIC && name->version == MROCE_NAME_VERSION &&
	       (name->ip_version == 4 || name->ip_version == 6) && name->ip_count &&
	       name->ip_count * ip_size(name) <= sizeof(name->ips);
}

void mroce_name_addr(const struct mroce_name *name, unsigned int index, struct metaroce_addr *addr)
{
	const uint8_t *ip = name->ips + index * ip_size(name);

	if (name->ip_version == 4)
		mroce_ip_from_v4(addr->ip, ip);
	else
		memcpy(addr->ip, ip, sizeof(addr->ip));
	addr->udp_port = (uint16_t)(name->udp_port[0] << 8 | name->udp_port[1]);
}

bool mroce_name_equal(const struct mroce_name *a, const struct mroce_name *b)
{
	return a->ip_version == b->ip_version &&
	       !memcmp(a->udp_port, b->udp_port, sizeof(a->udp_port)) &&
	       !memcmp(a->ips, b->ips, ip_size(a));
}

uint64_t mroce_name_hash(const struct mroce_name *name)
{
	uint64_t words[2] = {0};

	memcpy(words, name->ips, ip_size(name));
	return mroce_hash(mroce_hash(mroce_hash(words[0]) ^ words[1]) ^
			  (uint64_t)(name->udp_port[0] << 8 | name->udp_port[1]));
}

const char *mroce_name_text(const struct mroce_name *name, char text[MROCE_ADDR_TEXT_SIZE])
{
	struct metaroce_addr addr;

	mroce_name_addr(name, 0, &addr);
	return mroce_addr_text(&addr, text);
}
