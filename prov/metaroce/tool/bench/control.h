/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The stream socket on which a client and a server agree what to do, outside libfabric. */
#ifndef MROCE_BENCH_CONTROL_H
#define MROCE_BENCH_CONTROL_H

#include <netdb.h>

#include "util/base.h"

struct mroce_bench_control {
	int fd;
	/* Longest wait for a message. */
	uint64_t timeout;
	/* For messages: "the client", or a server's name. */
	const char *peer;
};

bool mroce_bench_control_connect(struct mroce_bench_control *control, const char *host,
				 uint16_t port);
/* Waits for one client. A NULL address means all of this host's. */
bool mroce_bench_control_accept(struct mroce_bench_control *control, const char *address,
				uint16_t port);
/* The numeric address of our end; false, and no failure, for a socket within one host. */
bool mroce_bench_control_source(const struct mroce_bench_control *control, char host[NI_MAXHOST]);

bool mroce_bench_control_put(struct mroce_bench_control *control, const void *data, size_t size);
/* Takes a message of at most *size bytes, and sets *size. The peer's failure becomes ours. */
bool mroce_bench_control_get(struct mroce_bench_control *control, void *data, size_t *size);
bool mroce_bench_control_put_word(struct mroce_bench_control *control, uint64_t word);
bool mroce_bench_control_get_word(struct mroce_bench_control *control, uint64_t *word);
/* Tells the peer why we failed, unless it has failed first: then its reason replaces ours. */
void mroce_bench_control_put_failure(struct mroce_bench_control *control);

/* Whether a message, or the peer's end, arrives within this time. */
bool mroce_bench_control_ready(const struct mroce_bench_control *control, uint64_t wait);
/* Fails if the peer has failed or gone. Leaves any other message where it is. */
bool mroce_bench_control_alive(struct mroce_bench_control *control);

#endif
