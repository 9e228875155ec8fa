/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The private data of a handshake: our hello, and then the application's connection data. */
#ifndef MROCE_FRAMING_HELLO_H
#define MROCE_FRAMING_HELLO_H

#include "conn/conn.h"

#define MROCE_HELLO_SIZE 8
/* Every endpoint takes eager messages of this length. */
#define MROCE_EAGER_MIN 4096U
/* A longer message is never copied by its sender, and is eager only to save a round trip. */
#define MROCE_MEDIUM_MAX (256U << 10)

struct mroce_hello {
	bool framed;
	/* The longest eager message that it takes with its header; and with its payload deferred.
	 */
	uint32_t copy_limit;
	/* 0 from a peer of version 1. */
	uint32_t eager_limit;
	/* It answers SHARE frames. */
	bool shares;
};

/* Of the application's size bytes, what does not fit is cut off silently, as fi_cm(3) says. */
void mroce_hello_encode(const struct mroce_hello *hello, const void *data, size_t size,
			struct mroce_private *out);
/* False if it is malformed or of another version. */
bool mroce_hello_decode(const struct mroce_private *in, struct mroce_hello *hello);
/* The application's part, which may be empty. */
struct iovec mroce_hello_data(const struct mroce_private *in);

#endif
