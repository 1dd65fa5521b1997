"""Tries the ports in the named variables as a stranger would, and then as a framework does."""

import json
import os
import socket
import sys


def can_bind(port, reuse):
    with socket.socket() as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
        try:
            server.bind(("", port))
            server.listen()
        except OSError:
            return False
        return True


ports = [int(os.environ[name]) for name in sys.argv[1:]]
print(json.dumps([{"stranger": can_bind(p, False), "owner": can_bind(p, True)} for p in ports]))
