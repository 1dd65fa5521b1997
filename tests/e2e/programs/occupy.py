"""Listens on the given ports, unless something else already does."""

import signal
import socket
import sys
from contextlib import suppress

servers = []
for port in sys.argv[1:]:
    with suppress(OSError):
        servers.append(socket.create_server(("127.0.0.1", int(port))))
print("listening", flush=True)
signal.pause()
