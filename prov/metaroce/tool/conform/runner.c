/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/conform/runner.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tool/conform/target.h"
#include "util/clock.h"

/* Below the ephemeral ports, which the target may take for its flows. */
#define FIRST_PORT 10000
#define PORT_COUNT 20000
#define PORT_TRIES 100
/* Verbs may hold a QP number or a PSN to 24 bits (§8.1.4, §10.3). */
#define VERBS_MASK 0xffffff
#define BEFORE_WRAP 0xfffcfffd

const struct mroce_case *mroce_case_at(size_t index)
{
	static const struct mroce_case *const groups[] = {
		mroce_cases_operations, mroce_cases_sequence,	mroce_cases_ordering,
		mroce_cases_acks,	mroce_cases_validation, mroce_cases_echo,
		mroce_cases_sender,	mroce_cases_recovery,	mroce_cases_rnr,
		mroce_cases_held,	mroce_cases_errors,
	};

	for (size_t i = 0; i < MROCE_COUNT(groups); i++) {
		for (const struct mroce_case *test = groups[i]; test->name; test++) {
			if (!index--)
				return test;
		}
	}
	return NULL;
}

struct mroce_finding mroce_case_finding(const struct mroce_case *test)
{
	const char *optional = test->flags & MROCE_CASE_MAY ? "may" : "Should";

	return (struct mroce_finding){
		.name = test->name,
		.section = test->section,
		.level = test->flags & (MROCE_CASE_SHOULD | MROCE_CASE_MAY) ? optional : "MUST",
		.role = test->flags & MROCE_CASE_REQUESTER ? "requester" : "responder",
		.summary = test->summary,
	};
}

/* Leaves the last port tried if none binds, as when the address is another host's. */
static void choose_port(struct metaroce_addr *addr, uint64_t *random)
{
	bool bound = false;

	for (unsigned int i = 0; i < PORT_TRIES && !bound; i++) {
		struct sockaddr_storage name;
		socklen_t size;
		int fd;

		addr->udp_port = (uint16_t)(FIRST_PORT + mroce_random(random) % PORT_COUNT);
		size = (socklen_t)mroce_addr_to_sockaddr(addr, &name);
		fd = socket(name.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
		if (fd < 0)
			return;
		bound = !bind(fd, (struct sockaddr *)&name, size);
		close(fd);
	}
}

/* Both ends have one UDP port (§7.1.1), unless they have one address. */
static void choose_addresses(struct mroce_static_link *link)
{
	uint64_t random = mroce_monotonic() ^ (uint64_t)getpid() << 40;

	if (!(link->given & (MROCE_OPTION_BIND | MROCE_OPTION_PEER))) {
		mroce_ip_from_v4(link->bind.ip, (const uint8_t[]){127, 0, 0, 1});
		mroce_ip_from_v4(link->peer.ip, (const uint8_t[]){127, 0, 0, 2});
		link->given |= MROCE_OPTION_BIND | MROCE_OPTION_PEER;
	}
	if (!link->bind.udp_port)
		choose_port(&link->bind, &random);
	if (link->peer.udp_port)
		return;
	link->peer.udp_port = link->bind.udp_port;
	while (!memcmp(&link->peer, &link->bind, sizeof(link->peer)))
		choose_port(&link->peer, &random);
}

bool mroce_runner_open(struct mroce_runner *runner)
{
	struct mroce_rig *rig = runner->rig;
	char text[MROCE_ADDR_TEXT_SIZE];
	struct mroce_static_link link;
	int error;

	memset(rig->sockets, -1, sizeof(rig->sockets));
	if (runner->command)
		choose_addresses(&rig->link);
	link = rig->link;
	if (runner->command)
		link.given |= MROCE_OPTION_QP | MROCE_OPTION_PEER_QP;
	if (!mroce_static_link_complete(&link, "conform"))
		return false;
	error = mroce_rig_open(rig);
	if (error)
		return mroce_complain("conform", "cannot listen on %s: %s",
				      mroce_addr_text(&link.bind, text), strerror(-error));
	return mroce_rig_reset(rig) || mroce_complain("conform", "out of memory");
}

/* Returns whether the step ran to its end. */
static bool attempt(struct mroce_rig *rig, void (*step)(struct mroce_rig *rig))
{
	rig->script = (struct mroce_rig_script){0};
	rig->verdict = MROCE_VERDICT_PASS;
	rig->detail[0] = '\0';
	if (setjmp(rig->escape))
		return false;
	step(rig);
	return true;
}

static void record(const struct mroce_rig *rig, struct mroce_finding *finding,
		   enum mroce_verdict verdict)
{
	finding->verdict = verdict;
	memcpy(finding->detail, rig->detail, sizeof(finding->detail));
}

/* After a case that ended early: finishes its sends, and passes over what comes back. */
static void catch_up(struct mroce_rig *rig)
{
	for (size_t i = 0; i < rig->sent_count; i++) {
		if (rig->sent[i].state == MROCE_SENT_BOUND)
			mroce_rig_transmit(rig, &rig->sent[i]);
	}
	mroce_rig_expect_working(rig);
	mroce_rig_await_silence(rig, "it does not fall silent");
	rig->qp.back_csn += (uint16_t)(rig->qp.cdmsn + 1 - rig->qp.back_msn);
	rig->qp.back_msn = (uint16_t)(rig->qp.cdmsn + 1);
}

static void check_afterwards(struct mroce_runner *runner, struct mroce_finding *finding)
{
	struct mroce_rig *rig = runner->rig;
	bool passed = finding->verdict == MROCE_VERDICT_PASS;

	rig->recommended = false;
	if ((!passed && runner->command) ||
	    attempt(rig, passed ? mroce_rig_expect_working : catch_up))
		return;
	runner->spent = "an earlier case left the target out of step; restart it, or use --exec";
	if (passed) {
		finding->verdict = MROCE_VERDICT_FAIL;
		snprintf(finding->detail, sizeof(finding->detail), "afterwards, %.380s",
			 rig->detail);
	}
}

static void play(struct mroce_runner *runner, const struct mroce_case *test,
		 struct mroce_finding *finding)
{
	struct mroce_rig *rig = runner->rig;

	mroce_rig_forget(rig);
	rig->broken_rule[0] = '\0';
	rig->recommended = !runner->strict && (test->flags & (MROCE_CASE_SHOULD | MROCE_CASE_MAY));
	attempt(rig, test->run);
	record(rig, finding, rig->verdict);
	if (test->flags & MROCE_CASE_FATAL)
		runner->spent =
			"an earlier case put the target in error; restart it, or use --exec";
	else
		check_afterwards(runner, finding);
	if (rig->broken_rule[0]) {
		finding->verdict = MROCE_VERDICT_FAIL;
		memcpy(finding->detail, rig->broken_rule, sizeof(finding->detail));
	}
}

/* Each target gets numbers of its own, so that a straggler from the last is not taken for its. */
static void choose_numbers(struct mroce_rig *rig, const struct mroce_case *test)
{
	struct mroce_static_link *link = &rig->link;
	uint32_t *const numbers[] = {&link->qp, &link->peer_qp, &link->psn, &link->peer_psn};

	for (unsigned int i = 0; i < MROCE_COUNT(numbers); i++) {
		if (!(link->given & (unsigned int)MROCE_OPTION_QP << i))
			*numbers[i] = (uint32_t)(mroce_random(&rig->random) % VERBS_MASK) + 1;
	}
	if (test->flags & MROCE_CASE_WRAP)
		link->psn = link->peer_psn = BEFORE_WRAP;
}

static void run_fresh(struct mroce_runner *runner, const struct mroce_case *test,
		      struct mroce_finding *finding)
{
	struct mroce_rig *rig = runner->rig;
	struct mroce_static_link given = rig->link;
	struct mroce_conform_target target;

	choose_numbers(rig, test);
	mroce_rig_drain(rig);
	if (!mroce_conform_target_start(&target, runner->command, rig)) {
		/* §10.3 lets a target refuse a first CSN above 255. */
		record(rig, finding,
		       runner->used && (test->flags & MROCE_CASE_WRAP) ? MROCE_VERDICT_SKIP
								       : MROCE_VERDICT_FAIL);
		runner->cannot_start = !runner->used;
	} else if (!mroce_rig_reset(rig)) {
		finding->verdict = MROCE_VERDICT_FAIL;
		snprintf(finding->detail, sizeof(finding->detail), "out of memory");
	} else {
		play(runner, test, finding);
		if (mroce_conform_target_died(&target, rig))
			record(rig, finding, MROCE_VERDICT_FAIL);
	}
	mroce_conform_target_stop(&target, rig);
	rig->link = given;
}

static const char *obstacle(const struct mroce_runner *runner, const struct mroce_case *test)
{
	if (runner->command)
		return NULL;
	if (runner->spent)
		return runner->spent;
	if (test->flags & MROCE_CASE_WRAP)
		return "needs --exec, to choose the target's PSNs";
	if ((test->flags & MROCE_CASE_FRESH) && runner->used)
		return "needs a fresh target; run it alone, or use --exec";
	return NULL;
}

void mroce_runner_run(struct mroce_runner *runner, const struct mroce_case *test,
		      struct mroce_finding *finding)
{
	const char *reason = obstacle(runner, test);
	uint64_t start = mroce_monotonic();

	if (reason) {
		finding->verdict = MROCE_VERDICT_SKIP;
		snprintf(finding->detail, sizeof(finding->detail), "%s", reason);
		return;
	}
	if (runner->command)
		run_fresh(runner, test, finding);
	else
		play(runner, test, finding);
	if (runner->strict && finding->verdict == MROCE_VERDICT_WARN)
		finding->verdict = MROCE_VERDICT_FAIL;
	runner->used = true;
	finding->seconds = (double)(mroce_monotonic() - start) / MROCE_S;
}
