/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes one JSON value on one line. key is NULL at the top and inside an array. */
#ifndef MROCE_JSON_H
#define MROCE_JSON_H

#include <stdio.h>

#include "util/base.h"

struct mroce_json {
	FILE *to;
	unsigned int depth;
	/* A stack of bits, innermost lowest: whether each open container is an array. */
	uint64_t arrays;
	bool comma;
};

void mroce_json_object(struct mroce_json *json, const char *key);
void mroce_json_array(struct mroce_json *json, const char *key);
/* Closes the innermost container; the outermost also ends the line. */
void mroce_json_end(struct mroce_json *json);
/* Any bytes are safe: those that are not UTF-8 become U+FFFD. NULL gives null. */
void mroce_json_string(struct mroce_json *json, const char *key, const char *value);
void mroce_json_integer(struct mroce_json *json, const char *key, uint64_t value);
/* Gives null for a NaN or an infinity. */
void mroce_json_real(struct mroce_json *json, const char *key, double value);
void mroce_json_bool(struct mroce_json *json, const char *key, bool value);

/* The length of the well-formed UTF-8 character at text; 0 if there is none. */
size_t mroce_utf8_length(const char *text);

#endif
