#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# metaroce conform against metaroce serve.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
need python3
time_limit=400
isolate "$@"

serve="'$metaroce' serve"

# passes OPTION...: every case that runs must pass, at the strictest.
passes() {
	local status=0 out
	out=$("$metaroce" conform --strict --timeout 20s "$@") || status=$?
	echo "$out"
	((status == 0)) && [[ $out == *' 0 warned, 0 failed, 0 skipped' ]]
}

# A target mostly sleeps while it starts, so six runs share the cases.
every_case() {
	local run pid names pids=()
	"$metaroce" conform --list --json >"$tmp/list.json"
	"$metaroce" conform --list >"$tmp/list"
	for run in 0 1 2 3 4 5; do
		mapfile -t names < <(awk "NR % 6 == $run { print \$1 }" "$tmp/list")
		passes --exec "$serve" --bind 127.0.0.1:300$run --peer 127.0.0.2:300$run \
			--junit "$tmp/$run.xml" "${names[@]}" &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid"; done
	python3 - "$tmp/list.json" "$tmp"/?.xml <<-'END'
		import json, sys, xml.etree.ElementTree as xml
		cases = json.load(open(sys.argv[1]))["cases"]
		assert sum(len(xml.parse(f).findall("testcase")) for f in sys.argv[2:]) == len(cases) >= 60
		assert len({case["name"] for case in cases}) == len(cases)
		assert {case["section"][0] for case in cases} == set("2345678")
		assert {case["role"] for case in cases} == {"responder", "requester"}
	END
}

ipv6() {
	passes --bind '[::1]:0' --peer '[::1]:0' --mtu 1024 --exec "$serve --bind '{bind}' \
		--peer '{peer}' --qp {qp} --peer-qp {peer-qp} --psn {psn} --peer-psn {peer-psn} --mtu {mtu}" \
		op-read-large valid-zero-checksum ack-cnp '*-entropy' tx-ect rnr-unknown-qp
}

# Only what needs a fresh target is skipped: all the errors but one, and four more.
running_target() {
	local errors
	"$metaroce" serve --bind 127.0.0.2:2766 --peer 127.0.0.1:2766 --qp 7 --peer-qp 7 \
		--psn 0x00050009 --peer-psn 1 --mtu 8192 >"$tmp/ready" &
	wait_for 30 test -s "$tmp/ready"
	"$metaroce" conform --ready "$(<"$tmp/ready")" --bind 127.0.0.1:2766 --peer 127.0.0.2:2766 \
		--qp 7 --peer-qp 7 --psn 1 --peer-psn 0x00050009 --mtu 8192 --strict --timeout 20s |
		tee "$tmp/out"
	errors=$("$metaroce" conform --list 'error-*' | wc -l)
	(($(grep -cE '^ +(needs|an earlier case put)' "$tmp/out") == errors - 1 + 4))
	kill $!
	wait $!
}

# fails_with STATUS TEXT COMMAND...
fails_with() {
	local status=0
	"$metaroce" "${@:3}" >"$tmp/out" 2>&1 || status=$?
	cat "$tmp/out"
	((status == $1))
	grep -qF -- "$2" "$tmp/out"
}

bad_targets() {
	fails_with 1 'exited with status 3; it said: no such NIC' conform --exec 'echo no such NIC; exit 3 #'
	fails_with 1 'never acknowledged' conform --timeout 0.1s op-write \
		--exec 'echo "{\"addr\": 8, \"rkey\": 1, \"length\": 1048576}"; sleep 100 #'
	[[ -z $(pgrep -x sleep) ]]
}

bad_options() {
	local good=(--bind 127.0.0.2:2766 --peer 127.0.0.1:2766 --qp 1 --peer-qp 2)
	fails_with 2 'give one of' conform
	fails_with 2 'no case is named' conform --exec true nothing
	fails_with 2 '--qp is missing' conform --ready '{"addr":1,"rkey":2,"length":3}' "${good[@]:0:4}"
	fails_with 2 '--ready takes' conform --ready '{"addr":-1,"rkey":2,"length":3}'
	fails_with 2 'No such file' conform --pcap "$tmp/none"
	fails_with 2 '--mtu takes' conform --exec true --mtu 1416
	fails_with 2 '--mtu takes' conform --pcap - --mtu 1418
	fails_with 2 '--peer-qp is missing' serve "${good[@]:0:6}"
	fails_with 2 '--mtu takes' serve "${good[@]}" --mtu 1500
	fails_with 2 '--psn takes' serve "${good[@]}" --psn 4294967296
	fails_with 2 '--bind takes' serve "${good[@]}" --bind 127.0.0.2:65536
	fails_with 2 'wildcard' serve "${good[@]}" --bind 0.0.0.0:2766
	fails_with 2 'one IP version' serve "${good[@]}" --bind '[::1]:2766'
	! "$metaroce" serve "${good[@]}" --peer-qp 0 2>"$tmp/log" >/dev/full || fail "serve lost its line"
	grep 'Input/output error' "$tmp/log"
	fails_with 1 'no interface' serve "${good[@]}" --bind 10.9.9.9:2766
	FI_METAROCE_RTO_MIN=soon fails_with 2 FI_METAROCE_RTO_MIN serve "${good[@]}"
}

serve_alone() {
	local options=(--bind 127.0.0.9:2766 --peer 127.0.0.1:2766 --qp 1 --peer-qp 2 --json)
	env --default-signal=INT "$metaroce" serve "${options[@]}" >"$tmp/line" &
	wait_for 30 test -s "$tmp/line"
	fails_with 1 'in use' serve "${options[@]}"
	kill -INT $!
	wait $!
	[[ $(<"$tmp/line") =~ ^\{\"addr\":\ ?[0-9]+,\ ?\"rkey\":\ ?[0-9]+,\ ?\"length\":\ ?1048576\}$ ]]
}

# A setting that the specification allows to be off is worth a warning, not a failure.
settings_apply() {
	export FI_METAROCE_SEND_LAST=off FI_METAROCE_RX_FLOWS=2 FI_METAROCE_SACK=off
	"$metaroce" conform --exec "$serve" --timeout 20s op-send-last tx-send-last seq-flows \
		retx-heavy-loss |
		tee "$tmp/out"
	grep -q '^WARN  tx-send-last' "$tmp/out"
	grep -q '^skip  seq-flows' "$tmp/out"
}

run_case "every case passes against a fresh serve" every_case
run_case "IPv6, the smallest MTU and a command template" ipv6
run_case "a running target, at the largest MTU" running_target
run_case "targets that do not start or answer" bad_targets
run_case "bad options" bad_options
run_case "serve prints its line, holds its port and ends on SIGINT" serve_alone
run_case "serve takes settings" settings_apply
finish
