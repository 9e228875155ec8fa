/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Runs each target over its corpus: a file with one input to a line, in hexadecimal. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "test/fuzz/fuzz.h"
#include "test/util/expect.h"

/* The build gives the full path. */
#ifndef CORPUS_DIR
#define CORPUS_DIR "prov/metaroce/test/fuzz/corpus"
#endif

static void replay(const char *path, void (*target)(struct fuzz_input *))
{
	FILE *file = fopen(path, "re");
	char *line = NULL;
	size_t capacity = 0;
	size_t count = 0;

	EXPECT(file);
	for (; getline(&line, &capacity, file) > 0; count++) {
		uint8_t *bytes = malloc(capacity / 2);

		line[strcspn(line, "\n")] = '\0';
		target(&(struct fuzz_input){bytes, from_hex(bytes, line)});
		free(bytes);
	}
	free(line);
	fclose(file);
	EXPECT(count > 0);
}

#define X(name)                                                                                    \
	Test(corpus, name)                                                                         \
	{                                                                                          \
		replay(CORPUS_DIR "/" #name ".hex", fuzz_##name);                                  \
	}
FUZZ_TARGETS(X)
#undef X
