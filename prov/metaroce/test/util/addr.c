/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/addr.h"

#include <arpa/inet.h>
#include <errno.h>

#include "test/util/expect.h"

static struct metaroce_addr parsed(const char *ip, uint16_t udp_port)
{
	struct metaroce_addr addr = {.udp_port = udp_port};

	EXPECT_EQ(inet_pton(AF_INET6, ip, addr.ip), 1);
	return addr;
}

static void expect_round_trip(const char *ip, int family, size_t size, const char *expected)
{
	struct metaroce_addr addr = parsed(ip, 2766);
	struct metaroce_addr back;
	struct sockaddr_storage storage;
	char text[MROCE_ADDR_TEXT_SIZE];

	EXPECT_EQ(mroce_addr_to_sockaddr(&addr, &storage), size);
	EXPECT_EQ(storage.ss_family, family);
	EXPECT_HEX((char *)&storage + offsetof(struct sockaddr_in, sin_port), 2, "0ace");
	EXPECT_EQ(mroce_addr_from_sockaddr(&back, (struct sockaddr *)&storage), 0);
	EXPECT_TEXT(mroce_addr_text(&back, text), expected);
}

Test(addr, both_families_survive_a_socket_address)
{
	expect_round_trip("::ffff:192.0.2.1", AF_INET, sizeof(struct sockaddr_in),
			  "192.0.2.1:2766");
	expect_round_trip("fd00::1", AF_INET6, sizeof(struct sockaddr_in6), "[fd00::1]:2766");
}

Test(addr, other_families_are_refused)
{
	struct sockaddr_storage storage = {.ss_family = AF_UNIX};
	struct metaroce_addr addr;

	EXPECT_EQ(mroce_addr_from_sockaddr(&addr, (struct sockaddr *)&storage), -EAFNOSUPPORT);
}

Test(addr, the_longest_text_fits_and_port_0_is_left_out)
{
	struct metaroce_addr addr = parsed("1111:2222:3333:4444:5555:6666:7777:8888", 65535);
	char text[MROCE_ADDR_TEXT_SIZE];

	EXPECT_TEXT(mroce_addr_text(&addr, text),
		    "[1111:2222:3333:4444:5555:6666:7777:8888]:65535");
	addr = parsed("::1", 0);
	EXPECT_TEXT(mroce_addr_text(&addr, text), "::1");
}

Test(addr, subnets_split_within_a_byte)
{
	struct metaroce_addr a = parsed("::ffff:192.0.2.1", 0);
	struct metaroce_addr b = parsed("::ffff:192.0.2.65", 0);

	EXPECT(mroce_ip_same_subnet(a.ip, b.ip, 0));
	EXPECT(mroce_ip_same_subnet(a.ip, b.ip, 96 + 25));
	EXPECT(!mroce_ip_same_subnet(a.ip, b.ip, 96 + 26));
	EXPECT(mroce_ip_same_subnet(a.ip, a.ip, 128));
}
