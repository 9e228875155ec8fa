/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Questions to the kernel's routing socket, in the calling thread's network namespace. */
#ifndef MROCE_RTNL_H
#define MROCE_RTNL_H

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

#include "util/base.h"

/* Enough for a batch of a dump, or a notification. */
#define MROCE_RTNL_BUFFER 16384

struct mroce_rtnl_request {
	struct nlmsghdr header;
	union {
		struct ifinfomsg link;
		struct ifaddrmsg address;
		struct rtmsg route;
		struct ndmsg neighbour;
	};
	uint8_t attributes[96];
	/* Optional, and not for a dump. Without it, the question gets a socket of its own. */
	struct mnl_socket *socket;
};

/* Clears request, and begins a message whose fixed part has this size. */
void mroce_rtnl_begin(struct mroce_rtnl_request *request, uint16_t type, size_t size, bool dump);
void mroce_rtnl_put_ip(struct mroce_rtnl_request *request, uint16_t type, const uint8_t ip[16]);
/*
 * Calls reply for each message of the answer. Returns 0 or a negative errno: -EINTR if what was
 * being dumped changed meanwhile. An old kernel ignores the filters of a dump.
 */
int mroce_rtnl_ask(const struct mroce_rtnl_request *request, mnl_cb_t reply, void *context);

/* Whether message has this RTM_NEW* type or its RTM_DEL*, and holds a fixed part of this size. */
bool mroce_rtnl_is(const struct nlmsghdr *message, uint16_t type, size_t size);
/* The attribute of this type that follows a fixed part of this size, or NULL. */
const struct nlattr *mroce_rtnl_find(const struct nlmsghdr *message, size_t size, uint16_t type);
/* These take NULL for an attribute that is absent, and then give NULL, 0, "" and false. */
const struct nlattr *mroce_rtnl_nested(const struct nlattr *nest, uint16_t type);
uint32_t mroce_rtnl_u32(const struct nlattr *attribute);
const char *mroce_rtnl_text(const struct nlattr *attribute);
bool mroce_rtnl_ip(const struct nlattr *attribute, uint8_t ip[16]);

#endif
