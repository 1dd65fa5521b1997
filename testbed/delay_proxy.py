#!/usr/bin/python3
"""An ssh ProxyCommand that delays both directions: delay-proxy HOST PORT MILLISECONDS.

Bytes stay in flight together, as on a long cable, so only round trips are slowed.
"""

import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Queue
from threading import Thread

CHUNK = 256 * 1024
CHUNKS_IN_FLIGHT = 4096


def relay(read: Callable[[], bytes], write: Callable[[bytes], object], delay: float) -> None:
    cable: Queue[tuple[float, bytes]] = Queue(CHUNKS_IN_FLIGHT)

    def receive() -> None:
        with suppress(OSError):
            while chunk := read():
                cable.put((time.monotonic() + delay, chunk))
        cable.put((time.monotonic() + delay, b""))

    Thread(target=receive, daemon=True).start()
    with suppress(OSError):
        while True:
            due, chunk = cable.get()
            time.sleep(max(0, due - time.monotonic()))
            if not chunk:
                return
            write(chunk)


def write_output(chunk: bytes) -> None:
    while chunk:
        chunk = chunk[os.write(1, chunk) :]


def main() -> None:
    host, port, milliseconds = sys.argv[1:]
    delay = int(milliseconds) / 1000
    server = socket.create_connection((host, int(port)))
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def upload() -> None:
        relay(lambda: os.read(0, CHUNK), server.sendall, delay)
        with suppress(OSError):
            server.shutdown(socket.SHUT_WR)

    Thread(target=upload, daemon=True).start()
    relay(lambda: server.recv(CHUNK), write_output, delay)


if __name__ == "__main__":
    main()
