/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/rtnl.h"

#include <errno.h>
#include <string.h>

#include "util/addr.h"

/* From Linux 4.20; RHEL 8's first headers lack the name. */
#ifndef NETLINK_GET_STRICT_CHK
#define NETLINK_GET_STRICT_CHK 12
#endif

void mroce_rtnl_begin(struct mroce_rtnl_request *request, uint16_t type, size_t size, bool dump)
{
	memset(request, 0, sizeof(*request));
	request->header = (struct nlmsghdr){.nlmsg_len = (uint32_t)mnl_nlmsg_size(size),
					    .nlmsg_type = type,
					    .nlmsg_flags = NLM_F_REQUEST | (dump ? NLM_F_DUMP : 0)};
}

void mroce_rtnl_put_ip(struct mroce_rtnl_request *request, uint16_t type, const uint8_t ip[16])
{
	size_t skip = mroce_ip_is_v4(ip) ? 12 : 0;

	mnl_attr_put(&request->header, type, 16 - skip, ip + skip);
}

static int read_answer(struct mnl_socket *socket, bool dump, mnl_cb_t reply, void *context)
{
	_Alignas(struct nlmsghdr) char buffer[MROCE_RTNL_BUFFER];
	int status;

	do {
		ssize_t length = mnl_socket_recvfrom(socket, buffer, sizeof(buffer));

		if (length < 0)
			return -errno;
		status = mnl_cb_run(buffer, (size_t)length, 0, 0, reply, context);
	} while (dump && status == MNL_CB_OK);
	return status == MNL_CB_ERROR ? -errno : 0;
}

int mroce_rtnl_ask(const struct mroce_rtnl_request *request, mnl_cb_t reply, void *context)
{
	struct mnl_socket *socket =
		request->socket ? request->socket : mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
	bool dump = request->header.nlmsg_flags & NLM_F_DUMP;
	int on = 1;
	int error;

	if (!socket)
		return -errno;
	if (dump)
		mnl_socket_setsockopt(socket, NETLINK_GET_STRICT_CHK, &on, sizeof(on));
	if (mnl_socket_sendto(socket, request, request->header.nlmsg_len) < 0)
		error = -errno;
	else
		error = read_answer(socket, dump, reply, context);
	if (!request->socket)
		mnl_socket_close(socket);
	return error;
}

/* Each RTM_DEL* follows its RTM_NEW*. */
bool mroce_rtnl_is(const struct nlmsghdr *message, uint16_t type, size_t size)
{
	return (message->nlmsg_type == type || message->nlmsg_type == type + 1) &&
	       mnl_nlmsg_get_payload_len(message) >= size;
}

static const struct nlattr *find(const struct nlattr *first, const void *end, uint16_t type)
{
	for (const struct nlattr *attribute = first;
	     mnl_attr_ok(attribute, (int)((const char *)end - (const char *)attribute));
	     attribute = mnl_attr_next(attribute)) {
		if (mnl_attr_get_type(attribute) == type)
			return attribute;
	}
	return NULL;
}

const struct nlattr *mroce_rtnl_find(const struct nlmsghdr *message, size_t size, uint16_t type)
{
	return find(mnl_nlmsg_get_payload_offset(message, size),
		    mnl_nlmsg_get_payload_tail(message), type);
}

const struct nlattr *mroce_rtnl_nested(const struct nlattr *nest, uint16_t type)
{
	return nest ? find(mnl_attr_get_payload(nest), mnl_attr_next(nest), type) : NULL;
}

uint32_t mroce_rtnl_u32(const struct nlattr *attribute)
{
	if (!attribute || mnl_attr_validate(attribute, MNL_TYPE_U32))
		return 0;
	return mnl_attr_get_u32(attribute);
}

const char *mroce_rtnl_text(const struct nlattr *attribute)
{
	if (!attribute || mnl_attr_validate(attribute, MNL_TYPE_NUL_STRING))
		return "";
	return mnl_attr_get_str(attribute);
}

bool mroce_rtnl_ip(const struct nlattr *attribute, uint8_t ip[16])
{
	size_t size = attribute ? mnl_attr_get_payload_len(attribute) : 0;

	if (size == 4)
		mroce_ip_from_v4(ip, mnl_attr_get_payload(attribute));
	else if (size == 16)
		memcpy(ip, mnl_attr_get_payload(attribute), size);
	return size == 4 || size == 16;
}
