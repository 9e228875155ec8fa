#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Open MPI runs with no setting on ordinary hosts. Each has a container bridge, a tunnel and a link
# to its BMC ahead of its real interface, and the path between them is narrower than their links:
#
#   a --9000-- router-a --1500-- router-b --9000-- b
# shellcheck source=fabtests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"
need nft python3
time_limit=500
isolate "$@"
unset FI_PROVIDER
[[ -w /dev/net/tun ]] || skip "this user cannot create a tunnel"

# A tunnel has a carrier while a process holds it open, as a VPN's client does.
hold_tunnel='
import fcntl, os, signal, struct
TUNSETIFF, IFF_TUN = 0x400454CA, 1
fcntl.ioctl(os.open("/dev/net/tun", os.O_RDWR), TUNSETIFF, struct.pack("16sH22x", b"tun0", IFF_TUN))
signal.pause()'

has_link() { ip -n "$1" link show "$2" &>/dev/null; }

# host NAME NUMBER: with its router. Only eth0 leads to the other host.
host() {
	local name link
	for name in "$1" {router,container,bmc}-"$1"; do ip netns add "$name"; done
	ip netns exec "$1" python3 -c "$hold_tunnel" &
	wait_for 20 has_link "$1" tun0
	ip -n "$1" -batch - <<-END
		link set lo up
		link set tun0 up
		address add 10.8.$2.2/24 dev tun0
		link add usb0 up type veth peer name eth0 netns bmc-$1
		address add 169.254.3.1/24 dev usb0
		link add docker0 up type bridge
		link add veth1 master docker0 up type veth peer name eth0 netns container-$1
		address add 172.17.0.1/16 dev docker0
		link add eth0 mtu 9000 up type veth peer name eth0 mtu 9000 netns router-$1
		address add 10.0.$2.2/24 dev eth0
		route add default via 10.0.$2.1
	END
	for name in {router,container,bmc}-"$1"; do ip -n "$name" link set eth0 up; done
	ip -n "router-$1" address add "10.0.$2.1/24" dev eth0
	on "router-$1" sysctl -qw net.ipv4.ip_forward=1
	for link in usb0 docker0 eth0; do wait_for 20 link_is_up "$1" $link; done
}

# router NAME NUMBER ICMP-VERDICT: it clamps TCP's segments, for the sake of MPI's launcher.
router() {
	ip -n "$1" -batch - <<-END
		link set hop up
		address add 10.0.0.$2/24 dev hop
		route add 10.0.$((3 - $2)).0/24 via 10.0.0.$((3 - $2))
	END
	on "$1" nft -f - <<-END
		table ip router {
			counter crossed {}
			counter too_big {}
			chain forward {
				type filter hook forward priority 0
				tcp flags syn tcp option maxseg size set 1460
				iifname hop meta l4proto udp counter name crossed
			}
			chain output {
				type filter hook output priority 0
				icmp type destination-unreachable icmp code frag-needed counter name too_big $3
			}
		}
	END
}

# counted ROUTER COUNTER: in bytes.
counted() { on "$1" nft list counter ip router "$2" | awk '$3 == "bytes" { print $4 }'; }

# all_to_all ICMP-VERDICT: on new hosts, which have learnt nothing about the path.
all_to_all() {
	local name bytes
	ip -all netns delete
	host a 1
	host b 2
	ip -n router-a link add hop mtu 1500 type veth peer name hop mtu 1500 netns router-b
	router router-a 1 "$1"
	router router-b 2 "$1"
	for name in router-{a,b}; do wait_for 20 link_is_up "$name" hop; done

	launch=("$tmp/ssh" 10.0.1.2 "${launch[@]}" --host "10.0.1.2:2,10.0.2.2:2"
		--mca plm_rsh_agent "$tmp/ssh" -x FI_PROVIDER_PATH -x FI_LOG_LEVEL -x FI_LOG_PROV)
	# Each rank has one peer on its own host and two on the other.
	carrier=both check_parts 4 $((1 << 20)) all-to-all
	carried $((8 << 20)) "$tmp/log"
	for name in router-{a,b}; do
		bytes=$(counted "$name" crossed)
		((bytes > 4 << 20)) || fail "only $bytes bytes of UDP crossed the hop to $name"
	done
	(($(counted router-a too_big) + $(counted router-b too_big))) ||
		fail "no packet was too big for the hop"
}

cat >"$tmp/ssh" <<-'END'
	#!/bin/bash
	while [[ $1 == -* ]]; do shift; done
	[[ $1 == 10.0.1.2 ]] && host=a || host=b
	exec ip netns exec $host unshare --uts bash -c "hostname $host; ${*:2}"
END
chmod +x "$tmp/ssh"

for mpi in openmpi4 openmpi5; do
	use_mpi $mpi
	mpi_build "$tmp/check" "$top"/fabtests/mpi/*.c
	run_case "$mpi: with ICMP" all_to_all accept
	run_case "$mpi: with ICMP dropped" all_to_all drop
done
finish
