#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# scripts/bench-link: its sweeps run, and its verdicts and tables follow from the figures.
# And scripts/bench-local, bench-workers and bench-security run.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=200
isolate "$@"
need python3 mpicc.openmpi mpirun.openmpi

# takes CONDITION OPTION...: the condition is Python, over the results r.
takes() {
	need_isolation
	(($(nproc) > 1)) || skip "the script pins to CPUs 0 and 1"
	rm -f "$tmp/results"
	"${foreign[@]}" "$top/scripts/bench-link" --results "$tmp/results" -r 1 "${@:2}"
	python3 -c "import json, sys; r = json.load(sys.stdin); sys.exit(not ($1))" \
		<"$tmp/results" || fail "not true: $1, of $(cat "$tmp/results")"
}

sweep() {
	takes 'list(r) == ["latency-8-mtu1500", "latency-100000-mtu1500"] and
		all(list(x) == ["metaroce", "baseline", "limit"] for x in r.values()) and
		all(y["median_us"] > 0 for x in r.values() for y in x.values())' \
		sweep-latency --sizes 100000,8 --mtu 1500 --only metaroce,limit --baseline "$build" \
		--args '--wait sleep -n 5' -D 0.3
}

mpi() {
	takes 'list(r) == ["mpi-pingpong-3001", "mpi-allreduce-3001", "mpi-alltoall-3001"] and
		all(x[y]["median_us"] > 0 for x in r.values() for y in ("metaroce", "limit"))' \
		mpi --sizes 3001 --mtu 9000 --only metaroce,limit -D 0.01
}

within_a_host() {
	(($(nproc) > 1)) || skip "the script pins to CPUs 0 and 1"
	"${foreign[@]}" "$top/scripts/bench-local" --results "$tmp/local" -r 2 latency-8 \
		--args '--wait yield -n 5 --warmup 0' | tee "$tmp/out"
	grep -Eq '^8 B half round trip.*shm.*: (met|\*\*missed\*\*)$' "$tmp/out"
}

with_workers() {
	need nft ethtool tc
	"${foreign[@]}" "$top/scripts/bench-workers" --results "$tmp/workers" -r 1 -D 0.3 \
		--args '--wait sleep' shares-1m slow-128k | tee "$tmp/out"
	grep -Eq "^1 MiB.* sender .*: (met|\*\*missed\*\*)" "$tmp/out"
	python3 -c 'import json, sys; r = json.load(sys.stdin); two = r["shares-1m"]["runs"]["2"][0]
sys.exit(not (all(len(two[side]["workers"]) == 2 and two[side]["lock"] > 0 and
	0 < two[side]["caller"] + sum(two[side]["workers"]) <= 100.1 for side in ("sender", "receiver"))
	and list(r["slow-128k"]["runs"]) == ["metaroce", "net"]))' <"$tmp/workers" ||
		fail "$(<"$tmp/workers")"
}

with_a_key() {
	(($(nproc) > 1)) || skip "the script pins to CPUs 0 and 1"
	"${foreign[@]}" "$top/scripts/bench-security" --results "$tmp/security" -r 1 latency-8 \
		--args '--wait sleep -n 5 --warmup 0' | tee "$tmp/out"
	grep -Eq '^Clean link.* more \| .*: (met|\*\*missed\*\*)$' "$tmp/out"
}

run_case "verdicts, worst sizes and tables" python3 -B "$top/fabtests/bench/test_link.py"
run_case "a sweep takes the chosen sizes, MTU and columns" sweep
run_case "MPI runs between the two namespaces" mpi
run_case "bench-local judges a row beside shm" within_a_host
run_case "bench-workers' verdicts" python3 -B "$top/fabtests/bench/test_workers.py"
run_case "bench-workers reads the threads' shares, and runs both ways" with_workers
run_case "bench-security's verdicts" python3 -B "$top/fabtests/bench/test_security.py"
run_case "bench-security takes a run with a key and one without" with_a_key
finish
