#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Runs the cases of newer.c on libfabric 2.x: the system's, or the one that comes with an MPI.
set -euo pipefail
program=prov/metaroce/test/ofi/newer

pkg-config --atleast-version=2 libfabric && exec "$program"
for prefix in "${XDG_CACHE_HOME:-$HOME/.cache}"/metaroce/{mpich,openmpi5}; do
	[[ -f $prefix/lib/libfabric.so.1 ]] && LD_LIBRARY_PATH=$prefix/lib exec "$program"
done
echo "libfabric 2.x is not installed; .ci/run fetches it with the MPIs"
exit 77
