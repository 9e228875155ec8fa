#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Messages of every size cross four lossy paths, and what travels is valid on the wire.
# shellcheck source=fabtests/network/lib.sh
. "$(dirname "$0")/lib.sh"

# The limits on injection, eager messages and the pieces of a rendezvous are powers of two. A
# message fills a packet at the MTU less its framing header, a multiple of 4 bytes up to 32.
sizes=(0 1)
for ((size = 64; size <= 4 << 20; size *= 2)); do sizes+=($((size - 1)) "$size" $((size + 1))); done
for mtu in 1396 1416 8896 8916; do
	for ((header = 4; header <= 32; header += 4)); do
		sizes+=($((mtu - header)) $((mtu - header + 1)))
	done
done
mixed=(--mix --size "$(IFS=, && echo "${sizes[*]}")" --iterations ${#sizes[@]})

no_fragments() {
	local host made
	for host in fab-h0 fab-h1; do
		made=$(on $host nstat -asz IpFragCreates Ip6FragCreates IpReasmReqds Ip6ReasmReqds |
			awk '/^Ip/ { sum += $2; lines++ } END { print lines == 4 ? sum : "unknown" }')
		[[ $made == 0 ]] || fail "IP fragments on $host: $made"
	done
}

# every_size IP-VERSION
every_size() {
	local path before=() lost=0
	export FI_METAROCE_IP_VERSION=$1
	for path in 0 1 2 3; do
		before+=("$(counter p0s$path offered bytes)")
		lost=$((lost - $(counter p0s$path dropped packets)))
	done
	transfer "${mixed[@]}"
	for path in 0 1 2 3; do
		counter_over $((before[path] + 500000)) p0s$path offered bytes ||
			fail "path $path carried no data: $("$fabric" counters)"
		lost=$((lost + $(counter p0s$path dropped packets)))
	done
	((lost > 0)) || fail "no packet was lost"
	no_fragments
}

# The receiver's leaf sees single packets, after segmentation and before GRO.
captured() {
	[[ -n ${WIRECHECK:-} ]] || skip "WIRECHECK names no program"
	need tcpdump
	need_real_root
	ip netns exec fab-p0l0 tcpdump -i host -Z root -B 65536 --immediate-mode -w "$tmp/wire.pcap" \
		udp 2>"$tmp/tcpdump.log" &
	local capture=$! version
	wait_for 10 grep -q listening "$tmp/tcpdump.log"
	for version in 4 6; do FI_METAROCE_IP_VERSION=$version transfer "${mixed[@]}"; done
	kill $capture
	wait $capture
	(($(stat -c %s "$tmp/wire.pcap") > 10000000)) || fail "the capture missed the traffic"
	"$WIRECHECK" --port 0 "$tmp/wire.pcap"
}

other_operations() {
	local op
	for op in send write read; do
		transfer --op $op --mix --size 1,1000,8917,70000,1m --iterations 20
		transfer --op $op --mix --size 1,1000,8917,70000,1m --iterations 20 --endpoint msg
	done
}

heavy_loss() {
	"$fabric" loss all 20
	transfer --mix --size 0,100,9000,100k --iterations 100
}

network -m 1500
"$fabric" loss all 1
run_case "0 B to 4 MiB at 1% loss: IPv4, MTU 1500" every_size 4
run_case "0 B to 4 MiB at 1% loss: IPv6, MTU 1500" every_size 6
network -H 2
"$fabric" loss all 1
run_case "0 B to 4 MiB at 1% loss: IPv4, MTU 9000" every_size 4
run_case "0 B to 4 MiB at 1% loss: IPv6, MTU 9000" every_size 6
run_case "an independent decoder accepts a capture of that traffic" captured
run_case "sends, writes and reads at 1% loss" other_operations
run_case "20% loss" heavy_loss
finish
