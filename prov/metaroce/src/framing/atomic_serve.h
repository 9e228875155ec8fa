/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The target's side of a framed atomic. */
#ifndef MROCE_FRAMING_ATOMIC_SERVE_H
#define MROCE_FRAMING_ATOMIC_SERVE_H

#include "framing/atomic.h"

/* Carries out an ATOMIC frame and answers it; false if it is malformed. */
bool mroce_atomic_serve(struct mroce_peer *peer, const struct mroce_frame *frame,
			const uint8_t *payload, size_t size);

#endif
