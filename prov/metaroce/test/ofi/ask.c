/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/ofi/ask.h"

#include <stdio.h>
#include <unistd.h>

struct fi_info *hints;
struct fi_info *info;

struct fi_info *new_hints(enum fi_ep_type type, uint64_t caps)
{
	fi_freeinfo(hints);
	hints = fi_allocinfo();
	EXPECT(hints);
	hints->ep_attr->type = type;
	hints->caps = caps;
	return hints;
}

const char *ask(const char *node, const char *service, uint64_t flags)
{
	static char names[256];
	size_t length = 0;

	fi_freeinfo(info);
	info = NULL;
	if (fi_getinfo(API, node, service, flags, hints, &info))
		return "nothing";
	for (const struct fi_info *entry = info; entry; entry = entry->next)
		length += (size_t)snprintf(names + length, sizeof(names) - length, "%s%s",
					   length ? " " : "", entry->domain_attr->name);
	return names;
}

const char *offered(void)
{
	return ask(NULL, NULL, 0);
}

bool has_offer(void)
{
	return strcmp(offered(), "nothing") != 0;
}

const char *log_of(bool (*action)(void), bool succeeds)
{
	static char said[65536];
	FILE *log = tmpfile();
	int saved = dup(STDERR_FILENO);
	bool succeeded;
	ssize_t length;

	EXPECT(log);
	dup2(fileno(log), STDERR_FILENO);
	succeeded = action();
	dup2(saved, STDERR_FILENO);
	close(saved);
	EXPECT_EQ(succeeded, succeeds);
	length = pread(fileno(log), said, sizeof(said) - 1, 0);
	EXPECT(length >= 0);
	said[length] = '\0';
	fclose(log);
	return said;
}

void expect_in(const char *said, const char *text)
{
	if (!strstr(said, text))
		EXPECT_TEXT(said, text);
}

void expect_complaint(bool (*action)(void), const char *text)
{
	expect_in(log_of(action, false), text);
}

void add_interfaces(void)
{
	host_run("for i in a b c d; do ip link add name $i type veth peer name far$i;"
		 "ip link set dev far$i up; done; add() { ip address add $2 dev $1 $3; };"
		 "add a 10.1.0.1/24; add a 10.1.0.2/24; add b 10.2.0.1/24; add d 10.4.0.1/24;"
		 "add a fd00:1::1/64 nodad; add b fd00:2::1/64 nodad; add c fd00:3::1/64 nodad;"
		 "for i in a b c; do ip link set dev $i up; done; for i in a b c; do "
		 "until ip link show dev $i | grep -q 'state UP'; do sleep 0.02; done; done");
	unsetenv("FI_METAROCE_IFACE");
	new_hints(FI_EP_RDM, FI_MSG);
}
