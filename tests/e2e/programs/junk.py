"""Sends a test run's own ports what is not muster's protocol, then holds idle connections."""

import hashlib
import random
import signal
import socket
import sys
from contextlib import suppress

generator = random.Random(0)
messages = [generator.randbytes(size) for size in (1, 7, 32, 64, 100, 4096, 100_000)]
messages += [b"", b"\0" * 4096, b"\xff" * 4096, b"GET / HTTP/1.1\r\n\r\n", b"SSH-2.0-OpenSSH\r\n"]

# Well-formed greetings of another run: right for their own key, and so wrong for this one's.
for _ in range(3):
    greeting = b"muster\1\1" + generator.randbytes(32)
    mac = hashlib.blake2b(b"hello\0" + greeting, key=generator.randbytes(32), digest_size=32)
    messages.append(greeting + mac.digest())

idle = []
for address in sys.argv[1:]:
    host, port = address.split(":")
    for message in messages:
        with suppress(ConnectionError), socket.create_connection((host, int(port))) as connection:
            connection.sendall(message)
    idle += [socket.create_connection((host, int(port))) for _ in range(100)]
print("sent", flush=True)
signal.pause()
