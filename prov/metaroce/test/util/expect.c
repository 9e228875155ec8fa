/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/util/expect.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TEXT_SIZE 1024

bool expect_in_child;

void expect_failed(const char *file, int line, const char *what)
{
	if (expect_in_child) {
		fprintf(stderr, "in a child, %s:%d: %s\n", file, line, what);
		_exit(1);
	}
	cr_assert_fail("%s:%d: %s", file, line, what);
	abort();
}

void expect_equal(const char *file, int line, const char *what, int64_t actual, int64_t expected)
{
	char text[TEXT_SIZE];

	if (actual == expected)
		return;
	snprintf(text, sizeof(text), "%s is %" PRId64 " (%#" PRIx64 "), not %" PRId64, what, actual,
		 actual, expected);
	expect_failed(file, line, text);
}

void expect_within(const char *file, int line, const char *what, int64_t actual, int64_t low,
		   int64_t high)
{
	char text[TEXT_SIZE];

	if (actual >= low && actual <= high)
		return;
	snprintf(text, sizeof(text), "%s is %" PRId64 ", not from %" PRId64 " to %" PRId64, what,
		 actual, low, high);
	expect_failed(file, line, text);
}

void expect_text(const char *file, int line, const char *actual, const char *expected)
{
	char text[TEXT_SIZE];

	if (!strcmp(actual, expected))
		return;
	snprintf(text, sizeof(text), "'%.500s' is not '%.500s'", actual, expected);
	expect_failed(file, line, text);
}

void expect_hex(const char *file, int line, const void *bytes, size_t length, const char *hex)
{
	uint8_t expected[TEXT_SIZE];
	char text[TEXT_SIZE] = "";

	if (from_hex(expected, hex) == length && !memcmp(bytes, expected, length))
		return;
	for (size_t i = 0; i < length && i < TEXT_SIZE / 2 - 1; i++)
		snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
	expect_text(file, line, text, hex);
}

size_t from_hex(uint8_t *to, const char *hex)
{
	size_t length = 0;

	for (hex += strspn(hex, " "); *hex; hex += 2 + strspn(hex + 2, " "))
		to[length++] = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
	return length;
}
