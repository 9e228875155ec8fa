/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Bob in a process of his own, which a case can stop or kill. Alice stays in the parent. */
#ifndef MROCE_TEST_OFI_ACTOR_H
#define MROCE_TEST_OFI_ACTOR_H

#include "test/ofi/node.h"

#define CHILD_PORT "7001"
#define PARENT_PORT "7002"

/* A child that was forked before the parent had any thread, and waits for its cue. */
struct actor {
	void (*role)(void);
	/* The parent's end of a socket pair, and the child's. */
	int line[2];
	pid_t pid;
};

/* At its cue, it opens bob and plays the role. */
struct actor hire(void (*role)(void));
/* The same, but the role opens what it needs. */
struct actor hire_bare(void (*role)(void));
void cue(const struct actor *actor);
void await_answer(const struct actor *actor);
/* The child's side of those two. */
void await_cue(void);
void answer(void);
/* Returns once it has stopped. */
void freeze(pid_t pid);
void thaw(pid_t pid);

fi_addr_t insert_port(struct node *node, const char *port);
/* They open alice and bob, each with the other's port as its peer. */
void open_parent(void);
void open_child(void);

/* A role: says hello, and then returns each untagged byte. */
void echo(void);
/* Cues it, and takes its hello. */
void start_echo(const struct actor *actor);
char receive_byte(void);
/* A send that the echo has heard of, and will never ask for. */
void leave_waiting(struct op *op);
/* The parent has opened a bob of its own, whom alice must still reach. */
void expect_bystander_unharmed(void);

#endif
