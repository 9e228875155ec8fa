#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Hosts with jumbo links, and narrower places between them. Data goes from host 1 to host 0.
# shellcheck source=fabtests/network/lib.sh
. "$(dirname "$0")/lib.sh"
need jq

export FI_LOG_LEVEL=warn FI_LOG_PROV=metaroce

# routes [OPTION...]: gives both hosts' routes these options, and forgets what ICMP has taught them.
routes() {
	local h
	for h in 0 1; do
		ip -n fab-h$h -batch - <<-END
			route replace 10.0.0.0/16 via 10.0.$h.1 $*
			route replace fd00::/32 via fd00:0:$h::1 $*
			route flush cache
		END
		ip -n fab-h$h -6 route flush cache
	done
}

# links MTU HOST...: both ends of each host's own link.
links() {
	local h
	for h in "${@:2}"; do
		ip -n "fab-h$h" link set eth0 mtu "$1"
		ip -n "fab-p0l$h" link set host mtu "$1"
	done
}

mended() {
	"$fabric" restore all
	links 9000 0 1
	routes
	"$@"
}

# swallow PATH...: they drop what is longer than 1500 bytes, and send no ICMP.
swallow() {
	local path
	for path; do drop_on "p0s$path" meta length gt 1500; done
}

# The last router answers with ICMP.
narrow_the_last_hop() { ip -n fab-p0l0 link set host mtu 1400; }

said() { grep -q "$1" "$tmp/stream.log"; }

# falls IP-VERSION MTU COMMAND...: the command narrows the way in mid-transfer.
falls() {
	FI_METAROCE_IP_VERSION=$1 start_stream --mix
	"${@:3}"
	wait_for "$patience" said "the path's MTU is now $2,"
	stream_flows
	stop_stream
}

falls_and_rises() {
	start_stream --op read
	swallow 0 1 2 3
	wait_for "$patience" said "MTU is now 1500,"
	stream_flows
	"$fabric" restore all
	wait_for "$patience" said "whole packets again"
	stream_flows
	stop_stream
}

is_narrow_from_the_start() {
	local op
	swallow 0 1 2 3
	"$fabric" loss 0 1
	for op in tagged write read; do transfer --op $op --mix --size 1k:256k --iterations 9; done
	transfer --endpoint msg --size 256k --iterations 9
	"$fabric" loss 0 0
}

# With whole packets, and not in fragments.
route_says_so() {
	swallow 0 1 2 3
	routes mtu 1500
	FI_METAROCE_IP_VERSION=$1 transfer --size 256k --iterations 10 2>"$tmp/log"
	! grep fragments "$tmp/log" || fail "the handshake ignored the route"
}

some_paths_swallow() {
	swallow "$@"
	transfer --size 256k --iterations 100
	was_hit "p0s$1"
}

# unequal_mtus HOST: its link alone has the smaller one.
unequal_mtus() {
	local op
	links 1500 "$1"
	for op in tagged read; do transfer --op $op --mix --size 1k:256k --iterations 18; done
}

# agrees IP-VERSION LINK-MTU QP-MTU: the receiver's link has that MTU, and whole packets fill it.
agrees() {
	local h found
	links "$2" 0
	FI_METAROCE_IP_VERSION=$1 start_stream
	for h in 0 1; do
		found=$(on fab-h$h "$metaroce" stat -j -i 0 |
			jq -c '.devices[0] | [.peers[0].mtu_bytes, .counters.tx_fragments]')
		[[ $found == "[$3,0]" ]] || fail "MTU and fragments of host $h: $found"
	done
	stop_stream
}

network -r 200
run_case "packets fill a jumbo link" mended agrees 4 9000 8916
run_case "or the narrower of two links" mended agrees 4 1500 1416
run_case "the same over IPv6" mended agrees 6 1500 1396
run_case "the receiver has the smaller MTU" mended unequal_mtus 0
run_case "the sender has the smaller MTU" mended unequal_mtus 1
run_case "the route has the smaller MTU" mended route_says_so 4
run_case "the same over IPv6" mended route_says_so 6
run_case "one path swallows large packets" mended some_paths_swallow 2
run_case "three paths of four do" mended some_paths_swallow 0 1 3
run_case "all do, and lose 1% of the others" mended is_narrow_from_the_start
run_case "the MTU falls in silence" mended falls 4 1500 swallow 0 1 2 3
run_case "the same over IPv6" mended falls 6 1500 swallow 0 1 2 3
run_case "it falls, and ICMP says so" mended falls 4 1400 narrow_the_last_hop
run_case "the same over IPv6" mended falls 6 1400 narrow_the_last_hop
run_case "the sender's own link narrows" mended falls 4 3000 links 3000 1
run_case "the route's MTU falls" mended falls 4 2000 routes mtu 2000
run_case "it falls under Reads, and rises again" mended falls_and_rises
finish
