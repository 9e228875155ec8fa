#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Intel MPI gives the right results over the provider.
# shellcheck source=fabtests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"
time_limit=300
isolate "$@"
check_mpi impi
run_case "impi: two hosts with two ranks each" on_two_hosts
finish
