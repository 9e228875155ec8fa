/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Names of Unix sockets in the abstract namespace, which leave nothing in the file system. */
#ifndef MROCE_UNIX_NAME_H
#define MROCE_UNIX_NAME_H

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

/* A short prefix, and then id in 16 hexadecimal digits. Returns the size of the address. */
static inline socklen_t mroce_unix_name(struct sockaddr_un *name, const char *prefix, uint64_t id)
{
	int length;

	*name = (struct sockaddr_un){.sun_family = AF_UNIX};
	length = snprintf(name->sun_path + 1, sizeof(name->sun_path) - 1, "%s%016" PRIx64, prefix,
			  id);
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

#endif
