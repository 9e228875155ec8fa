/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A client's series of runs, and a server's part in them. */
#ifndef MROCE_BENCH_SESSION_H
#define MROCE_BENCH_SESSION_H

#include "tool/bench/control.h"
#include "tool/bench/options.h"

/* There is a control socket to each of the plan's servers. Prints the results. */
bool mroce_bench_lead(const struct mroce_bench_options *options,
		      struct mroce_bench_control *controls);
bool mroce_bench_serve(const struct mroce_bench_options *options,
		       struct mroce_bench_control *control);

#endif
