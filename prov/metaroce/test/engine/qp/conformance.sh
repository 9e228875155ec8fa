#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Fails if docs/conformance.md names a test that does not exist, claims a row without one, or
# calls a row done although none of its tests runs with the default settings.
set -euo pipefail

root=$(cd "$(dirname "$0")/../../../../.." && pwd)

# Prints each Criterion case as suite::name, and 1 unless it runs only at the baseline.
cases() {
	find "$root/prov/metaroce/test" -name '*.c' -exec cat {} + | tr '\n' ' ' |
		grep -oE '\b(Test|TEST_BOTH|TEST_BASELINE)\(\w+,\s+\w+' |
		sed -E 's/(\w+)\((\w+),\s+(\w+)/\2::\3|\1/; s/TEST_BASELINE$/0/; s/(Test|TEST_BOTH)$/1/'
}

# Reads a page, and prints what is wrong with it.
faults() {
	awk -F'|' '
		NR == FNR { known[$1] = $2; next }
		{
			tests = defaults = 0
			for (rest = $0; match(rest, /[a-z0-9_]+::[a-z0-9_]+/); tests++) {
				name = substr(rest, RSTART, RLENGTH)
				rest = substr(rest, RSTART + RLENGTH)
				if (!(name in known))
					print "line " FNR ": there is no test " name
				else
					defaults += known[name]
			}
		}
		$3 !~ /^ (MUST|Should|may)/ { next }
		{ rows++ }
		$5 !~ /^ (done|departs \[[0-9, ]+\]|not done|not applicable) $/ {
			print "line " FNR ": unknown state:" $5
		}
		$5 ~ /^ (done|departs)/ && !tests { print "line " FNR ": no test proves this row" }
		$5 ~ /^ done/ && !defaults { print "line " FNR ": no test runs with the defaults" }
		END { if (!rows) print "the page has no rows" }
	' <(cases) -
}

# shellcheck disable=SC2016 # The backquotes are Markdown.
for bad in '| x | MUST | 1 | done | `headers::absent` |' '| x | MUST | 1 | done | |' \
	'| x | MUST | 1 | fine | `headers::sends` |' '' \
	'| x | MUST | 1 | done | `baseline::shrinks_by_lambda_for_each_loss` |'; do
	[[ -n $(faults <<<"$bad") ]] || { echo "the check accepts: $bad" && exit 1; }
done
found=$(faults <"$root/docs/conformance.md")
[[ -z $found ]] || { echo "docs/conformance.md: $found" && exit 1; }
