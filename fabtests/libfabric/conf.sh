#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Settings in libfabric.conf, which libfabric reads since 1.18. MPICH brings such a version.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/metaroce/mpich # where scripts/deps installs
need fi_info "$prefix/bin/mpiexec"
isolate "$@"
veth_pair
mount -t tmpfs none "$prefix/etc"

conf() { printf '%s\n' "$@" >"$prefix/etc/libfabric.conf"; }
run() { on a "${foreign[@]}" LD_LIBRARY_PATH="$prefix/lib" "$@"; }

# offers DOMAINS [VARIABLE=VALUE...]
offers() {
	local domains
	domains=$(run "${@:2}" fi_info -p metaroce -t FI_EP_RDM | awk '/domain:/ {print $2}' | xargs)
	[[ $domains == "$1" ]] || fail "offered: $domains, not $1"
}

file_gives_defaults() {
	conf
	offers "eth0 lo"
	conf FI_METAROCE_IFACE=lo
	offers lo
	offers eth0 FI_METAROCE_IFACE=eth0
}

file_may_override() {
	conf FI_METAROCE_IFACE=lo FI_PREFER_SYSCONFIG=1
	offers lo FI_METAROCE_IFACE=eth0
}

wrong_value_is_named() {
	conf FI_METAROCE_TIMEOUT=soon
	if run "$@" &>"$tmp/out"; then fail "it was accepted"; fi
	grep 'FI_METAROCE_TIMEOUT is "soon"' "$tmp/out"
}

run_case "the file gives defaults" file_gives_defaults
run_case "the file may override the environment" file_may_override
run_case "the provider names a wrong value" wrong_value_is_named fi_info -p metaroce
run_case "so does doctor" wrong_value_is_named "$metaroce" doctor
run_case "so does ping" wrong_value_is_named timeout 10 "$metaroce" ping --listen
run_case "so does serve" wrong_value_is_named timeout 10 "$metaroce" serve \
	--bind 10.0.0.1:2766 --peer 10.0.0.2:2766 --qp 7 --peer-qp 7
finish
