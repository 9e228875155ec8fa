#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Runs libfabric's own fabtests, and fails unless every case of a named list says Pass.
#
#   FABTESTS=PREFIX fabtests/upstream/run.sh [quick|standard]
#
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
log=$(realpath -m "${FABTESTS_LOG:-$tmp/log}")

# Its exit status counts only failures, and a case that finds no provider is "Notrun". It also takes
# exclusions from the working directory.
cd "$tmp"
"${foreign[@]}" "$bin/runfabtests.sh" -p "$bin" -t "$set" -T "$case_limit" -vv \
	-C "${FABTESTS_ARGS:-}" -L "${FABTESTS_ARGS:-}" metaroce >"$log" 2>&1 || true

# One line for each case: its result, then its name without the provider.
awk '/^- name:/ { sub(/^- name: +/, ""); sub(/ -p "metaroce" *$/, ""); name = $0 }
	/^  result:/ { print $2, name }' "$log" >results

passed() {
	grep -qxF "Pass $1" results && return
	grep -A40 -F "name:   $1 -p" "$log" || echo "$1 did not run"
	return 1
}

while read -r name; do
	run_case "$name" passed "$name"
done < <(grep -v '^#' "$list")
echo "fabtests $version, $set: $(grep -c '^Pass ' results) of $(wc -l <results) pass"
finish
