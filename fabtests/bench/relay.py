# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""relay.py PORT SERVER-PORT WORD VALUE: stands between a client of metaroce bench and its server
on loopback, and changes one word of the plan, so that the two sides disagree."""

import select
import socket
import struct
import sys

HEADER = 8

port, server_port, word, value = map(int, sys.argv[1:])
client, _ = socket.create_server(("127.0.0.1", port)).accept()
server = socket.create_connection(("127.0.0.1", server_port))
start = bytearray(client.recv(HEADER + 8 * (word + 1), socket.MSG_WAITALL))
struct.pack_into("!Q", start, HEADER + 8 * word, value)
server.sendall(start)
try:
    while True:
        source = select.select([client, server], [], [])[0][0]
        data = source.recv(4096)
        if not data:
            break
        (server if source is client else client).sendall(data)
except ConnectionError:
    pass
