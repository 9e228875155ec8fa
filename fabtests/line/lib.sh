# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# shellcheck shell=bash
# What the tests of the delay line share. They are skipped where no TAP interface can be made.
# shellcheck source=fabtests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
time_limit=400
isolate "$@"

ip tuntap add mode tap name probe || skip "this user cannot use /dev/net/tun"
ip link delete probe
