# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""How bench-link shows its results: as text while it runs, and as tables and a plot in the docs."""

from collections.abc import Sequence
from typing import Any

import benchlib
from benchlib import Record, figure
from link_rows import (
    GROUPS,
    JUMBO,
    KIB,
    MIB,
    MTUS,
    PEERS,
    RATES,
    ROWS,
    SWEEPS,
    UNITS,
    Row,
    Sweep,
    figure_of,
    met,
    ratio,
    worst,
)

PROVIDERS = ("metaroce", *PEERS)
TITLES = {
    "metaroce": "metaroce",
    "net": "`net`",
    "tcp": "`tcp`",
    "limit": "Socket limit",
    "xdp": "metaroce on `xdp`",
}
HEADLINE_SIZES = (8, 8 * KIB, 32 * KIB, 128 * KIB, MIB)

Taken = Sequence[tuple[Row, Record]]
Table = list[list[str]]


def size_name(size: int | None) -> str:
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if size and size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size:,} B"


def cells(record: Record, key: str, contenders: Sequence[str]) -> list[str]:
    results = [record.get(contender, {}) for contender in contenders]
    return [
        "failed" if "error" in each else figure(each[key]) if key in each else "–"
        for each in results
    ]


def ratio_text(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def verdict(row: Row, record: Record, missed: str = "**missed**") -> str:
    bound = f"{'≥' if row.key in RATES else '≤'} {row.target:g}"
    if row.limit_target:
        bound += f" and {row.limit_target:g} of the limit"
    return f"{bound}: " + {True: "met", False: missed, None: "not judged"}[met(row, record)]


def worst_size(taken: Taken) -> str:
    found = worst(taken)
    return f"{ratio_text(ratio(*found))} at {size_name(found[0].size)}" if found else "–"


def tally(taken: Taken) -> str:
    return f"{sum(met(*each) is True for each in taken)} of {len(taken)}"


# Text


def resent(result: Record) -> str:
    share = result.get("retransmitted_percent", 0)
    return f" resent {share:.2f}%" if share >= 0.01 else ""


def print_row(name: str, row: Row, record: Record) -> None:
    """A row that is in no sweep has one line, with the range of each contender's runs."""
    parts = [f"{name:<15}{UNITS[row.key]:<7}"]
    for contender, result in record.items():
        if "error" in result:
            parts.append(f"{contender} FAILED: {result['error']}")
            continue
        low, high = min(result["runs"]), max(result["runs"])
        text = f"{contender} {figure(result[row.key])}"
        text += f" ({figure(low)}-{figure(high)})" if low < high else ""
        parts.append(text + resent(result))
    if (value := ratio(row, record)) is not None:
        target = f", target {verdict(row, record, 'MISSED')}" if row.target else ""
        parts.append(f"ratio {value:.2f}{target}")
    print("  ".join(parts), flush=True)


def ratios(row: Row, record: Record) -> dict[str, str]:
    """Our figure over the better peer's, and over those of the other columns."""
    others = [name for name in ("baseline", "limit") if name in record]
    values = {f"/{name}": ratio(row, record, rivals=[name]) for name in others}
    return {
        name: ratio_text(each) for name, each in (values | {"ratio": ratio(row, record)}).items()
    }


def spread(row: Row, record: Record) -> str:
    """The range of a contender's runs over their median, for whichever strayed most."""
    shares = [
        (max(each["runs"]) - min(each["runs"])) / each[row.key]
        for each in record.values()
        if each.get(row.key)
    ]
    return f"{max(shares):.0%}" if shares else "–"


class SweepPrinter:
    """Prints a table for each sweep, a line at a time, and then the sweep's worst size."""

    def __init__(self) -> None:
        self.taken: list[tuple[Row, Record]] = []

    def add(self, row: Row, record: Record) -> None:
        if self.taken and self.taken[-1][0].title != row.title:
            self.finish()
        line = {"size": size_name(row.size)}
        line |= zip(record, cells(record, row.key, list(record)), strict=True)
        line |= {"spread": spread(row, record)} | ratios(row, record)
        if not self.taken:
            print(f"\n{row.title}, {UNITS[row.key]}")
            print(*(f"{title:>9}" for title in line), " target")
        notes = verdict(row, record, "MISSED") + resent(record.get("metaroce", {}))
        for contender, result in record.items():
            notes += f"  {contender} FAILED: {result['error']}" if "error" in result else ""
        print(*(f"{cell:>9}" for cell in line.values()), f" {notes}", flush=True)
        self.taken.append((row, record))

    def finish(self) -> None:
        if len(self.taken) > 1 and worst(self.taken):
            print(f"worst ratio {worst_size(self.taken)}; {tally(self.taken)} targets met")
        self.taken = []


# The docs


def write_rows(records: dict[str, Record]) -> None:
    first = [["Work", *TITLES.values(), "Ratio", "Target"]]
    second = [["Work", *(TITLES[name] for name in PROVIDERS)]]
    for name, row in ROWS.items():
        record = records.get(name, {})
        table, shown = (first, list(TITLES)) if row.target else (second, list(PROVIDERS))
        table.append([f"{row.title}, {UNITS[row.key]}", *cells(record, row.key, shown)])
        if row.target:
            table[-1] += [ratio_text(ratio(row, record)), verdict(row, record)]
        if name in ("latency", "burst"):
            for key, label in (("p99_us", "99th"), ("p999_us", "99.9th")):
                line = [f"… its {label} percentile, µs", *cells(record, key, shown)]
                table.append(line + [""] * (len(table[0]) - len(line)))
    benchlib.write_table("performance.md", "targets", first)
    benchlib.write_table("performance.md", "more", second)


def results_of(sweep: Sweep, mtu: int, records: dict[str, Record]) -> Taken:
    """A size that was not measured has an empty record, and so keeps its line."""
    return [(row, records.get(name, {})) for name, row in sweep.rows(mtu).items()]


def sweep_table(sweep: Sweep, records: dict[str, Record]) -> Table:
    """A line for each size, with the MTUs side by side."""
    shown = [*PROVIDERS, "limit"] if sweep.limit else list(PROVIDERS)
    table = [["Size"], *([size_name(size)] for size in sweep.sizes), ["**Worst**"]]
    for mtu in MTUS:
        taken = results_of(sweep, mtu, records)
        table[0] += [f"MTU {mtu}: metaroce, {UNITS[sweep.key]}"]
        table[0] += [*(TITLES[name] for name in shown[1:]), "Ratio", "Target"]
        for line, (row, record) in zip(table[1:-1], taken, strict=True):
            line += cells(record, row.key, shown)
            line += [ratio_text(ratio(row, record)), verdict(row, record)]
        table[-1] += [""] * len(shown) + [f"**{worst_size(taken)}**", f"{tally(taken)} met"]
    return table if len(sweep.sizes) > 1 else table[:-1]


def headline_table(records: dict[str, Record]) -> Table:
    """A line for each sweep: its ratios at a few sizes, and the worst of all its sizes."""
    sizes = [size_name(size) for size in HEADLINE_SIZES]
    table = [["Ratio to TCP", *sizes, "Worst of all sizes", "Worst at MTU 1500", "Targets met"]]
    for sweep in SWEEPS.values():
        jumbo, standard = (results_of(sweep, mtu, records) for mtu in MTUS)
        by_size = {row.size: ratio_text(ratio(row, record)) for row, record in jumbo}
        table.append(
            [
                f"{sweep.title} ({'more' if sweep.key in RATES else 'less'} is better)",
                *(by_size.get(size, "") for size in HEADLINE_SIZES),
                worst_size(jumbo),
                worst_size(standard),
                tally([*jumbo, *standard]),
            ]
        )
    return table


def draw_sweep(sweep: Sweep, records: dict[str, Record], panel: Any) -> None:
    taken = results_of(sweep, JUMBO, records)
    for contender in (*PROVIDERS, "limit"):
        points = {
            row.size: value for row, record in taken if (value := figure_of(row, record, contender))
        }
        colour = benchlib.COLOURS[contender]
        panel.plot(list(points), list(points.values()), ".-", color=colour, label=contender)
    panel.set_xscale("log", base=2)
    ticks = [8 << 4 * step for step in range(5)] + [sweep.sizes[-1]]
    panel.set_xticks(ticks, [size_name(size) for size in ticks])
    label = "Gbit/s" if sweep.key in RATES else "half round trip, µs"
    panel.set(xlabel="message size", ylabel=label, title=sweep.heading(JUMBO))


def draw(records: dict[str, Record], panels: list[Any]) -> None:
    for name, panel in zip(GROUPS["sweep"], panels, strict=True):
        draw_sweep(SWEEPS[name], records, panel)
    panels[0].set_yscale("log")
    panels[0].yaxis.set_major_formatter("{x:g}")
    panels[0].legend()


def publish(results: benchlib.Results) -> None:
    records = results.records
    write_rows(records)
    for name, sweep in SWEEPS.items():
        benchlib.write_table("performance.md", name, sweep_table(sweep, records))
    benchlib.write_table("../README.md", "headline", headline_table(records))
    if all(SWEEPS[name].rows(JUMBO).keys() <= records.keys() for name in GROUPS["sweep"]):
        benchlib.plot("performance-sweep", 2, lambda panels: draw(records, panels))
