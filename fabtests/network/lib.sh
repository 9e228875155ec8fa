# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# shellcheck shell=bash
# Checked streams through the networks of scripts/fabric, from host 1 to host 0. Tests wait for
# events and never for a time, so a slow machine only makes them longer.
# shellcheck source=fabtests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
time_limit=400
isolate "$@"
need nft ethtool tc

export FABRIC_PREFIX=fab
hosts=fab-h0,fab-h1
place=(--domain eth0)
window=16
patience=30

# network OPTION...: replaces the fabric.
network() {
	ip -all netns delete
	"$fabric" up "$@"
	wait_for 5 link_is_up fab-h0 eth0
	wait_for 5 link_is_up fab-h1 eth0
}

# use_planes COUNT
use_planes() {
	FI_METAROCE_PLANES=$(seq -s, -f eth%g 0 $(($1 - 1)))
	export FI_METAROCE_PLANES
	place=()
}

bench_command() {
	bench=("$metaroce" bench --netns "$hosts" "${place[@]}" --check --wait sleep
		--window "$window" --timeout "$patience" "$@")
}

# transfer OPTION...: metaroce bench fails unless every message arrives once, intact and in order.
transfer() {
	bench_command "$@"
	"${bench[@]}"
}

# start_stream [OPTION...]: it runs until stop_stream, or the end of the case.
start_stream() {
	bench_command --size 256k --duration 1h --warmup 0 --progress "$@"
	: >"$tmp/stream.log" # now, or the last case's progress could pass for this one's
	"${bench[@]}" >"$tmp/stream.out" 2>"$tmp/stream.log" &
	stream=$!
	trap 'kill -KILL $stream 2>/dev/null && tail -n 3 "$tmp/stream.log" && "$fabric" counters' EXIT
	wait_for "$patience" delivered_over "$window"
}

delivered() { awk '/ messages$/ { n = $(NF - 1) } END { print n + 0 }' "$tmp/stream.log"; }
reports() { grep -c ' messages$' "$tmp/stream.log" || true; }

running() { kill -0 "$stream" 2>/dev/null || fail "the stream ended: $(tail -n 3 "$tmp/stream.log")"; }
delivered_over() { running && (($(delivered) > $1)); }
reports_over() { running && (($(reports) > $1)); }

# Waits until messages that were sent after this moment have arrived.
stream_flows() {
	wait_for "$patience" reports_over "$(reports)"
	wait_for "$patience" delivered_over $(($(delivered) + 2 * window))
}

# All that was sent must still arrive.
stop_stream() {
	running
	kill -INT "$stream"
	trap - EXIT
	wait "$stream" || fail "$(tail -n 3 "$tmp/stream.log")"
	cat "$tmp/stream.out"
}

# counter SPINE offered|dropped|marked packets|bytes
counter() {
	on "fab-$1" nft list counter inet fabric "$2" |
		awk -v unit="$3" '$1 == "packets" { print unit == "packets" ? $2 : $4 }'
}

counter_over() { (($(counter "${@:2}") > $1)); }

# carries_data SPINE: waits for more bytes than probes and ACKs would bring.
carries_data() {
	wait_for "$patience" counter_over $(($(counter "$1" offered bytes) + 2000000)) "$1" offered bytes
}

# drop_on SPINE MATCH...: the fault lasts until "fabric restore".
drop_on() { on "fab-$1" nft add rule inet fabric blackhole "${@:2}" counter name dropped drop; }

# was_hit SPINE: a fault that drops nothing tests nothing.
was_hit() { wait_for "$patience" counter_over 0 "$1" dropped packets; }
