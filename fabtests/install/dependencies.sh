#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# A missing dependency fails the tests, and a build directory notices one that is installed later,
# as when scripts/check follows scripts/quickstart.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
need pkg-config
[[ ! -e $top/config.status ]] || skip "configure ran in the source directory"
directory=$tmp/build

# pkg-config sees only this copy of the machine's modules.
mkdir "$tmp/modules"
IFS=: read -ra paths <<<"${PKG_CONFIG_PATH:-}:$(pkg-config --variable=pc_path pkg-config)"
for path in "${paths[@]}"; do
	[[ ! -d $path ]] || find "$path/" -maxdepth 1 -name '*.pc' -exec cp -nt "$tmp/modules" {} +
done
unset PKG_CONFIG_PATH MAKEFLAGS
export PKG_CONFIG_LIBDIR=$tmp/modules

# module NAME VERSION
module() { printf 'Name: %s\nDescription:\nVersion: %s\n' "$1" "$2" >"$tmp/modules/$1.pc"; }

# make prefers this file to the real one, so scripts/build compiles nothing.
mkdir "$directory"
echo 'all:' >"$directory/GNUmakefile"
real_make="make -s -f Makefile -o all-am"

configure() { "$top/scripts/build" "$directory" "$@"; }
variable() { $real_make -C "$directory" --eval="shown: ; @echo \$($1)" shown; }
has_xdp() { grep -q 'define HAVE_XDP' "$directory/config.h"; }

too_little_installed() {
	rm "$tmp/modules/criterion.pc"
	module libbpf 0.5.0 # RHEL 8's
	module libxdp 1.2.6
	configure --prefix="/opt/a b" --disable-dependency-tracking
	! has_xdp || fail "xdp is on, with a libbpf that is too old for it"
	! $real_make -C "$directory" MAKE="$real_make" check TESTS= check_PROGRAMS= check_LTLIBRARIES= \
		2>"$tmp/out" || fail "make check passes without Criterion"
	grep 'need Criterion' "$tmp/out"
}

installed_later() {
	module criterion 2.4.1
	module libbpf 1.1.0
	configure
	[[ $(variable TESTS) == *prov/metaroce/test/* ]] || fail "Criterion's tests are still left out"
	has_xdp || fail "xdp is still left out"
	[[ $(variable prefix) == "/opt/a b" ]] || fail "configure's arguments were lost"
}

missing_command() {
	local status=0
	(need no-such-command) || status=$?
	((status == 1)) || fail "status $status"
}

for name in too_little_installed installed_later missing_command; do
	run_case "${name//_/ }" $name
done
finish
