# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Hosts joined by the delay line of fabtests/line. Only for use in namespaces of one's own."""

import contextlib
import json
import subprocess
from collections.abc import Iterator

from benchlib import BUILD, Failure, Record, await_links, last_line, run

RECEIVER, SENDER, NEIGHBOUR = "line-a", "line-b", "line-c"
# The last byte of each host's address.
HOSTS = {RECEIVER: 1, SENDER: 2, NEIGHBOUR: 3}


def address(host: str) -> str:
    return f"10.0.0.{HOSTS[host]}"


class Line:
    """The running program."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.answer()

    def answer(self) -> str:
        assert self.process.stdout and self.process.stderr
        answer: str = self.process.stdout.readline()
        if not answer:
            raise Failure(last_line(self.process.stderr.read()))
        return answer

    def ask(self, settings: str = "") -> Record:
        """Changes settings, and returns the counters towards the receiver since the last call."""
        assert self.process.stdin
        print(settings, file=self.process.stdin, flush=True)
        counters: Record = json.loads(self.answer())[0]
        return counters


@contextlib.contextmanager
def cable(settings: str) -> Iterator[Line]:
    """The hosts, with the line between the sender's eth0 and the receiver's. Both are down."""
    command = [str(BUILD / "delay_line"), f"{SENDER}:eth0", f"{RECEIVER}:eth0", *settings.split()]
    with contextlib.ExitStack() as stack:
        for host in HOSTS:
            run("ip", "netns", "add", host)
            stack.callback(run, "ip", "netns", "delete", host)
            # Its chatter would count as traffic.
            run("ip", "netns", "exec", host, "sysctl", "-e", "net.ipv6.conf.default.disable_ipv6=1")
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
        yield Line(stack.enter_context(process))


def configure(host: str, mtu: int) -> None:
    commands = [
        f"address add {address(host)}/24 dev eth0",
        "link set lo up",
        # A TAP interface's state would stay unknown.
        f"link set eth0 mtu {mtu} up state up",
    ]
    run("ip", "-n", host, "-batch", "-", stdin="\n".join(commands))


@contextlib.contextmanager
def network(settings: str, mtu: int, neighbour: bool = False) -> Iterator[Line]:
    """A cable that is ready for IPv4. The neighbour shares the sender's end of it."""
    hosts = [RECEIVER, SENDER] + [NEIGHBOUR] * neighbour
    with cable(settings) as line:
        if neighbour:
            macvlan = f"link add link eth0 name eth0 netns {NEIGHBOUR} type macvlan"
            run("ip", "-n", SENDER, *macvlan.split())
        for host in hosts:
            configure(host, mtu)
        await_links(hosts)
        yield line
