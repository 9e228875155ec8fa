/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Questions to fi_getinfo, and what the provider logs meanwhile. */
#ifndef MROCE_TEST_OFI_ASK_H
#define MROCE_TEST_OFI_ASK_H

#include "test/ofi/node.h"

/* Of the latest question, and its answer. */
extern struct fi_info *hints;
extern struct fi_info *info;

struct fi_info *new_hints(enum fi_ep_type type, uint64_t caps);
/* The domains of the answer, separated by blanks; or "nothing". */
const char *ask(const char *node, const char *service, uint64_t flags);
const char *offered(void);
bool has_offer(void);

/* Runs action, which must succeed or fail as told, and returns what it logged. */
const char *log_of(bool (*action)(void), bool succeeds);
void expect_in(const char *said, const char *text);
/* Runs action, which must fail, and checks that the log has text in it. */
void expect_complaint(bool (*action)(void), const char *text);

/* a and b have IPv4 and IPv6, c only IPv6, and d is down. Leaves the choice to the provider. */
void add_interfaces(void);

#endif
