#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Faults on the four equal-cost paths of one plane.
# shellcheck source=fabtests/network/lib.sh
. "$(dirname "$0")/lib.sh"

mended() {
	local path
	"$fabric" restore all
	for path in 0 1 2 3; do on fab-p0s$path nft reset counters >/dev/null; done
	"$@"
}

each_path_dies() {
	local path
	start_stream
	for path in 0 1 2 3; do
		"$fabric" blackhole 0 $path
		was_hit p0s$path
		stream_flows
		"$fabric" restore 0 $path
		carries_data p0s$path
	done
	stop_stream
}

two_dead_from_the_start() {
	local path
	for path in 0 1; do "$fabric" blackhole 0 $path; done
	transfer --size 256k --iterations 40
	was_hit p0s0
}

all_paths_die() {
	local path
	start_stream
	"$fabric" blackhole all
	sleep 2
	running
	for path in 0 1 2 3; do was_hit p0s$path; done
	"$fabric" restore all
	stream_flows
	for path in 0 1 2 3; do carries_data p0s$path; done
	stop_stream
}

all_paths_stay_dead() {
	FI_METAROCE_TIMEOUT=2 start_stream
	"$fabric" blackhole all
	trap - EXIT
	! wait "$stream" || fail "the stream ended well"
	grep 'fell silent' "$tmp/stream.log" || fail "$(tail -n 3 "$tmp/stream.log")"
}

ack_paths_die() {
	local path
	start_stream
	for path in 1 2; do drop_on p0s$path oifname leaf1; done
	was_hit p0s1
	stream_flows
	stop_stream
}

incast() {
	network -n 4 -s 1 -r 200 -q 64 "$@"
	hosts=fab-h0,fab-h1,fab-h2,fab-h3
	transfer --size 128k --iterations 40
}

incast_with_ecn() {
	need_real_root
	incast -e 16
	counter_over 0 p0s0 marked packets || fail "no packet was marked"
}

network -r 200
run_case "each path dies in mid-transfer, and is used again once mended" mended each_path_dies
run_case "two paths are dead before the first message" mended two_dead_from_the_start
run_case "all paths are dead for a while" mended all_paths_die
run_case "all paths stay dead, and the error says so" mended all_paths_stay_dead
run_case "two paths lose only the ACKs" mended ack_paths_die
run_case "three senders share a short queue" incast
run_case "three senders share a queue that marks" incast_with_ecn
finish
