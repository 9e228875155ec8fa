#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# The provider lives in someone else's process: it exports its entry point alone, and calls
# nothing that prints, exits or takes over a signal.
# shellcheck source=fabtests/lib.sh
. "$(dirname "$0")/../lib.sh"
need nm

symbols() { nm --dynamic --format=posix "$1" "$provider" | sed 's/[@ ].*//'; }

exported=$(symbols --defined-only | grep -v '^__odr_asan')
[[ $exported == fi_prov_ini ]] || fail "the provider exports: $exported"

rude='(__)?v?f?printf(_chk)?|f?puts|perror|_?exit|abort|signal|sigaction'
# Only --enable-debug may bring assertions in; distcheck runs this on a build without it.
! grep -q '^#define NDEBUG' "$build/config.h" || rude+='|__assert_fail'
! symbols --undefined-only | grep -Ex "$rude" || fail "the provider calls the functions above"
