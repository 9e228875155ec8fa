# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""How bench-link takes its figures: the link, the programs that run on it, and their turns."""

import argparse
import contextlib
import re
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import benchlib
from benchlib import BUILD, TOP, Bench, Failure, Record, run
from link_rows import PEERS, UNITS, Row

CONTENDERS = ("metaroce", "baseline", "net", "tcp", "limit", "xdp")
ADDRESSES = {"a": "10.0.0.1", "b": "10.0.0.2"}
# IPv4, UDP, and udp_limit's own header and CRC.
LIMIT_OVERHEAD = 20 + 8 + 64 + 4
MPIRUN = (
    "timeout -k 5 300 mpirun.openmpi --allow-run-as-root --oversubscribe --quiet "
    "--mca pml cm --mca mtl ofi --mca btl self"
)
# Stands in for ssh. With a name of its own, each namespace is a host to Open MPI.
REMOTE_SHELL = f"""#!/bin/bash
while [[ $1 == -* ]]; do shift; done
[[ $1 == {ADDRESSES["a"]} ]] && host=a || host=b
exec ip netns exec $host unshare --uts bash -c "hostname $host; ${{*:2}}"
"""


@contextlib.contextmanager
def veth_pair(mtu: int) -> Iterator[None]:
    run("ip", "netns", "add", "a")
    run("ip", "netns", "add", "b")
    cable = f"link add eth0 mtu {mtu} type veth peer name eth0 mtu {mtu} netns b"
    run("ip", "-n", "a", *cable.split())
    for host, address in ADDRESSES.items():
        batch = f"address add {address}/24 dev eth0\nlink set eth0 up\n"
        batch += f"link set lo up mtu {mtu}\n"
        run("ip", "-n", host, "-batch", "-", stdin=batch)
    try:
        benchlib.await_links("ab")
        yield
    finally:
        run("ip", "-all", "netns", "delete")


def socket_limit(row: Row, duration: float) -> Record:
    """With the largest packets that the link carries."""
    assert row.limit and row.size
    payload = min(row.size, row.mtu - LIMIT_OVERHEAD)
    arguments = f"{row.limit} {payload} {max(duration, 0.05):f} a b {ADDRESSES['a']} {row.size}"
    # An MPI job uses one buffer over and over.
    value = float(run(BUILD / "udp_limit", *arguments.split(), *["1"] * bool(row.ranks)))
    if row.limit != "stream":
        return {"median_us": value}
    return {"gbps": value, "mpps": value * 125 / row.size}


def mpi_program(source: str) -> Path:
    program = Path("/run") / Path(source).stem
    if not program.exists():
        run("mpicc.openmpi", "-O2", "-o", program, TOP / source)
    return program


def mpirun(provider: str, env: dict[str, str], arguments: str) -> str:
    shell = Path("/run/mpi-launch")
    shell.write_text(REMOTE_SHELL)
    shell.chmod(0o755)
    launch = f"{MPIRUN} --mca mtl_ofi_provider_include {provider} --mca plm_rsh_agent {shell}"
    # Ranks of one namespace are to use the network too, as TCP's do.
    shared = {"FI_PROVIDER": provider, "FI_METAROCE_SHM": "off", "TMPDIR": "/run"}
    return run(shell, ADDRESSES["a"], f"{launch} {arguments}", env=env | shared)


def all_reduce(provider: str, env: dict[str, str]) -> Record:
    program = mpi_program("examples/mpi/allreduce.c")
    output = mpirun(provider, env, f"-n 2 --bind-to hwthread {program}")
    match = re.search(r"all correct, ([\d.]+) Gbit/s", output)
    if not match:
        raise Failure(benchlib.last_line(output))
    return {"gbps": float(match[1])}


def mpi_times(
    rows: Sequence[Row], provider: str, env: dict[str, str], duration: float
) -> list[Record]:
    program = mpi_program("fabtests/bench/mpi_times.c")
    work = " ".join(f"{row.arguments} {row.size}" for row in rows)
    each = rows[0].ranks // 2
    sides = " : ".join(
        f"--host {address}:{each} -n {each} taskset -c {cpu} {program} {duration:f} {work}"
        for cpu, address in enumerate(ADDRESSES.values())
    )
    # Open MPI cannot see that ranks share a core, in which case they must yield it.
    waiting = f"--bind-to none --mca mpi_yield_when_idle {int(each > 1)}"
    output = mpirun(provider, env, f"{waiting} {sides}")
    times = re.findall(r"^[\d.e+]+$", output, re.MULTILINE)
    if len(times) != len(rows):
        raise Failure(benchlib.last_line(output))
    return [{"median_us": float(time)} for time in times]


def bench(
    options: argparse.Namespace, rows: Sequence[Row], provider: str, env: dict[str, str]
) -> list[Record]:
    arguments = (
        f"-p {provider} --netns a,b -d eth0 --cpu 0,1 --timeout 10s -D {options.duration:f} "
        f"--warmup {min(options.duration / 3, 0.1):f} {rows[0].arguments}"
    )
    if rows[0].size:
        arguments += " -s " + ",".join(str(row.size) for row in rows)
    records = Bench(f"{arguments} {options.args}", env).results()
    if len(records) != len(rows):
        raise Failure("--args may not change the number of sizes; use --sizes")
    return records


def environment(options: argparse.Namespace, row: Row, contender: str) -> dict[str, str]:
    env = dict(row.env)
    if contender == "tcp":
        env = benchlib.with_libfabric(options.libfabric2, env)
    if contender == "xdp":
        env["FI_METAROCE_DATAPATH"] = "xdp"
    if contender == "baseline":
        env["FI_PROVIDER_PATH"] = str(options.baseline)
    return env


def take(options: argparse.Namespace, rows: Sequence[Row], contender: str) -> list[Record]:
    """One run of each row."""
    if contender == "limit":
        return [socket_limit(row, options.duration) for row in rows]
    env = environment(options, rows[0], contender)
    provider = contender if contender in PEERS else "metaroce"
    if rows[0].ranks:
        return mpi_times(rows, provider, env, options.duration)
    if not rows[0].arguments:
        return [all_reduce(provider, env)]
    return bench(options, rows, provider, env)


def takes_part(options: argparse.Namespace, row: Row, contender: str) -> bool:
    if contender == "baseline":
        return bool(options.baseline)
    able = {"limit": row.limit, "xdp": row.xdp, "tcp": options.libfabric2}
    return contender in options.only and bool(able.get(contender, True))


def median(row: Row, runs: list[Record]) -> Record:
    """The median of each figure, or the first failure."""
    for each in runs:
        if "error" in each:
            return each
    keys = [key for key in (*UNITS, "retransmitted_percent") if all(key in each for each in runs)]
    medians = {key: statistics.median(each[key] for each in runs) for key in keys}
    return medians | {"runs": [each[row.key] for each in runs]}


def measure(options: argparse.Namespace, rows: Sequence[Row]) -> list[Record]:
    """Gives each row its results by contender. The rows must be such that one process can take
    them all. The contenders take turns, so that a drift in the machine's speed touches all."""
    turns: dict[str, list[list[Record]]] = {
        contender: [] for contender in CONTENDERS if takes_part(options, rows[0], contender)
    }
    with veth_pair(rows[0].mtu):
        for _ in range(options.runs):
            for contender, taken in turns.items():
                if taken and "error" in taken[-1][0]:
                    continue
                try:
                    taken.append(take(options, rows, contender))
                except Failure as failure:
                    taken.append([{"error": str(failure)}] * len(rows))
    return [
        {name: median(row, [turn[index] for turn in taken]) for name, taken in turns.items()}
        for index, row in enumerate(rows)
    ]
