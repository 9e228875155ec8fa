/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The cases of the sweep: senders with the provider's defaults behind one random bottleneck. */
#ifndef MROCE_SIM_SWEEP_H
#define MROCE_SIM_SWEEP_H

#include "sim/scenario.h"

/* Sets the network, its loss and the traffic, from the scenario's seed alone. */
void mroce_sim_sweep_draw(struct mroce_sim_scenario *scenario);

#endif
