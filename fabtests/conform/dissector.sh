#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# The Wireshark dissector, on packets that are made to show each field.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
need python3 tshark
HOME=$tmp python3 -B "$top/fabtests/conform/test_dissector.py" -v
