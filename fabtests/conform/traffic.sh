#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# A capture of the provider's own traffic, under loss, breaks no rule and dissects cleanly.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
need dumpcap tshark taskset python3
time_limit=400
isolate "$@"
export HOME=$tmp
# A veth reorders the packets of a process that changes CPU, which would look like a fault.
cpu=$(awk -F '[^0-9]+' '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)

link=eth0 hosts=a,b far_end=10.0.0.2

marker_captured() {
	on a bash -c "echo 'the end' >/dev/udp/$far_end/$1" || true
	tshark -r "$tmp/capture" -Y "udp.dstport == $1" 2>/dev/null | grep -q .
}

# capture OPTION...: records a run of the benchmark for each set of options.
capture() {
	local options pid
	rm -f "$tmp/capture"
	ip netns exec a dumpcap -i $link -f udp -B 64 -w "$tmp/capture" 2>"$tmp/dumpcap" &
	pid=$!
	wait_for 30 marker_captured 8
	for options; do
		# shellcheck disable=SC2086 # several words
		taskset -c "$cpu" "$metaroce" bench --netns $hosts --check --warmup 0 --wait sleep $options
	done
	wait_for 30 marker_captured 9
	kill -INT $pid
	wait $pid
	grep -E "received/dropped.*: [0-9]+/0 " "$tmp/dumpcap" || skip "the capture dropped packets"
}

# clean LEAST-RETRANSMISSIONS
clean() {
	"$metaroce" conform --pcap "$tmp/capture"
	"$metaroce" conform --pcap "$tmp/capture" --json | python3 -c '
import json, sys
report = json.load(sys.stdin)
assert report["packets"] > 300 and not report["incomplete"], report
assert report["retransmissions"] >= int(sys.argv[1]), report' "$1"
}

batches() {
	capture "-s 64,200k,300k -n 12"
	clean 0
	tshark -X "lua_script:$top/wireshark/metaroce.lua" -r "$tmp/capture" -Y 'udp.dstport > 9' >"$tmp/lines"
	grep -q 'Handshake.*HELLO' "$tmp/lines"
	grep -q 'Send.*EAGER' "$tmp/lines"
	grep -q 'Send.*OFFER' "$tmp/lines"
	grep -q 'Write.*more)' "$tmp/lines"
	# A dissector that lost its place in the stream would find other frames there.
	! grep -E 'Tag=0 .*(ACCEPT|CREDIT|WANT|RE[A-Z]+|NOTICE|ATOMIC)' "$tmp/lines" || return
	! grep -v ' MetaRoCE ' "$tmp/lines" && ! grep -E 'Bad mCRC|Malformed|Undefined' "$tmp/lines"
}

under_loss() {
	loss 5 a b
	capture "-s 61,9001,300k --mix -n 90" "-o read -s 100001 -n 20" "-e msg -o send -s 50k -n 30"
	clean 20
}

# fields FILTER FIELD: the values that it has in those packets, each once.
fields() {
	tshark -X "lua_script:$top/wireshark/metaroce.lua" -r "$tmp/capture" -Y "$1" -T fields -e "$2" |
		tr , '\n' | sort -u | xargs
}

on_one_host() {
	link=lo hosts=a,a far_end=127.0.0.1
	capture "-d lo -s 64,300k -n 12 --mix"
	"$metaroce" conform --pcap "$tmp/capture"
	[[ $(fields 'metaroce.hello.shares == 1' metaroce.handshake.kind) == *1* ]] || fail "no flag"
	[[ $(fields metaroce.frame.type metaroce.frame.type) == 14 ]] || fail "not only SHARE frames"
	[[ $(fields metaroce.frame.step metaroce.frame.step) == "0 1 2" ]] || fail "not all three steps"
}

veth_pair
run_case "batches, as captured before segmentation" batches
run_case "sends, writes and reads with 5% loss each way" under_loss
run_case "peers on one host send SHARE frames, and no data" on_one_host
finish
