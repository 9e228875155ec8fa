# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""relay.py FAULT SERVE-OPTION...: metaroce serve behind a relay that gives it one fault."""

import os
import select
import socket
import struct
import subprocess
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import packets as p

Address = tuple[str, int]
# Offsets in a packet.
FSN, FLAGS, POSN, MSN, AFTER_METH = 12, 17, 18, 22, 32
CNP, CUMULATIVE, MAX, STATUS, CDMSN, ECHOED = 12, 14, 16, 18, 20, 28


@dataclass
class Packet:
    """A datagram on its way. A fault changes it, or empties its body to drop it."""

    body: bytearray
    tos: int
    port: int
    good_mcrc: bool

    @property
    def opcode(self) -> int:
        return self.body[0]

    @property
    def is_data(self) -> bool:
        return self.opcode not in (p.ACK, p.CANCEL, p.CONTROL) and len(self.body) >= AFTER_METH

    def is_ack(self, status: int, mask: int = 0xFF) -> bool:
        return self.opcode == p.ACK and self.body[STATUS] & mask == status

    def get16(self, offset: int) -> int:
        return int.from_bytes(self.body[offset : offset + 2], "big")

    def put16(self, offset: int, value: int) -> None:
        struct.pack_into("!H", self.body, offset, value & 0xFFFF)


Fault = Callable[[Packet], None]
# Name: whether it acts on what serve sends, what it does, and the cases that must then fail.
FAULTS: dict[str, tuple[bool, Fault, list[str]]] = {}


def fault(outbound: bool, *cases: str) -> Callable[[Fault], Fault]:
    def register(function: Fault) -> Fault:
        FAULTS[function.__name__] = (outbound, function, list(cases))
        return function

    return register


@fault(False, "valid-mcrc")
def accepts_bad_mcrc(packet: Packet) -> None:
    packet.good_mcrc = True


@fault(False, "valid-version")
def accepts_any_version(packet: Packet) -> None:
    packet.body[2] &= 0x0F


@fault(False, "valid-reserved", "retx-ack-reserved")
def rejects_reserved_bits(packet: Packet) -> None:
    if packet.body[1]:
        packet.body.clear()


@fault(False, "ack-cnp", "ack-cnp-limit")
def ignores_ce(packet: Packet) -> None:
    packet.tos = 2


@fault(False, "error-atomic-misaligned")
def rounds_atomic_addresses(packet: Packet) -> None:
    if packet.opcode == p.FETCH_ADD:
        packet.body[AFTER_METH + 7] &= 0xF8


@fault(False, "tx-padding", "valid-long-padding")
def ignores_the_padding_field(packet: Packet) -> None:
    if packet.is_data:
        packet.body[FLAGS] &= 0xF0


@fault(False, "retx-max-unsent", "retx-max-before")
def ignores_max_fsn(packet: Packet) -> None:
    if packet.is_ack(0):
        packet.put16(MAX, packet.get16(CUMULATIVE))


@fault(False, "held-backoff")
def ignores_the_backoff(packet: Packet) -> None:
    if packet.is_ack(0x40, 0xE0):
        packet.body[STATUS] = 0x41


@fault(False, "held-cancel")
def ignores_rnr_cancel(packet: Packet) -> None:
    if packet.opcode == p.CANCEL:
        packet.body.clear()


@fault(False, "error-nak-unknown")
def ignores_unknown_naks(packet: Packet) -> None:
    if packet.is_ack(0x64):
        packet.body.clear()


@fault(False, "ack-una-skips")
def ignores_una(packet: Packet) -> None:
    if packet.is_data:
        packet.put16(FSN + 2, 0)


@fault(True, "op-write")
def sends_bad_mcrc(packet: Packet) -> None:
    packet.good_mcrc = False


@fault(True, "tx-ect")
def sends_without_ect(packet: Packet) -> None:
    packet.tos &= 0xFC


@fault(True, "ack-entropy", "retx-entropy")
def keeps_one_source_port(packet: Packet) -> None:
    packet.port = 0


@fault(True, "retx-lost")
def leaves_retransmissions_unmarked(packet: Packet) -> None:
    if packet.is_data:
        packet.body[FLAGS] &= ~(p.RETRANSMIT | p.TIMEOUT)


@fault(True, "retx-ask", "tx-ask-last", "tx-ask-first")
def never_asks_for_an_ack(packet: Packet) -> None:
    if packet.is_data:
        packet.body[FLAGS] &= ~p.ASK


@fault(True, "ack-sack-bits")
def swaps_vector_bytes(packet: Packet) -> None:
    if packet.is_ack(1):
        packet.body[32:36] = packet.body[32:36][::-1]


@fault(True, "ack-timestamp")
def echoes_another_time(packet: Packet) -> None:
    if packet.opcode == p.ACK:
        packet.body[ECHOED + 3] ^= 1


@fault(True, "order-cdmsn", "op-first")
def counts_cdmsn_from_the_next(packet: Packet) -> None:
    if packet.opcode == p.ACK:
        packet.put16(CDMSN, packet.get16(CDMSN) + 1)


@fault(True, "op-send-immediate", "op-write-immediate")
def swaps_the_immediate(packet: Packet) -> None:
    if packet.opcode == p.SEND_IMM:
        packet.body[32:36] = packet.body[32:36][::-1]


@fault(True, "op-fetch-add", "op-cmp-swap")
def truncates_atomics(packet: Packet) -> None:
    if packet.opcode == p.ATOMIC_ACK:
        packet.body[32:36] = bytes(4)


@fault(True, "op-read-large")
def corrupts_late_packets(packet: Packet) -> None:
    if packet.opcode == p.RESPONSE and packet.get16(POSN) == 20:
        packet.body[-1] ^= 1


@fault(True, "error-write-key", "error-read-key")
def sends_the_wrong_nak(packet: Packet) -> None:
    if packet.is_ack(0x62):
        packet.body[STATUS] = 0x63


@fault(True, "echo-unknown-qp", "echo-unknown-tag")
def hides_echo_errors(packet: Packet) -> None:
    if packet.opcode == p.CONTROL:
        packet.body[21] = 0


# What follows the specification allows, so no case may fail.


@fault(True)
def none(_: Packet) -> None:
    pass


@fault(True)
def shortens_vectors(packet: Packet) -> None:
    if packet.is_ack(1):
        span = (packet.get16(MAX) - packet.get16(CUMULATIVE)) & 0xFFFF
        del packet.body[32 + (span + 31) // 32 * 4 :]
    elif packet.is_ack(0):
        packet.body += bytes(32)


@fault(False)
def lacks_options(packet: Packet) -> None:
    if packet.opcode in (p.SEND_LAST, p.READ, p.READ_IMM, p.FETCH_ADD, p.CMP_SWAP):
        packet.body[0] = 0xC5


def address(text: str) -> Address:
    host, port = text.split(":")
    return host, int(port)


def bound(where: Address) -> socket.socket:
    sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    sock.setsockopt(socket.IPPROTO_IP, socket.IP_RECVTOS, 1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
    sock.bind(where)
    return sock


class Side:
    """One face of the relay. It sends from a port of its own for each source port behind it."""

    def __init__(self, here: Address, there: Address) -> None:
        self.listener = bound(here)
        self.there = there
        self.sources: dict[int, socket.socket] = {}

    def receive(self) -> Packet:
        content, ancillary, _, (_, port) = self.listener.recvmsg(65536, 64)
        good = content == p.seal(content[:-4])
        return Packet(bytearray(content[:-4]), ancillary[0][2][0], port, good)

    def send(self, packet: Packet) -> None:
        if packet.port not in self.sources:
            self.sources[packet.port] = bound((self.listener.getsockname()[0], 0))
        source = self.sources[packet.port]
        source.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, packet.tos)
        mcrc = zlib.crc32(packet.body) ^ (not packet.good_mcrc)
        source.sendto(packet.body + struct.pack("<I", mcrc), self.there)


def main() -> None:
    outbound, mangle, _ = FAULTS[sys.argv[1]]
    options = dict(zip(sys.argv[2::2], sys.argv[3::2], strict=False))
    outer = Side(address(options["--bind"]), address(options["--peer"]))
    port = address(options["--bind"])[1]
    inner = Side(("127.0.0.3", port), ("127.0.0.4", port))
    options.update({"--peer": f"127.0.0.3:{port}", "--bind": f"127.0.0.4:{port}"})
    words = [word for pair in options.items() for word in pair]
    serve = subprocess.Popen([os.environ["METAROCE_BUILD"] + "/metaroce", "serve", *words])
    while serve.poll() is None:
        for ready in select.select([outer.listener, inner.listener], [], [], 1)[0]:
            source, sink = (inner, outer) if ready is inner.listener else (outer, inner)
            packet = source.receive()
            if outbound == (source is inner):
                mangle(packet)
            if packet.body:
                sink.send(packet)


if __name__ == "__main__":
    main()
