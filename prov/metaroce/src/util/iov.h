/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Copying to, from and within scatter lists. Each function stops at the end of the list. */
#ifndef MROCE_IOV_H
#define MROCE_IOV_H

#include <sys/uio.h>

#include "util/base.h"

size_t mroce_iov_length(const struct iovec *iov, size_t count);
/* Both return the number of bytes copied. */
size_t mroce_iov_write(const struct iovec *iov, size_t count, size_t offset, const void *from,
		       size_t length);
size_t mroce_iov_read(const struct iovec *iov, size_t count, size_t offset, void *to,
		      size_t length);
/* Describes a byte range of iov in slice, which has room for count entries; returns how many. */
size_t mroce_iov_slice(const struct iovec *iov, size_t count, size_t offset, size_t length,
		       struct iovec *slice);

#endif
