#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Installs the Debian package that METAROCE_DEB names, uses it as an unprivileged user with no
# variable set and no checkout, and purges it. Overlays keep all that off the real system.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
[[ -n ${METAROCE_DEB:-} ]] || skip "METAROCE_DEB is not set"
need dpkg setpriv fi_info mpicc.openmpi
isolate "$@"
need_real_root

cp "$METAROCE_DEB" /run/metaroce.deb
cp "$top/scripts/traffic" /run
for directory in /usr /etc /var; do
	mkdir -p /run/{upper,work}$directory
	mount -t overlay -o lowerdir=$directory,upperdir=/run/upper$directory,workdir=/run/work$directory \
		overlay $directory || skip "no overlay file system"
done
install -d -o nobody /run/home
cd /run/home
for directory in "$build" "$top"; do mount -t tmpfs none "$directory"; done

as_nobody() {
	setpriv --reuid=nobody --regid=nogroup --clear-groups \
		env -i PATH=/usr/bin:/bin HOME=/run/home TMPDIR=/run/home "$@"
}

dpkg --install /run/metaroce.deb
as_nobody fi_info -p metaroce
as_nobody metaroce --help >/dev/null
as_nobody mpicc.openmpi -O2 -o allreduce /usr/share/metaroce/examples/mpi/allreduce.c
job=(mpirun.openmpi -n 2 --oversubscribe --mca pml cm --mca mtl ofi
	--mca mtl_ofi_provider_include metaroce --mca btl self ./allreduce)
as_nobody "${job[@]}"
as_nobody FI_LOG_LEVEL=info FI_LOG_PROV=metaroce "${job[@]}" 2>log
read -r _ bytes _ < <(/run/traffic --local log)
((bytes > 200000000)) || fail "shared memory carried only $bytes bytes"
as_nobody FI_LOG_LEVEL=info FI_LOG_PROV=metaroce FI_METAROCE_SHM=off "${job[@]}" 2>log
read -r _ _ bytes _ < <(/run/traffic log)
((bytes > 200000000)) || fail "packets carried only $bytes bytes"

dpkg --purge metaroce
! as_nobody fi_info -p metaroce || fail "the provider outlived its package"
! find /run/upper/usr -type f -ipath '*metaroce*' | grep . || fail "the purge left the files above"
