#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# MPICH gives the right results over the provider.
# shellcheck source=fabtests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"
time_limit=300
isolate "$@"

# MPICH's ranks reach their launcher by an inherited descriptor, so each can be on its own host.
across_a_fabric() {
	need nft ethtool
	"$fabric" up -n 3 -m 1500
	"$fabric" loss all 1
	# shellcheck disable=SC2016 # each rank expands it
	foreign=(sh -c 'exec "$0" exec "$PMI_RANK" "$@"' "$fabric" "${foreign[@]}")
	carrier=network check_parts 3 30000000 "${parts[@]}"
	"$fabric" counters | awk '{ print } NR > 1 && !$4 { exit 1 }' ||
		fail "a path carried too little to lose a packet"
}

check_mpi mpich
run_case "mpich: two hosts with two ranks each" on_two_hosts
run_case "mpich: three hosts, four paths, MTU 1500, 1% loss" across_a_fabric
finish
