#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# "make install" gives a provider that loads and headers that compile; "make uninstall" leaves
# no file behind.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
need fi_info pkg-config
unset MAKEFLAGS
root=$tmp/root

make -s -C "$build" install DESTDIR="$root" >/dev/null
FI_PROVIDER_PATH=$(dirname "$(find "$root" -name libmetaroce-fi.so)")
"${foreign[@]}" fi_info -p metaroce >/dev/null
"$(find "$root" -type f -path '*/bin/metaroce')" --help >/dev/null

PKG_CONFIG_PATH=$(dirname "$(find "$root" -name metaroce.pc)")
export PKG_CONFIG_PATH PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1
read -ra flags < <(PKG_CONFIG_SYSROOT_DIR=$root pkg-config --cflags metaroce)
for header in $(cd "$top/include" && echo */*.h); do
	echo "#include <$header>" | cc -Wall -Wextra -Werror -fsyntax-only "${flags[@]}" -x c -
done

make -s -C "$build" uninstall DESTDIR="$root" >/dev/null
! find "$root" ! -type d | grep . || fail "uninstall left the files above"
