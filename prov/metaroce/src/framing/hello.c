/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/hello.h"

#include <string.h>

#include "framing/frame.h"
#include "framing/limits.h"
#include "wire/bytes.h"

#define HELLO_FRAMED 1
#define HELLO_SHARES 2

_Static_assert(MROCE_HELLO_SIZE + MROCE_CM_DATA_SIZE <= MROCE_PRIVATE_MAX,
	       "the handshake must carry our hello and the application's data");

void mroce_hello_encode(const struct mroce_hello *hello, const void *data, size_t size,
			struct mroce_private *out)
{
	uint8_t *bytes = out->bytes;

	size = MROCE_MIN(size, MROCE_CM_DATA_SIZE);
	*out = (struct mroce_private){.length = (uint16_t)(MROCE_HELLO_SIZE + size)};
	mroce_put8(&bytes, MROCE_FRAME_VERSION);
	mroce_put8(&bytes, (hello->framed ? HELLO_FRAMED : 0) | (hello->shares ? HELLO_SHARES : 0));
	mroce_put16(&bytes, (uint16_t)(hello->eager_limit / 1024));
	mroce_put32(&bytes, hello->copy_limit);
	if (size)
		memcpy(bytes, data, size);
}

bool mroce_hello_decode(const struct mroce_private *in, struct mroce_hello *hello)
{
	const uint8_t *bytes = in->bytes;

	if (in->length < MROCE_HELLO_SIZE || mroce_get8(&bytes) != MROCE_FRAME_VERSION)
		return false;
	hello->framed = *bytes & HELLO_FRAMED;
	hello->shares = mroce_get8(&bytes) & HELLO_SHARES;
	hello->eager_limit = mroce_get16(&bytes) * 1024U;
	hello->copy_limit = mroce_get32(&bytes);
	return hello->copy_limit >= MROCE_EAGER_MIN;
}

struct iovec mroce_hello_data(const struct mroce_private *in)
{
	size_t size = MROCE_MAX(in->length, MROCE_HELLO_SIZE) - MROCE_HELLO_SIZE;

	return (struct iovec){(void *)(in->bytes + MROCE_HELLO_SIZE),
			      MROCE_MIN(size, MROCE_CM_DATA_SIZE)};
}
