#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# build.sh DIRECTORY: builds the provider and the command of release 0.1.0 there, from the
# repository's history, unless they are there already. Exits with 77 if the history lacks it.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
commit=df3806199d3381bb700f220fd412b30a5ab2f50a
directory=$(realpath -m "${1:?usage: build.sh DIRECTORY}")

[[ $(cat "$directory/commit" 2>/dev/null) != "$commit" ]] || exit 0
[[ -e $top/.git ]] || skip "release 0.1.0 comes from git's history, and this is no clone"
need git
git -C "$top" cat-file -e $commit || skip "this clone lacks release 0.1.0; try git fetch --unshallow"

git -C "$top" archive $commit include prov/metaroce/{src,sim,tool} | tar -xC "$tmp"
cd "$tmp"
rm prov/metaroce/src/datapath/xdp*

# The release's own autoreconf, configure and libtool would take several times as long.
read -ra flags < <(pkg-config --cflags libfabric libisal)
read -ra libraries < <(pkg-config --libs libfabric libisal)
# Only the release needs libev.
libraries+=(-lev -ldl -lm -pthread)
find prov -name '*.c' | xargs -P "$(nproc)" -I{} cc -std=gnu11 -w -fPIC -fvisibility=hidden \
	-D_GNU_SOURCE -DPACKAGE_STRING='"metaroce 0.1.0"' -Iinclude -Iprov/metaroce{,/src} \
	"${flags[@]}" -c {} -o {}.o

shopt -s globstar
mkdir -p "$directory"
cd prov/metaroce
cc -shared -o "$directory/libmetaroce-fi.so" src/**/*.o "${libraries[@]}"
rm -r src/ofi
cc -o "$directory/metaroce" ./**/*.o "${libraries[@]}"
echo $commit >"$directory/commit"
