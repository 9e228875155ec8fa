# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Figures beside their targets, as bench-fabric and bench-delay print and publish them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import benchlib
from benchlib import Record, Results, figure


@dataclass
class Figure:
    key: str
    title: str
    least: float | None = None
    most: float | None = None

    def holds(self, value: float) -> bool:
        return (self.least is None or value >= self.least) and (
            self.most is None or value <= self.most
        )

    def bound(self) -> str:
        if self.least is not None:
            return f"≥ {self.least:,}"
        return "" if self.most is None else f"≤ {self.most:,}"


class Row(Protocol):
    title: str
    figures: list[Figure]


def describe(name: str, record: Record, figures: list[Figure], keys: list[str]) -> str:
    """One line about a run, with those of the keys that it has."""
    if "error" in record:
        return f"{name:<28}FAILED: {record['error']}"
    missed = {
        each.key
        for each in figures
        if record.get(each.key) is not None and not each.holds(record[each.key])
    }
    parts = [
        f"{key} {figure(record[key])}" + ("(MISSED)" * (key in missed and "metaroce" in name))
        for key in dict.fromkeys(keys)
        if record.get(key) is not None
    ]
    return f"{name:<28}{'  '.join(parts)}"


def values(records: list[Record], key: str) -> list[float]:
    return [record[key] for record in records if record.get(key) is not None]


def spread(records: list[Record], key: str) -> str:
    if any("error" in record for record in records):
        return "failed"
    found = values(records, key)
    return "–".join(dict.fromkeys(map(figure, (min(found), max(found))))) if found else "–"


def table(rows: Mapping[str, Row], results: Results) -> list[list[str]]:
    """A target is met only if every run meets it."""
    lines = [["Network", "Figure", "metaroce", "`net`", "Target"]]
    for name, row in rows.items():
        ours, theirs = results.under(f"{name}/metaroce"), results.under(f"{name}/net")
        for each in row.figures:
            found = values(ours, each.key)
            target = each.bound()
            if target and ours:
                met = len(found) == len(ours) and all(map(each.holds, found))
                target += ": met" if met else ": **missed**"
            title = row.title if each is row.figures[0] else ""
            lines.append(
                [title, each.title, spread(ours, each.key), spread(theirs, each.key), target]
            )
    return lines


def write_table(name: str, rows: Mapping[str, Row], results: Results) -> None:
    benchlib.write_table("resilience.md", name, table(rows, results))
