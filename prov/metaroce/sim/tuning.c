/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A NIC's settings. They follow from the link speed and the base RTT, and from nothing else. */
#include "sim/nic.h"

void mroce_sim_nic_tune(struct mroce_qp_settings *settings, double gbps, unsigned int ports,
			uint64_t rtt_ns)
{
	uint64_t bdp = (uint64_t)mroce_sim_bytes_in(rtt_ns * MROCE_SIM_NS, gbps);

	settings->default_rtt = rtt_ns;
	settings->rto_min = 3 * rtt_ns;
	settings->rto_offset = rtt_ns;
	settings->rto_max = MROCE_MIN(64 * rtt_ns, 2 * MROCE_S);
	settings->tail_probe = 2 * rtt_ns;
	settings->target_delay = rtt_ns / 4;
	settings->target_queue = MROCE_MAX(bdp / 8, 8192);
	settings->omega = rtt_ns / 2;
	settings->initial_window = MROCE_MAX(bdp + bdp / 4, 16384) * ports;
	settings->flows = 64 * ports;
	settings->tx_flows = 4096;
	settings->rx_flows = 4096;
	settings->ack_riding = false;
}
