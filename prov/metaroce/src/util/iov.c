/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/iov.h"

#include <string.h>

/* Takes from entry what lies past *offset, up to length bytes. */
static struct iovec take(const struct iovec *entry, size_t *offset, size_t length)
{
	struct iovec part = {0};

	if (*offset >= entry->iov_len) {
		*offset -= entry->iov_len;
		return part;
	}
	/* By integer: a region may start at address 0. */
	part.iov_base = (void *)((uintptr_t)entry->iov_base + *offset);
	part.iov_len = MROCE_MIN(entry->iov_len - *offset, length);
	*offset = 0;
	return part;
}

size_t mroce_iov_length(const struct iovec *iov, size_t count)
{
	size_t length = 0;

	for (size_t i = 0; i < count; i++)
		length += iov[i].iov_len;
	return length;
}

size_t mroce_iov_write(const struct iovec *iov, size_t count, size_t offset, const void *from,
		       size_t length)
{
	size_t done = 0;

	for (size_t i = 0; i < count && done < length; i++) {
		struct iovec part = take(&iov[i], &offset, length - done);

		if (part.iov_len)
			memcpy(part.iov_base, (const char *)from + done, part.iov_len);
		done += part.iov_len;
	}
	return done;
}

size_t mroce_iov_read(const struct iovec *iov, size_t count, size_t offset, void *to, size_t length)
{
	size_t done = 0;

	for (size_t i = 0; i < count && done < length; i++) {
		struct iovec part = take(&iov[i], &offset, length - done);

		if (part.iov_len)
			memcpy((char *)to + done, part.iov_base, part.iov_len);
		done += part.iov_len;
	}
	return done;
}

size_t mroce_iov_slice(const struct iovec *iov, size_t count, size_t offset, size_t length,
		       struct iovec *slice)
{
	size_t used = 0;

	for (size_t i = 0; i < count && length; i++) {
		struct iovec part = take(&iov[i], &offset, length);

		if (part.iov_len)
			slice[used++] = part;
		length -= part.iov_len;
	}
	return used;
}
