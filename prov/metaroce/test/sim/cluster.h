/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One simulation at a time, described in the options of metaroce sim. */
#ifndef MROCE_TEST_SIM_CLUSTER_H
#define MROCE_TEST_SIM_CLUSTER_H

#include <criterion/criterion.h>

#include "sim/nic.h"
#include "sim/run.h"

/* The provider's own settings over paths of 500 Mbit/s, as scripts/fabric builds them. */
#define KERNEL_FABRIC                                                                              \
	"--software --tiers 2 --leaf-hosts 1 --spines 4 --gbps 10 --switch-gbps 0.5 --rtt-us 24 "  \
	"--mtu 8192 --buffer 256k --no-ack-priority "
#define KERNEL_PAIR KERNEL_FABRIC "--no-ecn --hosts 2 --pattern pairs --duration 100s "
/* Seconds. The same for every suite, as Criterion leaks when timeouts differ. */
#define CLUSTER_TIMEOUT 200
/* The payload that one of those paths carries, in Gbit/s. */
#define PATH_GBPS (0.5 * 8192 / 8310)

#define assert_between(value, low, high)                                                           \
	do {                                                                                       \
		double found = (double)(value);                                                    \
                                                                                                   \
		cr_assert(found >= (low) && found <= (high), #value " is %g, not %g to %g", found, \
			  (double)(low), (double)(high));                                          \
	} while (0)
#define assert_at_least(value, low) assert_between(value, low, __builtin_inf())
#define assert_at_most(value, high) assert_between(value, 0, high)

/* Closes the one before. */
struct mroce_sim *cluster_open(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cluster_close(void);
/* Runs to the end, and asserts that no flow failed. */
const struct mroce_sim_results *cluster_finish(struct mroce_sim *sim);

struct interval {
	double gbps;
	/* The longest time without a completion of the first flow. */
	double pause_ms;
	/* The mean wait in the longest queue. */
	double queue_us;
};

/* Runs on until this many milliseconds from the start, and says how that stretch went. */
struct interval cluster_run_to(struct mroce_sim *sim, double ms);
struct mroce_counters *cluster_counters(const struct mroce_sim *sim, uint32_t host);
struct mroce_qp_info cluster_sender(const struct mroce_sim *sim, size_t flow);

static inline double slowest_us(const struct mroce_sim_results *results)
{
	return (double)results->times[results->finished - 1] / MROCE_SIM_US;
}

static inline double retransmitted(const struct mroce_sim_results *results)
{
	return (double)results->sent.retransmitted / (double)results->sent.packets;
}

#endif
