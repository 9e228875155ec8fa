#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Builds the example datapath as a vendor would, from installed headers alone.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
need cc make
contract=prov/metaroce/test/datapath/datapath
[[ -x $build/$contract ]] || skip "the contract tests are not built"

MAKEFLAGS='' make -sC "$build" install-metaroceincludeHEADERS metaroceincludedir="$tmp/include/metaroce" DESTDIR=
cp "$top/examples/datapath/example.c" "$tmp"
cc -Wall -Wextra -Werror -shared -fPIC -I "$tmp/include" -o "$tmp/example.so" "$tmp/example.c"
METAROCE_TEST_PLUGIN=$tmp/example.so "$build/$contract" --filter 'plugin_contract*/*'
