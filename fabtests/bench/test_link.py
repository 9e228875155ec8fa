# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""bench-link's verdicts and tables, from made-up figures."""

import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(TOP / "scripts"))

from benchlib import Record  # noqa: E402
from link_rows import MIB, SWEEPS, Row, met, ratio, worst  # noqa: E402


def result(sweep: str, size: int, mtu: int = 9000, **figures: float) -> tuple[Row, Record]:
    (row,) = SWEEPS[sweep].rows(mtu, [size]).values()
    return row, {name: {row.key: value} for name, value in figures.items()}


class Verdicts(unittest.TestCase):
    def test_the_ratio_is_to_the_better_peer(self) -> None:
        figures = {"metaroce": 12, "net": 10, "tcp": 20, "limit": 1, "baseline": 99}
        self.assertEqual(ratio(*result("sweep-latency", 8, **figures)), 1.2)
        self.assertEqual(ratio(*result("sweep-rate", 8, **figures)), 0.6)

    def test_a_target_is_met_up_to_its_bound(self) -> None:
        for sweep, size, mtu, good, bad in (
            ("sweep-latency", 8, 9000, 100, 101),
            ("sweep-latency", 8192, 9000, 110, 111),
            ("sweep-latency", 9000, 9000, 120, 121),
            ("sweep-latency", 131072, 9000, 110, 111),
            ("sweep-latency", 32768, 1500, 144, 145),
            ("sweep-rate", 64, 9000, 1500, 1499),
            ("sweep-rate", 50000, 9000, 100, 99),
            ("sweep-rate", 50000, 1500, 80, 79),
            ("mpi-allreduce", MIB, 9000, 120, 121),
            ("mpi-crowd", 65536, 9000, 130, 131),
        ):
            with self.subTest(sweep=sweep, size=size, mtu=mtu):
                self.assertIs(met(*result(sweep, size, mtu, metaroce=good, net=100)), True)
                self.assertIs(met(*result(sweep, size, mtu, metaroce=bad, net=100)), False)

    def test_large_messages_must_also_come_near_the_limit(self) -> None:
        self.assertIs(met(*result("sweep-rate", MIB, metaroce=90, net=50, limit=100)), True)
        self.assertIs(met(*result("sweep-rate", MIB, metaroce=89, net=50, limit=100)), False)
        self.assertIsNone(met(*result("sweep-rate", MIB, metaroce=90, net=50)))

    def test_nothing_is_met_without_the_figures(self) -> None:
        self.assertIsNone(met(*result("sweep-latency", 8, metaroce=1)))
        row, record = result("sweep-latency", 8, metaroce=1, net=2)
        self.assertIsNone(met(row, record | {"tcp": {"error": "timed out"}}))
        self.assertIsNone(met(row, record | {"metaroce": {"error": "timed out"}}))

    def test_the_worst_size_is_the_slowest(self) -> None:
        for sweep, expected in (("sweep-latency", 2), ("sweep-rate", 3)):
            figures = {1: 10, 2: 30, 3: 5, 4: 20}
            taken = [result(sweep, size, metaroce=own, net=10) for size, own in figures.items()]
            self.assertEqual(worst(taken)[0].size, expected)


class Docs(unittest.TestCase):
    def test_the_pages_show_every_size_and_the_worst(self) -> None:
        records = {
            name: result("sweep-latency", 8, metaroce=41 if row.size == 50000 else 9, net=10)[1]
            for name, row in SWEEPS["sweep-latency"].rows(9000).items()
        }
        with tempfile.TemporaryDirectory() as name:
            copy = Path(name)
            for page in ("README.md", "docs/performance.md"):
                (copy / page).parent.mkdir(exist_ok=True)
                (copy / page).write_text((TOP / page).read_text())
            (copy / "scripts").mkdir()
            for script in (TOP / "scripts").glob("*"):
                if script.is_file():
                    shutil.copy(script, copy / "scripts")
            (copy / "results").write_text(json.dumps(records))
            command = [copy / "scripts/bench-link", "--docs", "--results", copy / "results"]
            subprocess.run(command, check=True)
            readme = (copy / "README.md").read_text()
            page = (copy / "docs/performance.md").read_text()
        self.assertIn("| 0.90 | 4.10 at 50,000 B | – | 18 of 38 |", readme)
        self.assertIn("| 50,000 B | 41.0 | 10.0 | – | – | 4.10 | ≤ 1.2: **missed** |", page)
        self.assertIn("| **4.10 at 50,000 B** | 18 of 19 met |", page)
        self.assertEqual(page.count(": met |"), 18)


if __name__ == "__main__":
    unittest.main()
