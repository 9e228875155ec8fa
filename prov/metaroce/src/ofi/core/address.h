/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Addresses as applications hold them: a name or a socket address. */
#ifndef MROCE_OFI_ADDRESS_H
#define MROCE_OFI_ADDRESS_H

#include <rdma/fabric.h>

#include "conn/name.h"

#define MROCE_ADDRESS_MAX 80
/* FI_SOCKADDR_IP, which the headers of libfabric 1.x lack. */
#define MROCE_SOCKADDR_IP 17

/* Whether the format is a socket address of either IP version. */
static inline bool mroce_format_is_either_ip(uint32_t format)
{
	return format == FI_SOCKADDR || format == MROCE_SOCKADDR_IP;
}

/*
 * Reads an address of any format, which its first bytes tell. size is SIZE_MAX where the API gives
 * none. Returns the bytes that it took, or -FI_EINVAL.
 */
int mroce_address_read(const void *address, size_t size, struct mroce_name *name);
/* As fi_getname does: writes what fits, sets *size to the whole, and may give -FI_ETOOSMALL. */
int mroce_address_write(uint32_t format, const struct mroce_name *name, void *address,
			size_t *size);
/* Replaces an fi_info's src_addr or dest_addr, and its length. May give -FI_ENOMEM. */
int mroce_address_replace(uint32_t format, const struct mroce_name *name, void **address,
			  size_t *size);
/* "fi_sockaddr_in://10.0.0.1:2766" */
void mroce_address_text(const struct mroce_name *name, char text[MROCE_ADDRESS_MAX]);
/* Whether the IP address is 0.0.0.0 or ::. */
bool mroce_address_wild(const struct mroce_name *name);
/*
 * Resolves a host and a port, either of which may be NULL, or a node that mroce_address_text wrote.
 * ip_version is 4, 6, or 0 to prefer 4. flags are those of fi_getinfo.
 */
int mroce_address_resolve(const char *node, const char *service, uint64_t flags,
			  unsigned int ip_version, struct mroce_name *name);
/* info's source address; all zeroes if it has none. */
struct mroce_name mroce_info_source(const struct fi_info *info);

#endif
