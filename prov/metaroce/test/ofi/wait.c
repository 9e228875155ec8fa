/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A signal at each moment of a blocking call at which it is awake. */
#include "ofi/core/wait.h"

#include <rdma/fi_errno.h>
#include <signal.h>

#include "test/ofi/host.h"

struct scene {
	struct mroce_wait wait;
	/* The signal comes while the call spins, or else just before it sleeps. */
	bool spinning;
	/* Each attempt finds the object signalled again, as on a busy counter. */
	bool busy;
	bool raised;
};

static void handle(int number)
{
	(void)number;
}

static ssize_t attempt(void *context, bool arm)
{
	struct scene *scene = context;

	if (!scene->raised && arm != scene->spinning) {
		scene->raised = true;
		raise(SIGUSR1);
	}
	if (scene->busy)
		mroce_wait_wake(&scene->wait);
	return -FI_EAGAIN;
}

Test(wait, one_signal_while_the_call_is_awake_ends_it)
{
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_RESTART}, NULL);
	for (int i = 0; i < 4; i++) {
		struct scene scene = {.spinning = i & 1, .busy = i & 2};

		EXPECT_EQ(mroce_wait_init(&scene.wait, FI_WAIT_UNSPEC, NULL), 0);
		EXPECT_EQ(mroce_wait_for(&scene.wait, PATIENCE, attempt, &scene), -FI_EINTR);
		mroce_wait_destroy(&scene.wait);
	}
}
