#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# metaroce doctor finds the kernel's settings that undo spraying or scale, and its remedies work.
# shellcheck source=fabtests/operator/lib.sh
. "$(dirname "$0")/lib.sh"
need nft ethtool
isolate "$@"

# Each case gets a host of its own, with two planes that lead nowhere.
new_host() {
	local p
	host=$1
	ip netns add "$host"
	for p in 0 1; do
		ip -n "$host" -batch - <<-END
			link add eth$p mtu 9000 type veth peer name far$p mtu 9000
			address add 10.$p.1.1/24 dev eth$p
			link set far$p up
			link set eth$p up
		END
	done
	ip -n "$host" link set lo up
	wait_for 5 link_is_up "$host" eth1
	export FI_METAROCE_PLANES=eth0,eth1
}

doctor() { tool "$1" "$host" doctor --json "${@:2}"; }

# heeds CHECK: runs the remedy as it is printed, after which the check is silent.
heeds() {
	on "$host" bash -c "$(jq -r "first(.checks[] | select(.check == \"$1\")).remedy" "$out")" >/dev/null
	doctor 0
	lacks "$1"
}

# overlaid DIRECTORY STATUS: runs the doctor with $tmp/fake in the place of a kernel's directory.
overlaid() {
	local status=0
	# shellcheck disable=SC2016 # the inner shell's arguments
	on "$host" sh -c 'mount --bind "$1" "$2" && exec "$0" doctor --json' \
		"$metaroce" "$tmp/fake" "$1" >"$out" || status=$?
	((status == $2)) || fail "status $status: $(cat "$out")"
}

fake() {
	mkdir -p "$(dirname "$tmp/fake/$1")"
	printf '%b\n' "$2" >"$tmp/fake/$1"
}

reverse_path() {
	ip -n "$host" route add default via 10.0.1.2 metric 100
	ip -n "$host" route add default via 10.1.1.2 metric 101
	on "$host" sysctl -qw net.ipv4.conf.{all,eth0,eth1}.rp_filter=0
	doctor 0
	lacks rp_filter
	on "$host" sysctl -qw net.ipv4.conf.all.rp_filter=1
	doctor 1 -W 10ms -r 1 10.0.2.1 10.1.2.1
	finds fail rp_filter 'route back to 10.1.2.1 is not by eth1'
	holds '[.checks[] | select(.check == "rp_filter" and (.finding | test("eth0")))] == []'
	doctor 0
	finds warn rp_filter 'is 1 .* eth1'
	heeds rp_filter
	# A routing table for each plane is the other way out.
	on "$host" sysctl -qw net.ipv4.conf.eth1.rp_filter=1
	ip -n "$host" route add default via 10.1.1.2 table 11
	ip -n "$host" rule add from 10.1.1.1 table 11
	doctor 0
	lacks rp_filter
	ip -n "$host" rule del table 11
	ip -n "$host" route add 10.8.0.0/16 via 10.0.1.2 metric 1
	ip -n "$host" route add 10.8.0.0/16 via 10.1.1.2 metric 2
	doctor 0
	finds warn rp_filter 'back to 10.8.255.254 is not by eth1'
}

conntrack() {
	doctor 0
	lacks conntrack
	on "$host" nft 'table inet wall { chain in { type filter hook input priority 0;
		ct state established accept; }; }' || skip "this kernel tracks no connections"
	doctor 0
	finds warn conntrack 'up to 256 entries.*nf_conntrack_max is [0-9]+'
	heeds conntrack
}

ecmp() {
	on "$host" sysctl -qw net.ipv{4,6}.fib_multipath_hash_policy=0
	ip -n "$host" route add 10.9.0.0/16 nexthop via 10.0.1.2 nexthop via 10.1.1.2
	doctor 0
	lacks ecmp
	ip -n "$host" route add 10.8.0.0/16 nexthop via 10.0.1.2 nexthop via 10.0.1.3
	doctor 0
	finds warn ecmp 'eth0 .*ipv4.fib_multipath_hash_policy is 0'
	heeds ecmp
	ip -n "$host" address add fd00::1/64 dev eth0 nodad
	ip -n "$host" route add fd01::/64 nexthop via fd00::2 nexthop via fd00::3
	export FI_METAROCE_PLANES=eth0 FI_METAROCE_IP_VERSION=6
	doctor 0
	heeds ecmp
}

segmentation() {
	on "$host" ethtool -K eth0 gro on tx-udp-segmentation off >/dev/null
	doctor 0
	finds warn offloads 'ethtool -K eth0 tx-udp-segmentation on$'
}

# Few kernels that run these tests have bonding or VRFs, so sysfs is an imitation.
bond() {
	fake eth0/lower_bond0 ''
	fake bond0/bonding/mode '802.3ad 4'
	fake bond0/bonding/xmit_hash_policy 'layer2 0'
	overlaid /sys/class/net 0
	finds warn bond 'bond0 has xmit_hash_policy layer2,.*layer3\+4'
	fake bond0/bonding/xmit_hash_policy 'layer3+4 1'
	overlaid /sys/class/net 0
	lacks bond
	fake bond0/bonding/mode 'active-backup 1'
	fake bond0/bonding/xmit_hash_policy 'layer2 0'
	overlaid /sys/class/net 0
	lacks bond
}

vrf() {
	on "$host" sysctl -qw net.ipv4.udp_l3mdev_accept=0 || skip "this kernel has no l3mdev"
	# Sockets can be bound to the first, which exists, and not to the second.
	fake eth0/master/uevent 'DEVTYPE=vrf\nINTERFACE=far0'
	fake eth1/master/uevent 'DEVTYPE=vrf\nINTERFACE=red'
	overlaid /sys/class/net 1
	finds fail vrf 'eth1 is in VRF red.*udp_l3mdev_accept=1'
	holds '.failures == 1'
	on "$host" sysctl -qw net.ipv4.udp_l3mdev_accept=1
	overlaid /sys/class/net 0
	lacks vrf
}

# The real limit belongs to the whole machine.
neighbours() {
	fake default/gc_thresh3 1024
	overlaid /proc/sys/net/ipv4/neigh 0
	lacks neighbour
	ip -n "$host" address flush dev eth1
	ip -n "$host" address add 10.1.1.1/22 dev eth1
	overlaid /proc/sys/net/ipv4/neigh 0
	finds warn neighbour 'gc_thresh3 is 1024.* 1274 hosts'
}

limits() {
	doctor 0 --ranks 256
	lacks ports
	lacks limits
	on "$host" sysctl -qw net.ipv4.ip_local_reserved_ports=50000-60000
	ulimit -Sn 256
	doctor 0 --ranks 256
	finds warn ports '256 ranks take 16384 source ports.* 6383 .*SOURCE_PORTS=24$'
	finds warn limits 'ulimit -n is 256'
}

interfaces() {
	FI_METAROCE_PLANES='eth*' doctor 0
	finds ok datapath 'on eth0,eth1'
	lacks interface
	ip -n "$host" address add 169.254.3.1/16 dev far0
	FI_METAROCE_PLANES=far0 doctor 0
	finds warn interface 'far0, which may not reach other hosts: .*link-local'
	FI_METAROCE_PLANES=eth0,far1 doctor 1
	finds fail link 'far1 has no address'
	FI_METAROCE_PLANES=eth0,eth7 tool 1 "$host" doctor
	says '^fail +link +eth7 is no interface'
}

in_new_host() {
	rm -rf "$tmp/fake"
	new_host "$1"
	"$1"
}

for name in reverse_path conntrack ecmp segmentation bond vrf neighbours limits interfaces; do
	run_case "${name//_/ }" in_new_host $name
done
finish
