#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Runs libfabric's own fabtests, and fails unless every case of a named list says Pass.
#
#   FABTESTS=PREFIX fabtests/upstream/run.sh [quick|standard [memory|network]]
#
# The set runs through shared memory and then by the network, unless one of them is named.
# PREFIX is an installed copy of fabtests 1.17 or 2.6, or its bin directory. FABTESTS_LOG names a
# file for the full output, and FABTESTS_ARGS goes to both sides of each case.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"

set=${1:-quick}
case $set in
quick) time_limit=3600 case_limit=300 ;;
standard) time_limit=14400 case_limit=1800 ;;
*) fail "the set is quick or standard, not $set" ;;
esac
carriers=${2:-memory network}
[[ ${2:-memory} =~ ^(memory|network)$ ]] || fail "the carrier is memory or network, not $2"
[[ -n ${FABTESTS:-} ]] || skip "FABTESTS does not name an installed copy of fabtests"
bin=$(realpath -m "$FABTESTS")
[[ ! -d $bin/bin ]] || bin=$bin/bin
[[ -x $bin/runfabtests.sh ]] || fail "$bin has no runfabtests.sh"
need ps

# The upstream script kills every process named fi_*.
isolate "$@"

version=1.17
[[ ! -x $bin/fi_flood ]] || version=2.6
list=$top/fabtests/upstream/$set-$version.pass
kept_log=$(realpath -m "${FABTESTS_LOG:-/dev/null}")
: >"$kept_log"

passed() {
	grep -qxF "Pass $1" results && return
	grep -v '<info>' log | grep -A40 -F "name:   $1 -p" || echo "$1 did not run"
	return 1
}

run_set() {
	local name
	# Its exit status counts only failures, and a case that finds no provider is "Notrun".
	FI_LOG_LEVEL=info FI_LOG_PROV=metaroce "${foreign[@]}" "$bin/runfabtests.sh" -p "$bin" \
		-t "$set" -T "$case_limit" -vvv -C "${FABTESTS_ARGS:-}" -L "${FABTESTS_ARGS:-}" metaroce \
		>log 2>&1 || true
	cat log >>"$kept_log"

	# One line for each case: its result, then its name without the provider.
	awk '/^- name:/ { sub(/^- name: +/, ""); sub(/ -p "metaroce" *$/, ""); name = $0 }
		/^  result:/ { print $2, name }' log >results

	while read -r name; do
		run_case "$carrier: $name" passed "$name"
	done < <(grep -v '^#' "$list")
	run_case "$carrier: it carried the data" proves 100000000 log
	echo "fabtests $version, $set, $carrier: $(grep -c '^Pass ' results) of $(wc -l <results) pass"
}

# The upstream script takes exclusions from the working directory.
cd "$tmp"
[[ $carriers != *memory* ]] || run_set
[[ $carriers != *network* ]] || by_network run_set
finish
