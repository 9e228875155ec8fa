# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""metaroce conform fails the cases that match a fault, and passes what is only different."""

import json
import os
import shlex
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

import relay

METAROCE = os.environ["METAROCE_BUILD"] + "/metaroce"
FAULTY = {name: cases for name, (_, _, cases) in relay.FAULTS.items() if cases}
LONG_TIMEOUT = ["--timeout", "20s"]


def results(number, fault, *arguments):
    """Each run has a port of its own, so that several can go at once."""
    command = [METAROCE, "conform", "--json", "--bind", f"127.0.0.1:{3000 + number}"]
    command += ["--peer", f"127.0.0.2:{3000 + number}", "--exec"]
    command += [shlex.join([sys.executable, "-S", "-B", relay.__file__, fault]), *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, timeout=300, check=False)
    cases = json.loads(done.stdout)["cases"]
    for case in cases:
        print(fault, case["name"], case["result"], case["detail"] or "")
    assert done.returncode == any(case["result"] == "fail" for case in cases)
    return {case["name"]: case for case in cases}


def verdicts(*arguments):
    return {name: case["result"] for name, case in results(*arguments).items()}


def catch(number, fault, cases):
    """A target that the machine stalls looks silent, as some cases want it: try those again."""
    found = {}
    for _ in range(3):
        if cases:
            found |= results(number, fault, "--strict", "--timeout", "1s", *cases)
        cases = [case for case in cases if found[case]["result"] != "fail"]
    return found


class Faults(unittest.TestCase):
    def test_each_fault_is_caught(self):
        with ThreadPoolExecutor(8) as pool:
            runs = {
                name: pool.submit(catch, number, name, cases)
                for number, (name, cases) in enumerate(FAULTY.items())
            }
        for name, run in runs.items():
            for case in FAULTY[name]:
                with self.subTest(name, case=case):
                    self.assertEqual(run.result()[case]["result"], "fail")
                    self.assertNotRegex(run.result()[case]["detail"], "target (exited|died)")

    def test_the_relay_alone_fails_none_of_those(self):
        with ThreadPoolExecutor(8) as pool:
            runs = [
                (cases, pool.submit(verdicts, number, "none", *LONG_TIMEOUT, "--strict", *cases))
                for number, cases in enumerate(FAULTY.values())
            ]
        for cases, run in runs:
            self.assertEqual(run.result(), dict.fromkeys(cases, "pass"))

    def test_other_forms_of_ack_pass(self):
        cases = ["ack-sack-bits", "ack-gap", "ack-hole-filled", "ack-requested"]
        found = verdicts(0, "shortens_vectors", *LONG_TIMEOUT, *cases)
        self.assertEqual(found, dict.fromkeys(cases, "pass"))

    def test_missing_options_do_not_fail(self):
        expected = {
            "op-send-last": "warn",
            "op-send-padded": "pass",
            "op-read": "warn",
            "op-write-placed": "skip",
            "op-write-immediate": "pass",
            "op-fetch-add": "warn",
            "order-atomics": "skip",
        }
        self.assertEqual(verdicts(0, "lacks_options", *LONG_TIMEOUT, *expected), expected)


if __name__ == "__main__":
    unittest.main()
