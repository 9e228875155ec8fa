# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What bench-link measures, the target of each row, and whether a result meets it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from benchlib import SMALL_BUFFERS, Record

KIB, MIB = 1 << 10, 1 << 20
JUMBO = 9000
MTUS = (JUMBO, 1500)
PEERS = ("net", "tcp")
UNITS = {
    "median_us": "µs",
    "p99_us": "µs",
    "p999_us": "µs",
    "mpps": "M/s",
    "gbps": "Gbit/s",
    "us_per_message": "µs",
    "us_per_address": "µs",
    "cpu_percent": "%",
}
# Of these more is better, and of the others less.
RATES = ("gbps", "mpps")
# Sizes that are no power of two end in a short packet, and find cliffs that the others hide.
UNEVEN = (3000, 9000, 20_000, 50_000, 100_000, 300_000, 700_000)
SIZES = sorted([*(8 << 2 * step for step in range(9)), 64, MIB, *UNEVEN])


@dataclass
class Row:
    title: str
    # For metaroce bench, or the operation for mpi_times. Without any, MPI's example runs.
    arguments: str
    key: str
    # The bound on our figure over the better peer's: at least for a rate, else at most.
    target: float | None = None
    # udp_limit's mode.
    limit: str | None = None
    size: int | None = None
    xdp: bool = False
    mtu: int = JUMBO
    env: dict[str, str] = field(default_factory=dict)
    # With any, it is an MPI job that has half of them on each side.
    ranks: int = 0

    @property
    def limit_target(self) -> float | None:
        """The share of bare UDP's rate that we must reach too."""
        if self.limit != "stream" or self.size != MIB:
            return None
        return eased(0.9, self.key, self.mtu)


def eased(target: float, key: str, mtu: int) -> float:
    """Without jumbo frames, a ratio may be worse by a fifth."""
    return target if mtu == JUMBO else round(target * (0.8 if key in RATES else 1.2), 2)


def latency_target(size: int) -> float:
    """Set at 8 B, 8, 32 and 128 KiB. A size between two of them has the looser of their targets."""
    if size <= 8:
        return 1
    return 1.2 if 8 * KIB < size < 128 * KIB else 1.1


def rate_target(size: int) -> float:
    return 15 if size == 64 else 1


@dataclass
class Sweep:
    """A row for each size and MTU."""

    # Starts the names of its results.
    prefix: str
    title: str
    arguments: str
    key: str
    target: Callable[[int], float]
    sizes: Sequence[int]
    limit: str | None = None
    ranks: int = 0

    def heading(self, mtu: int) -> str:
        return f"{self.title}, MTU {mtu}"

    def rows(self, mtu: int, sizes: Sequence[int] | None = None) -> dict[str, Row]:
        suffix = "" if mtu == JUMBO else f"-mtu{mtu}"
        return {
            f"{self.prefix}-{size}{suffix}": Row(
                self.heading(mtu),
                self.arguments,
                self.key,
                eased(self.target(size), self.key, mtu),
                self.limit,
                size,
                mtu=mtu,
                ranks=self.ranks,
            )
            for size in sizes or self.sizes
        }


def mpi_sweep(operation: str, title: str) -> Sweep:
    """Between two ranks, either collective must at least exchange a message of its size."""
    limit = "ping" if operation == "pingpong" else "exchange"
    return Sweep(f"mpi-{operation}", title, operation, "median_us", lambda _: 1.2, SIZES, limit, 2)


SWEEPS = {
    "sweep-latency": Sweep(
        "latency", "Latency", "-t latency", "median_us", latency_target, [*SIZES, 4 * MIB], "ping"
    ),
    "sweep-rate": Sweep(
        "bandwidth", "Rate", "-t bandwidth", "gbps", rate_target, [*SIZES, 4 * MIB], "stream"
    ),
    "mpi-pingpong": mpi_sweep("pingpong", "MPI ping-pong"),
    "mpi-allreduce": mpi_sweep("allreduce", "MPI all-reduce"),
    "mpi-alltoall": mpi_sweep("alltoall", "MPI all-to-all"),
    "mpi-crowd": Sweep(
        "mpi-crowd",
        "MPI all-to-all of 32 ranks",
        "alltoall",
        "median_us",
        lambda _: 1.3,
        [64 * KIB],
        ranks=32,
    ),
}
GROUPS = {
    "sweep": ["sweep-latency", "sweep-rate"],
    "mpi": ["mpi-pingpong", "mpi-allreduce", "mpi-alltoall"],
}

# By default these two stop reading a connection after a few unexpected messages.
SAVE_ALL = {"FI_NET_MAX_SAVED": "20000", "FI_TCP_MAX_SAVED": "20000"}
PING = "-t latency -s 8"
STREAM = "-t bandwidth"
ROWS = {
    "latency": Row("8 B half round trip", "-t latency", "median_us", 1, "ping", 8, True),
    "rate": Row("64 B message rate", STREAM, "mpps", rate_target(64), "stream", 64, True),
    "4k": Row("4 KiB messages", STREAM, "gbps", 1.5, "stream", 4 * KIB, True),
    "1m": Row("1 MiB messages", STREAM, "gbps", 1, "stream", MIB, True),
    "1m-1500": Row("1 MiB messages, MTU 1500", STREAM, "gbps", 0.8, "stream", MIB, True, 1500),
    "small-buffers": Row("1 MiB messages, small buffers", "-s 1m", "gbps", env=SMALL_BUFFERS),
    "write": Row("1 MiB writes", "-s 1m -o write", "gbps"),
    "read": Row("1 MiB reads", "-s 1m -o read", "gbps"),
    "allreduce": Row("MPI all-reduce of 4 MiB within one host", "", "gbps"),
    "peers-10": Row("8 B half round trip, 10 idle peers", f"{PING} --idle-peers 10", "median_us"),
    "peers-1000": Row("The same, 1,000 idle peers", f"{PING} --idle-peers 1000", "median_us"),
    "posted-100": Row("A match among 100 posted receives", "-t posted -w 100", "us_per_message"),
    "posted": Row("The same among 10,000", "-t posted -w 10000", "us_per_message"),
    "unexpected-100": Row(
        "A match among 100 unexpected messages",
        "-t unexpected -w 100",
        "us_per_message",
        env=SAVE_ALL,
    ),
    "unexpected": Row(
        "The same among 10,000", "-t unexpected -w 10000", "us_per_message", env=SAVE_ALL
    ),
    "insert": Row("Inserting one of 100,000 addresses", "-t insert", "us_per_address"),
    "idle": Row("CPU use of an idle endpoint", "-t idle", "cpu_percent"),
    "burst": Row("A request, then 16 sends that no call follows", "-t burst", "median_us"),
}


def figure_of(row: Row, record: Record, contender: str) -> float | None:
    """None if it failed, or took no part."""
    value: float | None = record.get(contender, {}).get(row.key)
    return value


def best_of(row: Row, record: Record, rivals: Sequence[str] = PEERS) -> float | None:
    figures = [value for name in rivals if (value := figure_of(row, record, name)) is not None]
    return (max if row.key in RATES else min)(figures, default=None)


def ratio(
    row: Row, record: Record, contender: str = "metaroce", rivals: Sequence[str] = PEERS
) -> float | None:
    """A contender's figure over that of the best rival, rounded as it is shown and judged."""
    own, best = figure_of(row, record, contender), best_of(row, record, rivals)
    return round(own / best, 2) if own is not None and best else None


def met(row: Row, record: Record) -> bool | None:
    """None if there is no target, or if none is missed but a figure is lacking to judge one."""
    if row.target is None:
        return None
    bounds = [(ratio(row, record), row.target)]
    if row.limit_target:
        bounds.append((ratio(row, record, rivals=["limit"]), row.limit_target))
    held = [
        value >= bound if row.key in RATES else value <= bound
        for value, bound in bounds
        if value is not None
    ]
    if not all(held):
        return False
    # A peer that failed might have been the better one.
    failed = any("error" in record.get(name, {}) for name in PEERS)
    return None if failed or len(held) < len(bounds) else True


def worst(results: Sequence[tuple[Row, Record]]) -> tuple[Row, Record] | None:
    """The result of a sweep in which we stand worst beside the better peer."""
    rated = [
        (-value if row.key in RATES else value, index)
        for index, (row, record) in enumerate(results)
        if (value := ratio(row, record)) is not None
    ]
    return results[max(rated)[1]] if rated else None
