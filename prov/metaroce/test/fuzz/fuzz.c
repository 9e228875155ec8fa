/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "wire/mcrc.h"
#include "wire/packet.h"

void fuzz_failed(const char *file, int line, const char *what)
{
	fprintf(stderr, "%s:%d: %s\n", file, line, what);
	abort();
}

size_t fuzz_bytes(struct fuzz_input *input, void *to, size_t size)
{
	size = MROCE_MIN(size, input->left);
	if (!size)
		return 0;
	memcpy(to, input->at, size);
	input->at += size;
	input->left -= size;
	return size;
}

uint8_t fuzz_byte(struct fuzz_input *input)
{
	uint8_t byte = 0;

	fuzz_bytes(input, &byte, 1);
	return byte;
}

void fuzz_seal(uint8_t *datagram, size_t length)
{
	if (length >= MROCE_MCRC_SIZE)
		mroce_mcrc_store(datagram + length - MROCE_MCRC_SIZE,
				 mroce_mcrc(0, datagram, length - MROCE_MCRC_SIZE));
}
