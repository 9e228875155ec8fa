/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/common/json.h"

#include <inttypes.h>
#include <math.h>

size_t mroce_utf8_length(const char *text)
{
	static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
	const uint8_t *bytes = (const uint8_t *)text;
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t code = bytes[0] & (0x7fU >> length);

	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	return code < least[length] || code > 0x10ffff || (code & ~0x7ffU) == 0xd800 ? 0 : length;
}

static void put_string(FILE *to, const char *text)
{
	fputc('"', to);
	while (*text) {
		size_t length = mroce_utf8_length(text);

		if (!length)
			fputs("\\ufffd", to);
		else if (*text == '"' || *text == '\\')
			fprintf(to, "\\%c", *text);
		else if ((uint8_t)*text < 0x20 || *text == 0x7f)
			fprintf(to, "\\u%04x", (unsigned int)*text);
		else
			fwrite(text, 1, length, to);
		text += MROCE_MAX(length, 1);
	}
	fputc('"', to);
}

static void begin_value(struct mroce_json *json, const char *key)
{
	if (json->comma)
		fputs(", ", json->to);
	if (key) {
		put_string(json->to, key);
		fputs(": ", json->to);
	}
	json->comma = true;
}

static void begin_container(struct mroce_json *json, const char *key, bool array)
{
	begin_value(json, key);
	fputc(array ? '[' : '{', json->to);
	json->arrays = json->arrays << 1 | array;
	json->depth++;
	json->comma = false;
}

void mroce_json_object(struct mroce_json *json, const char *key)
{
	begin_container(json, key, false);
}

void mroce_json_array(struct mroce_json *json, const char *key)
{
	begin_container(json, key, true);
}

void mroce_json_end(struct mroce_json *json)
{
	fputc(json->arrays & 1 ? ']' : '}', json->to);
	json->arrays >>= 1;
	json->comma = --json->depth > 0;
	if (!json->depth)
		fputc('\n', json->to);
}

void mroce_json_string(struct mroce_json *json, const char *key, const char *value)
{
	begin_value(json, key);
	if (value)
		put_string(json->to, value);
	else
		fputs("null", json->to);
}

void mroce_json_integer(struct mroce_json *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	fprintf(json->to, "%" PRIu64, value);
}

void mroce_json_real(struct mroce_json *json, const char *key, double value)
{
	begin_value(json, key);
	if (isfinite(value))
		fprintf(json->to, "%.9g", value);
	else
		fputs("null", json->to);
}

void mroce_json_bool(struct mroce_json *json, const char *key, bool value)
{
	begin_value(json, key);
	fputs(value ? "true" : "false", json->to);
}
