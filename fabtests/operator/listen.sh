#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# metaroce ping --listen lets ping and doctor check two routed planes while no job runs.
# shellcheck source=fabtests/operator/lib.sh
. "$(dirname "$0")/lib.sh"
need nft ethtool
isolate "$@"
"$fabric" up -p 2 -s 2
export FI_METAROCE_PLANES=eth0,eth1

listen() {
	: >"$tmp/listener"
	ip netns exec fab-h1 "$metaroce" ping --listen -D 100s "$@" >"$tmp/listener" 2>&1 &
	listener=$!
	trap 'kill $listener && wait $listener' EXIT
	wait_for 20 test -s "$tmp/listener"
}

# stop SIGNAL: the listener ends well, and its output is in $out.
stop() {
	trap - EXIT
	kill "-$1" "$listener"
	wait "$listener"
	cp "$tmp/listener" "$out"
}

ping() { tool 0 fab-h0 ping -j -c 1 -p 4 -i 1ms -W 10s "$@"; }

every_plane_from_one_address() {
	listen
	ping 10.1.1.2
	holds '[.planes[] | [.peer, .interface, .received]] ==
		[["10.0.1.2:2766", "eth0", 4], ["10.1.1.2:2766", "eth1", 4]]'
	FI_METAROCE_PLANES='' ping fd00:0:1::2
	holds '[.planes[].peer] == ["[fd00:0:1::2]:2766", "[fd00:1:1::2]:2766"]'
	ping -I eth1 10.1.1.2
	holds '.planes | length == 1'
	tool 0 fab-h1 stat -j -i 0
	holds 'all(.devices[]; .peers == [])'
	stop TERM
	says '^listening on 10.1.1.2:2766 \(eth1\)'
	says '^answered 20 echoes'
}

doctor_checks_them() {
	listen
	tool 0 fab-h0 doctor -j -r 1 -W 10s 10.0.1.2
	finds ok mtu '10.1.1.2:2766 from eth1'
	lacks order
	"$fabric" blackhole 1
	tool 1 fab-h0 doctor -j -r 1 -W 300ms 10.0.1.2
	finds fail plane 'from eth1: the plane is dead'
	lacks order
}

routed_planes_in_another_order() {
	FI_METAROCE_PLANES=eth1,eth0 listen
	tool 1 fab-h0 doctor -j -r 1 -W 500ms 10.1.1.2 10.0.1.2
	finds fail order 'set FI_METAROCE_PLANES=eth1,eth0 here'
	finds ok paths '10.1.1.2:2766 from eth1'
}

cabled_planes_in_another_order() {
	local p
	for p in 8 9; do
		ip -n fab-h0 link add "cable$p" type veth peer name "cable$p" netns fab-h1
		ip -n fab-h0 address add "10.$p.0.1/24" dev "cable$p"
		ip -n fab-h1 address add "10.$p.0.2/24" dev "cable$p"
		ip -n fab-h0 link set "cable$p" up
		ip -n fab-h1 link set "cable$p" up
	done
	wait_for 5 link_is_up fab-h1 cable9
	FI_METAROCE_PLANES=cable9,cable8 listen
	FI_METAROCE_PLANES=cable8,cable9 tool 0 fab-h0 doctor -j -r 1 -W 10s 10.8.0.2
	finds warn order 'pair them by subnet'
}

every_interface_without_planes() {
	unset FI_METAROCE_PLANES
	listen --port 3000 -4 --json
	ping 10.0.1.2:3000 10.1.1.2:3000
	tool 1 fab-h1 ping --listen -P 3000
	says 'UDP port 3000 is in use on'
	stop INT
	holds 'any(.listening[]; . == {interface: "eth1", address: "10.1.1.2:3000"}) and
		all(.listening[]; .address | startswith("[") | not)'
}

nobody_listens() {
	tool 0 fab-h1 ping --listen --duration 10ms
	tool 1 fab-h0 ping -c 1 -p 1 -W 100ms 10.0.1.2
	says 'Is "metaroce ping --listen" or a job running'
	tool 1 fab-h0 doctor -j -W 100ms 10.0.1.2
	finds fail peer 'run metaroce ping --listen there'
}

mistakes() {
	refuses 'takes no peer' fab-h1 ping --listen 10.0.0.2
	refuses 'takes no peer' fab-h1 ping --listen --size 64
	refuses 'go with --listen' fab-h1 ping --duration 1s 10.0.0.2
	refuses '--port takes 1 to 65535' fab-h1 ping --listen --port 0
	FI_METAROCE_PLANES=eth7 tool 1 fab-h1 ping --listen
	says 'no interface can be used: FI_METAROCE_PLANES names "eth7"'
	FI_METAROCE_PORT=many tool 1 fab-h1 ping --listen
	says 'FI_METAROCE_PORT is "many"'
}

for name in every_plane_from_one_address doctor_checks_them routed_planes_in_another_order \
	every_interface_without_planes cabled_planes_in_another_order nobody_listens mistakes; do
	"$fabric" restore all
	run_case "${name//_/ }" $name
done
finish
