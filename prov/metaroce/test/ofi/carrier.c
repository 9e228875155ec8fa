/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/ofi/carrier.h"

#include "test/ofi/node.h"

/* The packets in which two ends agree to share memory. Cases have fewer connections than ends. */
#define SHARE_FRAMES 4

enum carrier carrier;
struct carried carried;

void carrier_choose(enum carrier chosen)
{
	carrier = chosen;
	if (chosen == NETWORK)
		setenv("FI_METAROCE_SHM", "off", 1);
	else
		unsetenv("FI_METAROCE_SHM");
}

void carrier_count(struct node *node)
{
	carried.local_bytes +=
		node_counter(node, "local_tx_bytes") + node_counter(node, "local_rx_bytes");
	carried.rx_packets += node_counter(node, "rx_data");
	carried.tx_packets += node_counter(node, "tx_data");
}

void carrier_prove(void)
{
	if (carrier == MEMORY) {
		EXPECT(carried.local_bytes);
		EXPECT_WITHIN(carried.rx_packets, 0, SHARE_FRAMES * carried.endpoints);
	} else if (carrier == NETWORK) {
		EXPECT(carried.tx_packets || carried.rx_packets);
		EXPECT_EQ(carried.local_bytes, 0);
	}
}
