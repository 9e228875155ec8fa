/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"

struct unit {
	const char *words;
	double factor;
};

/* strtod would follow the host program's locale. */
static const char *parse_decimal(const char *text, double *value)
{
	double divisor = 1;
	bool fraction = false;
	bool digits = false;

	*value = 0;
	for (text += strspn(text, BLANKS);; text++) {
		if (*text == '.' && !fraction) {
			fraction = true;
			continue;
		}
		if (!isdigit((unsigned char)*text))
			break;
		*value = *value * 10 + (*text - '0');
		divisor *= fraction ? 10 : 1;
		digits = true;
	}
	*value /= divisor;
	return digits ? text + strspn(text, BLANKS) : NULL;
}

static bool parse_with_unit(const char *text, const struct unit *units, size_t count, double *value)
{
	const char *rest = parse_decimal(text, value);
	uint32_t index;

	for (size_t i = 0; rest && i < count; i++) {
		if (mroce_parse_choice(rest, units[i].words, &index)) {
			*value *= units[i].factor;
			return *value < 0x1p63;
		}
	}
	return false;
}

bool mroce_parse_number(const char *text, uint64_t *value)
{
	unsigned long long number;
	char *end;

	text += strspn(text, BLANKS);
	if (!isdigit((unsigned char)*text))
		return false;
	errno = 0;
	number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (errno || end[strspn(end, BLANKS)])
		return false;
	*value = number;
	return true;
}

bool mroce_parse_bytes(const char *text, uint64_t *value)
{
	static const struct unit units[] = {{"|b", 1},
					    {"k|kb|ki|kib", 0x1p10},
					    {"m|mb|mi|mib", 0x1p20},
					    {"g|gb|gi|gib", 0x1p30}};
	double bytes;

	if (mroce_parse_number(text, value))
		return true;
	if (!parse_with_unit(text, units, MROCE_COUNT(units), &bytes) ||
	    bytes != (double)(uint64_t)bytes)
		return false;
	*value = (uint64_t)bytes;
	return true;
}

bool mroce_parse_time(const char *text, uint64_t *value)
{
	static const struct unit units[] = {{"ns|nsec", 1},  {"us|usec|µs", 1e3}, {"ms|msec", 1e6},
					    {"|s|sec", 1e9}, {"min", 60e9},	  {"h", 3600e9}};
	double time;

	if (!parse_with_unit(text, units, MROCE_COUNT(units), &time))
		return false;
	*value = (uint64_t)(time + 0.4);
	return true;
}

bool mroce_parse_real(const char *text, double *value)
{
	double numerator;
	double denominator = 1;
	const char *rest = parse_decimal(text, &numerator);

	if (rest && *rest == '/')
		rest = parse_decimal(rest + 1, &denominator);
	if (!rest || *rest || denominator == 0 || !(numerator / denominator < 0x1p63))
		return false;
	*value = numerator / denominator;
	return true;
}

bool mroce_parse_bool(const char *text, bool *value)
{
	uint32_t index;

	if (!mroce_parse_choice(text, "off|on|no|yes|false|true|0|1", &index))
		return false;
	*value = index & 1;
	return true;
}

bool mroce_parse_choice(const char *text, const char *words, uint32_t *value)
{
	char word[64];

	if (!mroce_parse_text(text, word, sizeof(word)))
		return false;
	for (uint32_t index = 0;; index++) {
		size_t length = strcspn(words, "|");

		if (strlen(word) == length && !strncasecmp(word, words, length)) {
			*value = index;
			return true;
		}
		if (!words[length])
			return false;
		words += length + 1;
	}
}

bool mroce_parse_text(const char *text, char *value, size_t size)
{
	size_t length;

	text += strspn(text, BLANKS);
	length = strlen(text);
	while (length && strchr(BLANKS, text[length - 1]))
		length--;
	if (length >= size)
		return false;
	memcpy(value, text, length);
	value[length] = '\0';
	return true;
}
