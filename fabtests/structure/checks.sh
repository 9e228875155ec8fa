#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# scripts/check-circles and scripts/check-layers, on small trees that keep and break their rules.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
need cc make nm python3

new_tree() {
	cd "$(mktemp -dp "$tmp")"
	mkdir -p include prov/metaroce/{src,sim,tool}
	echo 'srcdir = .' >Makefile
}

# write FILE TEXT
write() {
	mkdir -p "prov/metaroce/$(dirname "$1")"
	echo "$2" >"prov/metaroce/$1"
}

# unit NAME TEXT: a source file that the Makefile lists, and its object.
unit() {
	write "$1.c" "$2"
	cc -c -o "prov/metaroce/$1.o" "prov/metaroce/$1.c"
	echo "SOURCES += prov/metaroce/$1.c" >>Makefile
}

# calls FOLDER/CALLER CALLEE: each file defines a function of its own name.
calls() { unit "$1" "void $2(void); void ${1##*/}(void) { $2(); }"; }

# refuses CHECK TEXT
refuses() {
	if "$top/scripts/$1" . 2>said; then fail "$1 passed"; fi
	grep -F "$2" said || fail "$1 said: $(<said)"
}

circle_of_folders() {
	new_tree
	calls src/a/first second
	calls src/a/inner/second third
	calls tool/third fourth
	"$top/scripts/check-circles" .
	unit src/a/fourth 'int fourth;'
	refuses check-circles '3 folders: src/a src/a/inner tool'
	grep 'closed by' said

	# The file moves, and leaves its object behind.
	sed -i /fourth/d Makefile
	unit tool/fourth 'int fourth;'
	"$top/scripts/check-circles" .
}

circle_of_files() {
	local n
	new_tree
	for n in {1..7}; do calls "sim/f$n" "f$((n + 1))"; done
	calls sim/f8 f1
	"$top/scripts/check-circles" .
	calls sim/f8 f9
	calls sim/f9 f1
	refuses check-circles 'a circle of 9 files'
}

incomplete_build() {
	new_tree
	refuses check-circles 'has no objects'
	calls sim/first second
	calls sim/second third
	touch -d yesterday prov/metaroce/sim/second.o
	refuses check-circles 'not built since they changed: prov/metaroce/sim/second.c'
	rm prov/metaroce/sim/second.o
	refuses check-circles 'not built since they changed: prov/metaroce/sim/second.c'
}

# forbidden FILE HEADER TEXT
forbidden() {
	write "src/$1" "#include $2"
	refuses check-layers "$3"
	rm "prov/metaroce/src/$1"
}

layers() {
	new_tree
	write src/engine/engine.h ''
	write src/engine/cc/window.h '#include "engine/engine.h"'
	write src/engine/qp/qp.h '#include "engine/cc/window.h"'
	write src/device/device.h '#include "engine/engine.h"'
	write src/framing/frame.h '#include <rdma/fabric.h>'
	write src/util/clock.h '#include <time.h>'
	"$top/scripts/check-layers" .
	forbidden engine/cc/x.c '"engine/qp/qp.h"' 'engine/cc may not include'
	forbidden engine/message/x.c '"engine/cc/window.h"' 'engine/message may not include'
	forbidden engine/x.h '"engine/cc/window.h"' 'engine may not include'
	forbidden device/x.c '<engine/qp/qp.h>' 'device may not include engine/qp/qp.h'
	forbidden device/x.c '"../framing/frame.h"' 'by its path from src/'
	forbidden device/x.c '<rdma/fabric.h>' 'device may not include libfabric'
	forbidden conn/x.c '"device/device.h"' 'conn may not include'
	forbidden conn/x.c '"util/clock.h"' 'may not depend on /usr/include/time.h'
	forbidden new/x.c '<stdio.h>' 'new has no place'
}

run_case "a circle of folders is found, but not in stale objects" circle_of_folders
run_case "a circle may have 8 files, and not 9" circle_of_files
run_case "an incomplete build does not pass" incomplete_build
run_case "each rule of the layers is enforced" layers
finish
