#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# One connection over several planes.
# shellcheck source=fabtests/network/lib.sh
. "$(dirname "$0")/lib.sh"

planes=(0 1 2 3)

# Counts the UDP packets that leave a host with an address of another plane than their link's.
watch_addresses() {
	local host p
	for host in fab-h0 fab-h1; do
		{
			echo 'table inet watch { counter own {}; counter mixed {}; chain out {'
			echo 'type filter hook postrouting priority 0; meta l4proto != udp return'
			for p in "${planes[@]}"; do
				echo "oifname eth$p ip saddr 10.$p.0.0/16 ip daddr 10.$p.0.0/16 counter name own return"
				echo "oifname eth$p ip6 saddr fd00:$p::/32 ip6 daddr fd00:$p::/32 counter name own return"
			done
			echo 'counter name mixed; }; }'
		} | on $host nft -f -
	done
}

no_mixed_addresses() {
	local host
	for host in fab-h0 fab-h1; do
		[[ $(on $host nft list counter inet watch own) == *"packets "[1-9]* ]] ||
			fail "$host was not watched"
		[[ $(on $host nft list counter inet watch mixed) == *"packets 0 "* ]] ||
			fail "$host mixed the addresses of two planes"
	done
}

each_plane_dies() {
	local p
	FI_METAROCE_IP_VERSION=$1 start_stream
	for p in "${@:2}"; do
		"$fabric" blackhole "$p"
		stream_flows
		was_hit "p${p}s0"
		"$fabric" restore "$p"
		carries_data "p${p}s0"
	done
	stop_stream
}

# cable PLANE HOST up|down: the host sees its carrier come or go.
cable() { ip -n "fab-p$1l$2" link set host "$3"; }

# interface PLANE HOST up|down: taking an interface down also takes its routes.
interface() {
	ip -n "fab-h$2" link set "eth$1" "$3"
	[[ $3 == down ]] || ip -n "fab-h$2" route add "10.$1.0.0/16" via "10.$1.$2.1"
}

# each_plane_goes_down cable|interface PLANE...: at the receiver and at the sender by turns.
each_plane_goes_down() {
	local p
	start_stream
	for p in "${@:2}"; do
		"$1" "$p" $((p % 2)) down
		stream_flows
		"$1" "$p" $((p % 2)) up
		carries_data "p${p}s0"
	done
	stop_stream
}

# An address names planes 0 and 1 only.
dead_from_the_start() {
	local p
	for p in "${planes[@]}"; do
		"$fabric" blackhole "$p"
		transfer --size 256k --iterations 20 --endpoint msg
		transfer --size 256k --iterations 20
		"$fabric" restore "$p"
	done
}

# down_from_the_start PLANE HOST
down_from_the_start() {
	cable "$1" "$2" down
	start_stream
	cable "$1" "$2" up
	carries_data "p$1s0"
	stop_stream
}

one_plane_is_lossy() {
	"$fabric" loss 1 30
	transfer --size 256k --iterations 60
	"$fabric" loss 1 0
}

# The rates are so low that even a busy machine fills them.
unequal_planes() {
	local slow fast
	network -p 2 -s 1 -r 20,80
	use_planes 2
	transfer --size 256k --iterations 60
	slow=$(counter p0s0 offered bytes) fast=$(counter p1s0 offered bytes)
	((slow > 1000000 && 2 * fast > 3 * slow)) || fail "$slow bytes on the slow, $fast on the fast"
}

# lay_cable PLANE: straight from host to host, and down, with no address.
lay_cable() { ip -n fab-h0 link add "eth$1" mtu 9000 type veth peer name "eth$1" mtu 9000 netns fab-h1; }

# configure PLANE [HOST]: brings both ends up, or one. Their addresses end in ${last}1 and ${last}2.
configure() {
	local h
	for h in ${2:-0 1}; do
		ip -n "fab-h$h" -batch - <<-END
			address replace 10.$1.0.${last:-}$((h + 1))/24 dev eth$1
			address replace fd00:$1::${last:-}$((h + 1))/64 dev eth$1 nodad
			link set eth$1 up
		END
	done
}

# cabled PLANE...: replaces the fabric by two hosts and these cables.
cabled() {
	local p
	ip -all netns delete
	ip netns add fab-h0
	ip netns add fab-h1
	for p; do lay_cable "$p" && configure "$p"; done
}

# joins IP-VERSION PLANE missing|unaddressed|down: one of two planes is so when the job starts.
joins() {
	cabled $((1 - $2))
	use_planes 2
	[[ $3 == missing ]] || lay_cable "$2"
	[[ $3 != unaddressed ]] || configure "$2" 0
	[[ $3 != down ]] || { configure "$2" && ip -n fab-h0 link set "eth$2" down; }
	FI_METAROCE_IP_VERSION=$1 start_stream
	[[ $3 != missing ]] || lay_cable "$2"
	configure "$2"
	wait_for "$patience" link_received_data "eth$2"
	ip -n fab-h0 link delete "eth$((1 - $2))"
	stream_flows
	stop_stream
}

# made_again LAST PLANE...: plane 0 is deleted and made again, with addresses as for configure.
made_again() {
	cabled "${@:2}"
	use_planes $(($# - 1))
	start_stream
	ip -n fab-h0 link delete eth0
	lay_cable 0
	last=$1 configure 0
	wait_for "$patience" link_received_data eth0
	stop_stream
}

sixteen_planes_cabled_directly() {
	local p
	cabled {0..15}
	use_planes 16
	start_stream
	for p in {0..15}; do wait_for "$patience" link_received_data "eth$p"; done
	ip -n fab-h0 link set eth0 down
	stream_flows
	stop_stream
}

link_received_data() { (($(on fab-h0 cat "/sys/class/net/$1/statistics/rx_bytes") > 500000)); }

network -p 4 -s 1 -r 200
use_planes 4
watch_addresses
run_case "each plane dies in mid-transfer, and is used again" each_plane_dies 4 "${planes[@]}"
run_case "the same over IPv6" each_plane_dies 6 0
run_case "each plane loses its carrier, and is used again" each_plane_goes_down cable "${planes[@]}"
run_case "an interface is taken down, and is used again" each_plane_goes_down interface 0 1
run_case "each plane is dead before the first message" dead_from_the_start
run_case "the receiver's first plane comes up late" down_from_the_start 0 0
run_case "the sender's first plane comes up late" down_from_the_start 0 1
run_case "the sender's last plane comes up late" down_from_the_start 3 1
run_case "one plane loses 30%" one_plane_is_lossy
run_case "no packet of all these mixed two planes' addresses" no_mixed_addresses
run_case "the faster of two planes carries more" unequal_planes
run_case "the first plane is missing at the start, and joins" joins 4 0 missing
run_case "the last plane is, over IPv6" joins 6 1 missing
run_case "a plane has no address at one end, and joins" joins 4 1 unaddressed
run_case "a plane is down, so has lost its IPv6 address, and joins" joins 6 0 down
run_case "a plane is deleted and made again" made_again '' 0 1
run_case "a plane is made again with other addresses" made_again 7 0 1
run_case "the only interface is deleted and made again" made_again '' 0
run_case "two hosts joined by 16 cables and no switch" sixteen_planes_cabled_directly
finish
