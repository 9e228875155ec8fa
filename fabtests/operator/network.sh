#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# metaroce ping and metaroce doctor find the faults of a network with two planes of four paths.
# shellcheck source=fabtests/operator/lib.sh
. "$(dirname "$0")/lib.sh"
need nft ethtool tc
isolate "$@"
"$fabric" up -p 2
export FI_METAROCE_PLANES=eth0,eth1
peer=(10.0.1.2 10.1.1.2)
for version in 4 6; do
	FI_METAROCE_IP_VERSION=$version "$metaroce" bench --netns fab-h0,fab-h1 -t idle -D 200 \
		--wait sleep >/dev/null &
done
listens() { ss -N fab-h1 -Hlnu | grep -qF "$1"; }
wait_for 20 listens 10.1.1.2:2766
wait_for 20 listens '[fd00:1:1::2]:2766'

# The waits are long where answers are due, as they then cost nothing.
ping() { tool "$1" fab-h0 ping -c 2 -i 1ms -W "$(($1 ? 700 : 10000))ms" "${@:2}"; }
doctor() { tool "$1" fab-h0 doctor -j -W "$(($1 ? 300 : 10000))ms" "${@:2}"; }
filter() {
	on fab-h1 nft "table inet wall; delete table inet wall"
	on fab-h1 nft "table inet wall { chain in { type filter hook input priority 0; ${1:+$1;} }; }"
}

mend() {
	"$fabric" restore all
	filter ""
}

healthy() {
	ping 0 -j -s 8k "${peer[@]}"
	holds '[.planes[].interface] == ["eth0", "eth1"]'
	holds 'all(.planes[]; .peer_active_ports == 3 and .received == 64 and .error == null and
		([.paths[].source_port] | unique | length) == 32)'
	holds 'all(.planes[].paths[]; .loss == 0 and 0 < .rtt_min_us and .rtt_min_us <= .rtt_max_us)'
	ping 0 -p 4 '[fd00:1:1::2]:2766'
	says 'from eth1'
	says '^4 paths: 0 dead, 0 lossy; planes ready at the peer: 2$'
	doctor 0 "${peer[0]}, ${peer[1]}"
	finds ok paths '10.1.1.2:2766 from eth1'
	finds ok mtu 8916
	finds ok ports 2829
}

dead_path() {
	"$fabric" blackhole 1 2
	ping 1 -j "${peer[@]}"
	holds '.planes[0].loss == 0 and all(.planes[1].paths[]; .loss == 0 or .loss == 1)'
	holds '.planes[1].loss | 0 < . and . < 1'
	doctor 1 "${peer[1]}"
	finds fail paths 'paths are dead'
	finds warn plane 'has 2 planes ready'
}

dead_plane() {
	"$fabric" blackhole 0
	doctor 1 -r 1 "${peer[@]}"
	finds fail plane 'from eth0: the plane is dead'
	finds ok paths 'from eth1'
}

lossy_port() {
	filter 'udp sport 49152 numgen inc mod 2 0 drop'
	ping 1 -q -p 8 "${peer[0]}"
	says '^ +49152 +2 +1 +50.0%'
	says '8 paths: 0 dead, 1 lossy'
	[[ $(grep -cE '^ +[0-9]' "$out") == 1 ]] || fail "--quiet lists healthy paths"
}

blocked_ports() {
	filter 'udp sport 55000-60000 drop'
	doctor 1 "${peer[0]}"
	finds fail ports 'about 55... to 59... are blocked'
	filter 'udp dport 2800-2900 drop'
	tool 0 fab-h0 doctor -j -W 700ms "${peer[0]}"
	finds warn ports 'port 2829.* is blocked'
}

# A switch that forwards nothing long, and does not say so.
narrow_path() {
	on fab-p1s3 nft "add rule inet fabric blackhole meta length > 4500 drop"
	doctor 1 -r 1 "${peer[1]}"
	finds ok paths 'all 64'
	finds fail mtu 'FI_METAROCE_MTU=4096'
}

# The queue holds three full-sized packets, as if a job had filled the rest.
slow_link() {
	trap 'tc -n fab-h0 qdisc del dev eth1 root' EXIT
	tc -n fab-h0 qdisc replace dev eth1 root tbf rate 20mbit burst 10k limit 27k
	doctor 0 -r 1 "${peer[1]}"
	finds ok mtu 8916
}

reported_errors() {
	ping 1 -p 1 "${peer[1]}:3000"
	says 'nothing listens'
	ping 1 -j -p 2 -s 8960 "${peer[0]}"
	holds '.planes[0].path_mtu == 9000'
	ping 1 10.7.0.1
	says 'no route'
	# It must not take its own echoes for the peer's port.
	ping 1 -p 1 127.0.0.1
	says 'nothing listens'
}

mistakes() {
	tool 0 fab-h0 ping --help
	says '^usage: metaroce ping'
	refuses 'name a peer' fab-h0 ping
	refuses 'not an option' fab-h0 ping --fast "${peer[0]}"
	refuses 'needs a value' fab-h0 ping "${peer[0]}" --count
	refuses '--paths takes 1 to 1024' fab-h0 ping -p 0 "${peer[0]}"
	refuses 'multiple of 4' fab-h0 ping -s 17 "${peer[0]}"
	refuses 'a port from 1 to 65535' fab-h0 ping "${peer[0]}:65536"
	refuses 'not HOST' fab-h0 ping '[fd00::1'
	refuses 'one interface for each' fab-h0 ping -I eth0 "${peer[@]}"
	refuses '"eth7" is no interface' fab-h0 ping -I eth7 "${peer[0]}"
}

for name in healthy dead_path dead_plane lossy_port blocked_ports narrow_path slow_link \
	reported_errors mistakes; do
	mend
	run_case "${name//_/ }" $name
done
finish
