#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Open MPI 5 gives the right results over the provider.
# shellcheck source=fabtests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"
time_limit=300
isolate "$@"
check_mpi openmpi5
run_case "openmpi5, shared memory: 50,000 posted receives" check_parts 2 200000 many-receives
run_case "openmpi5, network: 50,000 posted receives" by_network check_parts 2 200000 many-receives
finish
