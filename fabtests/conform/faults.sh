#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# metaroce conform against metaroce serve behind a relay that mangles packets.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
need python3
time_limit=400
isolate "$@"
FI_METAROCE_RTO_MAX=20ms python3 -B "$top/fabtests/conform/test_faults.py" -v
