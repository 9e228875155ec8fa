#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# libfabric's own fi_info and fi_pingpong.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
need fi_info fi_pingpong
isolate "$@"
veth_pair

lists() {
	on a "${foreign[@]}" fi_info -p metaroce -t "$1" | tee "$tmp/out"
	grep -q "type: $1" "$tmp/out"
	[[ $(grep '^provider:' "$tmp/out" | sort -u) == "provider: metaroce" ]] || fail "layered"
}

# pingpong CLIENT-HOST PORT OPTION...: every size, with the data checked.
pingpong() {
	local client=$1
	shift
	[[ $client == a ]] || carrier=network
	local run=(timeout 60 "${foreign[@]}" FI_LOG_LEVEL=info FI_LOG_PROV=metaroce
		fi_pingpong -p metaroce -c -I 2 -S all "${@:2}")
	on a "${run[@]}" -B "$1" &>"$tmp/server" &
	wait_for 20 listening tcp "$1" a
	if ! on "$client" "${run[@]}" -P "$1" 10.0.0.1 &>"$tmp/client" || ! wait $!; then
		tail "$tmp/server" "$tmp/client"
		fail "fi_pingpong failed"
	fi
	proves 10000000 "$tmp/server" "$tmp/client"
}

run_case "fi_info lists FI_EP_RDM" lists FI_EP_RDM
run_case "fi_info lists FI_EP_MSG" lists FI_EP_MSG
run_case "fi_pingpong, FI_EP_RDM" pingpong b 5001 -e rdm
run_case "fi_pingpong, FI_EP_RDM, tagged" pingpong b 5002 -e rdm -m tagged
run_case "fi_pingpong, FI_EP_MSG" pingpong b 5003 -e msg
run_case "fi_pingpong on one host, FI_EP_RDM, tagged" pingpong a 5004 -e rdm -m tagged
run_case "fi_pingpong on one host, FI_EP_MSG, tagged" pingpong a 5005 -e msg -m tagged
finish
