/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/ofi/actor.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The child's end of its line. */
static int own_line;

static void await_byte(int fd)
{
	char byte;

	EXPECT_EQ(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 4 * PATIENCE), 1);
	EXPECT_EQ(read(fd, &byte, 1), 1);
}

void cue(const struct actor *actor)
{
	EXPECT_EQ(write(actor->line[0], "", 1), 1);
}

void await_answer(const struct actor *actor)
{
	await_byte(actor->line[0]);
}

void await_cue(void)
{
	await_byte(own_line);
}

void answer(void)
{
	EXPECT_EQ(write(own_line, "", 1), 1);
}

static void act_bare(void *context)
{
	const struct actor *actor = context;

	own_line = actor->line[1];
	await_cue();
	actor->role();
}

static void act(void *context)
{
	const struct actor *actor = context;

	own_line = actor->line[1];
	await_cue();
	open_child();
	actor->role();
}

static struct actor start(void (*body)(void *context), void (*role)(void))
{
	struct actor actor = {.role = role};

	OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, actor.line));
	actor.pid = child_start(body, &actor);
	close(actor.line[1]);
	carried.endpoints++;
	return actor;
}

struct actor hire(void (*role)(void))
{
	return start(act, role);
}

struct actor hire_bare(void (*role)(void))
{
	return start(act_bare, role);
}

fi_addr_t insert_port(struct node *node, const char *port)
{
	fi_addr_t address;

	EXPECT_EQ(fi_av_insertsvc(node->av, host_ip, port, &address, 0, NULL), 1);
	return address;
}

void open_parent(void)
{
	OK(node_open(&alice, (struct setup){.port = PARENT_PORT}));
	alice.peer = insert_port(&alice, CHILD_PORT);
}

void open_child(void)
{
	OK(node_open(&bob, (struct setup){.port = CHILD_PORT}));
	bob.peer = insert_port(&bob, PARENT_PORT);
}

void echo(void)
{
	char byte = '!';

	for (;;) {
		struct op received = {0};

		POST(&bob, fi_inject(bob.ep, &byte, 1, bob.peer));
		OK(fi_recv(bob.ep, &byte, 1, NULL, FI_ADDR_UNSPEC, &received));
		AWAIT(&bob, &received);
	}
}

char receive_byte(void)
{
	struct op received = {0};
	char byte = 0;

	OK(fi_recv(alice.ep, &byte, 1, NULL, FI_ADDR_UNSPEC, &received));
	AWAIT(&alice, &received);
	return byte;
}

void start_echo(const struct actor *actor)
{
	cue(actor);
	EXPECT_EQ(receive_byte(), '!');
}

void freeze(pid_t pid)
{
	OK(kill(pid, SIGSTOP));
	EXPECT_EQ(waitpid(pid, NULL, WUNTRACED), pid);
}

void thaw(pid_t pid)
{
	OK(kill(pid, SIGCONT));
}

void leave_waiting(struct op *op)
{
	static const uint8_t source[MIB];

	OK(fi_tsend(alice.ep, source, sizeof(source), NULL, alice.peer, 1, op));
	OK(fi_inject(alice.ep, "?", 1, alice.peer));
	EXPECT_EQ(receive_byte(), '?');
}

void expect_bystander_unharmed(void)
{
	node_pass(&alice, node_insert(&alice, &bob), &bob, MIB);
}
