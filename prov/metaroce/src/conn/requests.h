/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The requests that a passive service has seen, so that each is reported only once. */
#ifndef MROCE_CONN_REQUESTS_H
#define MROCE_CONN_REQUESTS_H

#include "conn/handshake_codec.h"

/* Reports a new request, and answers a repeated one. */
void mroce_requests_input(struct mroce_service *service, const struct mroce_handshake *hello,
			  const struct metaroce_arrival *arrival);
void mroce_requests_destroy(struct mroce_service *service);

#endif
