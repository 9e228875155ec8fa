/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/multipath/burst.h"

#include <math.h>

#include "wire/packet.h"

#define QUANTUM (40.0 * MROCE_US)
/*
 * The host is the limit while the window stays half empty, or a whole send leaves every other
 * quantum. Larger bursts then cost it less.
 */
#define HOST_QUANTUM (200.0 * MROCE_US)
#define BURSTS_PER_WINDOW 4
#define BURSTS_PER_PACED_WINDOW 32
#define OVERHEAD (MROCE_DATA_HEADER_MAX + MROCE_MCRC_SIZE)

void mroce_burst_init(struct mroce_burst *burst, const struct mroce_send_limits *limits,
		      uint32_t packets)
{
	*burst = (struct mroce_burst){
		.packets = MROCE_MIN(packets, limits->packets),
		.most_packets = limits->packets,
		.most_bytes = MROCE_MAX(limits->bytes, MROCE_MTU_MAX + MROCE_HEADER_MAX)};
}

static uint32_t packets_per_send(const struct mroce_send_limits *limits, uint64_t size)
{
	return (uint32_t)MROCE_CLAMP(limits->bytes / size, 1, limits->packets);
}

uint32_t mroce_burst_whole(const struct mroce_send_limits *limits, uint32_t mtu, uint32_t port_mbps)
{
	double on_link = HOST_QUANTUM * port_mbps / (8000.0 * mtu);

	if (limits->sends == 1)
		return 0;
	return (uint32_t)fmin(on_link, limits->sends * packets_per_send(limits, mtu + OVERHEAD));
}

/* The rate comes from Little's law, so that the gaps between messages do not count. */
static double packets_per_quantum(const struct mroce_burst_signals *signals,
				  const struct mroce_send_limits *limits, uint32_t per_send)
{
	const struct mroce_round *round = signals->round;
	double rate = (double)round->in_flight_sum / (double)round->rtt_sum;
	bool half_empty = !round->window_limited &&
			  2 * round->in_flight_sum < (uint64_t)round->samples * signals->granted;
	bool call_bound = limits->sends > 1 && 2 * QUANTUM * rate >= per_send;

	return (half_empty || call_bound ? HOST_QUANTUM : QUANTUM) * rate;
}

static double most_packets(const struct mroce_burst_signals *signals)
{
	return signals->qwnd / (signals->paced ? BURSTS_PER_PACED_WINDOW : BURSTS_PER_WINDOW);
}

/* Below this an ACK costs more than it tells: packets that together fill an MTU, or a pair. */
static uint32_t least_packets(const struct mroce_burst_signals *signals, uint64_t size)
{
	uint32_t least = signals->shared_receiver && most_packets(signals) >= 1 ? 2 : 1;

	return (uint32_t)MROCE_MAX(MROCE_MIN(signals->mtu / size, signals->short_packets), least);
}

void mroce_burst_update(struct mroce_burst *burst, const struct mroce_send_limits *limits,
			const struct mroce_burst_signals *signals)
{
	const struct mroce_round *round = signals->round;
	uint64_t size = round->bytes / MROCE_MAX(round->counts.delivered, 1) + OVERHEAD;
	uint32_t least = least_packets(signals, size);
	/* A few short packets among full ones make no difference. */
	bool full = size > signals->mtu * 3 / 4;
	uint32_t per_send = packets_per_send(limits, full ? signals->mtu + OVERHEAD : size);
	uint32_t half_send = (per_send + 1) / 2;
	double packets;

	if (!round->counts.delivered)
		return;
	/* Where the window holds nothing back, the rate is the application's and not the path's. */
	if (!round->window_limited && limits->sends > 1)
		least = MROCE_MAX(least, (uint32_t)fmin(half_send, most_packets(signals)));
	/* A packet or two in flight say nothing about the rate. */
	if (round->in_flight_sum <= 2ULL * round->samples) {
		burst->packets = MROCE_MAX(burst->packets, least);
		return;
	}
	packets = fmin(packets_per_quantum(signals, limits, per_send), most_packets(signals));
	packets =
		fmin(packets, MROCE_MIN(signals->fwnd_max, per_send * (full ? limits->sends : 1)));
	mroce_burst_init(burst, limits, 0);
	burst->packets = MROCE_MAX((uint32_t)packets, least);
	if (packets < per_send)
		return;
	/* A part of a send costs as much as a whole one. */
	burst->packets = MROCE_MAX((uint32_t)packets / per_send * per_send, least);
	if (packets >= 2 * per_send)
		*burst = (struct mroce_burst){burst->packets, burst->packets, UINT32_MAX};
}
