/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Values as people type them: in any letter case, with blanks around them or before the unit.
 * Each parser returns false, and leaves *value alone, unless it understands the whole text.
 */
#ifndef MROCE_QUANTITY_H
#define MROCE_QUANTITY_H

#include "util/base.h"

/* Decimal or 0x hexadecimal. */
bool mroce_parse_number(const char *text, uint64_t *value);
/* "4096", "4k", "1.5 MiB"; the prefixes are powers of 1024. */
bool mroce_parse_bytes(const char *text, uint64_t *value);
/* "5ms", "10 us", "2min"; a bare number is seconds. Gives nanoseconds. */
bool mroce_parse_time(const char *text, uint64_t *value);
/* "0.5", whatever the locale, or "1/8". Not negative. */
bool mroce_parse_real(const char *text, double *value);
/* on, off, yes, no, true, false, 1, 0. */
bool mroce_parse_bool(const char *text, bool *value);
/* Gives the index of text among words, which are separated by |. */
bool mroce_parse_choice(const char *text, const char *words, uint32_t *value);
/* Copies text without the blanks around it; false if it does not fit. */
bool mroce_parse_text(const char *text, char *value, size_t size);

#endif
