/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks a request packet in the order of §5.5, and places its data. */
#ifndef MROCE_RESPONDER_H
#define MROCE_RESPONDER_H

#include "engine/message/tag.h"

/* Returns as mroce_tags_deliver does. */
uint8_t mroce_responder_request(struct mroce_tag *tag, const struct mroce_packet *packet);

#endif
