# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# shellcheck shell=bash
# What the tests of ping, doctor and stat share.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
need jq ss
out=$tmp/out

# tool STATUS HOST ARGUMENT...: runs metaroce, which must exit with STATUS. Its output is in $out.
tool() {
	local status=0
	on "$2" "$metaroce" "${@:3}" >"$out" 2>&1 || status=$?
	((status == $1)) || fail "${*:3}: status $status, not $1: $(head -c 4000 "$out")"
}

says() { grep -qE -- "$1" "$out" || fail "no \"$1\" in: $(head -c 4000 "$out")"; }
holds() { jq -e "$@" "$out" >/dev/null || fail "not ${*: -1} in: $(head -c 4000 "$out")"; }

# refuses PATTERN HOST ARGUMENT...: a mistake in the arguments is explained.
refuses() {
	tool 2 "${@:2}"
	says "$1"
}

# finds VERDICT CHECK PATTERN: among the findings of doctor --json.
finds() {
	# shellcheck disable=SC2016 # the variables are jq's
	holds --arg verdict "$1" --arg check "$2" --arg text "$3" \
		'any(.checks[]; .verdict == $verdict and .check == $check and
			(.finding + .remedy | test($text)))'
}

# lacks CHECK: it says nothing.
lacks() { holds "all(.checks[]; .check != \"$1\")"; }
