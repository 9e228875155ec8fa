#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# metaroce conform --pcap, on captures that are made to break one rule each.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
need python3
python3 -B "$top/fabtests/conform/test_rules.py" -v
