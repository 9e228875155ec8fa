/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Assertions that end the case and print the values that they saw. */
#ifndef MROCE_TEST_EXPECT_H
#define MROCE_TEST_EXPECT_H

#include <criterion/criterion.h>

#include "util/base.h"

#define EXPECT(condition) ((condition) ? (void)0 : expect_failed(__FILE__, __LINE__, #condition))
#define EXPECT_EQ(actual, expected)                                                                \
	expect_equal(__FILE__, __LINE__, #actual, (int64_t)(actual), (int64_t)(expected))
/* From low to high, both included. */
#define EXPECT_WITHIN(actual, low, high)                                                           \
	expect_within(__FILE__, __LINE__, #actual, (int64_t)(actual), (int64_t)(low),              \
		      (int64_t)(high))
#define EXPECT_TEXT(actual, expected) expect_text(__FILE__, __LINE__, actual, expected)
#define EXPECT_HEX(bytes, length, hex) expect_hex(__FILE__, __LINE__, bytes, length, hex)

/* Set in a forked child, whose reports Criterion cannot take. A failure then prints, and exits. */
extern bool expect_in_child;

_Noreturn void expect_failed(const char *file, int line, const char *what);
void expect_equal(const char *file, int line, const char *what, int64_t actual, int64_t expected);
void expect_within(const char *file, int line, const char *what, int64_t actual, int64_t low,
		   int64_t high);
void expect_text(const char *file, int line, const char *actual, const char *expected);
void expect_hex(const char *file, int line, const void *bytes, size_t length, const char *hex);
/* Reads pairs of digits, skipping blanks; returns the number of bytes. */
size_t from_hex(uint8_t *to, const char *hex);

#endif
